package operator

import (
	"bytes"
	"math/rand/v2"
	"testing"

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
