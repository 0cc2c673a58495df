package value

import (
	"encoding/binary"
	"math"
	"math/bits"

	"rankwise/core/table/scan"
)

// Group is how many values a kernel converts at once. Its output needs room for a whole last group.
const Group = 4

// vector has a value for each of a group.
type vector [Group]uint64

func all(x uint64) vector { return vector{x, x, x, x} }

// Kernel converts the common spellings in a column. For any other value it writes 0 and sets the
// value's bit in missed, so kernels may differ in what they miss but never in what they give.
// All miss a Number that is a Code, and one that is Inexact as a float. The spans lie in text,
// which has scan.Padding.
//
// Values are looked for while they are converted or copied, since a pass of its own would load them all again.
type Kernel struct {
	int64s   func(text []byte, spans []scan.Span, out []int64, missed []uint64, s Search) (long bool)
	float64s func(text []byte, spans []scan.Span, out []float64, missed []uint64, s Search, dec byte, exponents bool)
	dates    func(text []byte, spans []scan.Span, out []int32, missed []uint64)
	seconds  func(text []byte, spans []scan.Span, out []int64, missed []uint64)
	strings  func(text []byte, spans []scan.Span, out []byte, offsets []int32, s Search) (done int)
	find     func(text []byte, spans []scan.Span, s Search)
}

var portable = Kernel{
	int64s: func(text []byte, spans []scan.Span, out []int64, missed []uint64, s Search) bool {
		findPortable(text, spans, s)
		return integersPortable(text, spans, out, missed)
	},
	float64s: func(text []byte, spans []scan.Span, out []float64, missed []uint64, s Search, dec byte, exponents bool) {
		floatsPortable(text, spans, out, missed, dec, exponents)
		findPortable(text, spans, s)
	},
	dates:   datesPortable,
	seconds: secondsPortable,
	strings: stringsPortable,
	find:    findPortable,
}

// KernelFor returns the conversions that go with a scanner's kernel.
func KernelFor(k *scan.Kernel) *Kernel {
	if k == scan.Portable {
		return &portable
	}
	return vectorKernel(k.Wide)
}

// Int64s converts an optional sign and digits, and reports whether any result may be beyond
// ±MaxExact. It misses "-0", whose sign a later float64 needs.
func (k *Kernel) Int64s(text []byte, spans []scan.Span, out []int64, missed []uint64, s Search) (long bool) {
	convert(spans, missed, s, func(whole []scan.Span) { long = k.int64s(text, whole, out[:len(whole)], missed, s) })
	return long
}

// Float64s converts decimal numbers. Looking for exponents such as "e-05" takes a little longer.
func (k *Kernel) Float64s(text []byte, spans []scan.Span, out []float64, missed []uint64, s Search, dec byte, exponents bool) {
	convert(spans, missed, s, func(whole []scan.Span) { k.float64s(text, whole, out[:len(whole)], missed, s, dec, exponents) })
}

func convert(spans []scan.Span, missed []uint64, s Search, run func(whole []scan.Span)) {
	clear(missed[:Words(len(spans))])
	run(wholeGroups(spans))
	if clearFrom(missed, len(spans)); s.Word != nil {
		clearFrom(s.Found, len(spans))
	}
}

// Words returns how many words a bitmap of n bits has.
func Words(n int) int { return (n + 63) / 64 }

// wholeGroups repeats the last span to fill its group. There must be a span.
func wholeGroups(spans []scan.Span) []scan.Span {
	for last := spans[len(spans)-1]; len(spans)%Group != 0; {
		spans = append(spans, last)
	}
	return spans
}

func clearFrom(bitmap []uint64, n int) {
	if n%64 != 0 {
		bitmap[n/64] &= 1<<(n%64) - 1
	}
}

const eachByte = 0x0101010101010101

func bit(b bool) uint64 {
	if b {
		return 1
	}
	return 0
}

// digitsBefore returns the values of up to eight characters before end, with zeros in front.
func digitsBefore(text []byte, end, length int) uint64 {
	return (binary.LittleEndian.Uint64(text[end-8:end]) ^ '0'*eachByte) &^ (math.MaxUint64 >> uint(8*length))
}

// notDigits is nonzero if any byte is above 9.
func notDigits(x uint64) uint64 { return (x | (x + 0x76*eachByte)) & (0x80 * eachByte) }

// combine turns eight digits into their number.
func combine(x uint64) uint64 {
	x = x * (1 + 10<<8) >> 8 & 0x00FF00FF00FF00FF
	x = x * (1 + 100<<16) >> 16 & 0x0000FFFF0000FFFF
	return x * (1 + 10000<<32) >> 32
}

