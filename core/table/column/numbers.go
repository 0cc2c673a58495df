package column

import (
	"math"
	"slices"

	"rankwise/core/mem"
	"rankwise/core/table/scan"
	"rankwise/core/table/value"
)

func (b *Builder) format(c *Converter) value.Format {
	if b.rules.Thousands != "" {
		return value.Format{Dec: c.Dec, Thousands: b.rules.Thousands}
	}
	return c.Format
}

func (b *Builder) convertNumbers(c *Converter, spans []scan.Span) int {
	switch b.kind {
	case Int8:
		return convertNarrow[int8](b, c, spans)
	case Int16:
		return convertNarrow[int16](b, c, spans)
	case Int32:
		return convertNarrow[int32](b, c, spans)
	case Int64:
		return b.convertIntegers(c, spans, unwritten[int64](b))
	case Uint8:
		return convertNarrow[uint8](b, c, spans)
	case Uint16:
		return convertNarrow[uint16](b, c, spans)
	case Uint32:
		return convertNarrow[uint32](b, c, spans)
	case Uint64:
		return b.convertUint64s(c, spans)
	case Float32:
		return b.convertFloat32s(c, spans)
	case Float64:
		return b.convertFloats(c, spans, unwritten[float64](b))
	}
	fillBits(c.missed, len(spans))
	format := b.format(c)
	return convertMissed(b, c, spans, unwritten[value.Int128](b), func(text []byte) (value.Int128, bool) {
		return format.Decimal(text, b.rules.Precision, b.rules.Scale)
	})
}

// number parses a value that a kernel missed. Codes are numbers only where the user says so.
func (b *Builder) number(format value.Format, text []byte) value.Number {
	n := format.Number(text)
	if n.Code && !b.rules.Declared {
		return value.Number{}
	}
	if n.Inexact {
		b.facts |= sawInexact
	}
	return n
}

func (b *Builder) convertIntegers(c *Converter, spans []scan.Span, out []int64) int {
	long, format := c.kernel.Int64s(c.Text, b.unpadded(c, spans), out, c.missed, b.search(c)), b.format(c)
	misfit := convertMissed(b, c, spans, out, func(text []byte) (int64, bool) {
		n := b.number(format, text)
		b.sawNegativeZero = b.sawNegativeZero || n.Float == 0 && math.Signbit(n.Float)
		return n.Int, n.Spelling == value.Integer
	})
	isInexact := func(n int64) bool { return float64(n) == 1<<63 || int64(float64(n)) != n }
	if long && misfit == Fits && b.rules.infers() && !b.facts.has(sawInexact) && slices.ContainsFunc(out[:len(spans)], isInexact) {
		b.facts |= sawInexact
	}
	return misfit
}

func (b *Builder) convertFloats(c *Converter, spans []scan.Span, out []float64) int {
	c.kernel.Float64s(c.Text, b.unpadded(c, spans), out, c.missed, b.search(c), c.Dec, b.exponents)
	format := b.format(c)
	misfit := convertMissed(b, c, spans, out, func(text []byte) (float64, bool) {
		n := b.number(format, text)
		return n.Float, n.Spelling != value.NotANumber
	})
	b.exponents = b.exponents || misfit == Fits && 32*countBits(c.missed) > len(spans)
	return misfit
}

func scratch[T int64 | float64](c *Converter, rows int) []T {
	c.wide = slices.Grow(c.wide[:0], rows+value.Group)[:rows+value.Group]
	return mem.As[T](mem.BytesOf(c.wide))
}

// before returns how many of a block's values precede its misfit.
func before(misfit int, spans []scan.Span) int {
	if misfit == Fits {
		return len(spans)
	}
	return misfit
}

func convertNarrow[T int8 | int16 | int32 | uint8 | uint16 | uint32](b *Builder, c *Converter, spans []scan.Span) int {
	wide, out := scratch[int64](c, len(spans)), unwritten[T](b)
	misfit := b.convertIntegers(c, spans, wide)
	for i, n := range wide[:before(misfit, spans)] {
		if out[i] = T(n); int64(T(n)) != n {
			return i
		}
	}
	return misfit
}

func (b *Builder) convertUint64s(c *Converter, spans []scan.Span) int {
	signed := unwritten[int64](b)
	c.kernel.Int64s(c.Text, b.unpadded(c, spans), signed, c.missed, b.search(c))
	for i, n := range signed[:len(spans)] {
		if n < 0 {
			set(c.missed, i)
		}
	}
	return convertMissed(b, c, spans, unwritten[uint64](b), b.format(c).Uint64)
}

func (b *Builder) convertFloat32s(c *Converter, spans []scan.Span) int {
	wide, out, format := scratch[float64](c, len(spans)), unwritten[float32](b), b.format(c)
	misfit := b.convertFloats(c, spans, wide)
	for i, x := range wide[:before(misfit, spans)] {
		var ok bool
		if out[i], ok = format.Float32(spans[i].In(c.Text), x); !ok {
			return i
		}
	}
	return misfit
}
