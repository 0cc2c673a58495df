package cuda

import (
	"cmp"
	"math"
	"slices"
)

// A layout maps a strided array on a GPU to packed host memory in few copies, touching no byte outside the array.
//
// The host keeps the axes in the order that they have in the GPU's memory, so a transposed or reversed array is still
// one copy, and a block of a larger array one for each plane.
type layout struct {
	lowest uint64 // the array's lowest address on the GPU
	width  int    // bytes that lie back to back there
	rows   axis   // runs of that width that one copy covers
	outer  []axis // the rest, innermost first

	hostBytes   int
	hostOffset  int // of the element whose indices are all zero
	hostStrides []int
}

// An axis has a positive stride in bytes.
type axis struct{ size, stride int }

// maxPitch is the largest distance between rows that a two-dimensional copy takes.
const maxPitch = math.MaxInt32

// layoutOf needs an array that is not empty.
func layoutOf(a Array) layout {
	l := layout{lowest: a.Address, hostBytes: a.ItemSize, hostStrides: make([]int, len(a.Shape))}
	var order []int
	for i, size := range a.Shape {
		if size > 1 && a.Strides[i] != 0 { // a broadcast axis stays one on the host
			order = append(order, i)
		}
	}
	magnitude := func(i int) int { return max(a.Strides[i], -a.Strides[i]) }
	slices.SortFunc(order, func(i, j int) int { return cmp.Compare(magnitude(i), magnitude(j)) })

	axes := []axis{{size: a.ItemSize, stride: 1}}
	for _, i := range order {
		size, stride := a.Shape[i], magnitude(i)
		l.hostStrides[i] = l.hostBytes
		if a.Strides[i] < 0 {
			l.lowest -= uint64((size - 1) * stride)
			l.hostOffset += (size - 1) * l.hostBytes
			l.hostStrides[i] = -l.hostBytes
		}
		l.hostBytes *= size
		if inner := &axes[len(axes)-1]; stride == inner.size*inner.stride {
			inner.size *= size
		} else {
			axes = append(axes, axis{size, stride})
		}
	}

	l.width, l.rows, l.outer = axes[0].size, axis{size: 1}, axes[1:]
	if len(l.outer) > 0 && l.width <= l.outer[0].stride && l.outer[0].stride <= maxPitch {
		l.rows, l.outer = l.outer[0], l.outer[1:]
	}
	return l
}

// pieces yields, for each copy of l.rows, its offset on the host and its address on the GPU.
func (l layout) pieces(yield func(host int, device uint64) bool) {
	piece := l.width * l.rows.size
	for n := range l.hostBytes / piece {
		device, index := l.lowest, n
		for _, axis := range l.outer {
			device += uint64(index % axis.size * axis.stride)
			index /= axis.size
		}
		if !yield(n*piece, device) {
			return
		}
	}
}
