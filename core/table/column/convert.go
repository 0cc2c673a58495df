package column

import (
	"slices"

	"rankwise/core/mem"
	"rankwise/core/table/scan"
	"rankwise/core/table/value"
)

// Converter is what one goroutine needs to append blocks to builders.
type Converter struct {
	*Syntax
	// Text holds the current block, with scan.Padding, which Scanner has scanned. Origin is the
	// position of Text[0] in its piece.
	Text    []byte
	Scanner *scan.Scanner
	Origin  int64
	// Growth is the expected final size of a column over its size with this block.
	Growth float64
	// BatchText is how much text the batch is expected to have.
	BatchText int64

	slab   slab
	na     naStrings
	kernel *value.Kernel

	nulls, missed, truths []uint64 // a bit for each value of the block
	unpadded              []scan.Span
	wide                  []uint64 // numbers on their way to a narrower type
}

// NewConverter returns a converter with the conversions that go with a scanner's kernel.
func NewConverter(syntax *Syntax, kernel *scan.Kernel) *Converter {
	return &Converter{Syntax: syntax, na: newNAStrings(syntax), kernel: value.KernelFor(kernel)}
}

func (c *Converter) prepare(rows int) {
	words := value.Words(rows)
	c.nulls, c.missed = slices.Grow(c.nulls[:0], words)[:words], slices.Grow(c.missed[:0], words)[:words]
	clear(c.nulls)
}

// convert writes a block's values after the builder's rows, and its nulls to the converter.
func (b *Builder) convert(c *Converter, spans []scan.Span) (misfit int, err error) {
	switch {
	case b.kind == Null:
		return b.convertBlanks(c, spans), nil
	case b.kind == Bool:
		return b.convertBools(c, spans), nil
	case b.kind.IsNumber():
		return b.convertNumbers(c, spans), nil
	case b.kind == Date:
		return b.convertDates(c, spans), nil
	case b.kind.IsTime():
		return b.convertTimestamps(c, spans), nil
	}
	if misfit := c.firstBadText(spans); misfit != Fits {
		return misfit, nil
	}
	if b.kind == Factor {
		return Fits, b.convertFactors(c, spans)
	}
	return Fits, b.convertStrings(c, spans)
}

func unwritten[T any](b *Builder) []T { return mem.As[T](b.values.bytes())[b.rows:] }

// search is what a number kernel looks for as it works: nothing in a column that has had no null,
// nor where it gets values without their spaces, which would make " NA" null.
func (b *Builder) search(c *Converter) value.Search {
	if b.nulls == 0 || b.padded || b.kind >= Decimal {
		return value.Search{}
	}
	return c.searchFor(c.na.inOthers)
}

// unpadded returns the values without their spaces, for a kernel, in a column known to have some.
func (b *Builder) unpadded(c *Converter, spans []scan.Span) []scan.Span {
	if !b.padded || c.na.convertible {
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

// convertMissed finds the nulls, and parses one by one the other values that a kernel missed.
func convertMissed[T any](b *Builder, c *Converter, spans []scan.Span, out []T, parse func(text []byte) (T, bool)) int {
	if !c.na.convertible && countBits(c.missed) == 0 {
		return Fits
	}
	var zero T
	if b.search(c).Word == nil {
		c.findNulls(spans, c.na.inOthers)
	} else {
		c.findRestOfNulls(spans)
	}
	if c.na.convertible || b.kind >= Decimal {
		for i := range setBits(c.nulls) {
			out[i] = zero
		}
	}
	for i, nulls := range c.nulls {
		c.missed[i] &^= nulls
	}
	for i := range setBits(c.missed) {
		out[i] = zero
		if text, ok := c.trimmed(spans, i, b.rules.Declared); ok {
			b.padded = b.padded || len(text) < spans[i].Len()
			if out[i], ok = parse(text); !ok && !b.postpones(c, text) {
				return i
			}
		}
	}
	return Fits
}

// postpones reports whether a value that a declared number refuses may yet fit, once all values
// have shown which marks the file uses.
func (b *Builder) postpones(c *Converter, text []byte) bool {
	if !b.rules.Declared || b.rules.Settled || !b.kind.IsNumber() || c.Number(text).Spelling != value.NotANumber {
		return false
	}
	f := c.markedFacts(text)
	if f == 0 || f.has(sawOtherDec) && !c.OpenDec {
		return false
	}
	b.facts, b.Stale = b.facts|f|sawNoID, true
	return true
}

func (b *Builder) convertBlanks(c *Converter, spans []scan.Span) int {
	c.findNulls(spans, c.na.inText)
	// After a misfit the block is converted again, perhaps to text, where NA may be no null.
	var tookNA facts
	for i, span := range spans {
		text := span.In(c.Text)
		switch {
		case !c.IsMissing(text) && !(b.rules.Declared && c.IsMissing(value.Trim(text))):
			return i
		case c.NAStrings != nil:
			b.lostText = b.lostText || len(text) > 0 && !isSet(c.nulls, i)
			continue
		case c.Scanner.Quoted(span):
			b.facts, b.lostText = b.facts|sawSpelled, true
		case string(text) == "NA":
			tookNA = sawBareNA
		case len(value.Trim(text)) > 0:
			b.facts, b.lostText = b.facts|sawSpelled, true
		case len(text) > 0:
			b.lostText = true
		}
		set(c.nulls, i)
	}
	b.facts |= tookNA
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
		text, ok := c.trimmed(spans, i, b.rules.Declared)
		if !ok {
			continue
		}
		truth, ok := value.Bool(text)
		if !ok || !b.rules.Declared && len(text) < spans[i].Len() {
			return i
		}
		if truth {
			set(c.truths, i)
		}
		b.boolSpelling = uint8(max(slices.Index(trueTexts, string(text)), slices.Index(falseTexts, string(text))))
	}
	appendBits(mem.As[uint64](b.values.bytes()), b.rows, c.truths, len(spans), 0)
	return Fits
}
