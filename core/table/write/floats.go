package write

import (
	"encoding/binary"
	"math"
	"math/bits"
	"sync"
)

const (
	// A float's slot has its 17 digits at digitsAt, and space on both sides for the rest.
	floatSlot = 32
	digitsAt  = 8

	// The places of the decimal point that have a layout.
	lowestPoint, highestPoint = -3, 8
)

// floats writes each value with the fewest digits that read back as the same double, in the form
// of Python's repr, which no reader takes for an integer. A narrower float is written as the double
// that it equals, which is what the readers give back.
type floats[T any] struct {
	values []T
	widen  func(dst []float64, src []T)
	*floatFormat
}

type floatFormat struct {
	scales  *scales
	dec     byte
	layouts [highestPoint - lowestPoint + 1]layout
}

// A layout makes a slot's first two words of the first eight digits, with no branch on the point.
// The digits before the mark move one place left to make way for it, and a minus sign always
// stands before the number, for a span to include or not.
type layout struct {
	prefix, mark       uint64 // the constant bytes of the two words
	leading            uint64 // selects the first digit, if it moves into the first word
	integral, fraction uint64 // select, for the second word, the digits that move and that stay
	start              int    // where the number begins, without its sign
}

// floatFormats has a format for each decimal mark that has been used.
var floatFormats sync.Map

func newFloats[T any](values []T, widen func([]float64, []T), dec byte) cells {
	format, ok := floatFormats.Load(dec)
	if !ok {
		format, _ = floatFormats.LoadOrStore(dec, newFloatFormat(dec))
	}
	return &floats[T]{values, widen, format.(*floatFormat)}
}

func newFloatFormat(dec byte) *floatFormat {
	f := &floatFormat{scales: allScales(), dec: dec}
	for point := lowestPoint; point <= highestPoint; point++ {
		l := layout{start: digitsAt - 1 - max(1-point, 0), fraction: math.MaxUint64}
		var text [16]byte
		if point > 0 {
			l.leading, l.integral, l.fraction = 0xff<<56, 1<<(8*point-8)-1, math.MaxUint64<<(8*point)
		} else {
			copy(text[l.start:digitsAt], "00000")
		}
		text[l.start-1], text[digitsAt-1+point] = '-', dec
		l.prefix, l.mark = binary.LittleEndian.Uint64(text[:]), binary.LittleEndian.Uint64(text[8:])
		f.layouts[point-lowestPoint] = l
	}
	return f
}

func (c *floats[T]) bound(from, to int) int { return (to - from) * floatSlot }

func (c *floats[T]) render(t *tile, spans []span, from int) {
	prefetchTile(c.values, from)
	values, start := t.floats[:len(spans)], t.slots(len(spans), floatSlot)
	c.widen(values, c.values[from:][:len(spans)])
	done, gaps := 0, false
	if useVectors {
		done, gaps = vectorFloats(t.text, start, spans, values, c.dec)
	}
	for i := 0; gaps && i < done; i++ {
		if first := i; spans[i].size == 0 {
			for i < done && spans[i].size == 0 {
				i++
			}
			c.renderPortably(t, start+first*floatSlot, spans[first:i], values[first:i])
		}
	}
	c.renderPortably(t, start+done*floatSlot, spans[done:], values[done:])
}

// renderPortably has a loop for each stage, since one long chain of dependent steps for each value
// would leave most of the CPU idle.
func (f *floatFormat) renderPortably(t *tile, start int, spans []span, values []float64) {
	decimals := t.decimals[:len(values)]
	f.scales.shortest(decimals, values)
	spread(t.text[start:], decimals)
	f.arrange(t.text, start, spans, decimals, values)
}

// spread puts the digits of each decimal in its slot, as the values of bytes.
func spread(slots []byte, decimals []decimal) {
	for i, d := range decimals {
		slot := (*[floatSlot]byte)(slots[i*floatSlot:][:floatSlot])
		sixteen := d.digits / 10
		high := sixteen / 1e8
		binary.LittleEndian.PutUint64(slot[digitsAt:], eightDigits(uint32(high)))
		binary.LittleEndian.PutUint64(slot[digitsAt+8:], eightDigits(uint32(sixteen-high*1e8)))
		slot[digitsAt+16] = byte(d.digits - sixteen*10)
	}
}

