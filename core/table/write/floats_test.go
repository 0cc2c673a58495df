package write

import (
	"math"
	"math/rand/v2"
	"strconv"
	"strings"
	"testing"
)

// reference spells a double by the documented rule, from strconv's digits.
func reference(value float64) string {
	fixed, magnitude := strconv.FormatFloat(value, 'f', -1, 64), math.Abs(value)
	switch {
	case math.IsInf(value, 0):
		return strings.ToLower(strings.TrimPrefix(fixed, "+"))
	case value != 0 && !(1e-4 <= magnitude && magnitude < 1e16):
		return strconv.FormatFloat(value, 'e', -1, 64)
	case !strings.Contains(fixed, "."):
		return fixed + ".0"
	}
	return fixed
}

// inBothWays runs a test with the vector kernels, where there are any, and without.
func inBothWays(t *testing.T, test func(*testing.T)) {
	if useVectors {
		t.Run("vector", test)
		useVectors = false
		defer func() { useVectors = true }()
	}
	t.Run("portable", test)
}

func checkFloats(t *testing.T, values []float64) {
	wanted := make([]string, len(values))
	for i, value := range values {
		wanted[i] = reference(value)
	}
	inBothWays(t, func(t *testing.T) {
		cells, tile := newFloats(values, copyDoubles, '.'), &tile{text: make([]byte, tileRows*floatSlot)}
		for from := 0; from < len(values); from += tileRows {
			spans := tile.reset(min(tileRows, len(values)-from))
			cells.render(tile, spans, from)
			for i, s := range spans {
				if got := tile.text[s.start:][:s.size]; string(got) != wanted[from+i] {
					t.Fatalf("%x: wrote %s, want %s", math.Float64bits(values[from+i]), got, wanted[from+i])
				}
			}
		}
	})
}

func withNeighbours(value float64) []float64 {
	return []float64{value, -value, math.Nextafter(value, 0), math.Nextafter(value, math.Inf(1))}
}

func TestFloatsAtEveryPowerOfTwoAndTen(t *testing.T) {
	values := []float64{math.NaN()}
	for power := -1075; power <= 1024; power++ {
		values = append(values, withNeighbours(math.Ldexp(1, power))...)
	}
	for power := -324; power <= 308; power++ {
		for _, digits := range []string{"1", "1.2", "5", "9.99", "1.234567", "1.2345678", "9.9999999"} {
			value, _ := strconv.ParseFloat(digits+"e"+strconv.Itoa(power), 64)
			values = append(values, withNeighbours(value)...)
		}
	}
	checkFloats(t, values)
}

func randomFloats(seed uint64, count int) (values []float64) {
	random := rand.New(rand.NewPCG(seed, 4))
	for len(values) < count {
		short := float64(random.Int64()>>random.IntN(63)) / math.Pow10(random.IntN(16))
		// Few significant bits put a value on a tie, or on the edge of its interval.
		sparse := math.Ldexp(float64(random.Int64()>>random.IntN(63)), random.IntN(80)-60)
		values = append(values, math.Float64frombits(random.Uint64()), random.NormFloat64()*math.Pow10(random.IntN(20)-6), sparse)
		values = append(values, withNeighbours(short)...)
	}
	return values
}

func TestRandomFloats(t *testing.T) { checkFloats(t, randomFloats(3, 400_000)) }

func FuzzFloats(f *testing.F) {
	for _, seed := range []float64{0, 0.3, 5e-324, 9007199254740994, 1e23, 1125899906842624.25} {
		f.Add(math.Float64bits(seed))
	}
	f.Fuzz(func(t *testing.T, double uint64) {
		checkFloats(t, append(withNeighbours(math.Float64frombits(double)), randomFloats(double, 10_000)...))
	})
}

func TestHalfPrecision(t *testing.T) {
	for half, want := range map[uint16]float64{0x0001: 0x1p-24, 0x3c00: 1, 0xc100: -2.5, 0x7bff: 65504, 0xfc00: math.Inf(-1)} {
		var got [1]float64
		if widenHalves(got[:], []uint16{half}); got[0] != want {
			t.Errorf("%04x: got %v, want %v", half, got, want)
		}
	}
}
