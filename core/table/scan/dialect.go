// Package scan finds the records and fields of delimited text.
//
// The Tokeniser knows the whole grammar and reads one record at a time. The Scanner reads a
// block at a time from bit masks made by a vector Kernel, and hands every record that is in
// any way unusual to the Tokeniser, so the two always agree and only one of them reports faults.
package scan

// MaxFields is the most fields a record may have.
const MaxFields = 1_000_000

// Padding is how many readable bytes a buffer needs before and after its text, so that
// kernels can load whole vectors at its edges. Their content does not matter.
const Padding = 64

// Dialect is the syntax of a file. Its special characters must differ from each other.
type Dialect struct {
	Sep            byte // meaningful unless Whitespace
	Whitespace     bool // runs of spaces and tabs separate fields
	Quotes         []string
	Comment        string // empty, or one byte
	Escapes        bool
	StripWhite     bool
	KeepBlankLines bool
	SkipEmptyRows  bool
	Fill           bool
	FillBlankLines bool // kept blank lines are filled even without Fill
	OptionalFields int  // how many of its last fields a record may lack without Fill
	// TrailingSeparators is how many follow the last field of most records. One may follow any.
	TrailingSeparators int
	// SpacesAreBlank makes a line of only spaces and tabs a blank line, as StripWhite does.
	SpacesAreBlank bool
	// DoubtBlankLines has those that are passed over counted among the EmptyRows.
	DoubtBlankLines bool
	Flush           bool
}

// Span is the place of one value in a buffer.
type Span struct{ Start, End uint32 }

// In returns the span's bytes.
func (s Span) In(buffer []byte) []byte { return buffer[s.Start:s.End] }

// Len returns the span's length.
func (s Span) Len() int { return int(s.End - s.Start) }

// class says what a byte means in a dialect.
type class uint8

const (
	separator class = 1 << iota
	blank           // a space or tab that does not separate
	lineEnd
	comment
	quoteLead // the first byte of a quote character
	escape    // a backslash, where escapes are on

	fieldEnd = separator | lineEnd | comment
)

func (d *Dialect) classes() (classes [256]class) {
	classes['\n'], classes['\r'] = lineEnd, lineEnd
	if d.Whitespace {
		classes[' '], classes['\t'] = separator, separator
	} else {
		classes[' '], classes['\t'] = blank, blank
		classes[d.Sep] = separator
	}
	if d.Comment != "" {
		classes[d.Comment[0]] = comment
	}
	for _, quote := range d.Quotes {
		classes[quote[0]] = quoteLead
	}
	if d.Escapes {
		classes['\\'] = escape
	}
	return classes
}

// NextLine returns the position after the first line end at or after at. It reports false if
// there is none, or if the text ends in a CR and more may follow, which could be its LF.
func NextLine(text []byte, at int, last bool) (int, bool) {
	for ; at < len(text); at++ {
		if c := text[at]; c == '\n' {
			return at + 1, true
		} else if c == '\r' {
			if at+1 == len(text) {
				return at + 1, last
			}
			if text[at+1] == '\n' {
				at++
			}
			return at + 1, true
		}
	}
	return at, false
}
