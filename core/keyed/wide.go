package keyed

import (
	"math"
	"math/bits"
	"slices"

	"github.com/apache/arrow/go/v15/arrow"
	"github.com/apache/arrow/go/v15/arrow/decimal256"
	"github.com/apache/arrow/go/v15/arrow/memory"

	"rankwise/core/columns"
)

// Integers and decimals are summed as signed numbers of as many words as the largest magnitude and
// the number of rows call for, the lowest word first. That is nearly always one, and cannot wrap.

func signOf(word uint64) uint64 { return uint64(int64(word) >> 63) }

// wordsFor is the size of a signed number whose magnitude has so many bits.
func wordsFor(magnitudeBits int) int { return magnitudeBits/64 + 1 }

// magnitudeBits is at least the number of bits in the magnitude of any integer or decimal value.
func magnitudeBits(data arrow.ArrayData) int {
	width, family := columns.BitWidth(data.DataType()), columns.FamilyOf(data.DataType())
	if width < 64 || data.Len() == 0 {
		return min(width, 32)
	}
	words, each := columns.DecimalWords(data, 0)
	words = words[:data.Len()*each]
	var seen [4]uint64
	// Unless some value is negative, the bits that are set anywhere are enough.
	if seen[0] = allBits(words); each > 1 || family == columns.Signed && int64(seen[0]) < 0 {
		seen[0] = 0
		for i := 0; i < len(words); i += each {
			for j, word := range words[i : i+each] {
				seen[j] |= word ^ signOf(words[i+each-1])
			}
		}
	}
	top := each - 1
	for top > 0 && seen[top] == 0 {
		top--
	}
	return 64*top + bits.Len64(seen[top])
}

func allBits(words []uint64) (all uint64) {
	for ; len(words) >= 8; words = words[8:] {
		all |= words[0] | words[1] | words[2] | words[3] | words[4] | words[5] | words[6] | words[7]
	}
	for _, word := range words {
		all |= word
	}
	return all
}

// readWide reads integers or decimals into columns of words, which may be fewer or more than they
// have. It may replace the one column of a single word by a view of the values.
func readWide(data arrow.ArrayData, from int, words [][]uint64) {
	family, filled := columns.FamilyOf(data.DataType()), 1
	if family == columns.Decimal {
		values, each := columns.DecimalWords(data, from)
		filled = min(each, len(words))
		for w, column := range words[:filled] {
			for row := range column {
				column[row] = values[row*each+w]
			}
		}
	} else {
		words[0] = viewOrCopy(data, from, words[0])
	}
	for _, column := range words[filled:] {
		if clear(column); family != columns.Unsigned {
			for row, top := range words[filled-1] {
				column[row] = signOf(top)
			}
		}
	}
}

func foldWideSum(totals [][]uint64, groups []uint32, words [][]uint64) {
	for i, group := range groups {
		var carry uint64
		for w, total := range totals {
			total[group], carry = bits.Add64(total[group], words[w][i], carry)
		}
	}
}

// wideExtreme is the state for the largest or the smallest of numbers of so many words.
func wideExtreme(count int, largest bool) state {
	s := state{identity: make([]uint64, count), read: readWide}
	if s.identity[count-1] = 1 << 63; !largest {
		for w := range s.identity {
			s.identity[w] = ^s.identity[w]
		}
	}
	s.fold = func(totals [][]uint64, groups []uint32, words [][]uint64) {
		for i, group := range groups {
			w, flip := count-1, uint64(1<<63)
			for w > 0 && totals[w][group] == words[w][i] {
				w, flip = w-1, 0
			}
			if words[w][i]^flip > totals[w][group]^flip == largest {
				for w, total := range totals {
					total[group] = words[w][i]
				}
			}
		}
	}
	return s
}

// wordAt is word w of a number, which may have fewer.
func wordAt(words [][]uint64, w, row int) uint64 {
	if w < len(words) {
		return words[w][row]
	}
	return signOf(words[len(words)-1][row])
}

// wideBuffer holds numbers as decimals of type t.
func wideBuffer(b *columns.Builder, t arrow.DataType, words [][]uint64) *memory.Buffer {
	each := columns.BitWidth(t) / 64
	values, buffer := columns.Make[uint64](b, each*len(words[0]))
	for row := range words[0] {
		for w := range each {
			values[row*each+w] = wordAt(words, w, row)
		}
	}
	return buffer
}

// fitsIn reports whether a number is a value of t: a decimal type, or one of 64 bits.
func fitsIn(t arrow.DataType, words [][]uint64, row int) bool {
	count, extension := columns.BitWidth(t)/64, uint64(0)
	if columns.FamilyOf(t) != columns.Unsigned {
		extension = signOf(wordAt(words, count-1, row))
	}
	for _, column := range words[min(count, len(words)):] {
		if column[row] != extension {
			return false
		}
	}
	decimal, isDecimal := t.(arrow.DecimalType)
	if !isDecimal {
		return true
	}
	value := decimal256.New(wordAt(words, 3, row), wordAt(words, 2, row), wordAt(words, 1, row), words[0][row])
	limit := decimal256.GetScaleMultiplier(int(decimal.GetPrecision()))
	return value.Less(limit) && limit.Negate().Less(value)
}

// exactFloatBits is the size of the largest integers that are all floats.
const exactFloatBits = 53

func wideToFloat(number []uint64) float64 {
	sign, magnitude := signOf(number[len(number)-1]), 0.0
	for _, word := range slices.Backward(number) {
		magnitude = magnitude*(1<<64) + float64(word^sign)
	}
	return math.Copysign(magnitude+float64(sign&1), float64(int64(sign)))
}

// unitOf is the stored number that stands for 1.
func unitOf(t arrow.DataType) float64 {
	if decimal, ok := t.(arrow.DecimalType); ok {
		return math.Pow10(int(decimal.GetScale()))
	}
	return 1
}

// readFloats reads numbers of any type as floats, which it may return as a view.
func readFloats(data arrow.ArrayData, from int, scratch []uint64) []uint64 {
	floats := columns.As[float64](scratch)
	switch columns.FamilyOf(data.DataType()) {
	case columns.Signed:
		columns.Convert(floats, columns.As[int64](columns.Widen(data, from, scratch)))
	case columns.Unsigned:
		columns.Convert(floats, columns.Widen(data, from, scratch))
	case columns.Decimal:
		words, each := columns.DecimalWords(data, from)
		unit := unitOf(data.DataType())
		for row := range floats {
			floats[row] = wideToFloat(words[row*each:][:each]) / unit
		}
	default:
		return viewOrCopy(data, from, scratch)
	}
	return scratch
}
