package write

import (
	"github.com/apache/arrow/go/v15/arrow"

	"rankwise/core/mem"
)

// cells spells the values of one Arrow array. Its methods may be called on several threads.
type cells interface {
	// put writes a value that is not null, and returns its length or unquotable.
	// dst has room for the value's bound and the slack.
	put(dst []byte, row int) int
	// bound is at least the length of all the values in a run of rows.
	bound(from, to int) int
}

// measurer is for cells that can add up the lengths of a run without nulls faster than put can.
type measurer interface {
	measure(from, to int) int
}

// style is the options that bear on a column's values.
type style struct {
	dec    byte
	quoted bool
	escape byte // what goes before a quote inside quotes
	na     *word
}

// nulls is an array's validity bitmap, or nil if all are valid.
type nulls struct {
	validity []byte
	offset   int
}

func nullsOf(data arrow.ArrayData) nulls {
	if data.NullN() == 0 || data.DataType().ID() == arrow.NULL {
		return nulls{}
	}
	return nulls{bufferBytes(data, 0), data.Offset()}
}

func (n *nulls) isNull(row int) bool {
	return len(n.validity) != 0 && !bitIsSet(n.validity, n.offset+row)
}

func bitIsSet(bitmap []byte, i int) bool { return bitmap[i>>3]>>(i&7)&1 != 0 }

type column struct {
	nulls
	cells cells
	na    *word
	after word // the separator or the line end
	name  string
}

func newColumn(data arrow.ArrayData, s style) column {
	return column{nulls: nullsOf(data), cells: newCells(data, s), na: s.na}
}

func (c *column) bound(from, to int) int {
	return c.cells.bound(from, to) + (to-from)*(len(c.na.text)+len(c.after.text))
}

// measure is the length of the values in a run of rows.
func (c *column) measure(from, to int, scratch []byte) (size int) {
	quick, isQuick := c.cells.(measurer)
	for from < to {
		valid := to
		if len(c.validity) != 0 {
			for valid = from; valid < to && !c.isNull(valid); valid++ {
			}
		}
		if isQuick {
			size += quick.measure(from, valid)
		} else {
			for row := from; row < valid; row++ {
				size += c.cells.put(scratch, row)
			}
		}
		for from = valid; from < to && c.isNull(from); from++ {
			size += len(c.na.text)
		}
	}
	return size
}

// newCells takes any type that kindOf accepts.
func newCells(data arrow.ArrayData, s style) cells {
	switch dataType := data.DataType(); dataType.ID() {
	case arrow.NULL:
		return constant{s.na}
	case arrow.BOOL:
		return &bools{bufferBytes(data, 1), data.Offset()}
	case arrow.INT8:
		return newIntegers[int8](data)
	case arrow.INT16:
		return newIntegers[int16](data)
	case arrow.INT32:
		return newIntegers[int32](data)
	case arrow.INT64:
		return newIntegers[int64](data)
	case arrow.UINT8:
		return newIntegers[uint8](data)
	case arrow.UINT16:
		return newIntegers[uint16](data)
	case arrow.UINT32:
		return newIntegers[uint32](data)
	case arrow.UINT64:
		return newIntegers[uint64](data)
	case arrow.FLOAT16:
		halves, format := valuesOf[uint16](data), newFloatFormat(s.dec)
		return spelled{floatBound, func(dst []byte, row int) int { return format.put(dst, widenHalf(halves[row])) }}
	case arrow.FLOAT32:
		return &floats[float32]{valuesOf[float32](data), newFloatFormat(s.dec)}
	case arrow.FLOAT64:
		return &floats[float64]{valuesOf[float64](data), newFloatFormat(s.dec)}
	case arrow.DECIMAL128, arrow.DECIMAL256:
		return newDecimals(data, s.dec)
	case arrow.STRING:
		return &offsetStrings[int32]{offsetsOf[int32](data), bufferBytes(data, 2), s}
	case arrow.LARGE_STRING:
		return &offsetStrings[int64]{offsetsOf[int64](data), bufferBytes(data, 2), s}
	case arrow.STRING_VIEW:
		return newViewStrings(data, s)
	case arrow.DICTIONARY:
		return newDictionary(data, s)
	default:
		return newTemporal(data, s.dec)
	}
}

func bufferBytes(data arrow.ArrayData, i int) []byte {
	if data.Buffers()[i] == nil {
		return nil
	}
	bytes := data.Buffers()[i].Bytes()
	return bytes[:len(bytes):len(bytes)]
}

func valuesOf[T any](data arrow.ArrayData) []T {
	if data.Len() == 0 {
		return nil
	}
	return mem.As[T](bufferBytes(data, 1))[data.Offset():][:data.Len()]
}

func offsetsOf[T int32 | int64](data arrow.ArrayData) []T {
	if data.Len() == 0 {
		return []T{0}
	}
	return mem.As[T](bufferBytes(data, 1))[data.Offset():][:data.Len()+1]
}

// spelled adapts a function, for types whose speed matters less.
type spelled struct {
	longest int
	spell   func(dst []byte, row int) int
}

func (s spelled) put(dst []byte, row int) int { return s.spell(dst, row) }
func (s spelled) bound(from, to int) int      { return (to - from) * s.longest }

type constant struct{ *word }

func (c constant) put(dst []byte, _ int) int { return c.word.put(dst) }
func (c constant) bound(from, to int) int    { return (to - from) * len(c.text) }

type bools struct {
	bits   []byte
	offset int
}

var truth = [2]word{newWord("FALSE"), newWord("TRUE")}

func (b *bools) put(dst []byte, row int) int {
	i := b.offset + row
	return truth[b.bits[i>>3]>>(i&7)&1].put(dst)
}

func (b *bools) bound(from, to int) int { return (to - from) * len("FALSE") }

// dictionary spells each row as the entry it points to.
type dictionary struct {
	nulls
	index   func(row int) int
	entries column
}

func newDictionary(data arrow.ArrayData, s style) *dictionary {
	d := &dictionary{nulls: nullsOf(data), entries: newColumn(data.Dictionary(), s)}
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
	return d
}

func indexer[T integer](values []T) func(row int) int {
	return func(row int) int { return int(values[row]) }
}

func (d *dictionary) put(dst []byte, row int) int {
	entry := d.index(row)
	if d.entries.isNull(entry) {
		return d.entries.na.put(dst)
	}
	return d.entries.cells.put(dst, entry)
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
