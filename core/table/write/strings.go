package write

import (
	"bytes"
	"encoding/binary"

	"github.com/apache/arrow/go/v15/arrow"

	"rankwise/core/mem"
)

// A stringSource is one of Arrow's layouts of strings.
type stringSource interface {
	// gather gives the strings from a row on, with all the capacity that may be read past them.
	gather(values [][]byte, from int)
	// size is at least the length of the strings in a run of rows.
	size(from, to int) int
}

type stringCells struct {
	source stringSource
	style
}

func (c *stringCells) strings() stringSource { return c.source }

func (c *stringCells) render(t *tile, spans []span, from int) {
	values := t.strings[:len(spans)]
	c.source.gather(values, from)
	for i := 0; i < len(values); i++ {
		if c.quoted && !c.inert && useVectors {
			done, end := vectorStrings(t.text, t.used, spans[i:], values[i:], c.escape)
			if i, t.used = i+done, end; i == len(values) {
				return
			}
		}
		spans[i] = span{t.used, c.put(t.text[t.used:], values[i])}
		t.used += spans[i].size
	}
}

func (c *stringCells) put(dst, text []byte) int {
	if !c.quoted {
		return copy(dst, text)
	}
	dst[0] = '"'
	used := 1
	if c.inert && isFormula(text) {
		dst[1] = '\''
		used++
	}
	for at := bytes.IndexByte(text, '"'); at >= 0; at = bytes.IndexByte(text, '"') {
		used += copy(dst[used:], text[:at])
		dst[used], dst[used+1] = c.escape, '"'
		text, used = text[at+1:], used+2
	}
	used += copy(dst[used:], text)
	dst[used] = '"'
	return used + 1
}

// bound allows for strings of nothing but quotes.
func (c *stringCells) bound(from, to int) int { return 2*c.source.size(from, to) + 3*(to-from) }

// isFormula reports text that a spreadsheet would run, were it not behind an apostrophe.
func isFormula(text []byte) bool {
	text = bytes.TrimLeft(text, " \t\r\n")
	return len(text) > 0 && bytes.IndexByte([]byte("=+-@"), text[0]) >= 0
}

// isUnquotable reports an odd run of backslashes before a quote, the closing one included. Readers
// take a backslash together with the next byte, so no escaped form reads back as such a string.
func isUnquotable(text []byte) bool {
	for at := bytes.IndexByte(text, '\\'); at >= 0; at = bytes.IndexByte(text, '\\') {
		if at+1 == len(text) || text[at+1] == '"' {
			return true
		}
		text = text[at+2:]
	}
	return false
}

// offsetStrings lie one after another.
type offsetStrings[T int32 | int64] struct {
	stringCells
	offsets []T
	text    []byte
}

func newOffsetStrings[T int32 | int64](offsets []T, text []byte, s style) cells {
	c := &offsetStrings[T]{offsets: offsets, text: text}
	if c.stringCells = (stringCells{c, s}); s.inert {
		return c
	}
	return countedStrings[T]{c}
}

// render has a quicker way for a tile of short strings without quotes, as keys and codes are.
func (c *offsetStrings[T]) render(t *tile, spans []span, from int) {
	const short = 16
	offsets := c.offsets[from:][:len(spans)+1]
	start, end := int(offsets[0]), int(offsets[len(spans)])
	prefetchTile(c.offsets, from)
	prefetch(c.text[end:min(end+min(end-start, 1<<10), len(c.text))])
	if !c.quoted || c.inert || end-start > short*len(spans) || end+short > len(c.text) || bytes.IndexByte(c.text[start:end], '"') >= 0 {
		c.stringCells.render(t, spans, from)
		return
	}
	source, text, used := c.text, t.text, t.used
	for i, end := range offsets[1:] {
		size, dst, src := int(end)-start, text[used:used+1+short], source[start:start+short]
		dst[0] = '"'
		binary.LittleEndian.PutUint64(dst[1:], binary.LittleEndian.Uint64(src))
		binary.LittleEndian.PutUint64(dst[9:], binary.LittleEndian.Uint64(src[8:]))
		if size > short {
			copy(text[used+1:], source[start:end])
		}
		text[used+1+size] = '"'
		spans[i] = span{used, size + 2}
		start, used = int(end), used+size+2
	}
	t.used = used
}

func (c *offsetStrings[T]) gather(values [][]byte, from int) {
	text, start := c.text, c.offsets[from]
	for i, end := range c.offsets[from+1:][:len(values)] {
		values[i], start = text[start:end], end
	}
}

func (c *offsetStrings[T]) size(from, to int) int { return int(c.offsets[to] - c.offsets[from]) }

// viewStrings is the layout that polars exports. The view of a null may hold anything.
type viewStrings struct {
	nulls
	views []arrow.ViewHeader
	texts [][]byte
}

func newViewStrings(data arrow.ArrayData) *viewStrings {
	v := &viewStrings{nulls: nullsOf(data), views: valuesOf[arrow.ViewHeader](data)}
	for i := 2; i < len(data.Buffers()); i++ {
		v.texts = append(v.texts, bufferBytes(data, i))
	}
	return v
}

func (v *viewStrings) gather(values [][]byte, from int) {
	const lengthBytes = 4 // inline text follows the length
	views := v.views[from:]
	inline := mem.BytesOf(views)
	for i := range values {
		start := i*arrow.ViewHeaderSizeBytes + lengthBytes
		switch view := &views[i]; {
		case v.isNull(from + i):
			values[i] = inline[:0]
		case view.IsInline():
			values[i] = inline[start : start+view.Len()]
		default:
			values[i] = v.texts[view.BufferIndex()][view.BufferOffset():][:view.Len()]
		}
	}
}

func (v *viewStrings) size(from, to int) (size int) {
	for i := range v.views[from:to] {
		if !v.isNull(from + i) {
			size += v.views[from+i].Len()
		}
	}
	return size
}
