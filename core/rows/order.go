package rows

import (
	"encoding/binary"
	"math"
	"math/bits"
	"slices"

	"github.com/apache/arrow/go/v15/arrow"
	"github.com/apache/arrow/go/v15/arrow/bitutil"

	"rankwise/core/columns"
)

// An item is a row, with the part of its key that is being compared.
type item struct {
	word uint64
	ref  ref
}

// A sorter orders rows stably, by keys of any flat type. A key is read as a series of 64-bit words
// that compare as it does. Rows are sorted by the first word, and only ties read the next.
type sorter struct {
	keys    []sortColumn
	scratch []item // as long as the items
	poll    func() error
	err     error
}

// A sortColumn is one key column in all sources.
type sortColumn struct {
	// read sets the items' words to their word of the given number.
	read func(items []item, depth int)
	// more reports whether values that are equal up to this word may yet differ.
	more       func(word uint64, depth int) bool
	descending bool
	bitmaps    [][]byte // nil if no source has nulls
	offsets    []int
}

func newSorter(sources [][]arrow.ArrayData, keys []SortKey, poll func() error) *sorter {
	s := &sorter{poll: poll}
	for i, key := range keys {
		arrays := each(sources, func(source []arrow.ArrayData) arrow.ArrayData { return source[i] })
		if columns.Storage(arrays[0].DataType()).ID() == arrow.NULL {
			continue
		}
		c := sortColumn{descending: key.Descending, offsets: each(arrays, arrow.ArrayData.Offset)}
		c.read, c.more = wordsOf(arrays)
		if bitmaps := each(arrays, columns.Validity); slices.ContainsFunc(bitmaps, func(bitmap []byte) bool { return bitmap != nil }) {
			c.bitmaps = bitmaps
		}
		s.keys = append(s.keys, c)
	}
	return s
}

const (
	signBit   = 1 << 63
	wordBytes = 7 // of text in a word, whose last byte says how many bytes were left, up to 8
)

// wordsOf says how to read a column's words. Dictionaries compare by their indices.
func wordsOf(arrays []arrow.ArrayData) (read func([]item, int), more func(uint64, int) bool) {
	t := columns.Storage(arrays[0].DataType())
	switch family := columns.FamilyOf(t); family {
	case columns.Text, columns.Opaque:
		return textWords(arrays), func(word uint64, _ int) bool { return word&0xff > wordBytes }
	case columns.Decimal:
		count := columns.BitWidth(t) / 64
		values := each(arrays, func(data arrow.ArrayData) []uint64 { words, _ := columns.DecimalWords(data, 0); return words })
		return func(items []item, depth int) {
			for i, it := range items {
				if items[i].word = values[it.ref.source()][(it.ref.row()+1)*count-1-depth]; depth == 0 {
					items[i].word ^= signBit
				}
			}
		}, func(_ uint64, depth int) bool { return depth+1 < count }
	default:
		return func(items []item, _ int) { numberWords(arrays, family, items) }, func(uint64, int) bool { return false }
	}
}

// eachStretch visits the items in stretches of consecutive rows, which is how they lie before the
// first sort. Columns are read a stretch at a time.
func eachStretch(items []item, visit func(stretch []item, source, row int)) {
	for len(items) > 0 {
		n := 1
		for n < min(len(items), stretchRows) && items[n].ref == items[0].ref+ref(n) {
			n++
		}
		visit(items[:n], items[0].ref.source(), items[0].ref.row())
		items = items[n:]
	}
}

const stretchRows = 32

func numberWords(arrays []arrow.ArrayData, family columns.Family, items []item) {
	var scratch [stretchRows]uint64
	eachStretch(items, func(stretch []item, source, row int) {
		for i, word := range columns.Widen(arrays[source], row, scratch[:len(stretch)]) {
			switch family {
			case columns.Signed:
				word ^= signBit
			case columns.Floating: // NaN comes out above infinity
				word = columns.Canonical(word)
				word ^= uint64(int64(word)>>63) | signBit
			}
			stretch[i].word = word
		}
	})
}

func textWords(arrays []arrow.ArrayData) func(items []item, depth int) {
	var texts [stretchRows][]byte
	return func(items []item, depth int) {
		eachStretch(items, func(stretch []item, source, row int) {
			columns.Texts(arrays[source], row, texts[:len(stretch)])
			for i := range stretch {
				text := texts[i][depth*wordBytes:]
				var word uint64
				if cap(text) >= 8 {
					word = binary.BigEndian.Uint64(text[:8])
				} else {
					var padded [8]byte
					copy(padded[:], text)
					word = binary.BigEndian.Uint64(padded[:])
				}
				stretch[i].word = word&^(math.MaxUint64>>(8*min(len(text), wordBytes))) | uint64(min(len(text), 8))
			}
		})
	}
}

