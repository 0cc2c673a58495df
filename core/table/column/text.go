package column

import (
	"unsafe"

	"rankwise/core/mem"
	"rankwise/core/table/scan"
	"rankwise/core/table/value"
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
	c.findRestOfNulls(spans)
	for i := range setBits(c.nulls) {
		spans[i].End = spans[i].Start
	}
	done := c.kernel.Strings(c.Text, spans, b.text.bytes(), offsets, c.searchFor(c.na.inText))
	return b.copyStrings(c, spans, offsets, done)
}

// copyStrings takes the values that a kernel has left, from the first on, and makes room for them.
func (b *Builder) copyStrings(c *Converter, spans []scan.Span, offsets []int32, first int) error {
	for i := first; i < len(spans); i++ {
		if c.na.inText.Matches(c.Text, spans[i]) {
			set(c.nulls, i)
			spans[i].End = spans[i].Start
		}
		offsets[i+1] = offsets[i] + int32(spans[i].Len())
	}
	if err := b.text.reserve(int(offsets[len(spans)]), c.Growth); err != nil {
		return err
	}
	to := b.text.bytes()
	for i, span := range spans[first:] {
		if target := to[offsets[first+i]:]; span.Len() <= value.ShortString {
			value.CopyShort(unsafe.Pointer(&target[0]), unsafe.Pointer(&c.Text[span.Start]))
		} else {
			copy(target, span.In(c.Text))
		}
	}
	return nil
}

func (b *Builder) convertFactors(c *Converter, spans []scan.Span) (err error) {
	if b.levels == nil {
		b.levels = &Levels{}
	}
	c.findNulls(spans, c.na.inText)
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
