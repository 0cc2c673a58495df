package scan

import (
	"math"
	"slices"
)

// maxTokenisedFields bounds a block's memory where short records are filled to a great width.
const maxTokenisedFields = 1 << 20

// Input is text to scan. It starts at the start of a record.
type Input struct {
	Buffer   []byte // holds the text with Padding on both sides; scanning decodes values in place
	From, To int
	Last     bool // the file ends at To
	Stop     int  // a record that starts here or later is left for the next block
	MaxRows  int
}

// Fault is a record that breaks the grammar.
type Fault struct {
	Status Status
	At     int // the position of the quote or the record
	Fields int // how many the record has
}

// EmptyRows counts rows that hold no value, which their author hardly meant as rows.
type EmptyRows struct {
	Separators int64 // rows of nothing but separators
	Blanks     int64 // lines of nothing but blanks, filled to a width of several fields
	Lines      int64 // blank lines that the dialect doubts
}

// Add counts other rows too.
func (v *EmptyRows) Add(other EmptyRows) {
	v.Separators += other.Separators
	v.Blanks += other.Blanks
	v.Lines += other.Lines
}

// Scanner splits blocks of text into rows of a fixed width.
type Scanner struct {
	EmptyRows EmptyRows // of the block

	kernel    *Kernel // nil for a dialect that only the tokeniser reads
	alphabet  alphabet
	tokeniser *Tokeniser
	resolver  resolver
	width     int

	in     Input
	next   int // the start of the first record not in the block
	words  []word
	bounds []uint32
	ends   []uint32
	dense  bool // the block before had many bounds

	regular        []uint32 // for each row read from the masks, the index of its first bound
	tokenised      []int    // the numbers of the other rows
	tokenisedSpans []Span   // their values, row after row
	spans          []Span

	checked, isText bool
}

// NewScanner returns a scanner for records of width fields. With no kernel it only tokenises.
func NewScanner(d Dialect, width int, kernel *Kernel) *Scanner {
	s := &Scanner{tokeniser: NewTokeniser(d), width: width}
	s.tokeniser.Keep = width + max(d.TrailingSeparators, 1)
	if d.Flush {
		s.tokeniser.FlushAfter = width
	}
	var ok bool
	if s.alphabet, ok = d.alphabet(); ok {
		s.kernel = kernel
	}
	s.resolver = resolver{Tokeniser: s.tokeniser, firstQuote: s.alphabet.quote}
	return s
}

