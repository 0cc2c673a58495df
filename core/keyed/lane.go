package keyed

import (
	"math"

	"github.com/apache/arrow/go/v15/arrow"

	"rankwise/core/operator"
)

// A lane is a column of 64-bit words that is reduced by key. Each value column has one for its
// values, and may have one that notes which keys have a value and one that detects overflow.
type lane struct {
	column   int
	identity uint64 // stands in for a null, and starts each group
	// derive makes the lane's words from the column's widened values; nil takes them as they are.
	derive func(dst, values []uint64)
	// fold combines each word into its group's total.
	fold func(totals []uint64, groups []uint32, words []uint64)
}

// read returns the lane's words for len(scratch) rows of a batch, starting at row from.
func (l *lane) read(batch arrow.Record, from int, scratch []uint64) []uint64 {
	column := batch.Column(l.column)
	words := widen(column, from, scratch)
	switch {
	case l.derive != nil:
		l.derive(scratch, words)
	case column.NullN() == 0:
		return words
	default:
		copy(scratch, words)
	}
	eachNull(column, from, len(scratch), func(i int) { scratch[i] = l.identity })
	return scratch
}

// A family is the 64-bit type that a column is reduced in.
type family int

const (
	unsupported family = iota
	signed
	unsigned
	floating
)

func familyOf(t arrow.DataType) family {
	switch id := t.ID(); {
	case arrow.IsSignedInteger(id) || id == arrow.BOOL:
		return signed
	case arrow.IsUnsignedInteger(id):
		return unsigned
	case id == arrow.FLOAT32 || id == arrow.FLOAT64:
		return floating
	}
	return unsupported
}

// valueLane reports false if the operator is not defined for the family.
func valueLane(column int, f family, op operator.Op) (lane, bool) {
	var l lane
	switch f {
	case signed:
		l = orderedLane[int64](op, 0, math.MinInt64, math.MaxInt64)
	case unsigned:
		l = orderedLane[uint64](op, 0, 0, math.MaxUint64)
	case floating:
		// Only -0 leaves every float as it is when added.
		l = orderedLane(op, math.Copysign(0, -1), math.Inf(-1), math.Inf(1))
	}
	if f == signed || f == unsigned {
		switch op {
		case operator.BitAnd:
			l = laneOf(math.MaxUint64, foldAnd)
		case operator.BitOr:
			l = laneOf(0, foldOr)
		case operator.BitXor:
			l = laneOf(0, foldXor)
		}
	}
	l.column = column
	return l, l.fold != nil
}

// presenceLane is 1 for the keys that have a value in the column.
func presenceLane(column int) lane {
	return lane{column: column, fold: foldOr, derive: func(dst, _ []uint64) {
		for i := range dst {
			dst[i] = 1
		}
	}}
}

type word interface{ int64 | uint64 | float64 }

func orderedLane[T word](op operator.Op, zero, lowest, highest T) lane {
	switch op {
	case operator.Sum:
		return laneOf(zero, foldSum[T])
	case operator.Prod:
		return laneOf(1, foldProduct[T])
	case operator.Max:
		return laneOf(lowest, foldMax[T])
	case operator.Min:
		return laneOf(highest, foldMin[T])
	}
	return lane{}
}

func laneOf[T word](identity T, fold func(totals []T, groups []uint32, values []T)) lane {
	bits := make([]uint64, 1)
	reinterpret[T](bits)[0] = identity
	return lane{identity: bits[0], fold: func(totals []uint64, groups []uint32, words []uint64) {
		fold(reinterpret[T](totals), groups, reinterpret[T](words))
	}}
}

func foldSum[T word](totals []T, groups []uint32, values []T) {
	for i, group := range groups {
		totals[group] += values[i]
	}
}

func foldProduct[T word](totals []T, groups []uint32, values []T) {
	for i, group := range groups {
		totals[group] *= values[i]
	}
}

func foldMax[T word](totals []T, groups []uint32, values []T) {
	for i, group := range groups {
		totals[group] = max(totals[group], values[i])
	}
}

func foldMin[T word](totals []T, groups []uint32, values []T) {
	for i, group := range groups {
		totals[group] = min(totals[group], values[i])
	}
}

func foldAnd(totals []uint64, groups []uint32, values []uint64) {
	for i, group := range groups {
		totals[group] &= values[i]
	}
}

func foldOr(totals []uint64, groups []uint32, values []uint64) {
	for i, group := range groups {
		totals[group] |= values[i]
	}
}

func foldXor(totals []uint64, groups []uint32, values []uint64) {
	for i, group := range groups {
		totals[group] ^= values[i]
	}
}
