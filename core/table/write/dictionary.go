package write

import "github.com/apache/arrow/go/v15/arrow"

// dictionary spells each row as the entry it points to.
type dictionary struct {
	nulls
	index   func(row int) int
	entries column
}

func newDictionary(data arrow.ArrayData, s style) cells {
	entries := data.Dictionary()
	d := &dictionary{nulls: nullsOf(data), entries: newColumn("", newCells(entries, s), nullsOf(entries), s)}
	// A valid index is never negative, so its width is all that matters.
	switch data.DataType().(arrow.FixedWidthDataType).BitWidth() {
	case 8:
		d.index = indexer(valuesOf[uint8](data))
	case 16:
		d.index = indexer(valuesOf[uint16](data))
	case 32:
		d.index = indexer(valuesOf[uint32](data))
	default:
		d.index = indexer(valuesOf[uint64](data))
	}
	if text, ok := d.entries.cells.(textual); ok {
		return &textDictionary{d, text.strings()}
	}
	return d
}

func indexer[T integer](values []T) func(row int) int {
	return func(row int) int { return int(values[row]) }
}

func (d *dictionary) render(t *tile, spans []span, from int) {
	for i := range spans {
		if !d.isNull(from + i) {
			d.entries.render(t, spans[i:i+1], d.index(from+i))
		}
	}
}

func (d *dictionary) bound(from, to int) (size int) {
	for row := from; row < to; row++ {
		if !d.isNull(row) {
			entry := d.index(row)
			size += d.entries.bound(entry, entry+1)
		}
	}
	return size
}

// textDictionary lets a dictionary's strings be checked like any others.
type textDictionary struct {
	*dictionary
	source stringSource
}

func (d *textDictionary) strings() stringSource { return d }

func (d *textDictionary) size(from, to int) int { return d.bound(from, to) }

func (d *textDictionary) gather(values [][]byte, from int) {
	for i := range values {
		values[i] = nil
		if !d.isNull(from+i) && !d.entries.isNull(d.index(from+i)) {
			d.source.gather(values[i:i+1], d.index(from+i))
		}
	}
}
