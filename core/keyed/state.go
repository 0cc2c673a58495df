package keyed

import (
	"math"
	"slices"

	"github.com/apache/arrow/go/v15/arrow"

	"rankwise/core/columns"
)

// A state is one or more columns of words that are reduced by key. A row of the input is read as the
// state of that row alone, so rows and partial results fold alike.
type state struct {
	column   int      // of the input, or -1
	first    int      // its first word in a row
	identity []uint64 // stands in for a null, and starts each group
	// read fills the words of a block. It may replace a column by a view, unless there are nulls.
	read func(data arrow.ArrayData, from int, words [][]uint64)
	// fold combines each row into its group's total.
	fold func(totals [][]uint64, groups []uint32, words [][]uint64)
}

type word interface{ int64 | uint64 | float64 }

// oneWord is a state of one word that is read as the column's own numbers.
func oneWord[T word](identity T, fold func(totals []T, groups []uint32, values []T)) state {
	s := state{identity: make([]uint64, 1), read: readNumbers}
	columns.As[T](s.identity)[0] = identity
	s.fold = func(totals [][]uint64, groups []uint32, words [][]uint64) {
		fold(columns.As[T](totals[0]), groups, columns.As[T](words[0])[:len(groups)])
	}
	return s
}

func readNumbers(data arrow.ArrayData, from int, words [][]uint64) {
	words[0] = viewOrCopy(data, from, words[0])
}

func (s state) ofFloats() state {
	s.read = func(data arrow.ArrayData, from int, words [][]uint64) { words[0] = readFloats(data, from, words[0]) }
	return s
}

func counting() state {
	s := oneWord(0, foldSum[uint64])
	s.read = func(data arrow.ArrayData, _ int, words [][]uint64) {
		if data == nil {
			words[0] = ones[:len(words[0])]
		} else {
			copy(words[0], ones)
		}
	}
	return s
}

var ones = slices.Repeat([]uint64{1}, blockRows)

// floatSum starts at -0, because only that leaves every float as it is when added.
func floatSum() state { return oneWord(math.Copysign(0, -1), foldSum[float64]).ofFloats() }

func floatProduct() state { return oneWord(1, foldProduct[float64]).ofFloats() }

func exactSum(words int) state {
	s := state{identity: make([]uint64, words), fold: foldWideSum}
	if words == 1 {
		s = oneWord(0, foldSum[uint64])
	}
	s.read = readWide
	return s
}

func extreme[T word](largest bool, lowest, highest T) state {
	if largest {
		return oneWord(lowest, foldMax[T])
	}
	return oneWord(highest, foldMin[T])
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

func fill(words []uint64, value uint64) {
	for i := range words {
		words[i] = value
	}
}
