package write

import (
	"bytes"
	"math"
	"math/big"
	"math/bits"
	"strconv"
	"sync"
)

const (
	fractionBits = 52
	exponentMask = 0x7ff
	exponentBias = 1075 // a normal double is its 53-bit significand times 2^(exponent-exponentBias)
)

// A scale serves the doubles of one binary exponent. Their spacing is gap × 10^power, where gap
// is at least 1 and below 10, and is held truncated, with 4 bits before the point and 124 after.
type scale struct {
	gapHigh, gapLow uint64
	power           int
}

type scales [exponentMask + 1]scale

var allScales = sync.OnceValue(func() *scales {
	var table scales
	for exponent := 1; exponent < exponentMask; exponent++ {
		binary := exponent - exponentBias
		power := int(math.Floor(float64(binary) * math.Log10(2)))
		tens := new(big.Int).Exp(big.NewInt(10), big.NewInt(int64(max(power, -power))), nil)
		above, below := tens, big.NewInt(1)
		if power > 0 {
			above, below = below, above
		}
		above.Lsh(above, uint(124+max(binary, 0)))
		gap := above.Quo(above, below.Lsh(below, uint(max(-binary, 0))))
		low := new(big.Int).And(gap, new(big.Int).SetUint64(math.MaxUint64)).Uint64()
		table[exponent] = scale{gap.Rsh(gap, 64).Uint64(), low, power}
	}
	return &table
})

// A decimal is the number 0.digits × 10^point, with digits padded on the right to 17 places.
// Zero, the infinities and NaN have no digits.
type decimal struct {
	digits uint64
	point  int
}

// shortest finds, for each value's magnitude, the fewest digits that read back as it.
//
// In units of 10^power, the numbers that round to a double span its gap, which is from 1 to 10.
// So the span holds at most one multiple of ten, which is then the shortest; otherwise the nearest
// integer is. One multiplication decides, and the few cases too close to call go to strconv.
func (table *scales) shortest(decimals []decimal, values []float64) {
	table.estimate(decimals, values)
	for i, d := range decimals {
		if d.digits == 0 {
			decimals[i] = shortestByStrconv(math.Abs(values[i]))
		}
	}
}

// estimate leaves the cases that are too close to call without digits.
func (table *scales) estimate(decimals []decimal, values []float64) {
	const one, doubt = 1 << 60, 8 // distances have 60 bits after the point, the last two unsure
	decimals = decimals[:len(values)]
	for i, value := range values {
		double := math.Float64bits(value)
		exponent, fraction := double>>fractionBits&exponentMask, double&(1<<fractionBits-1)
		s := &table[exponent]
		significand := (1<<fractionBits | fraction) << 4
		whole, middle := bits.Mul64(significand, s.gapHigh)
		low, _ := bits.Mul64(significand, s.gapLow)
		part, carry := bits.Add64(middle, low, 0)
		whole += carry

		tens := whole / 10 * 10
		aboveTens := (whole-tens)<<60 | part>>4
		reachUp := s.gapHigh >> 1
		reachDown := reachUp
		if fraction == 0 {
			reachDown >>= 1 // below a power of two, doubles are twice as dense
		}
		down, up := aboveTens < reachDown, aboveTens+reachUp > 10*one
		// Exponents without a scale have a gap of zero, so they are always too close to call.
		if fraction == 0 && !down && !up ||
			aboveTens-reachDown+doubt < 2*doubt || aboveTens+reachUp-10*one+doubt < 2*doubt || part-1<<63+doubt < 2*doubt {
			decimals[i] = decimal{}
			continue
		}

		digits := whole + part>>63
		if down {
			digits = tens
		}
		if up {
			digits = tens + 10
		}
		short := oneIf(digits < 1e16)
		decimals[i] = decimal{digits * uint64(1+9*short), s.power + 17 - short}
	}
}

func shortestByStrconv(magnitude float64) decimal {
	if magnitude == 0 || math.IsNaN(magnitude) || math.IsInf(magnitude, 1) {
		return decimal{}
	}
	var buffer [32]byte
	mantissa, exponent, _ := bytes.Cut(strconv.AppendFloat(buffer[:0], magnitude, 'e', -1, 64), []byte("e"))
	var digits uint64
	count := 0
	for _, digit := range mantissa {
		if digit != '.' {
			digits, count = 10*digits+uint64(digit-'0'), count+1
		}
	}
	power, _ := strconv.Atoi(string(exponent))
	return decimal{digits * powersOfTen[17-count], power + 1}
}
