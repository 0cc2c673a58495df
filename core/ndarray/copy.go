package ndarray

import (
	"slices"
	"unsafe"
)

// An axis of a copy: its length, and the strides of both sides.
type axis struct{ size, to, from int }

// Copy copies src to dst. They have the same shape and item size, and do not overlap.
func Copy(dst, src View) {
	if dst.ItemSize != src.ItemSize || !slices.Equal(dst.Shape, src.Shape) {
		panic("ndarray: the two sides of a copy differ in shape or item size")
	}
	if dst.Len() == 0 {
		return
	}
	// Inner axes that are contiguous on both sides become one run of bytes.
	run := dst.ItemSize
	var few [8]axis
	axes := few[:0] // innermost first
	for i, size := range slices.Backward(dst.Shape) {
		switch {
		case size == 1:
		case len(axes) == 0 && dst.Strides[i] == run && src.Strides[i] == run:
			run *= size
		default:
			axes = append(axes, axis{size, dst.Strides[i], src.Strides[i]})
		}
	}
	copyAxes(dst.Data, src.Data, axes, run)
}

func copyAxes(to, from unsafe.Pointer, axes []axis, run int) {
	switch {
	case len(axes) == 0:
		copy(unsafe.Slice((*byte)(to), run), unsafe.Slice((*byte)(from), run))
	case len(axes) == 1 && run == 1:
		copyItems[[1]byte](to, from, axes[0])
	case len(axes) == 1 && run == 2:
		copyItems[[2]byte](to, from, axes[0])
	case len(axes) == 1 && run == 4:
		copyItems[[4]byte](to, from, axes[0])
	case len(axes) == 1 && run == 8:
		copyItems[[8]byte](to, from, axes[0])
	default:
		inner, outer := axes[:len(axes)-1], axes[len(axes)-1]
		for i := range outer.size {
			copyAxes(unsafe.Add(to, i*outer.to), unsafe.Add(from, i*outer.from), inner, run)
		}
	}
}

func copyItems[T any](to, from unsafe.Pointer, along axis) {
	for i := range along.size {
		*(*T)(unsafe.Add(to, i*along.to)) = *(*T)(unsafe.Add(from, i*along.from))
	}
}
