package rows

import (
	"math"
	"math/big"
	"math/bits"

	"github.com/apache/arrow/go/v15/arrow"
	"github.com/zeebo/xxh3"

	"rankwise/core/columns"
	"rankwise/core/fault"
)

// BlockRows rows are worked on at a time, through arrays that stay in the first-level cache.
const BlockRows = 512

// A Hasher computes the one hash that gives a key its owner. It depends on the key's value alone,
// not on its type or layout: text is hashed as its bytes, and a number as Python hashes it, by its
// residue modulo 2^61-1, so that 1, 1.0, true and a decimal 1.00 meet. Dates, times and durations
// are numbers of nanoseconds, and NaN and null are 0. The zero Hasher is ready, for one goroutine.
type Hasher struct {
	dictionaries map[string][]uint64 // the values' hashes, by identity
	recent       map[arrow.ArrayData][]uint64

	column, words [BlockRows]uint64
	texts         [BlockRows][]byte
}

// CheckKey refuses a column that cannot be a key.
func CheckKey(field arrow.Field) error {
	t := columns.Storage(field.Type)
	if dictionary, ok := t.(*arrow.DictionaryType); ok {
		t = dictionary.ValueType
	}
	if t.ID() != arrow.NULL && columns.FamilyOf(t) == columns.Other {
		return fault.New(fault.Type, "the column %q is %s, which cannot be a key; keys are numbers, strings, dates and other flat types", field.Name, field.Type)
	}
	return nil
}

// Hash fills hashes, at most BlockRows of them, for the keys from row from on.
func (h *Hasher) Hash(keys []arrow.ArrayData, from int, hashes []uint64) {
	clear(hashes)
	for _, key := range keys {
		for i, value := range h.values(key, from, len(hashes)) {
			hashes[i] = Scramble(hashes[i] + value)
		}
	}
}

// Owner is the rank, of so many, that a hash belongs to. With k times as many parts as ranks, the
// parts of a rank are k consecutive ones.
func Owner(hash uint64, ranks int) uint32 { return uint32(hash >> 32 * uint64(ranks) >> 32) }

// Scramble spreads any pattern of words evenly over all 64 bits.
func Scramble(word uint64) uint64 {
	word = (word ^ word>>32) * 0xd6e8feb86659fd93
	word = (word ^ word>>32) * 0xd6e8feb86659fd93
	return word ^ word>>32
}

// values returns a word for each of n values, the same for equal ones.
func (h *Hasher) values(data arrow.ArrayData, from, n int) []uint64 {
	t := columns.Storage(data.DataType())
	var dictionary []uint64
	if t.ID() == arrow.DICTIONARY {
		dictionary = h.dictionary(data.Dictionary()) // first, because it uses the same scratch
	}
	out := h.column[:n]
	switch columns.FamilyOf(t) {
	case columns.Signed:
		words, unit := columns.Widen(data, from, h.words[:n]), nanoseconds(t)
		for i, word := range words {
			if out[i] = word; word >= modulus || unit > 1 {
				out[i] = signedResidue(int64(word), unit)
			}
		}
	case columns.Unsigned:
		for i, word := range columns.Widen(data, from, h.words[:n]) {
			out[i] = word % modulus
		}
	case columns.Floating:
		for i, word := range columns.Widen(data, from, h.words[:n]) {
			out[i] = floatResidue(math.Float64frombits(word))
		}
	case columns.Decimal:
		decimalResidues(data, from, out)
	case columns.Text, columns.Opaque:
		columns.Texts(data, from, h.texts[:n])
		for i, text := range h.texts[:n] {
			out[i] = xxh3.Hash(text)
		}
	default:
		if clear(out); len(dictionary) > 0 {
			for i, index := range columns.Widen(data, from, h.words[:n]) {
				out[i] = dictionary[min(index, uint64(len(dictionary)-1))] // a null's index may be anything
			}
		}
	}
	columns.EachNull(data, from, n, func(i int) { out[i] = 0 })
	return out
}

func (h *Hasher) dictionary(data arrow.ArrayData) []uint64 {
	if values, known := h.recent[data]; known {
		return values
	}
	if h.recent == nil {
		h.recent, h.dictionaries = map[arrow.ArrayData][]uint64{}, map[string][]uint64{}
	}
	key := identity(data)
	values := h.dictionaries[key]
	for len(values) < data.Len() {
		values = append(values, h.values(data, len(values), min(BlockRows, data.Len()-len(values)))...)
	}
	h.recent[data], h.dictionaries[key] = values, values
	return values
}

// nanoseconds is the length of a temporal type's unit, and 1 for other types.
func nanoseconds(t arrow.DataType) uint64 {
	if timed, ok := t.(arrow.TemporalWithUnit); ok {
		return uint64(timed.TimeUnit().Multiplier())
	}
	switch t.ID() {
	case arrow.DATE32:
		return 86400e9
	case arrow.DATE64:
		return 1e6
	}
	return 1
}

const (
	modulus         = 1<<61 - 1
	infinityResidue = 314159 // Python's sys.hash_info.inf
)

func multiply(a, b uint64) uint64 {
	high, low := bits.Mul64(a, b) // both are at most the modulus, and 2^61 is 1
	return ((high<<3 | low>>61) + low&modulus) % modulus
}

func withSign(residue uint64, negative bool) uint64 {
	if negative {
		return -residue
	}
	return residue
}

func signedResidue(value int64, unit uint64) uint64 {
	return withSign(multiply(withSign(uint64(value), value < 0)%modulus, unit), value < 0)
}

func floatResidue(value float64) uint64 {
	switch {
	case value != value:
		return 0
	case math.IsInf(value, 0):
		return withSign(infinityResidue, value < 0)
	}
	fraction, exponent := math.Frexp(math.Abs(value))
	shift := ((exponent-53)%61 + 61) % 61
	return withSign(multiply(uint64(fraction*(1<<53)), 1<<shift), value < 0)
}

func decimalResidues(data arrow.ArrayData, from int, out []uint64) {
	scale := columns.Storage(data.DataType()).(arrow.DecimalType).GetScale()
	unit := new(big.Int).Exp(big.NewInt(10), big.NewInt(-int64(scale)), big.NewInt(modulus)).Uint64()
	words, each := columns.DecimalWords(data, from)
	for i := range out {
		value := words[i*each:][:each]
		sign := uint64(int64(value[each-1]) >> 63)
		var residue uint64
		for j := each - 1; j >= 0; j-- {
			residue = (multiply(residue, 1<<(64-61)) + (value[j]^sign)%modulus) % modulus
		}
		out[i] = withSign(multiply(residue-sign, unit), sign != 0) // the magnitude is the complement plus one
	}
}
