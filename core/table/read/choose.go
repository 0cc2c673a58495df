package read

import (
	"bytes"
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"rankwise/core/table/column"
	"rankwise/core/table/scan"
)

// choice is what stands for the options that were left out, as the start of a file shows them.
type choice struct {
	Sep            string
	Skip           int64
	StripWhite     bool
	SpacesAreBlank bool
	Dec            byte
	OpenDec        bool // nothing so far has decided Dec
	QuotesMeanText bool
}

var (
	usualSeparators = []byte(",;\t|")
	separatorLine   = regexp.MustCompile(`^"?sep=([^\r\n"])"?[,;\t]*(\r\n|\r|\n)`)
)

const longestSeparatorLine = 64

// givenChoice has the options as they were given, and plain values for the others.
func (o *Options) givenChoice() choice {
	c := choice{
		Sep: valueOr(o.Sep, o.DefaultSep), Skip: valueOr(o.Skip, 0),
		StripWhite: valueOr(o.StripWhite, false), SpacesAreBlank: o.StripWhite == nil,
	}
	c.Dec, _ = o.usualDec(c.Sep)
	return c
}

// usualDec returns the decimal mark that goes with a separator, and whether the values may say otherwise.
func (o *Options) usualDec(sep string) (dec byte, open bool) {
	switch thousands := valueOr(o.Thousands, ""); {
	case o.Dec != nil:
		return (*o.Dec)[0], false
	case thousands == "." || thousands == ",":
		return column.OtherDec(thousands[0]), false
	case sep == ";" || sep != "," && o.DefaultSep == ";":
		dec = ','
	default:
		dec = '.'
	}
	return dec, sep == ";" || sep == "\t"
}

// choose decides the options that were left out. The warning is about a title that is passed over.
func (s sample) choose() (_ *settings, warning string, err error) {
	declared := false
	if match := separatorLine.FindSubmatch(s.text[:min(len(s.text), longestSeparatorLine)]); match != nil && s.line == 1 {
		if sep := match[1]; s.Sep == nil && s.DefaultSep != "" && isASCIICharacter(string(sep)) && s.maySeparate(sep[0]) {
			s, declared = s.separatedBy(sep[0]), true
		}
		if s.passesSeparatorLine(s.text) {
			s.text, s.line = s.text[len(match[0]):], 2
		}
	}
	if s.Sep == nil && s.DefaultSep != "" && !declared {
		if s, err = s.chooseSeparator(); err != nil {
			return nil, "", err
		}
	}
	c := s.choice
	if header, found := s.headerBelowTitle(); found {
		c.Skip, s.text, s.line = header.line-1, s.text[header.start:], header.line
		warning = fmt.Sprintf("%s has a title, so line %d (%s) was taken as its header; pass skip=%d to say so, or skip=0 to read from the first line",
			s.path, header.line, header.excerpt(), c.Skip)
	}
	c.Dec, c.OpenDec = s.usualDec(c.Sep)
	head, _ := s.records(s.dialect, sampleRecords)
	if len(head) == 0 {
		return s.with(c), warning, nil
	}
	data := head
	if s.Header {
		head, data = head[:1], head[1:]
	}
	if s.StripWhite == nil {
		c.SpacesAreBlank = head[0].fields > 1
		c.StripWhite = c.Sep != "" && all(head, record.hasSpaceAfterSeparators)
	}
	var numbers []numbers
	if c.OpenDec {
		numbers = s.numberColumns(data)
	}
	if point, comma := slices.Contains(numbers, pointNumbers), slices.Contains(numbers, commaNumbers); point || comma {
		if c.OpenDec = false; point && !comma {
			c.Dec = '.'
		} else if !point {
			c.Dec = ','
		}
	}
	c.QuotesMeanText = s.Header && quotesMeanText(head[0], data)
	return s.with(c), warning, nil
}

// passesSeparatorLine reports whether a file begins with a spreadsheet's note of its separator, which the options let go.
func (s *settings) passesSeparatorLine(text []byte) bool {
	match := separatorLine.FindSubmatch(text[:min(len(text), longestSeparatorLine)])
	return match != nil && string(match[1]) == s.choice.Sep && (s.Sep == nil || s.Skip == nil)
}

func (s *settings) maySeparate(sep byte) bool {
	return string(sep) != s.CommentChar && strings.IndexByte(s.Quote, sep) < 0 && (sep != '\\' || !s.AllowEscapes)
}

func (s sample) separatedBy(sep byte) sample {
	c := s.choice
	c.Sep = string(sep)
	s.settings = s.with(c)
	return s
}

// others returns the sample as each of the other usual separators would have it.
func (s sample) others() (others []sample) {
	for _, sep := range usualSeparators {
		if string(sep) != s.choice.Sep && s.maySeparate(sep) {
			others = append(others, s.separatedBy(sep))
		}
	}
	return others
}

// chooseSeparator keeps the reader's own wherever that gives a table.
func (s sample) chooseSeparator() (sample, error) {
	hasTitle := func(s sample) bool {
		_, found := s.headerBelowTitle()
		return found
	}
	for _, fits := range []func(sample) bool{sample.isTable, hasTitle, sample.isMostlyTable} {
		if fits(s) {
			break
		}
		switch fitting := slices.DeleteFunc(s.others(), func(other sample) bool { return !fits(other) }); len(fitting) {
		case 0:
		case 1:
			return fitting[0], nil
		default:
			return s, parseError(s.path, s.line, fmt.Sprintf("the first records split evenly at %q and also at %q; pass the separator as sep",
				fitting[0].choice.Sep, fitting[1].choice.Sep))
		}
	}
	return s, nil
}

