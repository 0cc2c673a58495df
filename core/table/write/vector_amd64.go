package write

import (
	"math"
	"sync"

	"golang.org/x/sys/cpu"
)

// The vector kernels render the common values, and leave the rest to their twins in Go. Each takes
// the tile's text and the place in it to begin, and says how many of the first values it has done.
var useVectors = cpu.X86.HasAVX2 && cpu.X86.HasFMA && cpu.X86.HasBMI2 && cpu.X86.HasPOPCNT

// noLayout is beyond any double's point. The kernels give it to a value that they cannot decide,
// and add it to a point to make it positive.
const noLayout = 1000

// vectorFloats fills slots as the portable code would. With gaps, the spans of size 0 are not done.
func vectorFloats(text []byte, start int, spans []span, values []float64, dec byte) (done int, gaps bool) {
	if done = len(values) &^ 3; done == 0 {
		return 0, false
	}
	slots := text[start:][:done*floatSlot]
	decimalsAVX2(slots, values[:done], splitGaps(), &constants)
	digitsAVX2(slots, &constants)
	if !arrangeAVX2(slots, start, spans[:done], values[:done], dec, &constants) {
		return done, false
	}
	for i := range spans[:done] {
		if spans[i].size>>32 != 0 {
			spans[i].size = finishFloat(text[spans[i].start:], spans[i].size, values[i])
			gaps = gaps || spans[i].size == 0
		}
	}
	return done, gaps
}

// finishFloat completes a zero or an exponent form, and returns its length; for others, 0.
// The kernel has left the digits in text, and their point in the upper half of their size.
func finishFloat(text []byte, sizeAndPoint int, value float64) int {
	size, point := sizeAndPoint&math.MaxUint32, sizeAndPoint>>32-noLayout
	sign := int(math.Float64bits(value) >> 63)
	switch {
	case value == 0:
		text[sign], text[sign+2] = '0', '0'
		return sign + len("0.0")
	case point >= noLayout-1 || isFixed(point): // a leading zero takes one off
		return 0
	case text[size-1] == '0':
		size -= len(".0")
	}
	return size + putExponent(text[size:], point-1)
}

// vectorIntegers stops at a value that needs more than eight characters.
func vectorIntegers(text []byte, start int, spans []span, values []int64) (done int) {
	return integersAVX2(text[start:][:8*len(values)], start, spans[:len(values)], values[:len(values)&^3], &constants)
}

// vectorStrings quotes strings, and stops at one without 16 bytes of capacity to spare.
func vectorStrings(text []byte, start int, spans []span, values [][]byte, escape byte) (done, end int) {
	return stringsAVX2(text, start, spans[:len(values)], values, escape, &expansions)
}

// vectorJoin is join for a line end of at most eight bytes. It relies on the slack of both buffers.
func vectorJoin(dst, text []byte, spans []span, rows int, sep byte, eol string) (used int) {
	var end [8]byte
	copy(end[:], eol)
	return joinAVX2(dst, text, spans, rows, sep, &end, len(eol))
}

// prefetch begins to load memory into the cache.
//
//go:noescape
func prefetch(data []byte)

//go:noescape
func joinAVX2(dst, text []byte, spans []span, rows int, sep byte, eol *[8]byte, eolSize int) (used int)

//go:noescape
func decimalsAVX2(slots []byte, values []float64, gaps *[exponentMask + 1][2]float64, c *vectorConstants)

//go:noescape
func digitsAVX2(slots []byte, c *vectorConstants)

//go:noescape
func arrangeAVX2(slots []byte, start int, spans []span, values []float64, dec byte, c *vectorConstants) (unfinished bool)

//go:noescape
func integersAVX2(slots []byte, start int, spans []span, values []int64, c *vectorConstants) (done int)

//go:noescape
func stringsAVX2(text []byte, start int, spans []span, values [][]byte, escape byte, expansions *[256][16]byte) (done, end int)

