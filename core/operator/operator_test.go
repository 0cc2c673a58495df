package operator

import (
	"bytes"
	"math"
	"math/rand/v2"
	"testing"

	"rankwise/core/mem"
	"rankwise/core/ndarray"
)

// A single element never reaches a vector kernel, so it serves as the scalar twin.
func TestLongArraysEqualOneElementAtATime(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	a, b := make([]byte, 16*21), make([]byte, 16*21)
	for i := range a {
		a[i], b[i] = byte(random.Uint32())&^0x10, byte(random.Uint32())&^0x10 // no NaN, whose bits may vary
	}
	for typ := range kernels {
		for op, kernel := range kernels[typ] {
			if kernel == nil {
				continue
			}
			size := ndarray.Type(typ).Size()
			if Op(op).Paired() {
				size *= 2
			}
			got, want := bytes.Clone(a), make([]byte, len(a))
			kernel(got, got, b)
			for i := 0; i < len(a); i += size {
				kernel(want[i:i+size], a[i:i+size], b[i:i+size])
			}
			if !bytes.Equal(got, want) {
				t.Errorf("%v of %v differs", Op(op), ndarray.Type(typ))
			}
		}
	}
}

func TestExtremesPropagateNaNAndOrderZeros(t *testing.T) {
	checkExtremes[float32](t, ndarray.Float32)
	checkExtremes[float64](t, ndarray.Float64)
}

func checkExtremes[T float32 | float64](t *testing.T, typ ndarray.Type) {
	values := []float64{math.NaN(), -math.NaN(), math.Inf(-1), -1.5, math.Copysign(0, -1), 0, 2, math.Inf(1)}
	var a, b []T
	for _, x := range values {
		for _, y := range values {
			a, b = append(a, T(x)), append(b, T(y))
		}
	}
	for op, pick := range map[Op]func(x, y T) T{Max: func(x, y T) T { return max(x, y) }, Min: func(x, y T) T { return min(x, y) }} {
		results := make([]T, len(a))
		kernels[typ][op](mem.BytesOf(results), mem.BytesOf(a), mem.BytesOf(b))
		for i, result := range results {
			got, want := float64(result), float64(pick(a[i], b[i]))
			if math.Float64bits(got) != math.Float64bits(want) && !(math.IsNaN(got) && math.IsNaN(want)) {
				t.Errorf("%v of %v and %v as %v is %v", op, a[i], b[i], typ, got)
			}
		}
	}
}
