// Package mem keeps bulk data off the Go heap. Such memory may outlive a call,
// goes back to the system when freed, and running out of it is an error rather
// than the end of the process.
package mem

/*
#include <stdlib.h>

// Unlike C.malloc, it does not end the process when memory runs out.
static void *try_malloc(size_t size) { return malloc(size); }
*/
import "C"

import (
	"sync/atomic"
	"unsafe"

	"rankwise/core/fault"
)

const (
	alignment = 64      // a cache line, and what Arrow recommends
	mapFrom   = 1 << 20 // smaller blocks come from malloc
	largest   = 1 << 56
)

var inUse, withheld atomic.Int64

// InUse is the number of bytes allocated and not yet freed.
func InUse() int64 { return inUse.Load() }

// Restrict makes memory run out once limit bytes are in use, until the function
// that it returns is called. It lets tests reach every such error.
func Restrict(limit int64) (lift func()) {
	withheld.Store(largest - limit)
	return func() { withheld.Store(0) }
}

func available(n int) bool { return int64(n) <= largest-withheld.Load()-inUse.Load() }

// A Block is one allocation. Bytes is aligned to 64, and its capacity is
// rounded up to a non-zero multiple of 64.
type Block struct {
	Bytes    []byte
	padding  int // between what malloc gave and Bytes
	mapped   bool
	reusable bool
}

// Alloc returns n bytes of unspecified content.
func Alloc(n int) (*Block, error) {
	if n < 0 || !available(n) {
		return nil, exhausted(n)
	}
	b := &Block{mapped: n >= mapFrom}
	var start unsafe.Pointer
	var size int
	if b.mapped {
		size = roundUp(n, pageSize)
		start = mapHuge(size)
	} else {
		size = roundUp(max(n, 1), alignment)
		// Before glibc 2.38, aligned_alloc cannot reuse what it gave out, and a loop grows the heap (bug 14581).
		start = C.try_malloc(C.size_t(size + alignment))
		b.padding = int(-uintptr(start) & (alignment - 1))
		start = unsafe.Add(start, b.padding)
	}
	if start == nil {
		return nil, exhausted(n)
	}
	inUse.Add(int64(size))
	b.Bytes = unsafe.Slice((*byte)(start), size)[:n]
	return b, nil
}

// Zeroed returns n zero bytes.
func Zeroed(n int) (*Block, error) {
	b, err := Alloc(n)
	if err == nil && !b.mapped {
		clear(b.Bytes[:cap(b.Bytes)])
	}
	return b, err
}

// Resize changes the length and keeps the content, perhaps at a new address.
// Large blocks are remapped, not copied. On failure the block is unchanged.
func (b *Block) Resize(n int) error {
	switch {
	case n < 0 || n > cap(b.Bytes) && !available(n-cap(b.Bytes)):
		return exhausted(n)
	case b.mapped:
		size := roundUp(max(n, 1), pageSize)
		start := remapHuge(b.start(), cap(b.Bytes), size)
		if start == nil {
			return exhausted(n)
		}
		inUse.Add(int64(size - cap(b.Bytes)))
		b.Bytes = unsafe.Slice((*byte)(start), size)[:n]
	case n <= cap(b.Bytes):
		b.Bytes = b.Bytes[:n]
	default:
		grown, err := Alloc(n)
		if err != nil {
			return err
		}
		copy(grown.Bytes, b.Bytes)
		b.Free()
		*b = *grown
	}
	return nil
}

// Free releases the block. It does nothing on a nil or freed block.
func (b *Block) Free() {
	if b == nil || b.Bytes == nil {
		return
	}
	if !isRetained(b.Bytes[:cap(b.Bytes)]) {
		inUse.Add(-int64(cap(b.Bytes)))
		switch {
		case b.reusable:
			keepSpare(b.Bytes[:cap(b.Bytes)])
		case b.mapped:
			unmap(b.start(), cap(b.Bytes))
		default:
			C.free(unsafe.Add(b.start(), -b.padding))
		}
	}
	*b = Block{}
}

func (b *Block) start() unsafe.Pointer { return unsafe.Pointer(unsafe.SliceData(b.Bytes)) }

func roundUp(n, unit int) int { return (n + unit - 1) / unit * unit }

func exhausted(n int) error {
	return fault.New(fault.Memory, "out of memory: cannot allocate %d bytes; use more nodes, or less data in one call", n)
}

// As views bytes as values of a type that holds no pointers.
func As[T any](bytes []byte) []T {
	var item T
	return unsafe.Slice((*T)(unsafe.Pointer(unsafe.SliceData(bytes))), len(bytes)/int(unsafe.Sizeof(item)))
}

// BytesOf views values as their bytes.
func BytesOf[T any](values []T) []byte {
	var item T
	return unsafe.Slice((*byte)(unsafe.Pointer(unsafe.SliceData(values))), len(values)*int(unsafe.Sizeof(item)))
}
