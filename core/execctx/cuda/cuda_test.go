package cuda

// The driver's calls are tested from Python, against a mock driver and against real GPUs.

import (
	"maps"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"rankwise/core/fault"
	"rankwise/core/ndarray"
)

func TestBindingAgreesWithTheRealHeader(t *testing.T) {
	home := os.Getenv("CUDA_HOME")
	if home == "" {
		t.Skip("CUDA_HOME does not name a folder with include/cuda.h")
	}
	compile := exec.Command("cc", "-fsyntax-only", "-I", filepath.Join(home, "include"), "testdata/check_binding.c")
	if output, err := compile.CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, output)
	}
}

// bytesOf pairs each byte of the host's copy with its address on the GPU, element by element.
func bytesOf(a Array, l layout) map[int]uint64 {
	pairs := map[int]uint64{}
	for element := range (ndarray.View{Shape: a.Shape}).Len() {
		host, device := l.hostOffset, a.Address
		for axis, size := range a.Shape {
			host += element % size * l.hostStrides[axis]
			device += uint64(element % size * a.Strides[axis])
			element /= size
		}
		for i := range a.ItemSize {
			pairs[host+i] = device + uint64(i)
		}
	}
	return pairs
}

// bytesCopied pairs them as the copies do.
func bytesCopied(l layout) (pairs map[int]uint64, copies int) {
	pairs = map[int]uint64{}
	for host, device := range l.pieces {
		copies++
		for row := range l.rows.size {
			for i := range l.width {
				pairs[host+row*l.width+i] = device + uint64(row*l.rows.stride+i)
			}
		}
	}
	return pairs, copies
}

func TestCopiesMoveExactlyTheBytesOfAnyArray(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 3000 {
		a := Array{Address: 1 << 40, ItemSize: 1 << random.IntN(4)}
		for range random.IntN(5) {
			a.Shape = append(a.Shape, 1+random.IntN(4))
			a.Strides = append(a.Strides, (random.IntN(25)-12)*a.ItemSize)
		}
		l := layoutOf(a)
		copied, _ := bytesCopied(l)
		if !maps.Equal(copied, bytesOf(a, l)) || len(copied) != l.hostBytes {
			t.Fatalf("%+v gave %+v", a, l)
		}
		if l.rows.size > 1 && l.rows.stride < l.width {
			t.Fatalf("%+v gave overlapping rows, which the driver refuses: %+v", a, l)
		}
	}
}

func TestCommonLayoutsTakeFewCopies(t *testing.T) {
	for _, c := range []struct {
		name           string
		shape, strides []int
		copies         int
	}{
		{"C order", []int{3, 4, 5}, []int{160, 40, 8}, 1},
		{"Fortran order", []int{3, 4, 5}, []int{8, 24, 96}, 1},
		{"reversed", []int{3, 4, 5}, []int{-160, 40, -8}, 1},
		{"a column", []int{100}, []int{8000}, 1},
		{"every other item", []int{3, 4, 5}, []int{320, 80, 16}, 1},
		{"inside a halo", []int{3, 4, 5}, []int{336, 56, 8}, 3},
		{"rows too far apart for the driver", []int{2, 5}, []int{1 << 31, 8}, 2},
	} {
		_, copies := bytesCopied(layoutOf(Array{Address: 1 << 40, ItemSize: 8, Shape: c.shape, Strides: c.strides}))
		if copies != c.copies {
			t.Errorf("%s: %d copies, want %d", c.name, copies, c.copies)
		}
	}
}

func TestImpossibleArraysAreRefused(t *testing.T) {
	for _, a := range []Array{
		{ItemSize: 8, Shape: []int{-1}},
		{ItemSize: 8, Shape: []int{1 << 40, 1 << 40}},
		{ItemSize: 0, Shape: []int{2}},
		{ItemSize: 8, Shape: []int{2, 2}, Strides: []int{8}},
	} {
		if _, err := Stage(a); !fault.Is(err, fault.Value) {
			t.Errorf("%+v: %v", a, err)
		}
	}
}
