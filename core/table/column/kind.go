// Package column builds Arrow columns from blocks of text, inferring their type on the way.
package column

import (
	"math"

	"github.com/apache/arrow/go/v15/arrow"

	"rankwise/core/table/value"
)

// Kind is the type of a column.
type Kind uint8

// Inference starts at Unknown and moves only towards String. The kinds after it must be declared.
const (
	Unknown Kind = iota // no value yet
	Bool
	Int32
	Int64
	Float64
	String
	Factor
	Date
	Timestamp
)

// DataType returns the Arrow type that a builder gives. That of a factor is its indices'.
func (k Kind) DataType() arrow.DataType {
	switch k {
	case Int32, Factor:
		return arrow.PrimitiveTypes.Int32
	case Int64:
		return arrow.PrimitiveTypes.Int64
	case Float64:
		return arrow.PrimitiveTypes.Float64
	case String:
		return arrow.BinaryTypes.String
	case Date:
		return arrow.FixedWidthTypes.Date32
	case Timestamp:
		return &arrow.TimestampType{Unit: arrow.Microsecond, TimeZone: "UTC"}
	}
	return arrow.FixedWidthTypes.Boolean
}

// valueBytes is the size of the values, or for strings the offsets, of so many rows.
func (k Kind) valueBytes(rows int) int {
	switch k {
	case Unknown:
		return 0
	case Bool:
		return 8 * value.Words(rows)
	case Int32, Factor, Date:
		return 4 * rows
	case String:
		return 4 * (rows + 1)
	}
	return 8 * rows
}

// join returns the narrowest inferred kind that holds the values of both.
func join(a, b Kind) Kind {
	if min(a, b) == Bool && a != b {
		return String
	}
	return max(a, b)
}

// kindOf returns the narrowest inferred kind of a value that is not null.
func kindOf(text []byte, format value.Format) Kind {
	if _, ok := value.Bool(text); ok {
		return Bool
	}
	switch n := format.Number(value.Trim(text)); {
	case n.Spelling == value.NotANumber:
		return String
	case n.Spelling != value.Integer:
		return Float64
	case n.Int < math.MinInt32 || n.Int > math.MaxInt32:
		return Int64
	}
	return Int32
}

// Evidence is all that some of a column's values say about its type.
type Evidence struct {
	Kind Kind
	Real bool // some number is not written as an integer
	Huge bool // some integer is beyond what a float64 holds exactly
}

// With adds the evidence of other rows.
func (e Evidence) With(other Evidence) Evidence {
	return Evidence{join(e.Kind, other.Kind), e.Real || other.Real, e.Huge || other.Huge}
}

// Verdict returns the type of a column whose every row is in the evidence.
func (e Evidence) Verdict() Kind {
	switch {
	case e.Kind == Unknown:
		return Bool
	case e.Kind == Float64 && e.Huge && !e.Real:
		return String // long identifiers, which rounding would spoil
	}
	return e.Kind
}
