package grid

import (
	"unsafe"

	"rankwise/core/ndarray"
)

const (
	streamFrom  = 16 << 20 // bytes of a result that will not stay in the cache anyway
	shortestRun = 1 << 10  // with less, the partial cache lines at its ends cost what is gained
	cacheLine   = 64
)

// streamPart is copyPart for a result too large for the cache. Writing past the
// cache saves reading each line before it is overwritten.
func streamPart(to, from part) {
	outer, run := len(to.Shape), to.ItemSize
	for outer > 0 && to.Strides[outer-1] == run && from.Strides[outer-1] == run {
		outer--
		run *= to.Shape[outer]
	}
	if to.points != nil || from.points != nil || run < shortestRun {
		copyPart(to, from)
		return
	}
	streamRuns(to.View, from.View, 0, outer, run)
	fence()
}

func streamRuns(to, from ndarray.View, axis, outer, run int) {
	if axis < outer {
		for i := range to.Shape[axis] {
			row, source := to, from
			row.Data, source.Data = unsafe.Add(to.Data, i*to.Strides[axis]), unsafe.Add(from.Data, i*from.Strides[axis])
			streamRuns(row, source, axis+1, outer, run)
		}
		return
	}
	dst, src := unsafe.Slice((*byte)(to.Data), run), unsafe.Slice((*byte)(from.Data), run)
	head := int(-uintptr(to.Data) % cacheLine)
	tail := run - (run-head)%cacheLine
	copy(dst[:head], src)
	streamLines(dst[head:tail], src[head:tail])
	copy(dst[tail:], src[tail:])
}
