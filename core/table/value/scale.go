package value

import (
	"math"
	"math/big"
	"sync"
)

// Powers of ten within this range keep every intermediate result of scale normal and finite.
const (
	minPower = -270
	maxPower = 270
)

// power is a power of ten as the sum of two doubles, good to 106 bits.
type power struct{ high, low float64 }

var powers = sync.OnceValue(func() *[maxPower - minPower + 1]power {
	const precision = 256
	var table [maxPower - minPower + 1]power
	split := func(x *big.Float) power {
		high, _ := x.Float64()
		low, _ := new(big.Float).Sub(x, big.NewFloat(high)).Float64()
		return power{high, low}
	}
	up := big.NewFloat(1).SetPrec(precision)
	for exponent := 0; exponent <= maxPower; exponent++ {
		table[exponent-minPower] = split(up)
		table[-exponent-minPower] = split(new(big.Float).Quo(big.NewFloat(1), up))
		up.Mul(up, big.NewFloat(10))
	}
	return &table
})

var exactPowers = [...]float64{
	1, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9, 1e10, 1e11,
	1e12, 1e13, 1e14, 1e15, 1e16, 1e17, 1e18, 1e19, 1e20, 1e21, 1e22,
}

// doubt is the relative change in scale's correction that must not change the result. The
// correction's own error is below 2^-48 of it wherever it is large enough to reach a tie.
const doubt = 1.0 / (1 << 40)

// scale returns digits × 10^exponent correctly rounded, or false in the rare case that it cannot
// be sure. The vector kernel does the same arithmetic.
//
// The product is the rounded product of the factors' high parts plus a correction of at most a
// few units in its last place. If their sum rounds the same way with the correction a little
// larger and a little smaller, the exact product, which lies between, does too.
func scale(digits uint64, exponent int) (float64, bool) {
	if digits <= MaxExact && exponent <= 0 && -exponent < len(exactPowers) {
		return float64(int64(digits)) / exactPowers[-exponent], true // one rounding of exact operands
	}
	if exponent < minPower || exponent > maxPower {
		return 0, false
	}
	top, bottom := float64(int64(digits>>32))*(1<<32), float64(int64(uint32(digits)))
	high := top + bottom
	low := (top - high) + bottom
	p := powers()[exponent-minPower]
	product := float64(high * p.high) // the conversion forbids fusing this with a later sum
	correction := math.FMA(low, p.high, math.FMA(high, p.low, math.FMA(high, p.high, -product)))
	rounded := math.FMA(correction, 1+doubt, product)
	return rounded, rounded == math.FMA(correction, 1-doubt, product)
}
