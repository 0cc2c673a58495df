package write

import (
	"strings"

	"github.com/apache/arrow/go/v15/arrow"

	"rankwise/core/fault"
)

// A kind is a family of Arrow types that are spelled alike. Ranks may differ within a kind.
type kind byte

const (
	anyKind kind = iota // a column without values suits every kind
	boolKind
	integerKind
	floatKind
	decimalKind
	textKind
	dateKind
	timeKind
	timestampKind
	durationKind
	unwritable
)

func (k kind) String() string {
	return [...]string{"null", "bool", "integer", "float", "decimal", "text", "date", "time", "timestamp", "duration"}[k]
}

func kindOf(dataType arrow.DataType) kind {
	switch id := dataType.ID(); {
	case id == arrow.DICTIONARY:
		return kindOf(dataType.(*arrow.DictionaryType).ValueType)
	case id == arrow.NULL:
		return anyKind
	case id == arrow.BOOL:
		return boolKind
	case arrow.IsInteger(id):
		return integerKind
	case id == arrow.FLOAT16 || id == arrow.FLOAT32 || id == arrow.FLOAT64:
		return floatKind
	case arrow.IsDecimal(id):
		return decimalKind
	case id == arrow.STRING || id == arrow.LARGE_STRING || id == arrow.STRING_VIEW:
		return textKind
	case id == arrow.DATE32 || id == arrow.DATE64:
		return dateKind
	case id == arrow.TIME32 || id == arrow.TIME64:
		return timeKind
	case id == arrow.TIMESTAMP:
		return timestampKind
	case id == arrow.DURATION:
		return durationKind
	}
	return unwritable
}

// columnKinds has a byte for each column, or refuses a column that has no text form.
func columnKinds(schema *arrow.Schema, hasRows bool, sep string) ([]byte, error) {
	kinds := make([]byte, schema.NumFields())
	for i, field := range schema.Fields() {
		kind, typeName := kindOf(field.Type), field.Type.String()
		// An extension's storage, such as the ordinal of a pandas period, is not its value.
		if extension, ok := field.Metadata.GetValue("ARROW:extension:name"); ok {
			kind, typeName = unwritable, extension
		}
		switch {
		case kind == unwritable:
			return nil, fault.New(fault.Type, "column %q has the type %s, which has no form in a text table; convert it to strings or drop it", field.Name, typeName)
		case (kind == timeKind || kind == timestampKind) && strings.ContainsAny(sep, ":."):
			return nil, fault.New(fault.Value, "sep %q would split the times in column %q; choose another", sep, field.Name)
		case hasRows:
			kinds[i] = byte(kind)
		}
	}
	return kinds, nil
}
