package write

import (
	"bytes"
	"slices"

	"rankwise/core/exchange"
	"rankwise/core/fault"
)

// Long strings cost as much to send as to format, and the length of their text can be counted without
// making it. So a plain table that is mostly those is measured, and each rank writes its own rows.

// bytesPerValue can be sent in the time that it takes to render one other value, to learn its length.
const bytesPerValue = 32

// countable is for cells that can tell the length of their text without rendering it.
type countable interface {
	// count is that length for a run of rows, with nulls as what lies under them.
	count(from, to int) int
}

// countedStrings is offsetStrings as it is written without a guard against formulas.
type countedStrings[T int32 | int64] struct{ *offsetStrings[T] }

func (c countedStrings[T]) count(from, to int) int {
	text := c.text[c.offsets[from]:c.offsets[to]]
	if !c.quoted {
		return len(text)
	}
	return len(text) + 2*(to-from) + bytes.Count(text, []byte{'"'})
}

// savedByMeasuring is the bytes that need not be sent, less what measuring costs in those terms.
func savedByMeasuring(chunks []chunk) (saved int) {
	for _, c := range chunks {
		for i := range c.columns {
			if _, ok := c.columns[i].cells.(countable); ok {
				saved += c.columns[i].cells.(textual).strings().size(c.from, c.to)
			} else {
				saved -= bytesPerValue * (c.to - c.from)
			}
		}
	}
	return saved
}

// measure is the length of what format gives.
func (c chunk) measure(t *tile) int {
	size := c.punctuation()
	for i := range c.columns {
		size += c.columns[i].measure(t, c.from, c.to)
	}
	return size
}

func (c *column) measure(t *tile, from, to int) (size int) {
	if cells, ok := c.cells.(countable); ok {
		for row := from; row < to && len(c.validity) > 0; row++ {
			if c.isNull(row) {
				size += len(c.na) - cells.count(row, row+1)
			}
		}
		return size + cells.count(from, to)
	}
	for ; from < to; from += tileRows {
		spans := t.reset(min(tileRows, to-from))
		c.render(t, spans, from)
		for _, value := range spans {
			size += value.size
		}
	}
	return size
}

func (w *workers) measure(chunks []chunk) (size int, err error) {
	sizes := make([]int, len(chunks))
	err = w.g.Parallel(len(w.threads), len(chunks), func(worker, task int) (err error) {
		s := &w.threads[worker]
		if s.tile.text, err = s.tileText.take(chunks[task].bound + slack); err == nil {
			sizes[task] = chunks[task].measure(&s.tile)
		}
		return err
	})
	for _, own := range sizes {
		size += own
	}
	return size, err
}

// writeMeasured is writeInRounds with each rank's own sections.
func (w *writer) writeMeasured(opening []chunk, own []section) error {
	own = append([]section{opening}, own...)
	size, err := w.workers.measure(slices.Concat(own...))
	before, total, err := exchange.PrefixSums(w.g, w.file.step("sizes"), err, size)
	if err != nil {
		return err
	}
	at := w.end + int64(before[0])
	w.end += int64(total[0])
	if err := w.g.Agree(w.file.step("reserved"), w.file.reserve(w.end)); err != nil {
		return err
	}
	w.written = true
	for i, chunks := range own {
		if err := w.workers.advance(chunks); err != nil {
			return err
		}
		made := w.workers.size()
		if size -= made; size < 0 || size > 0 && i == len(own)-1 {
			return fault.New(fault.Runtime, "the data changed while it was being written to %s; leave it alone during the call", w.file.File)
		}
		w.workers.place(at)
		at += int64(made)
	}
	return nil
}
