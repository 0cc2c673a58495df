package value

import "rankwise/core/table/scan"

func vectorKernel(bool) *Kernel { return neon }

// The NEON kernels take numbers that fit one vector. At a longer one they leave the rest of the
// block to their portable twins.
var neon = func() *Kernel {
	k := portable
	k.int64s = func(text []byte, spans []scan.Span, out []int64, missed []uint64, s Search) bool {
		findPortable(text, spans, s)
		done := integersNEON(&text[0], spans, &out[0], &missed[0], &vectorConstants)
		return done < len(spans) && integersPortable(text, spans[done&^63:], out[done&^63:], missed[done/64:])
	}
	k.float64s = func(text []byte, spans []scan.Span, out []float64, missed []uint64, s Search, dec byte, exponents bool) {
		findPortable(text, spans, s)
		done := 0
		if !exponents {
			done = floatsNEON(&text[0], spans, &out[0], &missed[0], &vectorConstants, dec^'0')
		}
		if done < len(spans) {
			floatsPortable(text, spans[done&^63:], out[done&^63:], missed[done/64:], dec, exponents)
		}
	}
	return &k
}()

//go:noescape
func integersNEON(text *byte, spans []scan.Span, out *int64, missed *uint64, c *constants) (done int)

//go:noescape
func floatsNEON(text *byte, spans []scan.Span, out *float64, missed *uint64, c *constants, mark byte) (done int)

const vectorBytes = 16

// constants are the assembly's tables. It loads the first four as one.
type constants struct {
	tens         [vectorBytes]uint8
	hundreds     [vectorBytes / 2]uint16
	tenThousands [vectorBytes / 4]uint32
	places       [vectorBytes]uint8 // 64 plus the count of bytes after each

	masks    [2 * vectorBytes]uint8          // from index n on, one that keeps the last n bytes
	gaps     [vectorBytes][vectorBytes]uint8 // by places, a shuffle that moves the digits before the mark over it
	divisors [vectorBytes]float64
}

var vectorConstants = func() (c constants) {
	for i := range vectorBytes {
		c.tens[i], c.hundreds[i/2], c.tenThousands[i/4] = [2]uint8{10, 1}[i%2], [2]uint16{100, 1}[i/2%2], [2]uint32{10_000, 1}[i/4%2]
		c.places[i], c.masks[vectorBytes+i], c.divisors[i] = uint8(64+vectorBytes-1-i), 0xFF, exactPowers[i]
		for at := range vectorBytes {
			if c.gaps[i][at] = uint8(at); at < vectorBytes-i {
				c.gaps[i][at]-- // from 0 that is past the vector, which gives a zero
			}
		}
	}
	return c
}()
