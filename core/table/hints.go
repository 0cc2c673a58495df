package table

import (
	"bytes"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"rankwise/core/fault"
	"rankwise/core/table/scan"
)

// Hints tell the user when a file looks as if it was saved in another way than the options say.
// They never change the result.

const (
	sampleBytes   = 1 << 20
	sampleRecords = 20
)

var (
	usualSeparators = []byte(",;\t|")
	separatorLine   = regexp.MustCompile(`^"?sep=([^\r\n"])"?[\r\n]`)
)

// sample is a copy of the text that follows the skipped lines.
type sample struct {
	path string
	text []byte
	line int64 // its first
	last bool
}

func takeSample(r *recordReader) (sample, error) {
	// A little usually holds enough records, and rank 0 should not read much more than its share.
	for size := headRead; ; size *= 4 {
		if err := r.cursor.Fill(size); err != nil {
			return sample{}, err
		}
		text := r.cursor.Text()
		if r.cursor.Last || size >= sampleBytes || countLineEnds(text) >= sampleRecords {
			return sample{r.path, slices.Clone(text), r.line, r.cursor.Last}, nil
		}
	}
}

// shape is the outline of a sampled record.
type shape struct {
	line   int64
	text   []byte
	fields int
	filled int // fields that are not empty
}

// shapes outlines the first records that are not blank, and reports whether they are free of faults.
func (s sample) shapes(d scan.Dialect, most int) (shapes []shape, sound bool) {
	t := scan.NewTokeniser(d)
	for at, line := 0, s.line; len(shapes) < most; at = t.Next {
		if status := t.Read(s.text, at, s.last); status != scan.Complete {
			return shapes, status < scan.UnclosedQuote
		}
		record := shape{line: line, text: s.text[at:t.Next], fields: t.Count}
		for _, field := range t.Fields {
			if !t.IsEmpty(s.text, field) {
				record.filled++
			}
		}
		if !t.Blank && !t.Empty {
			shapes = append(shapes, record)
		}
		line += countLineEnds(record.text)
	}
	return shapes, true
}

func all[T any](items []T, test func(T) bool) bool {
	return !slices.ContainsFunc(items, func(item T) bool { return !test(item) })
}

// otherSeparator names the usual separator, if any, that splits the head evenly into most fields.
func (s sample) otherSeparator(o *settings) string {
	ours, sound := s.shapes(o.dialect, o.headLength())
	oneColumn := sound && len(ours) > 0 && all(ours, func(r shape) bool { return r.fields == 1 })
	best, most := byte(0), 1
	for _, sep := range usualSeparators {
		if string(sep) == o.Sep || string(sep) == o.CommentChar || strings.IndexByte(o.Quote, sep) >= 0 {
			continue
		}
		d := o.dialect
		d.Whitespace, d.Sep = false, sep
		fields := s.evenWidth(d, o)
		if oneColumn {
			if n := bytes.Count(ours[0].text, []byte{sep}); all(ours, func(r shape) bool { return bytes.Count(r.text, []byte{sep}) == n }) {
				fields = max(fields, n+1)
			}
		}
		if fields > most {
			best, most = sep, fields
		}
	}
	if most == 1 {
		return ""
	}
	return fmt.Sprintf("the first records each have %d fields if split at %q: %s", most, string(best), passSeparator(best))
}

// evenWidth returns how many fields each record of the head has in a dialect, or 0 if they differ.
func (s sample) evenWidth(d scan.Dialect, o *settings) int {
	shapes, sound := s.shapes(d, o.headLength())
	if !sound || len(shapes) == 0 {
		return 0
	}
	width := shapes[len(shapes)-1].fields
	if o.Header && width > 2 && shapes[0].fields == width-1 {
		shapes = shapes[1:] // row names
	}
	if !all(shapes, func(r shape) bool { return r.fields == width }) {
		return 0
	}
	return width
}

func passSeparator(sep byte) string {
	advice := fmt.Sprintf("pass sep=%q", string(sep))
	if sep == ';' {
		advice += ", or use read_csv2, which also reads decimal commas"
	}
	return advice
}

