package write

import (
	"bytes"
	"encoding/binary"
	"math/bits"

	"github.com/apache/arrow/go/v15/arrow"

	"rankwise/core/mem"
)

const (
	eachByte = 0x0101010101010101
	block    = 64 // bytes searched for quotes at once
)

func (s style) escapes() bool { return s.quoted && s.escape == '\\' }

// isUnquotable reports an odd run of backslashes before a quote, the closing one included. Readers
// take backslashes in pairs with the next byte, so no escaped form reads back as such a string.
func isUnquotable(text []byte) bool {
	for at := bytes.IndexByte(text, '\\'); at >= 0; at = bytes.IndexByte(text, '\\') {
		if at+1 == len(text) || text[at+1] == '"' {
			return true
		}
		text = text[at+2:]
	}
	return false
}

// quoteMask has a bit for each quote among the first size bytes, at most a block, of text.
func quoteMask(text *[2 * block]byte, size int) (mask uint64) {
	const low7 = 0x7f * eachByte
	for at := 0; at < block; at += 8 {
		word := binary.LittleEndian.Uint64(text[at:]) ^ '"'*eachByte
		quotes := ^((word&low7 + low7) | word | low7)
		mask = mask>>8 | quotes*0x0002040810204081&(0xff<<56) // gathers the top bit of each byte
	}
	return mask & (1<<size - 1)
}

// putQuoted writes text in quotes, with its own quotes escaped. It reads text up to its capacity.
func (s *style) putQuoted(dst, text []byte) int {
	dst[0] = '"'
	used := 1
	var padded [2 * block]byte
	for at := 0; at < len(text); at += block {
		source, size := &padded, min(block, len(text)-at)
		if at+2*block <= cap(text) {
			source = (*[2 * block]byte)(text[at : at+2*block])
		} else {
			copy(padded[:], text[at:])
		}
		// Copy the whole block, then from each quote on copy it again, one place further.
		copyBlock(dst[used:], source[:])
		for mask := quoteMask(source, size); mask != 0; mask &= mask - 1 {
			quote := bits.TrailingZeros64(mask) & (block - 1)
			dst[used+quote] = s.escape
			used++
			copyBlock(dst[used+quote:], source[quote:])
		}
		used += size
	}
	dst[used] = '"'
	return used + 1
}

func copyBlock(dst, src []byte) {
	moved := *(*[block]byte)(src)
	*(*[block]byte)(dst) = moved
}

// renderString renders any one string.
func (s *style) renderString(t *tile, text []byte) span {
	value := span{start: t.used}
	if s.quoted {
		value.size = s.putQuoted(t.text[t.used:], text)
	} else {
		value.size = copy(t.text[t.used:], text)
	}
	t.used += value.size
	return value
}

// length is that of so many strings which together hold text.
func (s *style) length(count int, text []byte) int {
	if !s.quoted {
		return len(text)
	}
	return len(text) + 2*count + bytes.Count(text, []byte{'"'})
}

// stringBound allows for strings of nothing but quotes.
func stringBound(count, size int) int { return 2*size + 2*count }

type offsetStrings[T int32 | int64] struct {
	offsets []T
	text    []byte
	style
}

// nameColumn is one cell of the header.
func nameColumn(name string, s style) column {
	cells := &offsetStrings[int64]{[]int64{0, int64(len(name))}, []byte(name), s}
	c := column{cells: cells, name: name}
	if s.escapes() {
		c.escaped = cells
	}
	return c
}

func (s *offsetStrings[T]) value(row int) []byte { return s.text[s.offsets[row]:s.offsets[row+1]] }

func (s *offsetStrings[T]) render(t *tile, spans []span, from int) {
	offsets := s.offsets[from:][:len(spans)+1]
	all := s.text[offsets[0]:offsets[len(spans)]]
	if !s.quoted || cap(all) < len(all)+block || bytes.IndexByte(all, '"') >= 0 {
		for i := range spans {
			spans[i] = s.renderString(t, s.value(from+i))
		}
		return
	}
	// With nothing to escape, the offsets give every string's place at once.
	start, dst := t.slots(1, len(all)+2*len(spans)), t.text
	for i := range spans {
		text := s.text[offsets[i]:offsets[i+1]]
		dst[start] = '"'
		if len(text) <= 16 {
			*(*[16]byte)(dst[start+1:]) = *(*[16]byte)(text[:16])
		} else {
			copy(dst[start+1:], text)
		}
		dst[start+1+len(text)] = '"'
		spans[i] = span{start, len(text) + 2}
		start += len(text) + 2
	}
}

func (s *offsetStrings[T]) bound(from, to int) int {
	return stringBound(to-from, int(s.offsets[to]-s.offsets[from]))
}

func (s *offsetStrings[T]) measure(from, to int) int {
	return s.length(to-from, s.text[s.offsets[from]:s.offsets[to]])
}

// viewStrings is the layout that polars exports.
type viewStrings struct {
	nulls
	views []arrow.ViewHeader
	texts [][]byte
	style
}

func newViewStrings(data arrow.ArrayData, s style) *viewStrings {
	v := &viewStrings{nulls: nullsOf(data), views: valuesOf[arrow.ViewHeader](data), style: s}
	for i := 2; i < len(data.Buffers()); i++ {
		v.texts = append(v.texts, bufferBytes(data, i))
	}
	return v
}

func (v *viewStrings) value(row int) []byte {
	const lengthBytes = 4 // inline text follows the length
	view := &v.views[row]
	if view.IsInline() {
		return mem.BytesOf(v.views[row:])[lengthBytes:][:view.Len()]
	}
	return v.texts[view.BufferIndex()][view.BufferOffset():][:view.Len()]
}

func (v *viewStrings) render(t *tile, spans []span, from int) {
	for i := range spans {
		if !v.isNull(from + i) {
			spans[i] = v.renderString(t, v.value(from+i))
		}
	}
}

func (v *viewStrings) bound(from, to int) int {
	size := 0
	for row := from; row < to; row++ {
		if !v.isNull(row) {
			size += v.views[row].Len()
		}
	}
	return stringBound(to-from, size)
}

func (v *viewStrings) measure(from, to int) (size int) {
	for row := from; row < to; row++ {
		size += v.length(1, v.value(row))
	}
	return size
}
