package column

import (
	"unsafe"

	"rankwise/core/table/scan"
	"rankwise/core/table/value"
)

// firstBadText returns the index of the first value that is not UTF-8 or holds a NUL, or Fits.
func (c *Converter) firstBadText(spans []scan.Span) int {
	if !c.Scanner.AllText() {
		for i, span := range spans {
			if !scan.IsText(span.In(c.Text)) {
				return i
			}
		}
	}
	return Fits
}

// offsets returns the end of the text so far, and room for the ends of more strings.
func (b *Builder) offsets(more int) []int32 {
	offsets := unwritten[int32](b)[:more+1]
	if b.rows == 0 {
		offsets[0] = 0
	}
	return offsets
}

func (b *Builder) convertStrings(c *Converter, spans []scan.Span) error {
	offsets := b.offsets(len(spans))
	b.findBareNAs(c, spans)
	c.findRestOfNulls(spans)
	for i := range setBits(c.nulls) {
		spans[i].End = spans[i].Start
	}
	done := c.kernel.Strings(c.Text, spans, b.text.bytes(), offsets, c.searchFor(c.na.inText))
	err := b.copyStrings(c, spans, offsets, done)
	c.keepQuotedEmpties(spans)
	return err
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
	if err := c.reserve(&b.text, int(offsets[len(spans)])); err != nil {
		return err
	}
	to := b.text.bytes()
	for i, span := range spans[first:] {
		copyValue(to[offsets[first+i]:], c.Text[span.Start:], span.Len())
	}
	return nil
}

// copyValue copies the first length bytes, and perhaps more. Both sides must have slack.
func copyValue(to, from []byte, length int) {
	if length <= value.ShortString {
		value.CopyShort(unsafe.Pointer(&to[0]), unsafe.Pointer(&from[0]))
	} else {
		copy(to, from[:length])
	}
}
