package keyed

import (
	"fmt"

	"github.com/apache/arrow/go/v15/arrow"
	"github.com/apache/arrow/go/v15/arrow/array"
	"github.com/apache/arrow/go/v15/arrow/memory"

	"rankwise/core/columns"
	"rankwise/core/exchange"
	"rankwise/core/mem"
)

// A span is a half-open range of buckets or rows.
type span struct{ from, to int }

func (s span) len() int { return s.to - s.from }

// A run is rows in the order of their buckets, column by column.
type run struct {
	first  int   // bucket
	bounds []int // where each bucket starts, and where the last one ends

	words [][]uint64
	ends  []int // where each row's text starts, and where the last one ends
	text  []byte

	arena *exchange.Arena // nil if the memory is borrowed
}

// newRun allocates so many rows and bytes of text; the caller sets the bounds.
func (p *plan) newRun(rows, bytes int) (run, error) {
	// Columns a multiple of 4 KiB apart would compete for the same sets of the cache.
	stride := (rows+511)&^511 + 72
	r := run{arena: new(exchange.Arena)}
	all := exchange.Make[uint64](r.arena, stride*p.words)
	if p.hasText() {
		r.ends, r.text = exchange.Make[int](r.arena, rows+1), exchange.Make[byte](r.arena, bytes)
	}
	if err := r.arena.Err(); err != nil {
		r.free()
		return run{}, err
	}
	for w := range p.words {
		r.words = append(r.words, all[w*stride:][:rows])
	}
	if p.hasText() {
		r.ends[0] = 0
	}
	return r, nil
}

func (r *run) free() {
	if r.arena != nil {
		r.arena.Free()
	}
}

func free(runs []run) {
	for i := range runs {
		runs[i].free()
	}
}

// rowsIn is the rows of those of the buckets that the run has.
func (r *run) rowsIn(buckets span) span {
	last := len(r.bounds) - 1
	return span{r.bounds[min(max(buckets.from-r.first, 0), last)], r.bounds[min(max(buckets.to-r.first, 0), last)]}
}

// sizeOf counts the rows and the bytes of text that runs have in some buckets.
func sizeOf(runs []run, buckets span) (rows, bytes int) {
	for i := range runs {
		in := runs[i].rowsIn(buckets)
		if rows += in.len(); runs[i].ends != nil {
			bytes += runs[i].ends[in.to] - runs[i].ends[in.from]
		}
	}
	return rows, bytes
}

func (r *run) textOf(row int) []byte { return r.text[r.ends[row]:r.ends[row+1]] }

// columns views n rows of some of the words.
func (r *run) columns(first, count, from, n int) [][]uint64 {
	views := make([][]uint64, count)
	for i := range views {
		views[i] = r.words[first+i][from:][:n]
	}
	return views
}

// runSchema is that of a run as Arrow data, in which it travels: each bucket's number and its rows.
func runSchema(words int, hasText bool) *arrow.Schema {
	var fields []arrow.Field
	for w := range words {
		fields = append(fields, arrow.Field{Name: fmt.Sprint(w), Type: arrow.PrimitiveTypes.Uint64})
	}
	if hasText {
		fields = append(fields, arrow.Field{Name: "text", Type: arrow.BinaryTypes.LargeBinary})
	}
	return arrow.NewSchema([]arrow.Field{
		{Name: "bucket", Type: arrow.PrimitiveTypes.Int64},
		{Name: "rows", Type: arrow.LargeListOf(arrow.StructOf(fields...))},
	}, nil)
}

// toBatches views some buckets of the runs as batches, leaving out those without rows.
func (p *plan) toBatches(runs []run, buckets span) (batches []arrow.Record) {
	view := func(t arrow.DataType, n int, children []arrow.ArrayData, parts ...[]byte) arrow.ArrayData {
		buffers := []*memory.Buffer{nil}
		for _, part := range parts {
			buffers = append(buffers, memory.NewBufferBytes(part))
		}
		return array.NewData(t, n, buffers, children, 0, 0)
	}
	list := p.runSchema.Field(1).Type.(*arrow.LargeListType)
	for _, r := range runs {
		rows := r.rowsIn(buckets)
		if rows.len() == 0 {
			continue
		}
		var fields []arrow.ArrayData
		for _, words := range r.words {
			fields = append(fields, view(arrow.PrimitiveTypes.Uint64, rows.to, nil, mem.BytesOf(words[:rows.to])))
		}
		if p.hasText() {
			fields = append(fields, view(arrow.BinaryTypes.LargeBinary, rows.to, nil, mem.BytesOf(r.ends[:rows.to+1]), r.text))
		}
		var numbers []int
		for b := max(buckets.from, r.first); b < min(buckets.to, r.first+len(r.bounds)-1); b++ {
			numbers = append(numbers, b)
		}
		bounds := r.bounds[numbers[0]-r.first:][:len(numbers)+1]
		batches = append(batches, columns.Batch(p.runSchema, len(numbers), []arrow.ArrayData{
			view(arrow.PrimitiveTypes.Int64, len(numbers), nil, mem.BytesOf(numbers)),
			view(list, len(numbers), []arrow.ArrayData{view(list.Elem(), rows.to, fields)}, mem.BytesOf(bounds)),
		}))
	}
	return batches
}

// fromBatches views batches as runs.
func (p *plan) fromBatches(batches []arrow.Record) []run {
	runs := make([]run, len(batches))
	for i, batch := range batches {
		r, list := &runs[i], batch.Column(1).Data()
		r.first, r.bounds = columns.Items[int](batch.Column(0).Data(), 1)[0], columns.Items[int](list, 1)[:list.Len()+1]
		fields := list.Children()[0].Children()
		for _, field := range fields[:p.words] {
			r.words = append(r.words, columns.Items[uint64](field, 1))
		}
		if p.hasText() {
			r.ends, r.text = columns.Items[int](fields[p.words], 1), columns.Bytes(fields[p.words], 2)
		}
	}
	return runs
}
