package write

import (
	"bytes"
	"encoding/binary"
	"math/bits"

	"github.com/apache/arrow/go/v15/arrow"

	"rankwise/core/mem"
)

// unquotable is what put returns for a string that would read back as something else.
const unquotable = -1

const eachByte = 0x0101010101010101

// putString writes text in the column's style. It may read text up to its capacity.
func (s *style) putString(dst, text []byte) int {
	if !s.quoted {
		return copy(dst, text)
	}
	dst[0] = '"'
	used := 1
	for at := 0; at < len(text); {
		// Copy eight bytes, and keep those before the first quote.
		var word uint64
		if at+8 <= cap(text) {
			word = binary.LittleEndian.Uint64(text[at : at+8])
		} else {
			word = newWord(string(text[at:])).head
		}
		binary.LittleEndian.PutUint64(dst[used:], word)
		word ^= '"' * eachByte
		quotes := (word - eachByte) &^ word & (0x80 * eachByte)
		if quotes == 0 {
			step := min(8, len(text)-at)
			at, used = at+step, used+step
			continue
		}
		step := min(bits.TrailingZeros64(quotes)>>3, len(text)-at)
		at, used = at+step, used+step
		if at < len(text) {
			if s.escape == '\\' && endsInEscape(text[:at]) {
				return unquotable
			}
			dst[used], dst[used+1] = s.escape, '"'
			at, used = at+1, used+2
		}
	}
	if s.escape == '\\' && endsInEscape(text) {
		return unquotable
	}
	dst[used] = '"'
	return used + 1
}

// endsInEscape reports an odd run of backslashes at the end, which would swallow the next byte.
func endsInEscape(text []byte) bool {
	kept := len(text)
	for kept > 0 && text[kept-1] == '\\' {
		kept--
	}
	return (len(text)-kept)%2 == 1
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

func singleString(text string, s style) cells {
	return &offsetStrings[int64]{[]int64{0, int64(len(text))}, []byte(text), s}
}

func (s *offsetStrings[T]) put(dst []byte, row int) int {
	return s.putString(dst, s.text[s.offsets[row]:s.offsets[row+1]])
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

func (v *viewStrings) put(dst []byte, row int) int { return v.putString(dst, v.value(row)) }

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
