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
	for i := range setBits(c.nulls) {
		spans[i].End = spans[i].Start
	}
	offsets := unwritten[int32](b)
	if b.rows == 0 {
		offsets[0] = 0
	}
	end, longest := offsets[0], uint32(0)
	ends := offsets[1:][:len(spans)]
	for i, span := range spans {
		length := span.End - span.Start
		end, longest = end+int32(length), longest|length
		ends[i] = end
	}
	if err := b.text.reserve(int(end), c.Growth); err != nil {
		return err
	}
	to := b.text.bytes()
	switch starts := offsets[:len(spans)]; {
	case longest < 16:
		copyShort(to, starts, c.Text, spans, false)
	case longest < slack:
		copyShort(to, starts, c.Text, spans, true)
	default:
		for i, span := range spans {
			copy(to[starts[i]:], span.In(c.Text))
		}
	}
	return nil
}

// copyShort copies 16 or 32 bytes for each value, whatever its length: the next value overwrites
// the surplus, and both buffers have room after the last.
func copyShort(to []byte, starts []int32, from []byte, spans []scan.Span, twice bool) {
	target, source := unsafe.Pointer(&to[0]), unsafe.Pointer(&from[0])
	for i, span := range spans[:len(starts)] {
		t, s := unsafe.Add(target, starts[i]), unsafe.Add(source, span.Start)
		*(*[16]byte)(t) = *(*[16]byte)(s)
		if twice {
			*(*[16]byte)(unsafe.Add(t, 16)) = *(*[16]byte)(unsafe.Add(s, 16))
		}
	}
}

func (b *Builder) convertFactors(c *Converter, spans []scan.Span) (err error) {
	if b.levels == nil {
		b.levels = &Levels{}
	}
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
