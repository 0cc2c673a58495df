package write

import (
	"encoding/binary"
	"math/bits"

	"github.com/apache/arrow/go/v15/arrow"
)

type integer interface {
	int8 | int16 | int32 | int64 | uint8 | uint16 | uint32 | uint64
}

const (
	eachByte = 0x0101010101010101
	zeros    = '0' * eachByte
)

// eightDigits spreads n, below 1e8, over the bytes of a word, its first digit lowest. Each step
// splits all lanes at once, with a multiplication and a shift in place of the division.
func eightDigits(n uint32) uint64 {
	high := n / 10000
	fours := uint64(high) | uint64(n-high*10000)<<32
	hundreds := fours * 10486 >> 20 & 0x0000007f0000007f
	twos := hundreds | (fours-hundreds*100)<<16
	tens := twos * 103 >> 10 & 0x000f000f000f000f
	return tens | (twos-tens*10)<<8
}

// putShort writes n, below 1e8.
func putShort(dst []byte, n uint32) int {
	digits := eightDigits(n)
	skipped := bits.TrailingZeros64(digits|1<<56) &^ 7
	binary.LittleEndian.PutUint64(dst, (digits|zeros)>>(skipped&63))
	return 8 - skipped>>3
}

func putUnsigned(dst []byte, n uint64) int {
	if n < 1e8 {
		return putShort(dst, uint32(n))
	}
	used := putUnsigned(dst, n/1e8)
	binary.LittleEndian.PutUint64(dst[used:], eightDigits(uint32(n%1e8))|zeros)
	return used + 8
}

func putSigned(dst []byte, n int64) int {
	sign, magnitude := splitSign(n)
	dst[0] = '-'
	return sign + putUnsigned(dst[sign:], magnitude)
}

// putPadded writes n in exactly width digits, at most eight.
func putPadded(dst []byte, n uint32, width int) int {
	binary.LittleEndian.PutUint64(dst, (eightDigits(n)|zeros)>>(64-8*width))
	return width
}

var powersOfTen = func() (powers [20]uint64) {
	powers[0] = 1
	for i := 1; i < len(powers); i++ {
		powers[i] = 10 * powers[i-1]
	}
	return powers
}()

func digitCount(n uint64) int {
	n |= 1
	atLeast := bits.Len64(n) * 1233 >> 12 // 1233/4096 is log10(2)
	return atLeast + oneIf(n >= powersOfTen[atLeast])
}

// oneIf compiles to no branch, which matters where the data decides at random.
func oneIf(condition bool) int {
	if condition {
		return 1
	}
	return 0
}

// splitSign gives 1 for a negative number, else 0, and its magnitude.
func splitSign[T integer](n T) (int, uint64) {
	negative := oneIf(n < 0)
	return negative, (uint64(n) ^ -uint64(negative)) + uint64(negative)
}

// integerSlot holds 24 digits, padded on the left with zeros.
const integerSlot = 24

type integers[T integer] struct{ values []T }

func newIntegers[T integer](data arrow.ArrayData) cells { return &integers[T]{valuesOf[T](data)} }

func (c *integers[T]) render(t *tile, spans []span, from int) {
	prefetchTile(c.values, from)
	values, text := c.values[from:][:len(spans)], t.text
	if _, overflows := any(c).(*integers[uint64]); useVectors && !overflows {
		var wide []int64
		if same, ok := any(c).(*integers[int64]); ok {
			wide = same.values[from:][:len(values)]
		} else {
			wide = t.integers[:len(values)]
			for i, value := range values {
				wide[i] = int64(value)
			}
		}
		done := vectorIntegers(text, t.used, spans, wide)
		t.slots(done, 8)
		values, spans = values[done:], spans[done:]
	}
	end, signs := t.slots(len(spans), integerSlot), 0
	for i, value := range values {
		sign, n := splitSign(value)
		slot, size := (*[integerSlot]byte)(text[end:end+integerSlot]), digitCount(n)+sign
		if n >= 1e8 {
			binary.LittleEndian.PutUint64(slot[0:], eightDigits(uint32(n/1e16))|zeros)
			binary.LittleEndian.PutUint64(slot[8:], eightDigits(uint32(n/1e8%1e8))|zeros)
			n %= 1e8
		}
		binary.LittleEndian.PutUint64(slot[16:], eightDigits(uint32(n))|zeros)
		end += integerSlot
		spans[i] = span{end - size, size}
		signs |= sign
	}
	if signs != 0 {
		for i, value := range values {
			text[spans[i].start-oneIf(value >= 0)] = '-' // out of the span if it is not wanted
		}
	}
}

func (c *integers[T]) bound(from, to int) int { return (to - from) * integerSlot }
