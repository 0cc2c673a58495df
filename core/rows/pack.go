package rows

import (
	"math"

	"github.com/apache/arrow/go/v15/arrow"
	"github.com/apache/arrow/go/v15/arrow/bitutil"

	"rankwise/core/columns"
	"rankwise/core/exchange"
	"rankwise/core/mem"
)

// This is the one format in which columns travel. Arrow's IPC format would copy every buffer on
// both sides, and its Go writer sends all the text of a sliced view column. A message is a front,
// and then the large buffers, which are sent from where they lie. The front is
//
//	the size of the description | the description | small or rewritten buffers
//
// and the receiver uses all buffers in place.
//
// The description is 64-bit words: the number of batches, then each batch's rows and its arrays. An
// array is its length, offset, null count, number of buffers, each buffer's place and size, number
// of children, the children, and for a dictionary array the dictionary's number, followed by the
// dictionary if that number is new. A place is an offset after the description, or else the number
// of a large buffer, inverted.
const (
	alignment  = 16       // of a decimal, the widest value
	largeBytes = 64 << 10 // from this size a buffer is worth sending by itself
	absent     = -1       // the size of a buffer that an array lacks
)

func aligned(n int) int { return (n + alignment - 1) &^ (alignment - 1) }

type packer struct {
	largeFrom    int
	large        [][]byte
	staged       int
	words        []int64
	fills        []func(staged []byte)
	dictionaries map[string]int
}

// pack returns the message for some batches. Its front is in the arena, and any buffers of
// largeFrom bytes or more are the batches' own.
func pack(batches []arrow.Record, largeFrom int, arena *exchange.Arena) [][]byte {
	p := packer{largeFrom: largeFrom, dictionaries: map[string]int{}}
	p.note(0, len(batches))
	for _, batch := range batches {
		p.note(int(batch.NumRows()))
		for _, column := range batch.Columns() {
			p.array(column.Data(), 0, column.Len())
		}
	}
	described := aligned(8 * len(p.words))
	p.words[0] = int64(described)
	front := exchange.Make[byte](arena, described+p.staged)
	if arena.Err() != nil {
		return nil
	}
	clear(front[copy(front, mem.BytesOf(p.words)):described])
	for _, fill := range p.fills {
		fill(front[described:])
	}
	return append([][]byte{front}, p.large...)
}

func (p *packer) note(words ...int) {
	for _, word := range words {
		p.words = append(p.words, int64(word))
	}
}

// stage adds a buffer that fill writes once the front is allocated.
func (p *packer) stage(size int, fill func(buffer []byte)) {
	place := p.staged
	p.staged += aligned(size)
	p.fills = append(p.fills, func(staged []byte) {
		fill(staged[place : place+size])
		clear(staged[place+size : place+aligned(size)]) // so that equal rows give equal bytes
	})
	p.note(place, size)
}

// bytes adds the given part of an array's buffer.
func (p *packer) bytes(data arrow.ArrayData, buffer, start, size int) {
	var part []byte
	if size > 0 {
		part = data.Buffers()[buffer].Bytes()[start : start+size]
	}
	if size < p.largeFrom {
		p.stage(size, func(buffer []byte) { copy(buffer, part) })
		return
	}
	p.note(^len(p.large), size)
	p.large = append(p.large, part)
}

func (p *packer) bits(data arrow.ArrayData, buffer, start, n int) {
	p.stage((n+7)/8, func(staged []byte) {
		if clear(staged); n > 0 {
			bitutil.CopyBitmap(data.Buffers()[buffer].Bytes(), start, n, staged, 0)
		}
	})
}

// head begins an array of n items from start, with its first buffer: the validity bitmap.
func (p *packer) head(data arrow.ArrayData, start, n, buffers int) {
	nulls := 0
	if bitmap := columns.Validity(data); bitmap != nil {
		nulls = n - bitutil.CountSetBits(bitmap, start, n)
	}
	p.note(n, 0, nulls, buffers)
	if nulls == 0 {
		p.note(0, absent)
	} else {
		p.bits(data, 0, start, n)
	}
}

// children adds the same items of each child.
func (p *packer) children(data arrow.ArrayData, from, n int) {
	p.note(len(data.Children()))
	for _, child := range data.Children() {
		p.array(child, from, n)
	}
}

// pointers adds the offsets of items that may point anywhere in their children, and returns the part
// of each child that they span. The offsets then count from there.
func pointers[T int32 | int64](p *packer, offsets []T, children int, item func(i int) (child int, size T)) []Run {
	spans := make([]Run, children)
	for i, offset := range offsets {
		if child, size := item(i); size > 0 {
			span := &spans[child]
			if span.Len() == 0 || int64(offset) < span.Start {
				span.Start = int64(offset)
			}
			span.Stop = max(span.Stop, int64(offset+size))
		}
	}
	p.stage(len(mem.BytesOf(offsets)), func(staged []byte) {
		clear(staged)
		moved := mem.As[T](staged)
		for i, offset := range offsets {
			if child, size := item(i); size > 0 {
				moved[i] = offset - T(spans[child].Start)
			}
		}
	})
	return spans
}

func listViews[T int32 | int64](p *packer, data arrow.ArrayData, from, n int) {
	start, sizes := data.Offset()+from, columns.Items[T](data, 2)[from:][:n]
	p.head(data, start, n, 3)
	span := pointers(p, columns.Items[T](data, 1)[from:][:n], 1, func(i int) (int, T) { return 0, sizes[i] })[0]
	width := offsetWidth(columns.Storage(data.DataType()))
	p.bytes(data, 2, start*width, n*width)
	p.children(data, int(span.Start), int(span.Len()))
}

