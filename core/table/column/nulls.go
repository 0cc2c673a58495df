package column

import (
	"slices"

	"rankwise/core/table/scan"
	"rankwise/core/table/value"
)

// naStrings are the texts that stand for a missing value, as the kernels take them.
type naStrings struct {
	all     []string
	numeric bool // a kernel may convert one of them
	// A kernel looks for one word while it works, and most files have no other. In text, an empty
	// value is missing only if "" is listed.
	inText, inOthers *value.Word
	rest             []string
	restWords        []*value.Word // for each of rest, or nil if it is too long
}

func newNAStrings(all []string, format value.Format) naStrings {
	na := naStrings{all: all, inText: value.NoWord}
	for _, text := range all {
		na.numeric = na.numeric || format.Number(value.Trim([]byte(text))).Spelling != value.NotANumber
		switch word := value.NewWord(text); {
		case text == "":
		case na.inText == value.NoWord && word != nil:
			na.inText = word
		default:
			na.rest, na.restWords = append(na.rest, text), append(na.restWords, word)
		}
	}
	if na.inOthers = na.inText.OrEmpty(); slices.Contains(all, "") {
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

// trimmed returns a value without its whitespace, or false after marking it null.
func (c *Converter) trimmed(spans []scan.Span, i int, declared bool) ([]byte, bool) {
	text := value.Trim(spans[i].In(c.Text))
	isNA := func(na string) bool { return string(text) == na }
	if len(text) == 0 || declared && len(text) < spans[i].Len() && slices.ContainsFunc(c.na.all, isNA) {
		set(c.nulls, i)
		return nil, false
	}
	return text, true
}
