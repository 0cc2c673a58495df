package rows

import (
	"math"
	"sort"

	"github.com/apache/arrow/go/v15/arrow"
	"github.com/apache/arrow/go/v15/arrow/bitutil"
	"github.com/apache/arrow/go/v15/arrow/memory"

	"rankwise/core/columns"
	"rankwise/core/fault"
	"rankwise/core/mem"
)

// A ref names a row in a list of batches, or an item in a list of arrays.
type ref uint64

const rowBits = 40

func refTo(source, row int) ref { return ref(source)<<rowBits | ref(row) }
func (r ref) source() int       { return int(r >> rowBits) }
func (r ref) row() int          { return int(r & (1<<rowBits - 1)) }

// mostOffset is the most that 32-bit offsets reach.
var mostOffset int64 = math.MaxInt32

// Concat joins batches into one, or into as few as 32-bit offsets allow. They must have the same
// dictionaries. The caller releases both the old batches and the new.
func Concat(batches []arrow.Record) (joined []arrow.Record, err error) {
	block, err := mem.Alloc(8 * int(countRows(batches)))
	if err != nil {
		return nil, err
	}
	defer block.Free()
	refs := mem.As[ref](block.Bytes)[:0]
	for source, batch := range batches {
		for row := range int(batch.NumRows()) {
			refs = append(refs, refTo(source, row))
		}
	}
	var builder columns.Builder
	defer builder.Close()
	return take(&builder, batches, refs)
}

// take copies the named rows into one batch, or into as few as 32-bit offsets allow. The sources
// must have the same dictionaries.
func take(builder *columns.Builder, sources []arrow.Record, refs []ref) (batches []arrow.Record, err error) {
	var add func(refs []ref)
	add = func(refs []ref) {
		t := taker{Builder: builder}
		arrays := make([]arrow.ArrayData, sources[0].NumCols())
		stretches := stretchesOf(refs, len(sources))
		for i := range arrays {
			column := each(sources, func(source arrow.Record) arrow.ArrayData { return source.Column(i).Data() })
			for source, rows := range stretches {
				warm(column[source], int(rows.Start), int(rows.Stop))
			}
			arrays[i] = t.array(column, refs)
		}
		if !t.tooLong {
			batches = append(batches, builder.Batch(sources[0].Schema(), len(refs), arrays))
			return
		}
		builder.Close()
		add(refs[:len(refs)/2])
		add(refs[len(refs)/2:])
	}
	if len(refs) == 0 {
		return nil, nil
	}
	if err := fault.Guard(func() error { add(refs); return nil }); err != nil {
		columns.Release(batches)
		return nil, err
	}
	return batches, nil
}

func each[From, To any](items []From, convert func(From) To) []To {
	converted := make([]To, len(items))
	for i, item := range items {
		converted[i] = convert(item)
	}
	return converted
}

type taker struct {
	*columns.Builder
	tooLong bool // some offset does not fit its type, and the arrays are of no use
}

func (t *taker) array(sources []arrow.ArrayData, refs []ref) arrow.ArrayData {
	kind := sources[0].DataType()
	buffers := []*memory.Buffer{t.validity(sources, refs)}
	var children []arrow.ArrayData
	switch layout := columns.Storage(kind).(type) {
	case *arrow.NullType:
	case *arrow.BooleanType:
		buffers = append(buffers, t.bits(sources, refs, func(data arrow.ArrayData) []byte { return columns.Bytes(data, 1) }))
	case arrow.FixedWidthDataType:
		data := t.Data(kind, len(refs), append(buffers, t.fixed(sources, refs, layout.BitWidth()/8)))
		if layout.ID() == arrow.DICTIONARY {
			data.SetDictionary(sources[0].Dictionary())
		}
		return data
	case arrow.BinaryViewDataType:
		buffers = append(buffers, t.views(sources, refs, buffers[0])...)
	case *arrow.StringType, *arrow.BinaryType:
		buffers = append(buffers, takeText[int32](t, sources, refs)...)
	case *arrow.LargeStringType, *arrow.LargeBinaryType:
		buffers = append(buffers, takeText[int64](t, sources, refs)...)
	case *arrow.ListType, *arrow.MapType, *arrow.ListViewType:
		buffers, children = takeLists[int32](t, sources, refs, buffers)
	case *arrow.LargeListType, *arrow.LargeListViewType:
		buffers, children = takeLists[int64](t, sources, refs, buffers)
	case *arrow.FixedSizeListType:
		children = t.children(sources, t.inChildren(sources, refs, int(layout.Len())))
	case *arrow.StructType:
		children = t.children(sources, t.inChildren(sources, refs, 1))
	case *arrow.SparseUnionType:
		buffers = append(buffers, t.fixed(sources, refs, 1))
		children = t.children(sources, t.inChildren(sources, refs, 1))
	case *arrow.DenseUnionType:
		buffers, children = t.denseUnion(layout, sources, refs)
	case *arrow.RunEndEncodedType:
		buffers, children = nil, t.runs(layout, sources, refs)
	default:
		panic("unknown Arrow layout " + kind.String())
	}
	if t.tooLong {
		return sources[0]
	}
	return t.Data(kind, len(refs), buffers, children...)
}

