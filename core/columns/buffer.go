// Package columns holds Arrow data off the Go heap, and moves it across the
// Arrow C data interface without a copy. It is the only importer of cdata, and
// mends that package's known faults.
package columns

import (
	"sync"
	"unsafe"

	"github.com/apache/arrow/go/v15/arrow/memory"

	"rankwise/core/mem"
)

// Buffer makes an Arrow buffer of a block's first used bytes. The block is
// freed when the buffer's last reference is released.
func Buffer(block *mem.Block, used int) *memory.Buffer {
	return memory.NewBufferWithAllocator(block.Bytes[:used], owner{block})
}

type owner struct{ block *mem.Block }

func (owner) Allocate(int) []byte           { panic("columns: the buffer cannot grow") }
func (owner) Reallocate(int, []byte) []byte { panic("columns: the buffer cannot grow") }
func (o owner) Free([]byte)                 { o.block.Free() }

// Allocator gives Arrow's builders memory that may be exported. Its interface
// has no errors, so it panics with a Memory fault, which fault.Guard returns.
var Allocator memory.Allocator = &allocator{}

type allocator struct {
	blocks sync.Map // by the address of their first byte
}

func (a *allocator) Allocate(size int) []byte {
	block, err := mem.Zeroed(size)
	if err != nil {
		panic(err)
	}
	a.blocks.Store(address(block.Bytes), block)
	return block.Bytes
}

func (a *allocator) Reallocate(size int, old []byte) []byte {
	grown := a.Allocate(size)
	copy(grown, old)
	a.Free(old)
	return grown
}

func (a *allocator) Free(bytes []byte) {
	if block, ok := a.blocks.LoadAndDelete(address(bytes)); ok {
		block.(*mem.Block).Free()
	}
}

func address(bytes []byte) uintptr { return uintptr(unsafe.Pointer(unsafe.SliceData(bytes))) }
