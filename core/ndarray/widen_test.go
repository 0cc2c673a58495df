package ndarray

import "testing"

func TestWiden(t *testing.T) {
	for _, c := range [][3]Type{
		{Int32, Int64, Int64}, {Uint8, Uint64, Uint64}, {Int8, Uint8, Int16}, {Int64, Uint8, Int64}, {Int8, Uint32, Int64},
		{Float32, Float64, Float64}, {Complex64, Complex128, Complex128}, {Bool, Bool, Bool},
		{Int8, Uint64, Opaque}, {Int32, Float64, Opaque}, {Bool, Int8, Opaque}, {Float64, Complex64, Opaque},
	} {
		for _, pair := range [][2]Type{{c[0], c[1]}, {c[1], c[0]}} {
			if got, ok := Widen(pair[0], pair[1]); got != c[2] || ok != (c[2] != Opaque) {
				t.Errorf("%v widen to %v, not %v", pair, got, c[2])
			}
		}
	}
}
