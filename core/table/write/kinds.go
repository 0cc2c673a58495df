package write

import (
	"strings"

	"github.com/apache/arrow/go/v15/arrow"

	"rankwise/core/fault"
)

// A kind is a family of Arrow types whose text looks alike.
type kind byte

const (
	textKind kind = iota // or no values, which could be anything
	boolKind
	numberKind // dates and durations too: they begin with a digit
	clockKind
	unwritable
)

func kindOf(dataType arrow.DataType) kind {
	switch id := dataType.ID(); id {
	case arrow.DICTIONARY:
		return kindOf(dataType.(*arrow.DictionaryType).ValueType)
	case arrow.NULL, arrow.STRING, arrow.LARGE_STRING, arrow.STRING_VIEW:
		return textKind
	case arrow.BOOL:
		return boolKind
	case arrow.TIME32, arrow.TIME64, arrow.TIMESTAMP:
		return clockKind
	case arrow.FLOAT16, arrow.FLOAT32, arrow.FLOAT64, arrow.DECIMAL128, arrow.DECIMAL256, arrow.DATE32, arrow.DATE64, arrow.DURATION:
		return numberKind
	default:
		if arrow.IsInteger(id) {
			return numberKind
		}
		return unwritable
	}
}

func isText(field arrow.Field) bool { return kindOf(field.Type) == textKind }

// hasFractions reports a type of numbers that may be written with a decimal mark.
func hasFractions(dataType arrow.DataType) bool {
	if dictionary, ok := dataType.(*arrow.DictionaryType); ok {
		dataType = dictionary.ValueType
	}
	id := dataType.ID()
	return kindOf(dataType) == numberKind && !arrow.IsInteger(id) && id != arrow.DATE32 && id != arrow.DATE64
}

// checkTypes refuses a column that has no text form.
func checkTypes(schema *arrow.Schema, sep string) error {
	for _, field := range schema.Fields() {
		kind, typeName := kindOf(field.Type), field.Type.String()
		// An extension's storage, such as the ordinal of a pandas period, is not its value.
		if extension, ok := field.Metadata.GetValue("ARROW:extension:name"); ok {
			kind, typeName = unwritable, extension
		}
		switch {
		case kind == unwritable:
			return fault.New(fault.Type, "column %q has the type %s, which has no form in a text table; convert it to strings or drop it", field.Name, typeName)
		case kind == clockKind && strings.ContainsAny(sep, ":."):
			return fault.New(fault.Value, "sep %q would split the times in column %q; choose another", sep, field.Name)
		}
	}
	return nil
}
