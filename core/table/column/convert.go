package column

import (
	"math"
	"slices"

	"rankwise/core/mem"
	"rankwise/core/table/scan"
	"rankwise/core/table/value"
)

// Converter is what one goroutine needs to append blocks to builders.
type Converter struct {
	// Text holds the current block, with scan.Padding.
	Text []byte
	// AllText reports whether all of the block's values are known to be valid text.
	AllText func() bool
	// Growth is the expected final size of a column over its size with this block.
	Growth float64

	format value.Format
	na     naStrings
	kernel *value.Kernel

	nulls, missed, truths []uint64 // a bit for each value of the block
	unpadded              []scan.Span
}

// NewConverter returns a converter for which naStrings are null.
func NewConverter(format value.Format, naStrings []string, kernel *scan.Kernel) *Converter {
	return &Converter{format: format, na: newNAStrings(naStrings, format), kernel: value.KernelFor(kernel)}
}

func (c *Converter) prepare(rows int) {
	words := value.Words(rows)
	c.nulls, c.missed = slices.Grow(c.nulls[:0], words)[:words], slices.Grow(c.missed[:0], words)[:words]
	clear(c.nulls)
}

// convert writes a block's values after the builder's rows, and its nulls to the converter.
func (b *Builder) convert(c *Converter, spans []scan.Span) (misfit int, err error) {
	switch b.Kind {
	case Unknown:
		return b.convertBlanks(c, spans), nil
	case Bool:
		return b.convertBools(c, spans), nil
	case Int32:
		out := unwritten[int32](b)
		c.kernel.Int32s(c.Text, b.unpadded(c, spans), out, c.missed, b.search(c))
		return convertMissed(b, c, spans, out, integer[int32]), nil
	case Int64:
		return b.convertInt64s(c, spans), nil
	case Float64:
		return b.convertFloats(c, spans), nil
	case Date:
		c.missAll(len(spans))
		return convertMissed(b, c, spans, unwritten[int32](b), func(_ *Builder, _ value.Format, text []byte) (int32, bool) {
			return value.Date(text)
		}), nil
	case Timestamp:
		c.missAll(len(spans))
		return convertMissed(b, c, spans, unwritten[int64](b), func(_ *Builder, f value.Format, text []byte) (int64, bool) {
			return f.Timestamp(text)
		}), nil
	}
	if misfit := c.firstBadText(spans); misfit != Fits {
		return misfit, nil
	}
	if b.Kind == Factor {
		return Fits, b.convertFactors(c, spans)
	}
	return Fits, b.convertStrings(c, spans)
}

func unwritten[T any](b *Builder) []T { return mem.As[T](b.values.bytes())[b.rows:] }

// search is what a number kernel looks for as it works: nothing in a column that has had no null,
// nor where it gets values without their spaces, which would make " NA" null.
func (b *Builder) search(c *Converter) value.Search {
	if b.nulls == 0 || b.padded || b.Kind >= Date {
		return value.Search{}
	}
	return c.searchFor(c.na.inOthers)
}

// unpadded returns the values without their spaces, for a kernel, in a column known to have some.
func (b *Builder) unpadded(c *Converter, spans []scan.Span) []scan.Span {
	if !b.padded || c.na.numeric {
		return spans
	}
	c.unpadded = append(slices.Grow(c.unpadded[:0], len(spans)+value.Group), spans...)
	for i, span := range spans {
		for span.Start < span.End && c.Text[span.Start] == ' ' {
			span.Start++
		}
		for span.Start < span.End && c.Text[span.End-1] == ' ' {
			span.End--
		}
		c.unpadded[i] = span
	}
	return c.unpadded
}

func (c *Converter) missAll(rows int) {
	fillWords(c.missed, allSet)
	c.missed[len(c.missed)-1] >>= -rows & 63
}

// convertMissed finds the nulls, and parses one by one the other values that a kernel missed.
func convertMissed[T any](b *Builder, c *Converter, spans []scan.Span, out []T, parse func(*Builder, value.Format, []byte) (T, bool)) int {
	if !c.na.numeric && countBits(c.missed) == 0 {
		return Fits
	}
	var zero T
	if b.search(c).Word == nil {
		c.findNulls(spans, c.na.inOthers)
	} else {
		c.findRestOfNulls(spans)
	}
	if c.na.numeric || b.Kind >= Date {
		for i := range setBits(c.nulls) {
			out[i] = zero
		}
	}
	for i, nulls := range c.nulls {
		c.missed[i] &^= nulls
	}
	for i := range setBits(c.missed) {
		out[i] = zero
		if text, ok := c.trimmed(spans, i, b.declared); ok {
			b.padded = b.padded || len(text) < spans[i].Len()
			if out[i], ok = parse(b, c.format, text); !ok {
				return i
			}
		}
	}
	return Fits
}