// isTable reports whether the head is that of a sound table of several columns.
func (s sample) isTable() bool {
	head, sound := s.records(s.dialect, s.headLength())
	if !sound || len(head) == 0 || head[0].fields == 1 {
		return sound && len(head) == 0
	}
	first := head[0]
	fits := func(r record) bool {
		return r.used <= first.fields && (r.fields >= first.used || s.dialect.Fill) || s.dialect.Fill && !s.Header
	}
	return all(head, fits) || s.Header && all(head[1:], func(r record) bool { return r.fields == first.fields+1 })
}

// beginsWithNumbers reports a head that no title would have: that of a sound table with a column of numbers.
func (s sample) beginsWithNumbers() bool {
	head, _ := s.records(s.dialect, s.headLength())
	return len(head) > 1 && s.isTable() && slices.ContainsFunc(s.numberColumns(head[1:]), numbers.only)
}

// isMostlyTable recognises a table with a faulty or cut record in its head, which is then reported as such.
func (s sample) isMostlyTable() bool {
	records, _ := s.records(s.dialect, sampleRecords)
	if len(records) < 2 || records[0].fields == 1 {
		return false
	}
	data, even := records[1:], 0
	if last := data[len(data)-1]; len(data) > 1 && !bytes.ContainsAny(last.text, "\r\n") {
		data = data[:len(data)-1]
	}
	for _, r := range data {
		if r.fields == records[0].fields {
			even++
		}
	}
	return 2*even > len(data)
}

// headerBelowTitle finds a header of text above a column of numbers, below lines that are narrower
// than it or fill only their first cell.
func (s sample) headerBelowTitle() (header record, found bool) {
	if s.Skip != nil || !s.Header || s.Flush && s.isTable() {
		return header, false
	}
	records, _ := s.records(s.dialect, titleRecords)
	widest := 0 // of the lines above that fill more than their first cell
	for i, r := range records {
		if (i > 0 || r.afterEmpty && !s.SkipEmptyRows) && r.fields > widest && r.filled > 1 && s.isHeaderOf(r, records[i+1:]) {
			return r, true
		}
		if r.used > 1 {
			widest = max(widest, r.fields)
		}
	}
	return header, false
}

func (s sample) isHeaderOf(header record, below []record) bool {
	if len(below) == 0 || below[0].fields < header.used || slices.ContainsFunc(below, func(r record) bool { return r.used > header.fields }) {
		return false
	}
	data := slices.DeleteFunc(slices.Clone(below[:min(len(below), headRecords-1)]), func(r record) bool { return r.fields < header.used })
	numbers, found := s.numberColumns(data), false
	for i, cell := range s.cells(header) {
		if column.LooksLikeANumber(cell) {
			return false
		}
		found = found || i < len(numbers) && numbers[i].only() && !s.syntax.IsMissing(cell)
	}
	return found
}

// numbers is what the sampled values of a column are like.
type numbers uint8

const (
	plainNumbers numbers = 1
	pointNumbers         = plainNumbers | 2 // some can only have a decimal point
	commaNumbers         = plainNumbers | 4
	notNumbers   numbers = 8
)

func (n numbers) only() bool { return n&(plainNumbers|notNumbers) == plainNumbers }

func (s sample) numberColumns(data []record) (columns []numbers) {
	for _, r := range data {
		columns = append(columns, make([]numbers, max(r.fields-len(columns), 0))...)
		for i, cell := range s.cells(r) {
			switch {
			case columns[i]&notNumbers != 0 || s.syntax.IsMissing(cell):
			case !column.LooksLikeANumber(cell):
				columns[i] |= notNumbers
			case column.MayBeAnID(cell):
				columns[i] |= plainNumbers
			default:
				columns[i] |= cmp.Or(numbersWith[column.DecimalMark(cell)], plainNumbers)
			}
		}
	}
	return columns
}

var numbersWith = map[byte]numbers{'.': pointNumbers, ',': commaNumbers}

func (r record) hasSpaceAfterSeparators() bool {
	return r.fields > 1 && r.count(func(f scan.Field) bool { return f.Start > 0 && bytes.HasPrefix(f.In(r.text), []byte(" ")) }) == r.fields-1
}

// quotesMeanText recognises a file that quotes its text, and neither every field nor only those that need it.
func quotesMeanText(header record, data []record) bool {
	switch bare := header.fields - header.count(scan.Field.Quoted); {
	case bare == 0:
		return slices.ContainsFunc(data, record.hasUnquotedValue)
	case bare == 1 && header.count(func(f scan.Field) bool { return f.Len() == 0 }) == 0:
		// That is how the writers show it where there may be no unquoted value.
		return header.hasNeedlessQuotes() || slices.ContainsFunc(data, record.hasNeedlessQuotes)
	}
	return false
}

func (r record) hasUnquotedValue() bool {
	return r.count(func(f scan.Field) bool { return !f.Quoted() && !column.IsMarker(f.In(r.text)) }) > 0
}

// hasNeedlessQuotes passes over "", which many programs write for an empty string or a lone null.
func (r record) hasNeedlessQuotes() bool {
	return r.count(func(f scan.Field) bool {
		text := f.In(r.text)
		return f.Quoted() && len(text) > 2 && !bytes.ContainsAny(text[1:len(text)-1], ",;\t| \"\r\n")
	}) > 0
}