// digitRun returns the number in the bytes before end, and nonzero unless they are at most 19 digits.
func digitRun(text []byte, end, length int) (n, bad uint64) {
	low := digitsBefore(text, end, length)
	if length <= 8 {
		return combine(low), notDigits(low)
	}
	middle, top := digitsBefore(text, end-8, length-8), digitsBefore(text, end-16, max(length-16, 0))
	return combine(low) + 1e8*combine(middle) + 1e16*combine(top), notDigits(low) | notDigits(middle) | notDigits(top) | bit(length > 19)
}

// afterSign returns where the digits start, and 1 if the number is negative.
func afterSign(text []byte, span scan.Span) (start int, negative uint64) {
	first := text[span.Start]
	negative = bit(first == '-')
	return int(span.Start) + int(negative|bit(first == '+')), negative
}

// exactDigits is how many digits a float64 always holds.
const exactDigits = 15

// leadingZero is 1 if a digit follows a zero at start.
func leadingZero(text []byte, start int) uint64 {
	return bit(bits.RotateLeft16(binary.LittleEndian.Uint16(text[start:]), 8)-0x3030 <= 9)
}

func integersPortable(text []byte, spans []scan.Span, out []int64, missed []uint64) (long bool) {
	longest := 0
	for i, span := range spans {
		start, negative := afterSign(text, span)
		length := int(span.End) - start
		magnitude, bad := digitRun(text, int(span.End), length)
		n := int64(magnitude^-negative) + int64(negative)
		if bad|magnitude>>63|negative&bit(n == 0)|leadingZero(text, start) != 0 || length <= 0 {
			n = 0
			missed[i/64] |= 1 << (i % 64)
		}
		out[i], longest = n, max(longest, length)
	}
	return longest > exactDigits
}

func floatsPortable(text []byte, spans []scan.Span, out []float64, missed []uint64, dec byte, exponents bool) {
	marks := uint64(dec^'0') * eachByte
	for i, span := range spans {
		start, negative := afterSign(text, span)
		end, exponent := int(span.End), 0
		if exponents && end-start > 3 {
			letter := end - 4 + int(bit(text[end-3]|0x20 == 'e'))
			if e, ok := parseExponent(text[letter+1 : end]); ok && letter > start && text[letter]|0x20 == 'e' {
				end, exponent = letter, e
			}
		}

		// Most numbers have their mark in their first word, and its digits then close up over it.
		length := end - start
		first := min(length, 8)
		x := digitsBefore(text, start+first, first)
		mark := (x ^ marks - eachByte) &^ (x ^ marks) & (0x80 * eachByte)
		var n float64
		var ok bool
		if mark &= -mark; mark != 0 && length > 1 && length <= 20 {
			before := mark>>7 - 1
			x = x&before<<8 | x&^(before<<8|0xFF)
			digits, bad := combine(x), notDigits(x)
			for at := start + first; at < end; at += 8 {
				count := min(end-at, 8)
				x = digitsBefore(text, at+count, count)
				digits, bad = digits*wholePowers[count]+combine(x), bad|notDigits(x)
			}
			places := length - first + bits.LeadingZeros64(mark)/8
			n, ok = scale(digits, exponent-places)
			ok = ok && bad == 0
		} else {
			n, ok = plainDecimal(text, start, end, dec, exponent)
		}
		if !ok || leadingZero(text, start) != 0 {
			n, negative = 0, 0
			missed[i/64] |= 1 << (i % 64)
		}
		out[i] = math.Float64frombits(math.Float64bits(n) | negative<<63)
	}
}

var wholePowers = [...]uint64{
	1, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9, 1e10, 1e11, 1e12, 1e13, 1e14, 1e15, 1e16, 1e17, 1e18, 1e19,
}

func plainDecimal(text []byte, start, end int, dec byte, exponent int) (float64, bool) {
	mark := start
	for found := 8; found == 8 && mark < end; mark += found {
		x := binary.LittleEndian.Uint64(text[mark:]) ^ uint64(dec)*eachByte
		found = bits.TrailingZeros64((x-eachByte)&^x&(0x80*eachByte)) / 8
	}
	wholeLength, places := min(mark, end)-start, max(end-mark-1, 0)
	if wholeLength+places <= 0 || places > 19 || mark >= end && wholeLength > exactDigits {
		return 0, false
	}
	whole, badWhole := digitRun(text, start+wholeLength, wholeLength)
	fraction, badFraction := digitRun(text, end, places)
	if badWhole|badFraction != 0 || whole != 0 && wholeLength+places > 19 {
		return 0, false
	}
	return scale(whole*wholePowers[places]+fraction, exponent-places)
}
