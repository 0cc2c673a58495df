// Package column builds Arrow columns from blocks of text, inferring their type on the way.
package column

import (
	"fmt"
	"regexp"
	"strconv"
	"time"

	"github.com/apache/arrow/go/v15/arrow"

	"rankwise/core/table/value"
)

// Kind is how a column's values are laid out.
type Kind uint8

// The kinds. Inference starts at Null, and reaches only Bool, Int64, Float64, Date, Micros, Nanos and String.
const (
	Null Kind = iota
	Bool
	Int8
	Int16
	Int32
	Int64
	Uint8
	Uint16
	Uint32
	Uint64
	Float32
	Float64
	Decimal
	Date
	Seconds // and the other units of a timestamp
	Millis
	Micros
	Nanos
	String
	LargeString
	Factor
)

// IsNumber reports an integer, a float or a decimal.
func (k Kind) IsNumber() bool { return Int8 <= k && k <= Decimal }

// IsTime reports a date or a timestamp.
func (k Kind) IsTime() bool { return Date <= k && k <= Nanos }

func (k Kind) isText() bool { return k >= String }

// digits is how many decimals of a second a timestamp holds.
func (k Kind) digits() int { return 3 * int(k-Seconds) }

var plainTypes = map[Kind]arrow.DataType{
	Null: arrow.Null, Bool: arrow.FixedWidthTypes.Boolean,
	Int8: arrow.PrimitiveTypes.Int8, Int16: arrow.PrimitiveTypes.Int16, Int32: arrow.PrimitiveTypes.Int32, Int64: arrow.PrimitiveTypes.Int64,
	Uint8: arrow.PrimitiveTypes.Uint8, Uint16: arrow.PrimitiveTypes.Uint16, Uint32: arrow.PrimitiveTypes.Uint32, Uint64: arrow.PrimitiveTypes.Uint64,
	Float32: arrow.PrimitiveTypes.Float32, Float64: arrow.PrimitiveTypes.Float64, Date: arrow.FixedWidthTypes.Date32,
	String: arrow.BinaryTypes.String, LargeString: arrow.BinaryTypes.LargeString, Factor: arrow.PrimitiveTypes.Int32,
}

var widths = [...]int{
	Int8: 1, Int16: 2, Int32: 4, Int64: 8, Uint8: 1, Uint16: 2, Uint32: 4, Uint64: 8, Float32: 4, Float64: 8, Decimal: 16,
	Date: 4, Seconds: 8, Millis: 8, Micros: 8, Nanos: 8, Factor: 4,
}

// valueBytes is the size of the values, or for strings the offsets, of so many rows in a builder.
func (k Kind) valueBytes(rows int) int {
	switch k {
	case Bool:
		return 8 * value.Words(rows)
	case String, LargeString:
		return 4 * (rows + 1)
	}
	return widths[k] * rows
}

// Type is the type of a column.
type Type struct {
	Kind             Kind
	Precision, Scale int    // of a Decimal
	Zone             string // of a timestamp, if it has one

	place *time.Location // the Zone, unless that is UTC
}

// DataType returns the Arrow type that a builder gives. That of a factor is its indices'.
func (t Type) DataType() arrow.DataType {
	switch {
	case t.Kind == Decimal:
		return &arrow.Decimal128Type{Precision: int32(t.Precision), Scale: int32(t.Scale)}
	case t.Kind.IsTime() && t.Kind != Date:
		return &arrow.TimestampType{Unit: arrow.Second + arrow.TimeUnit(t.Kind-Seconds), TimeZone: t.Zone}
	}
	return plainTypes[t.Kind]
}

// namedKinds has R's classes, and then Arrow's types as pyarrow spells them.
var namedKinds = map[string]Kind{
	"character": String, "factor": Factor, "logical": Bool, "integer": Int32, "numeric": Float64, "double": Float64, "real": Float64, "Date": Date,

	"null": Null, "bool": Bool, "string": String, "large_string": LargeString, "date32": Date, "date32[day]": Date,
	"int8": Int8, "int16": Int16, "int32": Int32, "int64": Int64, "uint8": Uint8, "uint16": Uint16, "uint32": Uint32, "uint64": Uint64,
	"float32": Float32, "float64": Float64, "dictionary<values=string, indices=int32, ordered=0>": Factor,
}

var (
	decimalName   = regexp.MustCompile(`^decimal128\(([1-9]|[12]\d|3[0-8]), ?(-?(?:\d|[12]\d|3[0-8]))\)$`)
	timestampName = regexp.MustCompile(`^timestamp\[(s|ms|us|ns)(?:, ?tz=(.+))?\]$`)
)

// ParseType looks up a class of col_classes. Its error says what is wrong with the name.
func ParseType(name string) (Type, error) {
	if kind, known := namedKinds[name]; known {
		return Type{Kind: kind}, nil
	}
	if name == "POSIXct" {
		return Type{Kind: Micros, Zone: "UTC"}, nil
	}
	if match := decimalName.FindStringSubmatch(name); match != nil {
		precision, _ := strconv.Atoi(match[1])
		scale, _ := strconv.Atoi(match[2])
		return Type{Kind: Decimal, Precision: precision, Scale: scale}, nil
	}
	if match := timestampName.FindStringSubmatch(name); match != nil {
		place, err := placeOf(match[2])
		return Type{Kind: map[string]Kind{"s": Seconds, "ms": Millis, "us": Micros, "ns": Nanos}[match[1]], Zone: match[2], place: place}, err
	}
	return Type{}, fmt.Errorf("the classes are character, factor, logical, integer, int64, numeric, Date, POSIXct and NULL, " +
		"and Arrow's null, bool, integers, float32, float64, decimal128, string, large_string, date32 and timestamps")
}

func placeOf(zone string) (*time.Location, error) {
	if zone == "" || zone == "UTC" {
		return nil, nil
	}
	if fixed, err := time.Parse("-07:00", zone); err == nil {
		_, offset := fixed.Zone()
		return time.FixedZone(zone, offset), nil
	}
	place, err := time.LoadLocation(zone)
	if err != nil || zone == "Local" {
		return nil, fmt.Errorf("this system has no time zone %q; check the name, or install tzdata", zone)
	}
	return place, nil
}
