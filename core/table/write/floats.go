package write

import (
	"encoding/binary"
	"math"
	"math/bits"
)

const floatBound = len("-1.2345678901234567e-308")

// floatFormat writes a double with the fewest digits that read back exactly. As in R, the form is
// fixed unless the exponent form is shorter.
type floatFormat struct {
	scales *scales
	dec    byte
}

func newFloatFormat(dec byte) floatFormat { return floatFormat{allScales(), dec} }

// spread gives 17 digits as the values of bytes, eight to a word, and counts them up to the last
// that is not zero.
func spread(digits uint64) (first, second, last uint64, count int) {
	sixteen := digits / 10
	high := sixteen / 1e8
	first, second, last = eightDigits(uint32(high)), eightDigits(uint32(sixteen-high*1e8)), digits-sixteen*10
	inFirst, inSecond := (bits.Len64(first)+7)>>3, (bits.Len64(second)+71)>>3
	count = inFirst
	if second != 0 {
		count = inSecond
	}
	if last != 0 {
		count = 17
	}
	return first, second, last, count
}

// isFixed chooses the form. Past 16 places a fixed form would pass for an exact integer.
func isFixed(count, point int) bool {
	mark := oneIf(count > 1)
	return -point <= 2+mark && point <= count+mark+4 && point <= 16
}

func fixedLength(count, point int) int {
	before, all := max(point, 1), count+max(1-point, 0)
	return max(before, all) + oneIf(all > before)
}

func (f *floatFormat) put(dst []byte, value float64) int {
	double := math.Float64bits(value)
	sign, magnitude := int(double>>63), double&^(1<<63)
	if magnitude-1 >= exponentMask<<fractionBits-1 {
		return copy(dst, special(value))
	}
	dst[0] = '-'
	out := (*[32]byte)(dst[sign:])
	digits, point := f.scales.shortest(magnitude)
	first, second, last, count := spread(digits)
	if point > 7 || !isFixed(count, point) {
		return sign + f.putAnyForm(out, first, second, last, count, point)
	}

	// The mark falls in the first word. Store the digits where those after the mark belong, then
	// store that word over them. No branch depends on whether the value is below 1.
	leading, before := max(1-point, 0)&7, max(point, 1)&7
	binary.LittleEndian.PutUint64(out[leading+1:], first|zeros)
	binary.LittleEndian.PutUint64(out[leading+9:], second|zeros)
	out[leading+17] = byte(last) | '0'
	head := first<<(8*leading) | zeros
	integral := uint64(1)<<(8*before) - 1
	binary.LittleEndian.PutUint64(out[:], head&integral|uint64(f.dec)<<(8*before)|(head&^integral)<<8)
	return sign + fixedLength(count, point)
}

func (f *floatFormat) putAnyForm(out *[32]byte, first, second, last uint64, count, point int) int {
	var digits [17]byte
	binary.LittleEndian.PutUint64(digits[:], first|zeros)
	binary.LittleEndian.PutUint64(digits[8:], second|zeros)
	digits[16] = byte(last) | '0'

	before := 1
	if isFixed(count, point) {
		before = point
	}
	*(*[17]byte)(out[:]) = digits
	out[before] = f.dec
	copy(out[before+1:], digits[before:])
	used := fixedLength(count, before)
	if isFixed(count, point) {
		return used
	}
	sign, exponent := splitSign(int64(point - 1))
	out[used], out[used+1] = 'e', "+-"[sign]
	return used + 2 + putPadded(out[used+2:], uint32(exponent), 2+oneIf(exponent > 99))
}

// length is what put returns.
func (f *floatFormat) length(value float64) int {
	double := math.Float64bits(value)
	sign, magnitude := int(double>>63), double&^(1<<63)
	if magnitude-1 >= exponentMask<<fractionBits-1 {
		return len(special(value))
	}
	digits, point := f.scales.shortest(magnitude)
	_, _, _, count := spread(digits)
	if isFixed(count, point) {
		return sign + fixedLength(count, point)
	}
	return sign + fixedLength(count, 1) + len("e+00") + oneIf(point > 100 || point < -98)
}

// special spells the values that have no digits to find.
func special(value float64) string {
	switch {
	case value == 0:
		return "-0"[oneIf(!math.Signbit(value)):]
	case math.IsNaN(value):
		return "NaN"
	default:
		return "-Inf"[oneIf(value > 0):]
	}
}

// floats writes a float32 as the double that it equals, which is what the readers give back.
type floats[T float32 | float64] struct {
	values []T
	format floatFormat
}

func (c *floats[T]) put(dst []byte, row int) int { return c.format.put(dst, float64(c.values[row])) }

func (c *floats[T]) bound(from, to int) int { return (to - from) * floatBound }

func (c *floats[T]) measure(from, to int) (size int) {
	for _, value := range c.values[from:to] {
		size += c.format.length(float64(value))
	}
	return size
}

// widenHalf is exact. Arrow's own conversion is wrong for subnormal numbers.
func widenHalf(half uint16) float64 {
	exponent, fraction := int(half>>10&0x1f), float64(half&0x3ff)
	value := math.Ldexp(1024+fraction, exponent-25)
	switch {
	case exponent == 0:
		value = math.Ldexp(fraction, -24)
	case exponent == 0x1f && fraction == 0:
		value = math.Inf(1)
	case exponent == 0x1f:
		value = math.NaN()
	}
	return math.Copysign(value, 0.5-float64(half>>15))
}
