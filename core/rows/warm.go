package rows

import (
	"math"
	"runtime"

	"github.com/apache/arrow/go/v15/arrow"

	"rankwise/core/columns"
	"rankwise/core/mem"
)

// Rows that are taken out of order come from a short stretch of each source, but the processor cannot
// foresee which. Each first use of a cache line then waits for memory alone. Reading the stretches
// in order beforehand lets those waits overlap.

const cacheLine = 64

// stretchesOf finds the rows that span the refs in each source; nil if those are far more than the refs.
func stretchesOf(refs []ref, sources int) []Run {
	stretches := make([]Run, sources)
	for i := range stretches {
		stretches[i].Start = math.MaxInt64
	}
	for _, r := range refs {
		s, row := &stretches[r.source()], int64(r.row())
		s.Start, s.Stop = min(s.Start, row), max(s.Stop, row+1)
	}
	var rows int64
	for i, s := range stretches {
		stretches[i].Start = min(s.Start, s.Stop)
		rows += stretches[i].Len()
	}
	if rows > 4*int64(len(refs)) {
		return nil
	}
	return stretches
}

// warm brings some rows of a flat array into the cache.
func warm(data arrow.ArrayData, from, to int) {
	if from == to {
		return
	}
	switch t := data.DataType().(type) {
	case arrow.FixedWidthDataType:
		width := t.BitWidth() / 8
		touch(columns.Bytes(data, 1)[(data.Offset()+from)*width : (data.Offset()+to)*width])
	case arrow.BinaryViewDataType:
		touch(mem.BytesOf(columns.Items[columns.View](data, 1)[from:to]))
	case *arrow.StringType:
		warmText(columns.Items[int32](data, 1)[from:to+1], columns.Bytes(data, 2))
	case *arrow.LargeStringType:
		warmText(columns.Items[int64](data, 1)[from:to+1], columns.Bytes(data, 2))
	}
}

func warmText[T int32 | int64](offsets []T, text []byte) {
	touch(mem.BytesOf(offsets))
	// Long values are copied in order anyway.
	if text = text[offsets[0]:offsets[len(offsets)-1]]; len(text) < cacheLine*len(offsets) {
		touch(text)
	}
}

func touch(bytes []byte) {
	var sum byte
	for i := 0; i < len(bytes); i += cacheLine {
		sum += bytes[i]
	}
	runtime.KeepAlive(sum)
}
