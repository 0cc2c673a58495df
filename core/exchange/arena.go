package exchange

import (
	"slices"
	"unsafe"

	"rankwise/core/mem"
)

// An Arena owns memory off the Go heap, where MPI may use it, and frees it all at once.
// After a failure it allocates nothing more, so one look at Err covers a series of calls to Make.
type Arena struct {
	blocks []*mem.Block
	err    error
}

// Make returns n uninitialised items, or nil if the arena has failed.
func Make[T any](a *Arena, n int) []T {
	if a.err != nil {
		return nil
	}
	var item T
	block, err := mem.Reusable(n * int(unsafe.Sizeof(item)))
	if err != nil {
		a.err = err
		return nil
	}
	a.blocks = append(a.blocks, block)
	return mem.As[T](block.Bytes)[:n]
}

// Err is the first failure to allocate.
func (a *Arena) Err() error { return a.err }

// Detach hands the caller the block that starts at data, which came from Make; nil if Make failed.
func (a *Arena) Detach(data []byte) *mem.Block {
	for i, block := range a.blocks {
		if unsafe.SliceData(block.Bytes) == unsafe.SliceData(data) {
			a.blocks = slices.Delete(a.blocks, i, i+1)
			return block
		}
	}
	return nil
}

// Free releases everything that has not been detached.
func (a *Arena) Free() {
	for _, block := range a.blocks {
		block.Free()
	}
	a.blocks = nil
}
