package keyed

import (
	"encoding/binary"
	"math"
	"unsafe"

	"github.com/apache/arrow/go/v15/arrow"
	"github.com/apache/arrow/go/v15/arrow/memory"
	"github.com/zeebo/xxh3"

	"rankwise/core/columns"
)

// A keyLayout says how a key becomes words that are equal just when the keys are. A number is one
// word, and a decimal its own. Short text fills a few words, with its length in their last byte.
// The columns with longer text make the row's text, whose hash is one more word. Last come the bits
// that say which columns are null; a null's own words are zero.
type keyLayout struct {
	keys     []keyColumn
	long     []int // the columns that make the text
	textWord int
	nullWord int // the first
	keyWords int
}

type keyColumn struct {
	field        arrow.Field // of the result
	family       columns.Family
	first, words int // none for long text
	longest      int // in bytes, of text
	nullBit      int // or -1
}

// shortText is the longest text that is kept in words.
const shortText = 31

func newKeyLayout(fields []arrow.Field, known []facts) keyLayout {
	var l keyLayout
	nullBits := 0
	for i, field := range fields {
		key := keyColumn{field: field, family: columns.FamilyOf(field.Type), first: l.keyWords, words: 1, longest: known[i].size, nullBit: -1}
		key.field.Nullable = true
		switch key.family {
		case columns.Decimal:
			key.words = columns.BitWidth(field.Type) / 64
		case columns.Text, columns.Opaque:
			if key.family == columns.Text {
				key.field.Type = textType(field.Type, known[i].isWide)
			} else {
				key.longest = columns.BitWidth(field.Type) / 8
			}
			if key.words = key.longest/8 + 1; key.longest > shortText {
				key.words, l.long = 0, append(l.long, i)
			}
		}
		if known[i].hasNulls {
			key.nullBit, nullBits = nullBits, nullBits+1
		}
		l.keys, l.keyWords = append(l.keys, key), l.keyWords+key.words
	}
	if l.hasText() {
		l.textWord, l.keyWords = l.keyWords, l.keyWords+1
	}
	l.nullWord, l.keyWords = l.keyWords, max(l.keyWords+(nullBits+63)/64, 1)
	return l
}

func (l *keyLayout) hasText() bool { return len(l.long) > 0 }

// textType is the type with 32-bit or 64-bit offsets that holds what t holds.
func textType(t arrow.DataType, isWide bool) arrow.DataType {
	switch isUTF8 := columns.Storage(t).(arrow.BinaryDataType).IsUtf8(); {
	case isUTF8 && isWide:
		return arrow.BinaryTypes.LargeString
	case isUTF8:
		return arrow.BinaryTypes.String
	case isWide:
		return arrow.BinaryTypes.LargeBinary
	}
	return arrow.BinaryTypes.Binary
}

// longestText is at least the length of any value, and needs no more words.
func longestText(data arrow.ArrayData) int {
	switch id := columns.Storage(data.DataType()).ID(); {
	case data.Len() == 0:
		return 0
	case id == arrow.STRING || id == arrow.BINARY:
		return longestStep(columns.Items[int32](data, 1)[:data.Len()+1])
	case id == arrow.LARGE_STRING || id == arrow.LARGE_BINARY:
		return longestStep(columns.Items[int64](data, 1)[:data.Len()+1])
	}
	var longest int32
	for _, view := range columns.Items[columns.View](data, 1)[:data.Len()] {
		longest = max(longest, view.Length)
	}
	return int(longest)
}

func longestStep[T int32 | int64](offsets []T) int {
	var longest T
	for len(offsets) > 1 {
		// The bits of several steps together bound each of them, and save a branch for each.
		if o := offsets; len(o) > 8 && (o[1]-o[0])|(o[2]-o[1])|(o[3]-o[2])|(o[4]-o[3])|(o[5]-o[4])|(o[6]-o[5])|(o[7]-o[6])|(o[8]-o[7]) <= longest {
			offsets = offsets[8:]
		} else {
			longest, offsets = max(longest, (offsets[1]-offsets[0])|7), offsets[1:]
		}
	}
	return int(longest)
}

