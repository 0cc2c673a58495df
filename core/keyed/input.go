package keyed

import (
	"unsafe"

	"github.com/apache/arrow/go/v15/arrow"
	"github.com/apache/arrow/go/v15/arrow/bitutil"

	"rankwise/core/mem"
)

// blockRows rows are worked on at a time, through arrays that stay in the first-level cache.
const blockRows = 512

type integer interface {
	int8 | int16 | int32 | int64 | uint8 | uint16 | uint32 | uint64
}

// items views buffer i of an Arrow array as items of type T, from the array's offset on.
func items[T any](data arrow.ArrayData, i int) []T {
	return mem.As[T](data.Buffers()[i].Bytes())[data.Offset():]
}

// widen returns len(scratch) values, starting at row from, as the bits of int64, uint64 or
// float64 values. Values that are 64 bits wide already are not copied.
func widen(column arrow.Array, from int, scratch []uint64) []uint64 {
	data := column.Data()
	switch column.DataType().ID() {
	case arrow.BOOL:
		bitmap := data.Buffers()[1].Bytes()
		for i := range scratch {
			bit := data.Offset() + from + i
			scratch[i] = uint64(bitmap[bit/8] >> (bit % 8) & 1)
		}
	case arrow.INT8:
		convert(scratch, items[int8](data, 1)[from:])
	case arrow.INT16:
		convert(scratch, items[int16](data, 1)[from:])
	case arrow.INT32:
		convert(scratch, items[int32](data, 1)[from:])
	case arrow.UINT8:
		convert(scratch, items[uint8](data, 1)[from:])
	case arrow.UINT16:
		convert(scratch, items[uint16](data, 1)[from:])
	case arrow.UINT32:
		convert(scratch, items[uint32](data, 1)[from:])
	case arrow.FLOAT32:
		convert(reinterpret[float64](scratch), items[float32](data, 1)[from:])
	default:
		return items[uint64](data, 1)[from:][:len(scratch)]
	}
	return scratch
}

// convert works from the front, so dst may be the memory of a wider src.
func convert[To, From integer | float32 | float64](dst []To, src []From) {
	for i, value := range src[:len(dst)] {
		dst[i] = To(value)
	}
}

func reinterpret[T any](words []uint64) []T { return mem.As[T](mem.BytesOf(words)) }

// eachNull calls visit(i) for each null at row from+i, for i below n.
func eachNull(column arrow.Array, from, n int, visit func(i int)) {
	if column.NullN() == 0 {
		return
	}
	bitmap, first := column.NullBitmapBytes(), column.Data().Offset()+from
	for i := range n {
		if bitutil.BitIsNotSet(bitmap, first+i) {
			visit(i)
		}
	}
}

func isText(t arrow.DataType) bool {
	switch t.ID() {
	case arrow.STRING, arrow.LARGE_STRING, arrow.STRING_VIEW, arrow.BINARY, arrow.LARGE_BINARY, arrow.BINARY_VIEW:
		return true
	}
	return false
}

// readText points keys at the strings from row from on. A null is empty.
func readText(column arrow.Array, from int, keys [][]byte) {
	switch column.DataType().ID() {
	case arrow.STRING, arrow.BINARY:
		sliceByOffsets[int32](column.Data(), from, keys)
	case arrow.LARGE_STRING, arrow.LARGE_BINARY:
		sliceByOffsets[int64](column.Data(), from, keys)
	default:
		sliceByViews(column, from, keys)
	}
	eachNull(column, from, len(keys), func(i int) { keys[i] = nil })
}

func sliceByOffsets[T int32 | int64](data arrow.ArrayData, from int, keys [][]byte) {
	var text []byte
	if buffer := data.Buffers()[2]; buffer != nil {
		text = buffer.Bytes()
	}
	offsets := items[T](data, 1)[from:][:len(keys)+1]
	for i := range keys {
		keys[i] = text[offsets[i]:offsets[i+1]]
	}
}

// A view is Arrow's 16-byte string view. Up to 12 bytes are held in it, after the length.
type view struct{ length, prefix, buffer, offset int32 }

const inlineLimit = 12

func sliceByViews(column arrow.Array, from int, keys [][]byte) {
	views, buffers := items[view](column.Data(), 1)[from:][:len(keys)], column.Data().Buffers()[2:]
	hasNulls := column.NullN() > 0
	for i := range views {
		switch v := &views[i]; {
		case hasNulls && column.IsNull(from+i): // its view may be anything
		case v.length <= inlineLimit:
			keys[i] = (*[inlineLimit]byte)(unsafe.Pointer(&v.prefix))[:v.length]
		default:
			keys[i] = buffers[v.buffer].Bytes()[v.offset:][:v.length]
		}
	}
}
