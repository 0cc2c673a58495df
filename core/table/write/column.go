package write

import (
	"slices"

	"github.com/apache/arrow/go/v15/arrow"

	"rankwise/core/columns"
	"rankwise/core/mem"
)

// cells spells the values of one Arrow array. Its methods may be called on several threads.
type cells interface {
	// render puts a value in the tile for each span, beginning with row from. What it makes of
	// a null is not used.
	render(t *tile, spans []span, from int)
	// bound is at least the space that rendering a run of rows takes.
	bound(from, to int) int
}

// textual is for cells whose values are strings.
type textual interface {
	strings() stringSource
}

// style is the options that bear on a column's values.
type style struct {
	dec    byte
	quoted bool
	escape byte // what goes before a quote inside quotes
	na     string
	inert  bool // text must not run as a formula
}

// nulls is an array's validity bitmap, or nil if all are valid.
type nulls struct {
	validity []byte
	offset   int
}

func nullsOf(data arrow.ArrayData) nulls {
	return nulls{columns.Validity(data), data.Offset()}
}

func (n *nulls) isNull(row int) bool {
	return len(n.validity) != 0 && !bitIsSet(n.validity, n.offset+row)
}

func bitIsSet(bitmap []byte, i int) bool { return bitmap[i>>3]>>(i&7)&1 != 0 }

type column struct {
	nulls
	cells cells
	na    string
	name  string
	// escaped is set if a backslash in these strings could be taken for an escape.
	escaped stringSource
}

func newColumn(name string, cells cells, nulls nulls, s style) column {
	c := column{nulls: nulls, cells: cells, na: s.na, name: name}
	if text, ok := cells.(textual); ok && s.quoted && s.escape == '\\' {
		c.escaped = text.strings()
	}
	return c
}

func (c *column) bound(from, to int) int { return c.cells.bound(from, to) + (to-from)*len(c.na) }

func (c *column) render(t *tile, spans []span, from int) {
	c.cells.render(t, spans, from)
	if len(c.validity) == 0 {
		return
	}
	na := t.add(c.na)
	for i, value := range spans {
		if !bitIsSet(c.validity, c.offset+from+i) {
			value = na
		}
		spans[i] = value
	}
}

func (c *column) firstUnquotable(t *tile, from, to int) (row int, found bool) {
	for ; c.escaped != nil && from < to; from += tileRows {
		values := t.strings[:min(tileRows, to-from)]
		c.escaped.gather(values, from)
		for i, value := range values {
			if isUnquotable(value) && !c.isNull(from+i) {
				return from + i, true
			}
		}
	}
	return 0, false
}

// newCells takes any type that kindOf accepts.
func newCells(data arrow.ArrayData, s style) cells {
	switch dataType := data.DataType(); dataType.ID() {
	case arrow.NULL:
		return constant(s.na)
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
		return newFloats(valuesOf[uint16](data), widenHalves, s.dec)
	case arrow.FLOAT32:
		return newFloats(valuesOf[float32](data), widenSingles, s.dec)
	case arrow.FLOAT64:
		return newFloats(valuesOf[float64](data), copyDoubles, s.dec)
	case arrow.DECIMAL128, arrow.DECIMAL256:
		return newDecimals(data, s.dec)
	case arrow.STRING:
		return newOffsetStrings(offsetsOf[int32](data), bufferBytes(data, 2), s)
	case arrow.LARGE_STRING:
		return newOffsetStrings(offsetsOf[int64](data), bufferBytes(data, 2), s)
	case arrow.STRING_VIEW:
		return &stringCells{newViewStrings(data), s}
	case arrow.DICTIONARY:
		return newDictionary(data, s)
	default:
		return newTemporal(data, s.dec)
	}
}

// bufferBytes has no spare capacity, since a string's capacity says how far past it may be read.
func bufferBytes(data arrow.ArrayData, i int) []byte { return slices.Clip(columns.Bytes(data, i)) }

func valuesOf[T any](data arrow.ArrayData) []T { return columns.Items[T](data, 1)[:data.Len()] }

func offsetsOf[T int32 | int64](data arrow.ArrayData) []T {
	if data.Len() == 0 {
		return []T{0}
	}
	return columns.Items[T](data, 1)[:data.Len()+1]
}

// prefetchTile loads the values of the tile after one. A tile reads too little of each column for
// the CPU to see the pattern in time.
func prefetchTile[T any](values []T, from int) {
	if next := values[min(from+tileRows, len(values)):]; len(next) > 0 {
		prefetch(mem.BytesOf(next[:min(tileRows, len(next))]))
	}
}

// spelled adapts a function, for types whose speed matters less.
type spelled struct {
	longest int
	spell   func(dst []byte, row int) int
}

func (s spelled) render(t *tile, spans []span, from int) {
	for i := range spans {
		start := t.slots(1, s.longest)
		spans[i] = span{start, s.spell(t.text[start:], from+i)}
	}
}

func (s spelled) bound(from, to int) int { return (to - from) * s.longest }

// constant is the same text in every row.
type constant string

func (c constant) render(t *tile, spans []span, _ int) {
	value := t.add(string(c))
	for i := range spans {
		spans[i] = value
	}
}

func (c constant) bound(from, to int) int { return (to - from) * len(c) }

type bools struct {
	bits   []byte
	offset int
}

func (b *bools) render(t *tile, spans []span, from int) {
	words := [2]span{t.add("FALSE"), t.add("TRUE")}
	for i := range spans {
		spans[i] = words[oneIf(bitIsSet(b.bits, b.offset+from+i))]
	}
}

func (b *bools) bound(from, to int) int { return (to - from) * len("FALSETRUE") }
