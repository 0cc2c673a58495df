package column

import (
	"bytes"
	"slices"

	"rankwise/core/table/scan"
	"rankwise/core/table/value"
)

// The functions here gather the evidence that conversion does not give by itself. Each stops once
// it knows, which in most columns is after the first value.

func (b *Builder) observeFields(c *Converter, spans []scan.Span) {
	if !b.facts.has(sawFilled) && slices.ContainsFunc(spans, func(span scan.Span) bool { return span.Len() > 0 }) {
		b.facts |= sawFilled
	}
	if c.NAStrings != nil || b.facts.has(sawBare) {
		return
	}
	mindsSpelling := c.QuotesMeanText && c.OpenThousands && c.ChosenDec && !b.rules.Declared && b.facts&(sawText|sawQuotedText) == 0
	for _, span := range spans {
		switch text := span.In(c.Text); {
		case c.Scanner.Quoted(span):
			if IsMarker(text) || mindsSpelling && !isPlainNumber(text, c.Dec) && LooksLikeANumber(value.Trim(text)) {
				b.facts |= sawQuotedText
			}
		case len(text) > 0 && string(text) != "NA":
			b.facts |= sawBare
			return
		}
	}
}

// isPlainNumber reports digits as a number is printed: with no plus, exponent, groups or needless last zero.
func isPlainNumber(text []byte, dec byte) bool {
	mark := -1
	for i, c := range text {
		if c == dec && mark < 0 {
			mark = i
		} else if c-'0' > 9 && (c != '-' || i > 0) {
			return false
		}
	}
	return mark < 0 || mark == len(text)-2 || text[len(text)-1] > '0'
}

// Spellings are what some strings look like to a reader with no options. Those of more strings are their union.
type Spellings int

const (
	spelledPlainly  Spellings = 1 << iota // a number that keeps its spelling
	spelledAsMarker                       // of a missing value
	spelledOddly                          // a bool, or any other number
	spelledAsText
)

// SpellingOf describes one string.
func SpellingOf(text []byte, dec byte) Spellings {
	if len(text) > 0 && text[0] > '0' && isPlainNumber(text, dec) {
		return spelledPlainly // without parsing it, as a column of ids has to be gone through
	}
	s := Syntax{Format: value.Format{Dec: dec}, OpenThousands: true, ChosenDec: true}
	switch {
	case s.IsMissing(text):
		return spelledAsMarker
	case s.factsOf(nil, text).has(sawText):
		return spelledAsText
	case isPlainNumber(text, dec):
		return spelledPlainly
	}
	return spelledOddly
}

// StayText reports a column that no other type could hold, whatever its other values are.
func (s Spellings) StayText() bool { return s&spelledAsText != 0 }

// NeedQuotes reports a column that would change in a file whose quotes do not mean text.
func (s Spellings) NeedQuotes() bool {
	return !s.StayText() && (s&spelledOddly != 0 || s == spelledPlainly|spelledAsMarker)
}

// observe takes note of one value that is not missing.
func (b *Builder) observe(c *Converter, span scan.Span) (fits bool) {
	f := c.factsOf(b.rules.Layout, span.In(c.Text))
	b.facts |= f
	if f&(sawText|sawBool|sawOtherDec) != 0 && b.Stray.Length == 0 {
		b.Stray, b.strayIsCode = Place{Position: c.Origin + int64(span.Start), Length: int32(span.Len())}, f.has(sawCode)
	}
	return f&(sawNumber|sawDate) != 0 && f&(sawCode|sawOtherDec) == 0
}

func (b *Builder) observeText(c *Converter, spans []scan.Span) {
	for _, span := range spans {
		if b.facts.has(sawText) && b.counted == leadingValues && b.Stray.Length > 0 {
			return
		}
		if !c.IsMissing(span.In(c.Text)) {
			b.count(1, b.observe(c, span))
		}
	}
}

// observeUntil adds the facts of a converted block's values until there are those wanted.
func (b *Builder) observeUntil(c *Converter, spans []scan.Span, wanted facts, of func(text []byte) facts) {
	for i := 0; i < len(spans) && !b.facts.has(wanted); i++ {
		if !isSet(c.nulls, i) {
			b.facts |= of(value.Trim(spans[i].In(c.Text)))
		}
	}
}

func (b *Builder) observeConverted(c *Converter, spans []scan.Span) {
	if c.OpenDec && Float32 <= b.kind && b.kind <= Decimal {
		b.observeUntil(c, spans, sawOwnDec, func(text []byte) facts {
			mark := bytes.IndexByte(text, c.Dec)
			couldGroup := 1 <= mark && mark <= 3 && len(text) == mark+4 && text[0] > '0' && text[len(text)-2] <= '9'
			if mark >= 0 && !couldGroup && DecimalMark(text) == c.Dec {
				return sawOwnDec
			}
			return 0
		})
	}
	if b.rules.Declared {
		return
	}
	switch b.kind {
	case String:
		b.observeText(c, spans)
		return
	case Bool:
		b.observeUntil(c, spans, sawNotT|sawNotF, boolFacts)
	case Float64:
		b.observeUntil(c, spans, sawReal, func(text []byte) facts { return numberFacts(c.Number(text)) })
	case Null:
		return
	}
	b.count(len(spans)-countBits(c.nulls), b.kind != Bool)
}
