package column

import (
	"slices"

	"rankwise/core/table/scan"
	"rankwise/core/table/value"
)

// naStrings are the texts that stand for a missing value, as the kernels take them.
type naStrings struct {
	convertible bool // a kernel may convert one of them
	// A kernel looks for one word while it works, and most files have no other. In text, an empty
	// value is missing only if "" is listed.
	inText, inOthers *value.Word
	rest             []string
	restWords        []*value.Word // for each of rest, or nil if it is too long
}

func newNAStrings(s *Syntax) naStrings {
	if s.NAStrings == nil { // the other markers are found among the values that a kernel misses
		return naStrings{inText: value.NoWord.OrEmpty(), inOthers: value.NewWord("NA").OrEmpty()}
	}
	na := naStrings{inText: value.NoWord}
	for _, text := range s.NAStrings {
		bare := value.Trim([]byte(text))
		na.convertible = na.convertible || s.Number(bare).Spelling != value.NotANumber || s.LooksLikeADate(bare)
		switch word := value.NewWord(text); {
		case text == "":
		case na.inText == value.NoWord && word != nil:
			na.inText = word
		default:
			na.rest, na.restWords = append(na.rest, text), append(na.restWords, word)
		}
	}
	if na.inOthers = na.inText.OrEmpty(); slices.Contains(s.NAStrings, "") {
		na.inText = na.inOthers
	}
	return na
}

func (c *Converter) searchFor(word *value.Word) value.Search {
	return value.Search{Word: word, Found: c.nulls}
}

// findNulls marks the values that are the word, which is inText or inOthers, or another NA string.
func (c *Converter) findNulls(spans []scan.Span, word *value.Word) {
	c.kernel.Find(c.Text, spans, c.searchFor(word))
	c.findRestOfNulls(spans)
}

// findRestOfNulls marks the NA strings that kernels do not look for as they work.
func (c *Converter) findRestOfNulls(spans []scan.Span) {
	if len(c.na.rest) == 0 {
		return
	}
	var lengths uint64 // modulo 64, which spares most columns most searches
	for _, span := range spans {
		lengths |= 1 << ((span.End - span.Start) % 64)
	}
	for n, na := range c.na.rest {
		switch {
		case lengths>>(len(na)%64)&1 == 0:
		case c.na.restWords[n] != nil:
			c.kernel.Find(c.Text, spans, c.searchFor(c.na.restWords[n]))
		default:
			for i, span := range spans {
				if string(span.In(c.Text)) == na {
					set(c.nulls, i)
				}
			}
		}
	}
}

// findBareNAs marks each unquoted NA in text, unless na_strings is given or other values are unquoted too.
func (b *Builder) findBareNAs(c *Converter, spans []scan.Span) {
	if c.NAStrings != nil || b.rules.naIsText || b.facts.has(sawBare) {
		return
	}
	for i, span := range spans {
		if string(span.In(c.Text)) == "NA" && !c.Scanner.Quoted(span) {
			set(c.nulls, i)
			b.facts |= sawBareNA
		}
	}
}

// keepQuotedEmpties unmarks each "" in text, unless na_strings is given.
func (c *Converter) keepQuotedEmpties(spans []scan.Span) {
	if c.NAStrings == nil {
		for i := range setBits(c.nulls) {
			if c.Scanner.Quoted(spans[i]) {
				c.nulls[i/64] &^= 1 << (i % 64)
			}
		}
	}
}

// trimmed returns a value without its whitespace, or false after marking it null.
func (c *Converter) trimmed(spans []scan.Span, i int, declared bool) ([]byte, bool) {
	text := value.Trim(spans[i].In(c.Text))
	if len(text) == 0 || c.NAStrings == nil && IsMarker(text) || declared && len(text) < spans[i].Len() && c.IsMissing(text) {
		set(c.nulls, i)
		return nil, false
	}
	return text, true
}
