package value

import (
	"math"
	"unsafe"

	"rankwise/core/table/scan"
)

var vectorKernels = map[string]*Kernel{"avx2": {
	int32s: func(text []byte, spans []scan.Span, out []int32, missed []uint64, s Search) {
		integersAVX2(s, &text[0], spans, unsafe.Pointer(&out[0]), &missed[0], &vectorConstants, true)
	},
	int64s: func(text []byte, spans []scan.Span, out []int64, missed []uint64, s Search) {
		integersAVX2(s, &text[0], spans, unsafe.Pointer(&out[0]), &missed[0], &vectorConstants, false)
	},
	float64s: func(text []byte, spans []scan.Span, out []float64, missed []uint64, s Search, dec byte, exponents bool) {
		floatsAVX2(s, &text[0], spans, &out[0], &missed[0], &vectorConstants, &powers()[-minPower], dec^'0', exponents)
	},
	strings: func(text []byte, spans []scan.Span, out []byte, offsets []int32, s Search) int {
		return stringsAVX2(s, &text[0], spans[:len(spans)/Group*Group], out, &offsets[0], &vectorConstants)
	},
	find: func(text []byte, spans []scan.Span, s Search) { findAVX2(s, &text[0], spans) },
}}

//go:noescape
func integersAVX2(s Search, text *byte, spans []scan.Span, out unsafe.Pointer, missed *uint64, c *constants, narrow bool)

//go:noescape
func floatsAVX2(s Search, text *byte, spans []scan.Span, out *float64, missed *uint64, c *constants, one *power, mark byte, exponents bool)

//go:noescape
func stringsAVX2(s Search, text *byte, spans []scan.Span, out []byte, offsets *int32, c *constants) (done int)

//go:noescape
func findAVX2(s Search, text *byte, spans []scan.Span)

// constants are the operands that the assembly has no registers for.
type constants struct {
	zeros, nines, lowByte, minus, plus   vector
	n64, n128, n192                      vector
	tens, hundreds, n10000, n1e8, n2to31 vector
	mostTop                              vector // the most that an int64 has before its last 16 digits
	lowHalves                            vector // gathers the low half of each lane
	shortString                          vector

	// places give each byte of a word 64 plus the count of digits after it.
	places0, places1, places2 vector
	smallPowers               vector // the upper halves of 1.0 to 1e7, whose lower halves are 0
	one, f1e8, f2to52         vector
	more, less                vector // 1 ± doubt
	belowPowers               vector

	oneDigit, zeroDigit, letterE                                            vector // the first two turn e+d into e+0d
	lowerCase, exponentZero, exponentMost, lowPair, minusPair, exponentTens vector
}

var vectorConstants = func() constants {
	signed := func(x int64) vector { return all(uint64(x)) }
	float := func(x float64) vector { return all(math.Float64bits(x)) }
	const places, oneDigit = 0x4041424344454647, 0x8080808003800201
	c := constants{
		zeros: all('0' * eachByte), nines: all(9 * eachByte), lowByte: all(0xFF), minus: all('-'), plus: all('+'),
		n64: all(64), n128: all(128), n192: all(192),
		tens: all(0x010A010A010A010A), hundreds: all(0x0001006400010064),
		n10000: all(10000), n1e8: all(1e8), n2to31: all(1 << 31), mostTop: all(math.MaxInt64 / uint64(1e16)),
		lowHalves: vector{0 | 2<<32, 4 | 6<<32}, shortString: all(ShortString),

		places0: all(places), places1: all(places + 8*eachByte), places2: all(places + 16*eachByte),
		one: float(1), f1e8: float(1e8), f2to52: float(1 << 52), more: float(1 + doubt), less: float(1 - doubt),
		belowPowers: signed(minPower - 1),

		oneDigit: vector{oneDigit, oneDigit + 8*eachByte, oneDigit, oneDigit + 8*eachByte}, zeroDigit: all('0' << 16), letterE: all('e'),
		lowerCase: all(0x20), exponentZero: all('e' | '+'<<8 | '0'<<16 | '0'<<24), exponentMost: all(0x0909FFFF),
		lowPair: all(0xFFFF), minusPair: all(('+' ^ '-') << 8), exponentTens: all(0x010A0000),
	}
	for i := range 8 {
		c.smallPowers[i/2] |= math.Float64bits(exactPowers[i]) >> 32 << (32 * (i % 2))
	}
	return c
}()