// separatorLine recognises the line with which a spreadsheet declares its separator.
func (s sample) separatorLine(o *settings) string {
	match := separatorLine.FindSubmatch(s.text)
	if match == nil {
		return ""
	}
	hint := fmt.Sprintf("line %d is a spreadsheet's note of the separator, and line %d looks like the header: pass skip=%d", s.line, s.line+1, s.line)
	if string(match[1]) != o.Sep {
		hint += " and " + strings.TrimPrefix(passSeparator(match[1][0]), "pass ")
	}
	return hint
}

// title finds where records of one width begin, after a first of another.
func (s sample) title(o *settings) string {
	shapes, _ := s.shapes(o.dialect, sampleRecords)
	if len(shapes) < 2 {
		return ""
	}
	// Titles and footers are mostly one field, so the table's is the most frequent other width.
	records, width := map[int]int{}, 1
	for _, record := range shapes[1:] {
		if records[record.fields]++; record.fields > 1 && (width == 1 || records[record.fields] >= records[width]) {
			width = record.fields
		}
	}
	first := slices.IndexFunc(shapes, func(r shape) bool { return r.fields == width })
	if first == 0 || records[width] < min(2, len(shapes)-1) || 3*records[width] < 2*(len(shapes)-first) {
		return ""
	}
	return skipTo(shapes[first], o)
}

// paddedTitle recognises a title in a spreadsheet's first cell, which is saved at the table's width.
func (s sample) paddedTitle(o *settings) string {
	shapes, _ := s.shapes(o.dialect, sampleRecords)
	isTitle := func(r shape) bool { return r.filled == 1 && r.fields > 1 && r.text[0] != o.dialect.Sep }
	first := slices.IndexFunc(shapes, func(r shape) bool { return !isTitle(r) })
	if !o.Header || o.ColNames != nil || first <= 0 || shapes[first].filled < max(2, shapes[0].fields-1) {
		return ""
	}
	return skipTo(shapes[first], o)
}

func skipTo(header shape, o *settings) string {
	role := "the header"
	if !o.Header {
		role = "the start of the table"
	}
	return fmt.Sprintf("line %d (%s) looks like %s: if what is above it is a title, pass skip=%d",
		header.line, excerpt(bytes.TrimRight(header.text, "\r\n")), role, header.line-1)
}

// notText warns of a file that looks like an archive or a spreadsheet's own format.
func (s sample) notText() string {
	isControl := func(c byte) bool { return 0 < c && c < '\t' }
	if !slices.ContainsFunc(s.text, isControl) || scan.IsText(s.text) {
		return ""
	}
	return "the file may not be text at all: only names that end in .gz or .zst are decompressed, and a spreadsheet must be saved as CSV"
}

// cause gives the likely reasons why records have the wrong shape.
func (s sample) cause(o *settings) string {
	if hint := s.separatorLine(o); hint != "" {
		return hint
	}
	return either(s.otherSeparator(o), s.title(o))
}

func either(hints ...string) string {
	return strings.Join(slices.DeleteFunc(hints, func(hint string) bool { return hint == "" }), "; or ")
}

// advise returns the warnings for a head that could be read, and the hint for a later fault.
func (s sample) advise(o *settings, width int, rowNamesOnly bool) (warnings []string, hint string) {
	hint = s.cause(o)
	warn := func(what, why string) {
		if why != "" && warnings == nil {
			warnings = []string{fmt.Sprintf("%s %s; %s", s.path, what, why)}
		}
	}
	warn("was read with its first line as part of the table", s.separatorLine(o))
	warn("has only one name in its header", s.paddedTitle(o))
	if width == 1 {
		warn("was read as one column", s.otherSeparator(o))
	}
	if rowNamesOnly {
		if shapes, _ := s.shapes(o.dialect, 2); hint == "" && len(shapes) == 2 {
			hint = skipTo(shapes[1], o)
		}
		warn("was read as row names and one column, as its header has one field", hint)
	}
	return warnings, hint
}

// withHint adds a hint to an error about the text or the options.
func withHint(err error, hint string) error {
	if hint == "" || !fault.Is(err, fault.Parse) && !fault.Is(err, fault.Value) {
		return err
	}
	return fmt.Errorf("%w. Note that %s", err, hint)
}
