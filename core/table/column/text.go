package column

import (
	"unsafe"

	"rankwise/core/mem"
	"rankwise/core/table/scan"
)

// firstBadText returns the index of the first value that is not UTF-8 or holds a NUL, or Fits.
func (c *Converter) firstBadText(spans []scan.Span) int {
	if !c.AllText() {
		for i, span := range spans {
			if !scan.IsText(span.In(c.Text)) {
				return i
			}
		}
	}
	return Fits
}

func (b *Builder) convertStrings(c *Converter, spans []scan.Span) error {
	offsets := unwritten[int32](b)[:len(spans)+1]
	if b.rows == 0 {
		offsets[0] = 0
	}
	// In a column with no null so far, look for one only if some value has the length of an NA string.
	if b.nulls == 0 {
		lengths, err := b.copyStrings(c, spans, offsets)
		if err != nil || lengths&c.naLengths == 0 {
			return err
		}
	}
	if c.findNulls(spans, false); b.nulls == 0 && countBits(c.nulls) == 0 {
		return nil
	}
	for i := range setBits(c.nulls) {
		spans[i].End = spans[i].Start
	}
	_, err := b.copyStrings(c, spans, offsets)
	return err
}

func lengthBit(length uint32) uint64 { return 1 << (length % 64) }

// copyStrings appends values at offsets[0] and writes their ends after it. It returns each one's lengthBit.
func (b *Builder) copyStrings(c *Converter, spans []scan.Span, offsets []int32) (lengths uint64, err error) {
	done, lengths := copyShort(b.text.bytes(), offsets, c.Text, spans)
	if done == len(spans) {
		return lengths, nil
	}
	spans, offsets = spans[done:], offsets[done:]
	for i, span := range spans {
		offsets[i+1], lengths = offsets[i]+int32(span.Len()), lengths|lengthBit(span.End-span.Start)
	}
	if err := b.text.reserve(int(offsets[len(spans)]), c.Growth); err != nil {
		return 0, err
	}
	to := b.text.bytes()
	for i, span := range spans {
		if target := to[offsets[i]:]; span.Len() <= slack {
			copyWhole(unsafe.Pointer(&target[0]), unsafe.Pointer(&c.Text[span.Start]))
		} else {
			copy(target, span.In(c.Text))
		}
	}
	return lengths, nil
}

// copyShort is copyStrings for as long as the values are short and there is room.
func copyShort(to []byte, offsets []int32, from []byte, spans []scan.Span) (done int, lengths uint64) {
	target, source := unsafe.Pointer(unsafe.SliceData(to)), unsafe.Pointer(unsafe.SliceData(from))
	at, room, ends := int(offsets[0]), len(to)-2*slack, offsets[1:][:len(spans)]
	for i, span := range spans {
		length := span.End - span.Start
		if length > slack || at > room {
			return i, lengths
		}
		copyWhole(unsafe.Add(target, at), unsafe.Add(source, span.Start))
		at += int(length)
		ends[i], lengths = int32(at), lengths|lengthBit(length)
	}
	return len(spans), lengths
}

// copyWhole copies a short value and whatever follows it, which is faster than minding its length.
// The next value overwrites the surplus, and both buffers have room after their last.
func copyWhole(to, from unsafe.Pointer) {
	type half = [slack / 2]byte
	*(*half)(to) = *(*half)(from)
	*(*half)(unsafe.Add(to, slack/2)) = *(*half)(unsafe.Add(from, slack/2))
}

func (b *Builder) convertFactors(c *Converter, spans []scan.Span) (err error) {
	if b.levels == nil {
		b.levels = &Levels{}
	}
	c.findNulls(spans, false)
	out := unwritten[int32](b)
	for i, span := range spans {
		if isSet(c.nulls, i) {
			out[i] = 0
		} else if out[i], err = b.levels.Add(span.In(c.Text)); err != nil {
			return err
		}
	}
	return nil
}

// Levels returns the levels that a factor's indices refer to. The builder keeps them.
func (b *Builder) Levels() *Levels { return b.levels }

// Recode makes a factor's indices refer to other levels, which must include its own.
func (b *Builder) Recode(to *Levels) error {
	defer b.levels.Free()
	if b.levels.Len() == 0 {
		return nil
	}
	block, err := mem.Alloc(4 * b.levels.Len())
	if err != nil {
		return err
	}
	defer block.Free()
	recoded := mem.As[int32](block.Bytes)
	for i := range recoded {
		if recoded[i], err = to.Add(b.levels.At(i)); err != nil {
			return err
		}
	}
	indices := mem.As[int32](b.values.bytes())[:b.rows]
	for i, index := range indices {
		indices[i] = recoded[index]
	}
	return nil
}
