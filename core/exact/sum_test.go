package exact

import (
	"math"
	"math/big"
	"math/rand/v2"
	"slices"
	"testing"

	"rankwise/core/fault"
)

// splitSum adds the values as two ranks would.
func splitSum(values []float64, cut int) (float64, error) {
	var total Sum
	for _, part := range [][]float64{values[:cut], values[cut:]} {
		var sum Sum
		sum.Add(part)
		total.AddEncoded(sum.AppendEncoded(nil))
	}
	return total.Round()
}

func TestSumEqualsWideArithmetic(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 200 {
		lowest := random.IntN(2000) - 1130
		spread := 1 + random.IntN([]int{1, 60, 990 - lowest}[random.IntN(3)])
		values := make([]float64, random.IntN([]int{5, 300, 20000}[random.IntN(3)]))
		centre := random.Float64()
		wide := new(big.Float).SetPrec(2300)
		for i := range values {
			values[i] = math.Ldexp(random.Float64()-centre, lowest+random.IntN(spread))
			wide.Add(wide, big.NewFloat(values[i]))
		}
		want, _ := wide.Float64()
		if got, err := splitSum(values, random.IntN(len(values)+1)); err != nil || got != want {
			t.Fatalf("%d values from 2^%d: got %v, %v; want %v", len(values), lowest, got, err, want)
		}
	}
}

func TestEdgesOnBothPaths(t *testing.T) {
	inf, huge := math.Inf(1), math.MaxFloat64
	for _, c := range []struct {
		values []float64
		want   float64
		kind   fault.Kind
	}{
		{values: []float64{1, 0x1p-53}, want: 1}, // a tie goes to even
		{values: []float64{1, 0x1p-53, 5e-324}, want: 1 + 0x1p-52},
		{values: []float64{-1, -0x1p-53, -0x1p-70}, want: -1 - 0x1p-52},
		{values: []float64{-0x1p-50, 0x1p-50}, want: 0},
		{values: []float64{-0x1p-51, -0x1p-51}, want: -0x1p-50}, // exactly one digit
		{values: []float64{huge, 0x1p970}, kind: fault.Overflow},
		{values: []float64{huge, huge, -huge}, want: huge},
		{values: []float64{inf, 1, inf}, want: inf},
		{values: []float64{-inf, huge}, want: -inf},
		{values: []float64{inf, math.NaN()}, want: math.NaN()},
		{values: []float64{inf, -inf}, kind: fault.Value},
		{values: []float64{huge, huge}, kind: fault.Overflow},
	} {
		for _, zeros := range []int{0, 2 * fewValues} {
			got, err := splitSum(slices.Concat(c.values, make([]float64, zeros)), 1)
			if c.kind != "" && !fault.Is(err, c.kind) || c.kind == "" && (err != nil || math.Float64bits(got) != math.Float64bits(c.want)) {
				t.Errorf("%v and %d zeros: got %v, %v", c.values, zeros, got, err)
			}
		}
	}
}

func BenchmarkAdd(b *testing.B) {
	values := make([]float64, 1<<20)
	for i := range values {
		values[i] = rand.Float64()
	}
	b.SetBytes(8 << 20)
	for b.Loop() {
		new(Sum).Add(values)
	}
}
