package columns

import (
	"unsafe"

	"github.com/apache/arrow/go/v15/arrow"
	"github.com/apache/arrow/go/v15/arrow/array"
	"github.com/apache/arrow/go/v15/arrow/bitutil"
	"github.com/apache/arrow/go/v15/arrow/memory"

	"rankwise/core/fault"
	"rankwise/core/mem"
)

// A Builder makes record batches off the Go heap. It cuts their buffers from blocks that grow, as
// huge pages are much faster to fill than small ones. Its functions panic with a fault when memory
// runs out, so use it under fault.Guard. The zero Builder is ready, and Close frees what no batch holds.
type Builder struct {
	block *memory.Buffer
	used  int
	made  []interface{ Release() } // since the last batch
}

const (
	alignment    = 64
	largestBlock = 32 << 20
)

// Make returns a buffer of n uninitialised items. It may be overrun by up to 32 bytes.
func Make[T any](b *Builder, n int) ([]T, *memory.Buffer) {
	var item T
	size := n * int(unsafe.Sizeof(item))
	space := (size + 32 + alignment - 1) &^ (alignment - 1)
	if b.block == nil || b.used+space > b.block.Len() {
		b.grow(space)
	}
	buffer := memory.SliceBuffer(b.block, b.used, size)
	items := mem.As[T](b.block.Bytes()[b.used : b.used+space])[:n]
	b.used, b.made = b.used+space, append(b.made, buffer)
	return items, buffer
}

func (b *Builder) grow(least int) {
	size := least
	if b.block != nil {
		size = max(least, min(4*b.block.Len(), largestBlock))
	}
	block, err := mem.Reusable(size)
	if err != nil {
		panic(fault.From(err))
	}
	if b.block != nil {
		b.block.Release()
	}
	b.block, b.used = Buffer(block, size), 0
}

// Bitmap returns a buffer of n bits.
func (b *Builder) Bitmap(n int, isSet func(i int) bool) *memory.Buffer {
	bits, buffer := Make[byte](b, (n+7)/8)
	clear(bits)
	for i := range n {
		if isSet(i) {
			bitutil.SetBit(bits, i)
		}
	}
	return buffer
}

// Data returns an array of n items, which lasts until the next batch is made. Its first buffer is
// its validity bitmap, or nil.
func (b *Builder) Data(t arrow.DataType, n int, buffers []*memory.Buffer, children ...arrow.ArrayData) *array.Data {
	nulls := 0
	if t.ID() == arrow.NULL {
		nulls = n
	} else if len(buffers) > 0 && buffers[0] != nil {
		nulls = n - bitutil.CountSetBits(buffers[0].Bytes(), 0, n)
	}
	data := array.NewData(t, n, buffers, children, nulls, 0)
	b.made = append(b.made, data)
	return data
}

// Batch returns a batch of the arrays, for the caller to release.
func (b *Builder) Batch(schema *arrow.Schema, rows int, arrays []arrow.ArrayData) arrow.Record {
	defer b.drop()
	return Batch(schema, rows, arrays)
}

// Close gives up the builder's own references.
func (b *Builder) Close() {
	if b.drop(); b.block != nil {
		b.block.Release()
	}
	*b = Builder{}
}

func (b *Builder) drop() {
	for _, made := range b.made {
		made.Release()
	}
	b.made = nil
}

// Batch makes a record batch that holds its own references to the arrays.
func Batch(schema *arrow.Schema, rows int, arrays []arrow.ArrayData) arrow.Record {
	values := make([]arrow.Array, len(arrays))
	for i, data := range arrays {
		values[i] = array.MakeFromData(data)
		defer values[i].Release()
	}
	return array.NewRecord(schema, values, int64(rows))
}

// Release gives up a reference to each batch.
func Release(batches []arrow.Record) {
	for _, batch := range batches {
		if batch != nil {
			batch.Release()
		}
	}
}

// Narrow is the reverse of Widen: it returns a buffer of the words as values of type t.
func (b *Builder) Narrow(t arrow.DataType, words []uint64) *memory.Buffer {
	switch width, isFloat := BitWidth(t), FamilyOf(t) == Floating; {
	case width == 1:
		return b.Bitmap(len(words), func(i int) bool { return words[i]&1 != 0 })
	case width == 8:
		return converted[uint8](b, words)
	case width == 16 && isFloat:
		halves, buffer := Make[uint16](b, len(words))
		for i, value := range As[float64](words) {
			halves[i] = toHalf(value)
		}
		return buffer
	case width == 16:
		return converted[uint16](b, words)
	case width == 32 && isFloat:
		return converted[float32](b, As[float64](words))
	case width == 32:
		return converted[uint32](b, words)
	}
	values, buffer := Make[uint64](b, len(words))
	copy(values, words)
	return buffer
}

func converted[To, From Number](b *Builder, values []From) *memory.Buffer {
	out, buffer := Make[To](b, len(values))
	Convert(out, values)
	return buffer
}
