// Package columns holds Arrow data off the Go heap, and moves it across the
// Arrow C data interface without a copy. It is the only importer of cdata, and
// mends that package's known faults.
package columns

import (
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