func (t *taker) validity(sources []arrow.ArrayData, refs []ref) *memory.Buffer {
	for _, source := range sources {
		if columns.Validity(source) != nil {
			return t.bits(sources, refs, columns.Validity)
		}
	}
	return nil
}

// bits takes from bitmaps, where one that is nil has every bit set.
func (t *taker) bits(sources []arrow.ArrayData, refs []ref, bitmapOf func(arrow.ArrayData) []byte) *memory.Buffer {
	bitmaps, offsets := each(sources, bitmapOf), each(sources, arrow.ArrayData.Offset)
	out, buffer := columns.Make[byte](t.Builder, (len(refs)+7)/8)
	clear(out)
	for i, r := range refs {
		if bitmap := bitmaps[r.source()]; bitmap == nil || bitutil.BitIsSet(bitmap, offsets[r.source()]+r.row()) {
			bitutil.SetBit(out, i)
		}
	}
	return buffer
}

func (t *taker) fixed(sources []arrow.ArrayData, refs []ref, width int) (buffer *memory.Buffer) {
	switch width {
	case 1:
		_, buffer = takeItems[uint8](t, sources, refs)
	case 2:
		_, buffer = takeItems[uint16](t, sources, refs)
	case 4:
		_, buffer = takeItems[uint32](t, sources, refs)
	case 8:
		_, buffer = takeItems[uint64](t, sources, refs)
	case 16:
		_, buffer = takeItems[[2]uint64](t, sources, refs)
	default:
		var out []byte
		out, buffer = columns.Make[byte](t.Builder, len(refs)*width)
		for i, r := range refs {
			source := sources[r.source()]
			copy(out[i*width:][:width], columns.Bytes(source, 1)[(source.Offset()+r.row())*width:])
		}
	}
	return buffer
}

// itemsOf views buffer i of each array.
func itemsOf[T any](sources []arrow.ArrayData, i int) [][]T {
	return each(sources, func(source arrow.ArrayData) []T { return columns.Items[T](source, i) })
}

func takeItems[T any](t *taker, sources []arrow.ArrayData, refs []ref) ([]T, *memory.Buffer) {
	out, buffer := columns.Make[T](t.Builder, len(refs))
	gather(out, itemsOf[T](sources, 1), refs)
	return out, buffer
}

func gather[T any](out []T, items [][]T, refs []ref) {
	out = out[:len(refs)]
	if len(items) == 1 {
		only := items[0]
		for i, r := range refs {
			out[i] = only[r]
		}
		return
	}
	for i, r := range refs {
		out[i] = items[r.source()][r.row()]
	}
}

// views copies the text too, so that the result holds no more than its own.
func (t *taker) views(sources []arrow.ArrayData, refs []ref, validity *memory.Buffer) []*memory.Buffer {
	views, viewsBuffer := takeItems[columns.View](t, sources, refs)
	var size int64
	for i, view := range views {
		if validity != nil && bitutil.BitIsNotSet(validity.Bytes(), i) {
			views[i] = columns.View{}
		} else if view.Length > columns.InlineLimit {
			size += int64(view.Length)
		}
	}
	if checkOffset[int32](t, size); t.tooLong {
		return nil
	}
	text, textBuffer := columns.Make[byte](t.Builder, int(size))
	used := 0
	for i, r := range refs {
		if view := &views[i]; view.Length > columns.InlineLimit {
			value := columns.Bytes(sources[r.source()], 2+int(view.Buffer))[view.Offset:][:view.Length]
			view.Buffer, view.Offset = 0, int32(used)
			used += copy(text[used:], value)
		}
	}
	return []*memory.Buffer{viewsBuffer, textBuffer}
}

// takeOffsets makes the offsets of items whose sources have the given ones, and notes where each
// item's values begin.
func takeOffsets[T int32 | int64](t *taker, offsets [][]T, refs, firsts []ref) ([]T, *memory.Buffer) {
	out, buffer := columns.Make[T](t.Builder, len(refs)+1)
	var end int64
	out[0] = 0
	ends, firsts := out[1:][:len(refs)], firsts[:len(refs)]
	for i, r := range refs {
		own := offsets[r.source()]
		stop, start := own[r.row()+1], own[r.row()]
		end += int64(stop - start)
		ends[i], firsts[i] = T(end), refTo(r.source(), int(start))
	}
	checkOffset[T](t, end)
	return out, buffer
}

func checkOffset[T int32 | int64](t *taker, end int64) {
	if _, isShort := any(T(0)).(int32); isShort && end > mostOffset {
		t.tooLong = true
	}
}

