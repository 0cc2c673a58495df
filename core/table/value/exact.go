package value

import (
	"bytes"
	"math"
	"math/big"
	"strconv"
)

// plain spells a number as strconv and math/big take it.
func (f Format) plain(text []byte) string {
	if f.Thousands != "" {
		text = bytes.ReplaceAll(text, []byte(f.Thousands), nil)
	}
	return string(bytes.ReplaceAll(text, []byte{f.Dec}, []byte{'.'}))
}

// Uint64 parses an integer that is not negative.
func (f Format) Uint64(text []byte) (uint64, bool) {
	n := f.Number(text)
	if n.Spelling != WideInteger {
		return uint64(n.Int), n.Spelling == Integer && n.Int >= 0
	}
	wide, err := strconv.ParseUint(f.plain(bytes.TrimPrefix(text, []byte("+"))), 10, 64)
	return wide, err == nil
}

// Float32 rounds a number correctly, given its text and the double nearest to it. It reports false
// if the number is finite and the result is not.
func (f Format) Float32(text []byte, nearest float64) (float32, bool) {
	const dropped = 52 - 23
	x := float32(nearest)
	// Rounding twice errs only if the first lands halfway between two results.
	if math.Float64bits(nearest)&(1<<dropped-1) == 1<<(dropped-1) || math.Abs(nearest) < 0x1p-126 && nearest != 0 {
		if once, err := strconv.ParseFloat(f.plain(Trim(text)), 32); err == nil {
			x = float32(once)
		}
	}
	return x, !math.IsInf(float64(x), 0) || math.IsInf(nearest, 0)
}

// Int128 is a number in two's complement, as Arrow lays out a decimal.
type Int128 struct {
	Low  uint64
	High int64
}

// Decimal returns a number times 10^scale, or false unless that is an integer of at most precision digits.
func (f Format) Decimal(text []byte, precision, scale int) (Int128, bool) {
	if n, ok := f.shortDecimal(text, scale); ok {
		return Int128{uint64(n), n >> 63}, precision > 18 || uint64(max(n, -n)) < wholePowers[precision]
	}
	// The bounds keep a huge exponent from being worked out.
	n := f.Number(text)
	if size := math.Abs(n.Float); n.Spelling == NotANumber || bytes.ContainsAny(text, "xX") || !(1e-80 < size && size < 1e80) {
		mantissa, _, _ := bytes.Cut(bytes.ToLower(text), []byte("e"))
		return Int128{}, n.Spelling != NotANumber && size == 0 && !bytes.ContainsAny(mantissa, "123456789x")
	}
	exact, ok := new(big.Rat).SetString(f.plain(text))
	if !ok {
		return Int128{}, false
	}
	power := func(exponent int) *big.Int { return new(big.Int).Exp(big.NewInt(10), big.NewInt(int64(exponent)), nil) }
	exact.Mul(exact, new(big.Rat).SetFrac(power(max(scale, 0)), power(max(-scale, 0))))
	if !exact.IsInt() || exact.Num().CmpAbs(power(precision)) >= 0 {
		return Int128{}, false
	}
	low := new(big.Int).And(exact.Num(), new(big.Int).SetUint64(math.MaxUint64))
	return Int128{low.Uint64(), new(big.Int).Rsh(exact.Num(), 64).Int64()}, true
}

// shortDecimal takes a sign, digits and a decimal mark, if the result has at most 18 digits.
func (f Format) shortDecimal(text []byte, scale int) (int64, bool) {
	text, negative := bytes.CutPrefix(text, []byte("-"))
	whole, rest := leadingDigits(text, 10)
	var fraction []byte
	if len(rest) > 0 && rest[0] == f.Dec {
		fraction, rest = leadingDigits(rest[1:], 10)
	}
	if len(rest) > 0 || len(whole) == 0 || len(fraction) > scale || len(whole)+scale > 18 {
		return 0, false
	}
	n := int64(accumulate(accumulate(0, whole, 10), fraction, 10) * wholePowers[scale-len(fraction)])
	if negative {
		n = -n
	}
	return n, true
}