func integer[T int32 | int64](b *Builder, format value.Format, text []byte) (T, bool) {
	n := format.Number(text)
	if n.Spelling != value.Integer {
		return 0, false
	}
	b.sawNegativeZero = b.sawNegativeZero || n.Int == 0 && math.Signbit(n.Float)
	return T(n.Int), int64(T(n.Int)) == n.Int
}

func (b *Builder) convertInt64s(c *Converter, spans []scan.Span) int {
	out := unwritten[int64](b)
	c.kernel.Int64s(c.Text, b.unpadded(c, spans), out, c.missed, b.search(c))
	misfit := convertMissed(b, c, spans, out, integer[int64])
	if misfit == Fits && !b.Huge {
		b.Huge = slices.ContainsFunc(out[:len(spans)], func(n int64) bool { return uint64(n+value.MaxExact) > 2*value.MaxExact })
	}
	return misfit
}

func (b *Builder) convertFloats(c *Converter, spans []scan.Span) int {
	out := unwritten[float64](b)
	c.kernel.Float64s(c.Text, b.unpadded(c, spans), out, c.missed, b.search(c), c.format.Dec, b.exponents)
	misfit := convertMissed(b, c, spans, out, func(_ *Builder, format value.Format, text []byte) (float64, bool) {
		n := format.Number(text)
		return n.Float, n.Spelling != value.NotANumber
	})
	if misfit != Fits {
		return misfit
	}
	b.exponents = b.exponents || 32*countBits(c.missed) > len(spans)
	for i := 0; i < len(spans) && !b.declared && !b.Real; i++ {
		if !isSet(c.nulls, i) {
			n := c.format.Number(value.Trim(spans[i].In(c.Text)))
			b.Real, b.Huge = n.Spelling == value.Real, b.Huge || n.Huge
		}
	}
	return Fits
}

func (b *Builder) convertBlanks(c *Converter, spans []scan.Span) int {
	c.findNulls(spans, c.na.inText)
	sawWhitespace := false
	for i, span := range spans {
		if span.Len() > 0 && !isSet(c.nulls, i) {
			if len(value.Trim(span.In(c.Text))) > 0 {
				return i
			}
			sawWhitespace = true
		}
	}
	b.sawWhitespace = b.sawWhitespace || sawWhitespace
	return Fits
}

// boolWords are the spellings of true and false, in pairs.
var boolWords = func() (pairs [][2]*value.Word) {
	for i := range trueTexts {
		pairs = append(pairs, [2]*value.Word{value.NewWord(trueTexts[i]), value.NewWord(falseTexts[i])})
	}
	return pairs
}()

var (
	trueTexts  = []string{"T", "TRUE", "true", "True"}
	falseTexts = []string{"F", "FALSE", "false", "False"}
)

func (b *Builder) convertBools(c *Converter, spans []scan.Span) int {
	c.truths = slices.Grow(c.truths[:0], len(c.nulls))[:len(c.nulls)]
	clear(c.truths)
	clear(c.missed)
	c.findNulls(spans, c.na.inOthers)
	// Files keep to one spelling, so look for the one that served last.
	c.kernel.Find(c.Text, spans, value.Search{Word: boolWords[b.boolSpelling][0], Found: c.truths})
	c.kernel.Find(c.Text, spans, value.Search{Word: boolWords[b.boolSpelling][1], Found: c.missed})
	for i := range c.missed {
		c.missed[i] = ^(c.missed[i] | c.truths[i] | c.nulls[i])
	}
	c.missed[len(c.missed)-1] &= allSet >> (-len(spans) & 63)
	for i := range setBits(c.missed) {
		text, ok := c.trimmed(spans, i, b.declared)
		if !ok {
			continue
		}
		truth, ok := value.Bool(text)
		if !ok || !b.declared && len(text) < spans[i].Len() {
			return i
		}
		if truth {
			set(c.truths, i)
		}
		b.boolSpelling = max(slices.Index(trueTexts, string(text)), slices.Index(falseTexts, string(text)))
	}
	appendBits(mem.As[uint64](b.values.bytes()), b.rows, c.truths, len(spans), 0)
	return Fits
}