// takeLists serves lists, maps and list views. A list view gets its sizes, and items in order.
func takeLists[T int32 | int64](t *taker, sources []arrow.ArrayData, refs []ref, buffers []*memory.Buffer) ([]*memory.Buffer, []arrow.ArrayData) {
	offsets, firsts := itemsOf[T](sources, 1), newRefs(len(refs))
	defer firsts.block.Free()
	var starts, sizes []T
	var startsBuffer, sizesBuffer *memory.Buffer
	if id := columns.Storage(sources[0].DataType()).ID(); id == arrow.LIST_VIEW || id == arrow.LARGE_LIST_VIEW {
		starts, startsBuffer = columns.Make[T](t.Builder, len(refs)+1)
		sizes, sizesBuffer = columns.Make[T](t.Builder, len(refs))
		gather(sizes, itemsOf[T](sources, 2), refs)
		var end int64
		starts[0] = 0
		for i, size := range sizes {
			end += int64(size)
			starts[i+1] = T(end)
			firsts.refs = append(firsts.refs, refTo(refs[i].source(), int(offsets[refs[i].source()][refs[i].row()])))
		}
		checkOffset[T](t, end)
		buffers = append(buffers, startsBuffer, sizesBuffer)
	} else {
		starts, startsBuffer = takeOffsets(t, offsets, refs, firsts.refs)
		buffers = append(buffers, startsBuffer)
	}
	if t.tooLong {
		return nil, nil
	}
	items := newRefs(int(starts[len(refs)]))
	for i, first := range firsts.refs[:len(refs)] {
		for j := range int(starts[i+1] - starts[i]) {
			items.refs = append(items.refs, first+ref(j))
		}
	}
	return buffers, t.children(sources, items)
}

// A refList is refs off the Go heap, since the items of lists may be any number.
type refList struct {
	refs  []ref
	block *mem.Block
}

func newRefs(capacity int) refList {
	block, err := mem.Reusable(8 * capacity)
	if err != nil {
		panic(fault.From(err))
	}
	return refList{mem.As[ref](block.Bytes)[:0], block}
}

// inChildren lists the children's items where each of the parent's has so many.
func (t *taker) inChildren(sources []arrow.ArrayData, refs []ref, count int) refList {
	items, offsets := newRefs(len(refs)*count), each(sources, arrow.ArrayData.Offset)
	for _, r := range refs {
		first := refTo(r.source(), (offsets[r.source()]+r.row())*count)
		for j := range count {
			items.refs = append(items.refs, first+ref(j))
		}
	}
	return items
}

// children takes the same items of each child, and frees the list.
func (t *taker) children(sources []arrow.ArrayData, items refList) []arrow.ArrayData {
	defer items.block.Free()
	children := make([]arrow.ArrayData, len(sources[0].Children()))
	for i := range children {
		children[i] = t.array(childOf(sources, i), items.refs)
	}
	return children
}

func childOf(sources []arrow.ArrayData, i int) []arrow.ArrayData {
	return each(sources, func(source arrow.ArrayData) arrow.ArrayData { return source.Children()[i] })
}

func (t *taker) denseUnion(layout *arrow.DenseUnionType, sources []arrow.ArrayData, refs []ref) ([]*memory.Buffer, []arrow.ArrayData) {
	codes, codesBuffer := takeItems[arrow.UnionTypeCode](t, sources, refs)
	places, placesBuffer := columns.Make[int32](t.Builder, len(refs))
	gather(places, itemsOf[int32](sources, 2), refs)
	items := make([][]ref, layout.NumFields())
	for i, r := range refs {
		child := layout.ChildIDs()[codes[i]]
		items[child] = append(items[child], refTo(r.source(), int(places[i])))
		places[i] = int32(len(items[child]) - 1)
	}
	children := make([]arrow.ArrayData, len(items))
	for i := range children {
		children[i] = t.array(childOf(sources, i), items[i])
	}
	return []*memory.Buffer{nil, codesBuffer, placesBuffer}, children
}

// runs makes the children of a run-end encoded array: the ends, and the values.
func (t *taker) runs(layout *arrow.RunEndEncodedType, sources []arrow.ArrayData, refs []ref) []arrow.ArrayData {
	width := columns.BitWidth(layout.RunEnds()) / 8
	if len(refs) >= 1<<min(8*width-1, 62) {
		t.tooLong = true
		return nil
	}
	var values []ref
	var ends []uint64
	for i, r := range refs {
		value := refTo(r.source(), runOf(sources[r.source()], r.row()))
		if i == 0 || value != values[len(values)-1] {
			values, ends = append(values, value), append(ends, 0)
		}
		ends[len(ends)-1] = uint64(i + 1)
	}
	return []arrow.ArrayData{t.Data(layout.RunEnds(), len(ends), []*memory.Buffer{nil, t.Narrow(layout.RunEnds(), ends)}), t.array(childOf(sources, 1), values)}
}

// runOf finds the run that holds an item of a run-end encoded array.
func runOf(data arrow.ArrayData, item int) int {
	var scratch [1]uint64
	ends, row := data.Children()[0], uint64(data.Offset()+item)
	return sort.Search(ends.Len(), func(run int) bool { return columns.Widen(ends, run, scratch[:])[0] > row })
}