// arrange turns the digits in the slots from start into numbers.
func (f *floatFormat) arrange(text []byte, start int, spans []span, decimals []decimal, values []float64) {
	for i, d := range decimals {
		slot := (*[floatSlot]byte)(text[start : start+floatSlot])
		first, second := binary.LittleEndian.Uint64(slot[digitsAt:]), binary.LittleEndian.Uint64(slot[digitsAt+8:])
		count, inSecond := (bits.Len64(first)+7)>>3, (bits.Len64(second)+71)>>3
		if second != 0 {
			count = inSecond
		}
		if slot[digitsAt+16] != 0 {
			count = 17
		}
		first |= zeros
		binary.LittleEndian.PutUint64(slot[digitsAt+8:], second|zeros)
		slot[digitsAt+16] |= '0'

		if d.digits == 0 || d.point > highestPoint || !isFixed(d.point) {
			binary.LittleEndian.PutUint64(slot[digitsAt:], first)
			spans[i] = span{start, f.arrangeAny(slot, values[i], count, d.point)}
		} else {
			l, sign := &f.layouts[d.point-lowestPoint], int(math.Float64bits(values[i])>>63)
			binary.LittleEndian.PutUint64(slot[0:], l.prefix|first<<56&l.leading)
			binary.LittleEndian.PutUint64(slot[8:], first>>8&l.integral|l.mark|first&l.fraction)
			spans[i] = span{start + l.start - sign, sign + fixedLength(count, d.point)}
		}
		start += floatSlot
	}
}

// arrangeAny serves the numbers that have no layout, and writes from the start of the slot.
func (f *floatFormat) arrangeAny(slot *[floatSlot]byte, value float64, count, point int) int {
	if count == 0 {
		return f.special(slot[:], value)
	}
	digits := *(*[17]byte)(slot[digitsAt:])
	slot[0] = '-'
	sign, fixed, before := oneIf(value < 0), isFixed(point), 1
	if fixed {
		before = point
	}
	out := slot[sign:]
	*(*[17]byte)(out) = digits
	out[before] = f.dec
	copy(out[before+1:], digits[before:])
	if fixed {
		return sign + fixedLength(count, before)
	}
	used := count + oneIf(count > 1)
	return sign + used + putExponent(out[used:], point-1)
}

// putExponent writes two digits or three, and touches nothing past the place of the third.
func putExponent(dst []byte, exponent int) int {
	negative, n := splitSign(int64(exponent))
	hundreds := oneIf(n > 99)
	dst[0], dst[1], dst[2] = 'e', "+-"[negative], byte('0'+n/100)
	dst[2+hundreds], dst[3+hundreds] = byte('0'+n/10%10), byte('0'+n%10)
	return 4 + hundreds
}

// isFixed chooses the form. Past 16 places a fixed form would show digits that are not exact.
func isFixed(point int) bool { return lowestPoint <= point && point <= 16 }

// fixedLength counts the mark and at least one digit on each side of it.
func fixedLength(count, point int) int {
	before, all := max(point, 1), count+max(1-point, 0)
	return max(before+1, all) + 1
}

// special spells the values that have no digits, in the only letter case that polars infers.
func (f *floatFormat) special(dst []byte, value float64) int {
	switch {
	case value == 0:
		used := copy(dst, "-0.0"[oneIf(!math.Signbit(value)):])
		dst[used-2] = f.dec
		return used
	case math.IsNaN(value):
		return copy(dst, "NaN")
	default:
		return copy(dst, "-inf"[oneIf(value > 0):])
	}
}

func copyDoubles(dst, src []float64) { copy(dst, src) }

func widenSingles(dst []float64, src []float32) {
	for i, single := range src {
		dst[i] = float64(single)
	}
}

// widenHalves is exact. Arrow's own conversion is wrong for subnormal numbers.
func widenHalves(dst []float64, src []uint16) {
	for i, half := range src {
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
		dst[i] = math.Copysign(value, 0.5-float64(half>>15))
	}
}
