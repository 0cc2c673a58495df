package write

import (
	"math"
	"math/rand/v2"
	"strconv"
	"testing"
)

// reference spells a double by the documented rule, from strconv's digits.
func reference(value float64) string {
	if math.IsInf(value, 1) {
		return "Inf"
	}
	fixed, exponent := strconv.FormatFloat(value, 'f', -1, 64), strconv.FormatFloat(value, 'e', -1, 64)
	if len(fixed) <= len(exponent) && math.Abs(value) < 1e16 {
		return fixed
	}
	return exponent
}

var floatTile = tile{text: make([]byte, floatSlot)}

func checkFloat(t *testing.T, value float64) {
	cells, spans := newFloats([]float64{value}, copyDoubles, '.'), floatTile.reset(1)
	cells.render(&floatTile, spans, 0)
	if got, want := string(floatTile.text[spans[0].start:][:spans[0].size]), reference(value); got != want {
		t.Fatalf("%x: wrote %s, want %s", math.Float64bits(value), got, want)
	}
}

func TestFloatsAtEveryPowerOfTwoAndTen(t *testing.T) {
	around := func(value float64) {
		for _, near := range []float64{value, -value, math.Nextafter(value, 0), math.Nextafter(value, math.Inf(1))} {
			checkFloat(t, near)
		}
	}
	for power := -1075; power <= 1024; power++ {
		around(math.Ldexp(1, power))
	}
	for power := -324; power <= 308; power++ {
		for _, digits := range []string{"1", "1.2", "5", "9.99", "1.234567"} {
			value, _ := strconv.ParseFloat(digits+"e"+strconv.Itoa(power), 64)
			around(value)
		}
	}
	checkFloat(t, math.NaN())
}

func TestRandomFloats(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	for range 100_000 {
		checkFloat(t, math.Float64frombits(random.Uint64()))
		checkFloat(t, random.NormFloat64()*math.Pow10(random.IntN(30)-10))
		checkFloat(t, float64(random.Int64()>>random.IntN(63))/math.Pow10(random.IntN(12)))
		// Few significant bits put a value on a tie, or on the edge of its interval.
		checkFloat(t, math.Ldexp(float64(random.Int64()>>random.IntN(63)), random.IntN(80)-60))
	}
}

func FuzzFloat(f *testing.F) {
	for _, seed := range []float64{0, 0.3, 5e-324, 9007199254740994, 1e23, 1125899906842624.25} {
		f.Add(math.Float64bits(seed))
	}
	f.Fuzz(func(t *testing.T, double uint64) { checkFloat(t, math.Float64frombits(double)) })
}

func TestHalfPrecision(t *testing.T) {
	for half, want := range map[uint16]float64{0x0001: 0x1p-24, 0x3c00: 1, 0xc100: -2.5, 0x7bff: 65504, 0xfc00: math.Inf(-1)} {
		var got [1]float64
		if widenHalves(got[:], []uint16{half}); got[0] != want {
			t.Errorf("%04x: got %v, want %v", half, got, want)
		}
	}
}