// array adds n items of data, beginning with item from.
func (p *packer) array(data arrow.ArrayData, from, n int) {
	start := data.Offset() + from
	switch kind := columns.Storage(data.DataType()).(type) {
	case *arrow.NullType:
		p.note(n, 0, n, 1, 0, absent, 0)
	case *arrow.BooleanType:
		p.head(data, start, n, 2)
		p.bits(data, 1, start, n)
		p.note(0)
	case arrow.FixedWidthDataType:
		width := kind.BitWidth() / 8
		p.head(data, start, n, 2)
		p.bytes(data, 1, start*width, n*width)
		p.note(0)
		if kind.ID() == arrow.DICTIONARY {
			p.dictionary(data.Dictionary())
		}
	case arrow.BinaryViewDataType:
		p.views(data, start, n)
	case arrow.BinaryDataType:
		p.head(data, start, n, 3)
		first, size := p.offsets(data, start, n)
		p.bytes(data, 2, first, size)
		p.note(0)
	case *arrow.ListType, *arrow.LargeListType, *arrow.MapType:
		p.head(data, start, n, 2)
		first, size := p.offsets(data, start, n)
		p.children(data, first, size)
	case *arrow.FixedSizeListType:
		p.head(data, start, n, 1)
		p.children(data, start*int(kind.Len()), n*int(kind.Len()))
	case *arrow.StructType:
		p.head(data, start, n, 1)
		p.children(data, start, n)
	case *arrow.SparseUnionType:
		p.head(data, start, n, 2)
		p.bytes(data, 1, start, n)
		p.children(data, start, n)
	case *arrow.DenseUnionType:
		p.head(data, start, n, 3)
		p.bytes(data, 1, start, n)
		codes, childOf := columns.Items[arrow.UnionTypeCode](data, 1)[from:], kind.ChildIDs()
		spans := pointers(p, columns.Items[int32](data, 2)[from:][:n], kind.NumFields(), func(i int) (int, int32) { return childOf[codes[i]], 1 })
		p.note(len(spans))
		for i, span := range spans {
			p.array(data.Children()[i], int(span.Start), int(span.Len()))
		}
	case *arrow.ListViewType:
		listViews[int32](p, data, from, n)
	case *arrow.LargeListViewType:
		listViews[int64](p, data, from, n)
	case *arrow.RunEndEncodedType:
		if n == 0 {
			p.note(0, 0, 0, 0)
			p.children(data, 0, 0)
			return
		}
		first := runOf(data, from)
		p.note(n, start, 0, 0)
		p.children(data, first, runOf(data, from+n-1)+1-first)
	default:
		panic("unknown Arrow layout " + kind.String())
	}
}

// offsets adds the offsets of n items and returns the values they span. The receiver rebases them.
func (p *packer) offsets(data arrow.ArrayData, start, n int) (first, size int) {
	width := offsetWidth(columns.Storage(data.DataType()))
	if n == 0 {
		p.stage(width, func(staged []byte) { clear(staged) })
		return 0, 0
	}
	p.bytes(data, 1, start*width, (n+1)*width)
	if width == 4 {
		offsets := mem.As[int32](data.Buffers()[1].Bytes())
		return int(offsets[start]), int(offsets[start+n] - offsets[start])
	}
	offsets := mem.As[int64](data.Buffers()[1].Bytes())
	return int(offsets[start]), int(offsets[start+n] - offsets[start])
}

// dictionary adds a dictionary once, however many batches use it.
func (p *packer) dictionary(data arrow.ArrayData) {
	key := identity(data)
	if number, known := p.dictionaries[key]; known {
		p.note(number)
		return
	}
	number := len(p.dictionaries)
	p.dictionaries[key] = number
	p.note(number)
	p.array(data, 0, data.Len())
}

// views adds a view array with only the text of its own items, gathered into new buffers.
func (p *packer) views(data arrow.ArrayData, start, n int) {
	var views []arrow.ViewHeader
	if n > 0 {
		views = mem.As[arrow.ViewHeader](data.Buffers()[1].Bytes())[start : start+n]
	}
	bitmap := columns.Validity(data)
	isNull := func(i int) bool { return bitmap != nil && bitutil.BitIsNotSet(bitmap, start+i) }

	// A view's offset has 31 bits, so the text may need several buffers.
	type textBuffer struct{ from, to, size int }
	texts := []textBuffer{{}}
	for i := range views {
		if !isNull(i) && !views[i].IsInline() {
			if texts[len(texts)-1].size+views[i].Len() > math.MaxInt32 {
				texts = append(texts, textBuffer{from: i})
			}
			last := &texts[len(texts)-1]
			last.to, last.size = i+1, last.size+views[i].Len()
		}
	}

	p.head(data, start, n, 2+len(texts))
	var copies []arrow.ViewHeader
	p.stage(n*arrow.ViewHeaderSizeBytes, func(staged []byte) {
		clear(staged)
		copies = mem.As[arrow.ViewHeader](staged)
		for i := range views {
			if !isNull(i) {
				copies[i] = views[i]
			}
		}
	})
	for number, text := range texts {
		p.stage(text.size, func(staged []byte) {
			used := 0
			for i := text.from; i < text.to; i++ {
				if view := &copies[i]; !view.IsInline() {
					source := data.Buffers()[2+view.BufferIndex()].Bytes()[view.BufferOffset():]
					view.SetIndexOffset(int32(number), int32(used))
					used += copy(staged[used:], source[:view.Len()])
				}
			}
		})
	}
	p.note(0)
}

func offsetWidth(kind arrow.DataType) int { return kind.Layout().Buffers[1].ByteWidth }
