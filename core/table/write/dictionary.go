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
	text, isText := d.entries.cells.(textual)
	switch {
	case isText && len(d.entries.validity) == 0:
		return &stringCells{newTextDictionary(d, text.strings(), data), s}
	case isText:
		return newTextDictionary(d, text.strings(), data)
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

// textDictionary gives a dictionary's strings like any others. Only if some of its entries are
// null does it have to render them itself.
type textDictionary struct {
	*dictionary
	source  stringSource
	longest int // the longest entry, if all are known to be short, else 0
}

func newTextDictionary(d *dictionary, source stringSource, data arrow.ArrayData) *textDictionary {
	const short = 64
	entries, longest := data.Dictionary().Len(), 0
	// Many batches may share one large dictionary, so look at no more entries than there are rows.
	for entry := 0; entry < entries && entries <= data.Len(); entry++ {
		longest = max(longest, source.size(entry, entry+1))
	}
	return &textDictionary{d, source, longest * oneIf(longest <= short)}
}

func (d *textDictionary) strings() stringSource { return d }

func (d *textDictionary) size(from, to int) (size int) {
	if d.longest > 0 {
		return (to - from) * d.longest
	}
	for row := from; row < to; row++ {
		if !d.isNull(row) {
			entry := d.index(row)
			size += d.source.size(entry, entry+1)
		}
	}
	return size
}

func (d *textDictionary) gather(values [][]byte, from int) {
	for i := range values {
		values[i] = nil
		if d.isNull(from + i) {
			continue
		}
		if entry := d.index(from + i); !d.entries.isNull(entry) {
			d.source.gather(values[i:i+1], entry)
		}
	}
}