// readKeys fills in the key words and the text of a block.
func (r *reader) readKeys(keys []arrow.ArrayData, from int) {
	b := &r.block
	for _, words := range b.words[r.nullWord:r.keyWords] {
		clear(words)
	}
	for i, key := range r.keys {
		data, words := keys[i], b.words[key.first:][:key.words]
		switch {
		case key.words == 0:
		case key.family == columns.Decimal:
			readWide(data, from, words)
		case key.family == columns.Text || key.family == columns.Opaque:
			if id := data.DataType().ID(); !(id == arrow.STRING && packInPlace[int32](words, data, from) || id == arrow.LARGE_STRING && packInPlace[int64](words, data, from)) {
				columns.Texts(data, from, r.pieces[:b.rows])
				packText(words, r.pieces[:b.rows])
			}
		case key.family == columns.Floating:
			for row, word := range columns.Widen(data, from, words[0]) {
				words[0][row] = columns.Canonical(word)
			}
		default:
			words[0] = viewOrCopy(data, from, words[0])
		}
		columns.EachNull(data, from, b.rows, func(row int) {
			b.words[r.nullWord+key.nullBit/64][row] |= 1 << (key.nullBit % 64)
			for _, column := range words {
				column[row] = 0
			}
		})
	}
	if r.hasText() {
		hashes := b.words[r.textWord]
		for row, text := range r.readText(keys, from, b.rows) {
			hashes[row] = xxh3.Hash(text)
		}
	}
}

// viewOrCopy widens numbers, into scratch if some are null and so will be overwritten.
func viewOrCopy(data arrow.ArrayData, from int, scratch []uint64) []uint64 {
	words := columns.Widen(data, from, scratch)
	if columns.Validity(data) == nil {
		return words
	}
	copy(scratch, words)
	return scratch
}

// wordMasks keeps, for each word of a text and each length, the bytes that belong to the text.
var wordMasks = func() (masks [4][32]uint64) {
	for w := range masks {
		for length := range masks[w] {
			masks[w][length] = 1<<(8*max(length-8*w, 0)) - 1
		}
	}
	return masks
}()

// packInPlace is packText for strings with offsets. It reads whole words, so it gives up near the
// end of their buffer.
func packInPlace[T int32 | int64](words [][]uint64, data arrow.ArrayData, from int) bool {
	text, offsets := columns.Bytes(data, 2), columns.Items[T](data, 1)[from:][:len(words[0])+1]
	if int(offsets[len(offsets)-1])+8*len(words) > len(text) {
		return false
	}
	for w, column := range words {
		packWord(column, unsafe.Pointer(&text[8*w]), offsets, &wordMasks[w], lengthUnit(w, words))
	}
	return true
}

func packWord[T int32 | int64](column []uint64, text unsafe.Pointer, offsets []T, masks *[32]uint64, unit uint64) {
	start, column := offsets[0], column[:len(offsets)-1]
	for i, end := range offsets[1:] {
		length := uint64(end-start) & 31
		column[i], start = *(*uint64)(unsafe.Add(text, start))&masks[length]|length*unit, end
	}
}

// lengthUnit moves a length to the last byte of the last word.
func lengthUnit(w int, words [][]uint64) uint64 {
	if w == len(words)-1 {
		return 1 << 56
	}
	return 0
}

func packText(words [][]uint64, texts [][]byte) {
	for w, column := range words {
		column, skip, unit := column[:len(texts)], 8*w, lengthUnit(w, words)
		for i, text := range texts {
			var word uint64
			if cap(text) >= skip+8 {
				word = binary.LittleEndian.Uint64(text[skip:skip+8]) & wordMasks[w][len(text)&31]
			} else {
				for j := len(text) - 1; j >= skip; j-- {
					word = word<<8 | uint64(text[j])
				}
			}
			column[i] = word | uint64(len(text))*unit
		}
	}
}