// sort orders items that are equal before the given word of the given key.
func (s *sorter) sort(items []item, key, depth int) {
	for key < len(s.keys) && !s.isDone(items) {
		c := &s.keys[key]
		if depth == 0 && c.bitmaps != nil {
			values := s.nullsLast(c, items)
			s.sort(items[values:], key+1, 0)
			items = items[:values]
		}
		c.read(items, depth)
		var flip uint64
		if c.descending {
			flip = math.MaxUint64
			for i := range items {
				items[i].word ^= flip
			}
		}
		s.byWord(items)

		// The longest tie goes round the loop, so that long equal keys do not deepen the stack.
		var longest []item
		var nextKey, nextDepth int
		for rest := items; len(rest) > 0; {
			n := 1
			for n < len(rest) && rest[n].word == rest[0].word {
				n++
			}
			if tie, k, d := rest[:n], key+1, 0; n > 1 {
				if c.more(tie[0].word^flip, depth) {
					k, d = key, depth+1
				}
				if n > len(longest) {
					tie, k, d, longest, nextKey, nextDepth = longest, nextKey, nextDepth, tie, k, d
				}
				s.sort(tie, k, d)
			}
			rest = rest[n:]
		}
		items, key, depth = longest, nextKey, nextDepth
	}
}

// isDone reports whether the items need no more sorting.
func (s *sorter) isDone(items []item) bool {
	if len(items) >= 1<<10 && s.err == nil {
		s.err = s.poll()
	}
	return len(items) < 2 || s.err != nil
}

// nullsLast moves the nulls behind the values, and counts the values.
func (s *sorter) nullsLast(c *sortColumn, items []item) int {
	values, nulls := items[:0], s.scratch[:0]
	for _, it := range items {
		if bitmap := c.bitmaps[it.ref.source()]; bitmap == nil || bitutil.BitIsSet(bitmap, c.offsets[it.ref.source()]+it.ref.row()) {
			values = append(values, it)
		} else {
			nulls = append(nulls, it)
		}
	}
	copy(items[len(values):], nulls)
	return len(values)
}

const (
	fewItems  = 24 // are sorted by insertion
	digitBits = 11
)

// byWord is a radix sort from the highest bits in which the words differ.
func (s *sorter) byWord(items []item) {
	if len(items) <= fewItems {
		insertionSort(items)
		return
	}
	lowest, highest := uint64(math.MaxUint64), uint64(0)
	for _, it := range items {
		lowest, highest = min(lowest, it.word), max(highest, it.word)
	}
	if lowest == highest {
		return
	}
	shift := max(bits.Len64(highest-lowest)-min(bits.Len(uint(len(items))), digitBits), 0) & 63
	if digits := int((highest-lowest)>>shift) + 1; digits <= 256 {
		var ends [256]int // clearing the larger array would take longer than sorting few items
		s.byDigit(items, lowest, shift, ends[:digits])
	} else {
		s.byLargeDigit(items, lowest, shift, digits)
	}
}

func (s *sorter) byLargeDigit(items []item, lowest uint64, shift, digits int) {
	var ends [1 << digitBits]int
	s.byDigit(items, lowest, shift, ends[:digits])
}

func (s *sorter) byDigit(items []item, lowest uint64, shift int, ends []int) {
	shift &= 63
	for _, it := range items {
		ends[(it.word-lowest)>>shift]++
	}
	start, largest := 0, 0
	for digit, count := range ends {
		ends[digit], start, largest = start, start+count, max(largest, count)
	}
	scratch := s.scratch[:len(items)]
	for _, it := range items {
		end := &ends[(it.word-lowest)>>shift]
		scratch[*end] = it
		*end++
	}
	copy(items, scratch)
	switch {
	case shift == 0:
	case largest <= fewItems:
		insertionSort(items) // no item has far to go
	default:
		start = 0
		for _, end := range ends {
			if bucket := items[start:end]; !s.isDone(bucket) {
				s.byWord(bucket)
			}
			start = end
		}
	}
}

func insertionSort(items []item) {
	for i := 1; i < len(items); i++ {
		it, j := items[i], i
		for ; j > 0 && items[j-1].word > it.word; j-- {
			items[j] = items[j-1]
		}
		items[j] = it
	}
}
