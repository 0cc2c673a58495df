package scan

import (
	"bytes"
	"slices"
)

// Status is the outcome of reading one record.
type Status uint8

// The statuses from UnclosedQuote on are faults in the text.
const (
	Complete Status = iota
	NeedMore        // the record may go on past the text
	Finished        // the file holds no more records
	UnclosedQuote
	TextAfterQuote
	TooManyFields // more than MaxFields
	ShortRecord
	LongRecord
)

// Field is the place of one field as it is written, with its blanks and quotes.
type Field struct {
	Span
	inner    Span  // what the quotes enclose
	quoteLen uint8 // 0 if there are none
	escaped  bool  // it holds escapes or doubled quotes
}

// Quoted reports whether the field is in quotes.
func (f Field) Quoted() bool { return f.quoteLen > 0 }

// Record is one record as it is written.
type Record struct {
	Start, Next int     // where it starts, and where the one after it does
	Fields      []Field // the first Tokeniser.Keep of them
	Count       int     // how many fields there are; a blank line has one
	Blank       bool    // a blank or comment line
	Empty       bool    // nothing but separators
	StrayQuotes int     // quote characters inside unquoted fields
	OpenQuote   int     // where the quote opened that is at fault or still open, else -1
}

// Tokeniser reads records one at a time, in any dialect.
type Tokeniser struct {
	Record     // the one last read
	Keep   int // how many fields to store
	// FlushAfter, if positive, is the field after which the rest of the line is discarded.
	FlushAfter int

	dialect Dialect
	classes [256]class
}

// NewTokeniser returns a tokeniser that stores every field and flushes nothing.
func NewTokeniser(d Dialect) *Tokeniser {
	return &Tokeniser{Keep: MaxFields, dialect: d, classes: d.classes()}
}

// Ignored reports whether the record last read is one that the dialect passes over.
func (t *Tokeniser) Ignored() bool {
	return t.Blank && !t.dialect.KeepBlankLines || t.Empty && t.dialect.SkipEmptyRows
}

// Read reads the record that starts at text[at], without changing the text. last says that the
// file ends where the text does.
func (t *Tokeniser) Read(text []byte, at int, last bool) Status {
	t.Record = Record{Start: at, Fields: t.Fields[:0], OpenQuote: -1}
	allEmpty, flushed := true, false
	for {
		if t.dialect.Whitespace {
			at = t.skip(text, at, separator)
			if t.Count > 0 && (at == len(text) || t.classes[text[at]]&fieldEnd != 0) {
				break
			}
		}
		field, status := t.field(text, at, last)
		if status != Complete {
			return status
		}
		if t.Count++; t.Count > MaxFields {
			return TooManyFields
		}
		if t.Count <= t.Keep {
			if len(t.Fields) == cap(t.Fields) { // append alone would copy a wide record many times
				t.Fields = slices.Grow(t.Fields, len(t.Fields))
			}
			t.Fields = append(t.Fields, field)
		}
		allEmpty = allEmpty && !field.Quoted() && t.IsEmpty(text, field)
		at = int(field.End)
		if at == len(text) || t.classes[text[at]] != separator {
			break
		}
		if flushed = t.Count == t.FlushAfter; flushed {
			break
		}
		at++
	}
	t.Blank = t.Count == 1 && !flushed && (allEmpty || t.dialect.SpacesAreBlank && t.skip(text, t.Start, blank) == at)
	t.Empty = allEmpty && !t.Blank

	next, ended := NextLine(text, at, last)
	switch {
	case !ended && !last:
		return NeedMore
	case !ended && t.Blank:
		t.Next = next
		return Finished
	}
	t.Next = next
	return Complete
}

// IsEmpty reports whether a field's value is the empty string.
func (t *Tokeniser) IsEmpty(text []byte, f Field) bool {
	if f.Quoted() {
		return f.inner.Len() == 0 && (t.dialect.StripWhite || f.Len() == 2*int(f.quoteLen))
	}
	return f.Len() == 0 || t.dialect.StripWhite && t.skip(text, int(f.Start), blank) >= int(f.End)
}

func (t *Tokeniser) skip(text []byte, at int, what class) int {
	for at < len(text) && t.classes[text[at]] == what {
		at++
	}
	return at
}

func (t *Tokeniser) field(text []byte, start int, last bool) (Field, Status) {
	at := t.skip(text, start, blank)
	if quote := t.quoteAt(text, at); quote != "" {
		return t.quotedField(text, start, at, quote, last)
	}
	escaped := false
	for ; at < len(text); at++ {
		c := t.classes[text[at]]
		if c&^blank == 0 {
			continue
		}
		if c&fieldEnd != 0 {
			break
		}
		if c == quoteLead {
			t.StrayQuotes++
		} else if at+1 < len(text) {
			escaped = true
			at++
		}
	}
	return Field{Span: Span{uint32(start), uint32(at)}, escaped: escaped}, Complete
}

func (t *Tokeniser) quoteAt(text []byte, at int) string {
	if at < len(text) && t.classes[text[at]] == quoteLead {
		for _, quote := range t.dialect.Quotes {
			if startsWith(text[at:], quote) {
				return quote
			}
		}
	}
	return ""
}

func (t *Tokeniser) quotedField(text []byte, start, open int, quote string, last bool) (Field, Status) {
	t.OpenQuote = open
	closing, escaped := t.closingQuote(text, open+len(quote), quote)
	if closing < 0 {
		if last {
			return Field{}, UnclosedQuote
		}
		return Field{}, NeedMore
	}
	end := t.skip(text, closing+len(quote), blank)
	if end < len(text) && t.classes[text[end]]&fieldEnd == 0 {
		if !last && len(text)-end < len(quote) {
			return Field{}, NeedMore // it may be the first bytes of a doubled quote
		}
		return Field{}, TextAfterQuote
	}
	t.OpenQuote = -1
	return Field{
		Span:     Span{uint32(start), uint32(end)},
		inner:    Span{uint32(open + len(quote)), uint32(closing)},
		quoteLen: uint8(len(quote)),
		escaped:  escaped,
	}, Complete
}

// closingQuote returns where the quote closes, or -1, and whether the text up to there needs decoding.
func (t *Tokeniser) closingQuote(text []byte, at int, quote string) (closing int, escaped bool) {
	backslashes := (t.dialect.Escapes || t.dialect.Whitespace) && quote != `\`
	for from := at; ; {
		found := bytes.IndexByte(text[at:], quote[0])
		if found < 0 {
			return -1, false
		}
		at += found
		switch {
		case !startsWith(text[at:], quote):
			at++
		case backslashes && followsOddBackslashes(text[from:at]):
			at, escaped = at+len(quote), true
		case !t.dialect.Whitespace && startsWith(text[at+len(quote):], quote):
			at, escaped = at+2*len(quote), true
		default:
			return at, escaped || t.dialect.Escapes && bytes.IndexByte(text[from:at], '\\') >= 0
		}
	}
}

func followsOddBackslashes(before []byte) bool {
	n := 0
	for n < len(before) && before[len(before)-1-n] == '\\' {
		n++
	}
	return n%2 == 1
}

func startsWith(text []byte, prefix string) bool {
	if len(prefix) == 1 {
		return len(text) > 0 && text[0] == prefix[0]
	}
	return len(text) >= len(prefix) && string(text[:len(prefix)]) == prefix
}