// splitGaps has each scale's gap as the sum of two doubles, or NaN for an exponent without one.
var splitGaps = sync.OnceValue(func() *[exponentMask + 1][2]float64 {
	var gaps [exponentMask + 1][2]float64
	for exponent, s := range allScales() {
		const lowBits = 1<<11 - 1 // of gapHigh, which a double might not hold
		low := float64(s.gapHigh&lowBits)*0x1p-60 + float64(s.gapLow)*0x1p-124
		gaps[exponent] = [2]float64{float64(s.gapHigh&^lowBits) * 0x1p-60, low}
		if s.gapHigh == 0 {
			gaps[exponent][0] = math.NaN()
		}
	}
	return &gaps
})

// expansions shuffle eight bytes, given a bit for each quote among them, so that byte 8, the
// escape, comes before each quote.
var expansions = func() (table [256][16]byte) {
	for quotes := range table {
		shuffle := table[quotes][:0]
		for i := range byte(8) {
			if quotes>>i&1 != 0 {
				shuffle = append(shuffle, 8)
			}
			shuffle = append(shuffle, i)
		}
	}
	return table
}()

// lanes is one value four times, for the assembly to use straight from memory.
type lanes [4]uint64

func each(n uint64) lanes       { return lanes{n, n, n, n} }
func eachFloat(x float64) lanes { return each(math.Float64bits(x)) }

// vectorConstants are floats (f), whole lanes or their low halves (n), and 16-bit words (w).
type vectorConstants struct {
	fHalf, fOne, fTen, fTenth, f1e8, fInverse1e8, f1e9, fInverse1e9, fTwoTo52, fDoubt lanes

	fraction, magnitude, lowestExponent, log10Of2, pointBias, noLayout lanes

	n1, n4, n5, n7, n8, n64, n72, n10000, n1e7, by10000 lanes
	w10, w100, by10, by100                              lanes

	bytesOfOne, zeros, allOnes, lastDigit, minus, zeroToMinus lanes
	leastInteger, mostInteger, floatStarts, integerEnds       lanes
}

const (
	eachWord = 0x0001000100010001
	log10Of2 = 315653 // times 2^-20
	// pointBias takes off the exponent's bias, and adds the 17 digits, in 32-bit arithmetic.
	pointBias = (17<<20 - exponentBias*log10Of2) & math.MaxUint32
)

var constants = vectorConstants{
	fHalf: eachFloat(0.5), fOne: eachFloat(1), fTen: eachFloat(10), fTenth: eachFloat(0.1),
	f1e8: eachFloat(1e8), fInverse1e8: eachFloat(1e-8), f1e9: eachFloat(1e9), fInverse1e9: eachFloat(1e-9),
	fTwoTo52: eachFloat(1 << 52), fDoubt: eachFloat(1e-9),

	fraction: each(1<<fractionBits - 1), magnitude: each(1<<63 - 1), lowestExponent: each(1 << fractionBits),
	log10Of2: each(log10Of2), pointBias: each(pointBias), noLayout: each(noLayout),

	n1: each(1), n4: each(4), n5: each(5), n7: each(7), n8: each(8), n64: each(64), n72: each(72),
	n10000: each(10000), n1e7: each(1e7), by10000: each(1<<45/10000 + 1),
	w10: each(10 * eachWord), w100: each(100 * eachWord),
	by10: each((1<<16/10 + 1) * eachWord), by100: each((1<<19/100 + 1) * eachWord),

	bytesOfOne: each(eachByte), zeros: each(zeros), allOnes: each(math.MaxUint64), lastDigit: each(1 << 56),
	minus: each('-' << 48), zeroToMinus: each(('0' ^ '-') << 56),
	leastInteger: each(1<<64 - 9999999), mostInteger: each(99999999),
	floatStarts: lanes{0, floatSlot, 2 * floatSlot, 3 * floatSlot}, integerEnds: lanes{8, 16, 24, 32},
}
