package column

import (
	"bytes"
	"math"

	"github.com/zeebo/xxh3"

	"rankwise/core/fault"
	"rankwise/core/mem"
	"rankwise/core/table/scan"
)

// levels are the texts that the indices of one builder of a factor refer to. They are listed as
// they come, and sorted when the batch is whole.
type levels struct {
	count   int
	offsets buffer
	text    buffer
	slots   *mem.Block // open addressing, at most half full
	// repeats is set once nearly all values have proved distinct. The sort finds the others sooner
	// than a table that has outgrown the cache.
	repeats bool

	sorted *mem.Block // a Sorted, in place of all the rest
}

type slot struct {
	hash   uint32
	number int32 // counted from 1; 0 is a free slot
}

const levelsInCache = 1 << 15

func (l *levels) at(i int32) []byte {
	offsets := mem.As[int32](l.offsets.bytes())
	return l.text.bytes()[offsets[i]:offsets[i+1]]
}

// reserve makes room for more levels with so much text.
func (l *levels) reserve(more, length int, growth float64) error {
	if err := l.offsets.reserve(4*(l.count+more+1), growth); err != nil {
		return err
	}
	offsets := mem.As[int32](l.offsets.bytes())
	offsets[0] = 0
	if int(offsets[l.count])+length > math.MaxInt32 {
		return tooManyLevels()
	}
	return l.text.reserve(int(offsets[l.count])+length, growth)
}

func tooManyLevels() error {
	return fault.New(fault.Overflow, `the levels of a factor take more than 2 GiB; give the column the class "character" in col_classes`)
}

// add returns the number of a level, adding it if it is new.
func (l *levels) add(level []byte) (int32, error) {
	if l.slots == nil || 2*l.count >= len(mem.As[slot](l.slots.Bytes)) {
		if err := l.grow(); err != nil {
			return 0, err
		}
	}
	slots, hash := mem.As[slot](l.slots.Bytes), uint32(xxh3.Hash(level))
	for at := int(hash); ; at++ {
		switch s := &slots[at&(len(slots)-1)]; {
		case s.number == 0:
			if err := l.reserve(1, len(level), 1.5); err != nil {
				return 0, err
			}
			offsets := mem.As[int32](l.offsets.bytes())[l.count:]
			offsets[1] = offsets[0] + int32(copy(l.text.bytes()[offsets[0]:], level))
			l.count++
			*s = slot{hash, int32(l.count)}
			return s.number - 1, nil
		case s.hash == hash && bytes.Equal(l.at(s.number-1), level):
			return s.number - 1, nil
		}
	}
}

// addAll makes a level of each value of a block that is not null, and writes their numbers.
func (l *levels) addAll(c *Converter, spans []scan.Span, out []int32) error {
	length := 0
	for _, span := range spans {
		length += span.Len()
	}
	if err := l.reserve(len(spans), length, c.Growth); err != nil {
		return err
	}
	offsets, text := mem.As[int32](l.offsets.bytes()), l.text.bytes()
	for i, span := range spans {
		if out[i] = 0; !isSet(c.nulls, i) {
			start := offsets[l.count]
			copyValue(text[start:], c.Text[span.Start:], span.Len())
			out[i], offsets[l.count+1] = int32(l.count), start+int32(span.Len())
			l.count++
		}
	}
	return nil
}

func (l *levels) grow() error {
	var old []byte
	if l.slots != nil {
		old = l.slots.Bytes
	}
	block, err := mem.Zeroed(max(2*len(old), 256))
	if err != nil {
		return err
	}
	slots := mem.As[slot](block.Bytes)
	for _, s := range mem.As[slot](old) {
		if s.number != 0 {
			at := int(s.hash) & (len(slots) - 1)
			for slots[at].number != 0 {
				at = (at + 1) & (len(slots) - 1)
			}
			slots[at] = s
		}
	}
	l.slots.Free()
	l.slots = block
	return nil
}

func (l *levels) free() {
	if l != nil {
		l.offsets.free()
		l.text.free()
		l.slots.Free()
		l.sorted.Free()
		*l = levels{}
	}
}

func (b *Builder) convertFactors(c *Converter, spans []scan.Span) (err error) {
	if b.levels == nil {
		b.levels = &levels{}
	}
	b.findBareNAs(c, spans)
	c.findNulls(spans, c.na.inText)
	c.keepQuotedEmpties(spans)
	l, out := b.levels, unwritten[int32](b)
	if l.repeats = l.repeats || l.count > levelsInCache && l.count > (b.rows-b.nulls)/8*7; l.repeats {
		return l.addAll(c, spans, out)
	}
	for i, span := range spans {
		if isSet(c.nulls, i) {
			out[i] = 0
		} else if out[i], err = l.add(span.In(c.Text)); err != nil {
			return err
		}
	}
	return nil
}

// AppendRepeated adds rows with one value to a factor.
func (b *Builder) AppendRepeated(c *Converter, level string, rows int) error {
	if b.levels == nil {
		b.levels = &levels{}
	}
	number, err := b.levels.add([]byte(level))
	if err == nil {
		err = b.begin(c, rows)
	}
	if err != nil {
		return err
	}
	out := unwritten[int32](b)
	for i := range rows {
		out[i] = number
	}
	return b.commit(c, rows)
}

// SortLevels ends a batch. For a factor it sorts the levels, and stops on an error from poll.
func (b *Builder) SortLevels(poll func() error) error {
	l := b.levels
	if l == nil || l.count == 0 {
		return nil
	}
	numbers, err := mem.Alloc(4 * l.count)
	if err != nil {
		return err
	}
	defer numbers.Free()
	sorted, err := l.sort(mem.As[int32](numbers.Bytes), poll)
	if err != nil {
		return err
	}
	l.free()
	l.sorted = sorted
	b.renumber(mem.As[int32](numbers.Bytes))
	return nil
}

// Levels returns those that SortLevels has sorted, if any. The builder keeps them.
func (b *Builder) Levels() Sorted {
	if b.levels == nil || b.levels.sorted == nil {
		return nil
	}
	return b.levels.sorted.Bytes
}

// Recode makes a factor's indices refer to other levels than its sorted ones, which must include
// those. It reports false if they do not.
func (b *Builder) Recode(to Sorted) (bool, error) {
	defer b.levels.free()
	own := b.Levels()
	if own == nil {
		return true, nil
	}
	numbers, err := mem.Alloc(4 * own.Len())
	if err != nil {
		return false, err
	}
	defer numbers.Free()
	if !to.find(own, mem.As[int32](numbers.Bytes)) {
		return false, nil
	}
	b.renumber(mem.As[int32](numbers.Bytes))
	return true, nil
}

func (b *Builder) renumber(numbers []int32) {
	indices := mem.As[int32](b.values.bytes())[:b.rows]
	for i, index := range indices {
		indices[i] = numbers[index]
	}
}