// alphabet reports false if the dialect has more special bytes than a kernel looks for.
func (d *Dialect) alphabet() (alphabet, bool) {
	a := alphabet{separators: [2]byte{d.Sep, d.Sep}}
	if d.Whitespace {
		a.separators = [2]byte{' ', '\t'}
	}
	rare := []byte(d.Comment)
	for i, quote := range d.Quotes {
		switch {
		case len(quote) > 1 || quote == `\` || quote[0] == 0:
			return a, false
		case i == 0:
			a.quote, a.quoteMask = quote[0], math.MaxUint64
		default:
			rare = append(rare, quote[0])
		}
	}
	if d.Escapes || d.Whitespace && len(d.Quotes) > 0 {
		rare = append(rare, '\\')
	}
	if len(rare) > 0 {
		a.rareMask = math.MaxUint64
		for i := range a.rare {
			a.rare[i] = rare[i%len(rare)]
		}
	}
	return a, len(rare) <= len(a.rare)
}

// Rows returns how many rows the block has.
func (s *Scanner) Rows() int { return len(s.regular) + len(s.tokenised) }

// OpenQuote returns where a quote opened that kept Scan from finishing a record, or -1.
func (s *Scanner) OpenQuote() int { return s.tokeniser.OpenQuote }

// Scan reads a block of records and returns where the next block starts. That is in.From if the
// text holds no whole record. With a fault, the block holds the values that precede it.
func (s *Scanner) Scan(in Input) (next int, fault *Fault) {
	in.Stop = min(in.Stop, in.To)
	s.in, s.next, s.EmptyRows, s.checked = in, in.From, EmptyRows{}, false
	s.regular, s.tokenised, s.tokenisedSpans = s.regular[:0], s.tokenised[:0], s.tokenisedSpans[:0]
	s.resolver.reset(in.Buffer, in.From)
	in.Buffer[in.From-1] = '\n' // for Quoted

	if end := s.lastLineEnd(); s.kernel != nil && end > in.From {
		s.findBounds(end)
		var inStep bool
		if s.tokeniser.dialect.Whitespace {
			inStep, fault = s.rowsBetweenWhitespace()
		} else {
			inStep, fault = s.rowsBetweenSeparators()
		}
		if fault != nil || inStep && s.resolver.unusual < 0 && s.next > in.From {
			return s.next, fault
		}
	}
	for more := true; more && s.next < in.Stop && !s.full(); {
		more, fault = s.tokenise()
	}
	return s.next, fault
}

func (s *Scanner) full() bool {
	return s.Rows() >= s.in.MaxRows || len(s.tokenisedSpans) >= maxTokenisedFields
}

// lastLineEnd returns the position after the last whole line end before Stop.
func (s *Scanner) lastLineEnd() int {
	text := s.in.Buffer[:s.in.To]
	for end := s.in.Stop; end > s.in.From; end-- {
		if c := text[end-1]; c == '\n' || c == '\r' && end < len(text) && text[end] != '\n' {
			return end
		}
	}
	return s.in.From
}

// findBounds lists the bounds of fields and the ends of records in the text before end.
func (s *Scanner) findBounds(end int) {
	size := end - s.in.From
	count := (size + 63) / 64
	words := resized(&s.words, count+1)[:count]
	special := s.kernel.classify(s.in.Buffer[s.in.From:][:64*count], &s.alphabet, words)
	last, inText := &words[count-1], uint64(math.MaxUint64)>>(64*count-size)
	*last = word{last.marks & inText, last.ends & inText, last.quote & inText, last.rare & inText}
	s.words[count] = word{}
	if special {
		words = s.resolver.resolve(words, s.kernel)
	}
	if s.tokeniser.dialect.Whitespace {
		markEdges(words)
	}

	// The first bound stands for the line end before the block, and the last stops every search.
	bounds, ends := resized(&s.bounds, 64*count+66), resized(&s.ends, 64*count+64)
	boundCount, endCount := s.kernel.flatten(words, uint32(s.in.From), s.dense, bounds[1:], ends)
	bounds[0], bounds[boundCount+1] = uint32(s.in.From-1), math.MaxUint32
	s.bounds, s.ends = bounds[:boundCount+2], ends[:endCount]
	s.dense = 2*boundCount > 7*len(words)
}

// tokenise adds the record at s.next to the block, and reports whether there was one.
func (s *Scanner) tokenise() (bool, *Fault) {
	t, text := s.tokeniser, s.in.Buffer[:s.in.To]
	switch status := t.Read(text, s.next, s.in.Last); status {
	case Complete:
	case NeedMore:
		return false, nil
	case Finished:
		s.next = t.Next
		return false, nil
	case TooManyFields:
		return false, &Fault{Status: status, At: t.Start}
	default:
		s.addTokenised() // a bad value before the quote is the earlier fault
		s.checked, s.isText = true, false
		return false, &Fault{Status: status, At: t.OpenQuote}
	}
	if !t.Ignored() {
		if t.Count < s.width-t.dialect.OptionalFields && !t.dialect.Fill && !(t.Blank && t.dialect.FillBlankLines) {
			return false, &Fault{Status: ShortRecord, At: t.Start, Fields: t.Count}
		}
		if t.Count > t.Keep || t.Count > s.width && slices.ContainsFunc(t.Fields[s.width:], func(f Field) bool { return !t.IsEmpty(text, f) }) {
			return false, &Fault{Status: LongRecord, At: t.Start, Fields: t.Count}
		}
		if t.Empty {
			s.EmptyRows.Separators++
		} else if t.Count == 1 && s.width > 1 && !t.Blank && s.holdsNoValue(t.Fields[0].In(text)) {
			s.EmptyRows.Blanks++
		}
		s.addTokenised()
	} else if t.Blank && t.dialect.DoubtBlankLines {
		s.EmptyRows.Lines++
	}
	s.next = t.Next
	return true, nil
}

func (s *Scanner) addTokenised() {
	t := s.tokeniser
	s.tokenised = append(s.tokenised, s.Rows())
	first := len(s.tokenisedSpans)
	s.tokenisedSpans = slices.Grow(s.tokenisedSpans, s.width)[:first+s.width]
	row := s.tokenisedSpans[first:]
	for i := range row {
		switch {
		case i >= len(t.Fields):
			row[i] = Span{uint32(t.Start), uint32(t.Start)}
		case t.Fields[i].Quoted() || t.Fields[i].escaped || t.dialect.StripWhite:
			row[i] = t.Decode(s.in.Buffer, t.Fields[i], t.dialect.StripWhite)
		default:
			row[i] = t.Fields[i].Span
		}
	}
}

// resized gives a scratch slice the length n, keeping its memory if that is enough.
func resized[T any](scratch *[]T, n int) []T {
	if cap(*scratch) < n {
		*scratch = make([]T, n, n+n/8+8)
	}
	*scratch = (*scratch)[:n]
	return *scratch
}
