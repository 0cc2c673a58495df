package value

import (
	"math"

	"rankwise/core/table/scan"
)

func vectorKernel(wide bool) *Kernel {
	if wide {
		return &avx512
	}
	return &avx2
}

var avx2 = Kernel{
	int64s: func(text []byte, spans []scan.Span, out []int64, missed []uint64, s Search) bool {
		return integersAVX2(s, &text[0], spans, &out[0], &missed[0], &vectorConstants)
	},
	dates: func(text []byte, spans []scan.Span, out []int32, missed []uint64) {
		datesAVX2(&text[0], spans, &out[0], &missed[0], &vectorConstants)
	},
	seconds: func(text []byte, spans []scan.Span, out []int64, missed []uint64) {
		secondsAVX2(&text[0], spans, &out[0], &missed[0], &vectorConstants)
	},
	float64s: func(text []byte, spans []scan.Span, out []float64, missed []uint64, s Search, dec byte, exponents bool) {
		floatsAVX2(s, &text[0], spans, &out[0], &missed[0], &vectorConstants, &powers()[-minPower], dec^'0', exponents)
	},
	strings: func(text []byte, spans []scan.Span, out []byte, offsets []int32, s Search) int {
		return stringsAVX2(s, &text[0], spans[:len(spans)/Group*Group], out, &offsets[0], &vectorConstants)
	},
	find: func(text []byte, spans []scan.Span, s Search) { findAVX2(s, &text[0], spans) },
}

var avx512 = func() Kernel {
	k := avx2
	k.int64s = func(text []byte, spans []scan.Span, out []int64, missed []uint64, s Search) bool {
		done := shortIntegersAVX512(s, &text[0], spans, &out[0], &missed[0], &vectorConstants)
		return done < len(spans) && avx2.int64s(text, spans[done&^63:], out[done&^63:], missed[done/64:], s.fromWord(done/64))
	}
	return k
}()

//go:noescape
func shortIntegersAVX512(s Search, text *byte, spans []scan.Span, out *int64, missed *uint64, c *constants) (done int)

//go:noescape
func integersAVX2(s Search, text *byte, spans []scan.Span, out *int64, missed *uint64, c *constants) (long bool)

//go:noescape
func datesAVX2(text *byte, spans []scan.Span, out *int32, missed *uint64, c *constants)

//go:noescape
func secondsAVX2(text *byte, spans []scan.Span, out *int64, missed *uint64, c *constants)

//go:noescape
func floatsAVX2(s Search, text *byte, spans []scan.Span, out *float64, missed *uint64, c *constants, one *power, mark byte, exponents bool)

//go:noescape
func stringsAVX2(s Search, text *byte, spans []scan.Span, out []byte, offsets *int32, c *constants) (done int)

//go:noescape
func findAVX2(s Search, text *byte, spans []scan.Span)

// constants are the operands that the assembly has no registers for.
type constants struct {
	zeros, nines, lowByte, minus, plus vector
	n8, n64, n128, n192, exactBits     vector
	tens, hundreds, n10000, n1e8       vector
	zeroThenDigit                      vector
	mostTop                            vector // the most that an int64 has before its last 16 digits
	lowHalves                          vector // gathers the low half of each lane
	shortString                        vector

	// places give each byte of a word 64 plus the count of digits after it.
	places0, places1, places2 vector
	smallPowers               vector // the upper halves of 1.0 to 1e7, whose lower halves are 0
	one, f1e8, f2to52         vector
	more, less                vector // 1 ± doubt
	belowPowers               vector

	oneDigit, zeroDigit, letterE                                            vector // the first two turn e+d into e+0d
	lowerCase, exponentZero, exponentMost, lowPair, minusPair, exponentTens vector

	// A pattern has zeros for digits, and a "most" the greatest value of each byte after that.
	datePattern, dateMost, dayPattern, timePattern, timeMost vector
	dateDigits, timeDigits                                   vector // shuffles that close the digits up
	// The ranges of century, year, month and day from their least. lastDays fills in the last of them.
	dateLeast, dateRanges, lastDays, onlyLastPair, timeRanges vector
	centuries, timeWeights, day, epoch                        vector
	n3, n12, n979, n1461, n2919, n5243                        vector
	dateBytes, belowClock, space, letterT                     vector
}

var vectorConstants = func() constants {
	signed := func(x int64) vector { return all(uint64(x)) }
	float := func(x float64) vector { return all(math.Float64bits(x)) }
	shuffle := func(x uint64) vector { return vector{x, x + 8*eachByte, x, x + 8*eachByte} }
	const places = 0x4041424344454647
	c := constants{
		zeros: all('0' * eachByte), nines: all(9 * eachByte), lowByte: all(0xFF), minus: all('-'), plus: all('+'),
		zeroThenDigit: all(math.MaxUint64&^0xFFFF | 9<<8), exactBits: all(8 * exactDigits),
		n8: all(8), n64: all(64), n128: all(128), n192: all(192),
		tens: all(0x010A010A010A010A), hundreds: all(0x0001006400010064),
		n10000: all(10000), n1e8: all(1e8), mostTop: all(math.MaxInt64 / uint64(1e16)),
		lowHalves: vector{0 | 2<<32, 4 | 6<<32}, shortString: all(ShortString),

		places0: all(places), places1: all(places + 8*eachByte), places2: all(places + 16*eachByte),
		one: float(1), f1e8: float(1e8), f2to52: float(1 << 52), more: float(1 + doubt), less: float(1 - doubt),
		belowPowers: signed(minPower - 1),

		oneDigit: shuffle(0x8080808003800201), zeroDigit: all('0' << 16), letterE: all('e'),
		lowerCase: all(0x20), exponentZero: all('e' | '+'<<8 | '0'<<16 | '0'<<24), exponentMost: all(0x0909FFFF),
		lowPair: all(0xFFFF), minusPair: all(('+' ^ '-') << 8), exponentTens: all(0x010A0000),

		datePattern: all(yearAndMonth), dateMost: all(0x0009090009090909), dayPattern: all(0x3030 << 48),
		timePattern: all(clockPattern), timeMost: all(0x0909000909000909),
		dateDigits: shuffle(0x8080060503020100), timeDigits: shuffle(0x8080070604030100),
		dateLeast: all(firstCentury | 1<<32 | 1<<48), dateRanges: all(lastCentury - firstCentury | 99<<16 | 11<<32),
		onlyLastPair: all(0x8000808080808080), timeRanges: all(23 | 59<<16 | 59<<32),
		centuries: all(100 | 1<<16), timeWeights: all(3600 | 60<<16 | 1<<32), day: all(secondsPerDay), epoch: all(epochDay),
		n3: all(3), n12: all(12), n979: all(979), n1461: all(1461), n2919: all(2919), n5243: all(5243),
		dateBytes: all(uint64(dateLength)), belowClock: all(uint64(clockLength - 1)), space: all(' '), letterT: all('T'),
	}
	for i := range 8 {
		c.smallPowers[i/2] |= math.Float64bits(exactPowers[i]) >> 32 << (32 * (i % 2))
	}
	for month := 1; month <= 12; month++ {
		last := uint64(monthLengths[month-1]-1) - bit(month == 2)
		c.lastDays[month/8] |= last << (8 * (month % 8))
		c.lastDays[2+month/8] = c.lastDays[month/8]
	}
	return c
}()

// fromWord is the search of the values from a word of its bitmap on.
func (s Search) fromWord(word int) Search {
	if s.Word != nil {
		s.Found = s.Found[word:]
	}
	return s
}