// readText returns the text of n rows: their long values, each but the last after its length.
func (r *reader) readText(keys []arrow.ArrayData, from, n int) [][]byte {
	texts, pieces := r.block.text[:n], r.pieces[:n]
	if len(r.long) == 1 {
		columns.Texts(keys[r.long[0]], from, texts)
		return texts
	}
	for i, column := range r.long {
		columns.Texts(keys[column], from, pieces)
		for row, piece := range pieces {
			if i == 0 {
				texts[row] = texts[row][:0]
			}
			if i < len(r.long)-1 {
				texts[row] = binary.AppendUvarint(texts[row], uint64(len(piece)))
			}
			texts[row] = append(texts[row], piece...)
		}
	}
	return texts
}

// keyArrays is the reverse of readKeys, for some rows of a run. With isWide, text has 64-bit offsets.
func (l *keyLayout) keyArrays(b *columns.Builder, r *run, from, n int, isWide bool) []arrow.ArrayData {
	arrays, place := make([]arrow.ArrayData, len(l.keys)), 0
	for i, key := range l.keys {
		t, words := key.field.Type, r.columns(key.first, key.words, from, n)
		buffers := []*memory.Buffer{nil}
		if key.nullBit >= 0 {
			nulls := r.words[l.nullWord+key.nullBit/64][from:]
			buffers[0] = b.Bitmap(n, func(row int) bool { return nulls[row]>>(key.nullBit%64)&1 == 0 })
		}
		source := textSource{words: words, run: r, from: from, place: place, isLast: place == len(l.long)-1}
		if key.words == 0 {
			place++
		}
		switch key.family {
		case columns.Decimal:
			buffers = append(buffers, wideBuffer(b, t, words))
		case columns.Opaque:
			values, buffer := columns.Make[byte](b, n*key.longest)
			for row := range n {
				clear(values[row*key.longest:][:key.longest])
				source.write(values[row*key.longest:], row)
			}
			buffers = append(buffers, buffer)
		case columns.Text:
			if isWide || t.ID() == arrow.LARGE_STRING || t.ID() == arrow.LARGE_BINARY {
				t, buffers = textType(t, true), append(buffers, textBuffers[int64](b, source, n)...)
			} else {
				buffers = append(buffers, textBuffers[int32](b, source, n)...)
			}
		default:
			buffers = append(buffers, b.Narrow(t, words[0]))
		}
		arrays[i] = b.Data(t, n, buffers)
	}
	return arrays
}

// A textSource is one key column's text in a run: in words, or else at a place in the rows' text.
type textSource struct {
	words       [][]uint64
	run         *run
	from, place int
	isLast      bool
}

func (s *textSource) longValue(row int) []byte {
	text := s.run.textOf(s.from + row)
	for place := 0; place < s.place || !s.isLast; place++ {
		length, n := binary.Uvarint(text)
		if place == s.place {
			return text[n:][:length]
		}
		text = text[n+int(length):]
	}
	return text
}

// write puts a value at the front of memory from columns.Make, and may overrun it.
func (s *textSource) write(dst []byte, row int) {
	if len(s.words) == 0 {
		copy(dst, s.longValue(row))
	}
	for w, column := range s.words {
		binary.LittleEndian.PutUint64(dst[8*w:8*w+8], column[row])
	}
}

// mostText is the most that 32-bit offsets reach.
var mostText = math.MaxInt32

func textBuffers[T int32 | int64](b *columns.Builder, s textSource, n int) []*memory.Buffer {
	offsets, offsetsBuffer := columns.Make[T](b, n+1)
	var end T
	offsets[0] = 0
	if len(s.words) > 0 {
		for row, last := range s.words[len(s.words)-1] {
			end += T(last >> 56)
			offsets[row+1] = end
		}
	} else {
		for row := range n {
			end += T(len(s.longValue(row)))
			offsets[row+1] = end
		}
	}
	text, textBuffer := columns.Make[byte](b, int(end))
	if len(s.words) == 1 {
		for row, word := range s.words[0] {
			binary.LittleEndian.PutUint64(text[offsets[row]:][:8], word)
		}
	} else {
		for row, start := range offsets[:n] {
			s.write(text[start:], row)
		}
	}
	return []*memory.Buffer{offsetsBuffer, textBuffer}
}
