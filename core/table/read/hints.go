package read

import (
	"bytes"
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"rankwise/core/fault"
	"rankwise/core/table/scan"
	"rankwise/core/table/value"
)

// Hints tell the user when a file looks as if it was saved in another way than the options say.
// They never change the result.

var (
	usualSeparators = []byte(",;\t|")
	separatorLine   = regexp.MustCompile(`^"?sep=([^\r\n"])"?[\r\n]`)
)

func all[T any](items []T, test func(T) bool) bool {
	return !slices.ContainsFunc(items, func(item T) bool { return !test(item) })
}

// otherDialects are the options' own but for a usual separator.
func (s sample) otherDialects() (others []scan.Dialect) {
	for _, sep := range usualSeparators {
		if string(sep) != s.Sep && string(sep) != s.CommentChar && strings.IndexByte(s.Quote, sep) < 0 {
			d := s.dialect
			d.Whitespace, d.Sep = false, sep
			others = append(others, d)
		}
	}
	return others
}

// otherSeparator names the usual separator, if any, that splits the head evenly into most fields.
func (s sample) otherSeparator() string {
	ours, sound := s.shapes(s.dialect, s.headLength())
	oneColumn := sound && len(ours) > 0 && all(ours, func(r shape) bool { return r.fields == 1 })
	best, most := byte(0), 1
	for _, d := range s.otherDialects() {
		sep, fields := d.Sep, s.evenWidth(d)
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
	return fmt.Sprintf("the first records each have %d fields if split at %q: pass %s", most, string(best), separatorOption(best))
}

// evenWidth returns how many fields each record of the head has in a dialect, or 0 if they differ.
func (s sample) evenWidth(d scan.Dialect) int {
	shapes, sound := s.shapes(d, s.headLength())
	if !sound || len(shapes) == 0 {
		return 0
	}
	width := shapes[len(shapes)-1].fields
	if s.Header && width > 2 && shapes[0].fields == width-1 {
		shapes = shapes[1:] // row names
	}
	if !all(shapes, func(r shape) bool { return r.fields == width }) {
		return 0
	}
	return width
}

func separatorOption(sep byte) string {
	advice := fmt.Sprintf("sep=%q", string(sep))
	if sep == ';' {
		advice += ", or use read_csv2, which also reads decimal commas"
	}
	return advice
}

// separatorLine recognises the line with which a spreadsheet declares its separator.
func (s sample) separatorLine() string {
	match := separatorLine.FindSubmatch(s.text)
	if match == nil {
		return ""
	}
	hint := fmt.Sprintf("line %d is a spreadsheet's note of the separator, and line %d looks like the header: pass skip=%d", s.line, s.line+1, s.line)
	if string(match[1]) != s.Sep {
		hint += " and " + separatorOption(match[1][0])
	}
	return hint
}

// title says where the table begins, if that is below a title, and perhaps with another separator.
func (s sample) title() string {
	table, advice := s.belowTitle(s.dialect), ""
	for _, d := range s.otherDialects() {
		other := s.belowTitle(d)
		if s.startsWithNames(other) && (table == nil || other[0].line < table[0].line) {
			table, advice = other, " and "+separatorOption(d.Sep)
		}
	}
	if table == nil {
		return ""
	}
	return s.skipTo(table[0]) + advice
}

// belowTitle returns the records from where those of one width begin, after a first of another.
func (s sample) belowTitle(d scan.Dialect) []shape {
	shapes, _ := s.shapes(d, sampleRecords)
	if len(shapes) < 2 {
		return nil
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
		return nil
	}
	// Row names, and separators that end records, also leave a header one field short.
	if s.Header && first == 1 && width > 2 && shapes[0].fields == width-1 && !s.startsWithNames(shapes[1:]) {
		return nil
	}
	return shapes[first:]
}

// startsWithNames reports a record of names only, above records that all hold numbers.
func (s sample) startsWithNames(table []shape) bool {
	return len(table) > 1 && table[0].count(s.looksLikeAName) == table[0].fields &&
		all(table[1:min(len(table), headRecords)], func(r shape) bool { return r.count(s.looksNumeric) > 0 })
}

// paddedTitle recognises what spreadsheets save at the table's width: a title in the first cell,
// or an empty row.
func (s sample) paddedTitle() string {
	shapes, _ := s.shapes(s.dialect, sampleRecords)
	isTitle := func(r shape) bool { return r.filled == 1 && r.fields > 1 && r.text[0] != s.dialect.Sep }
	first := slices.IndexFunc(shapes, func(r shape) bool { return !isTitle(r) })
	if !s.Header || s.ColNames != nil || first < 0 || shapes[first].filled < max(2, shapes[0].fields-1) {
		return ""
	}
	if first == 0 && (s.SkipEmptyRows || !shapes[0].afterEmpty) {
		return ""
	}
	return s.skipTo(shapes[first])
}

// spacesAfterSeparators recognises "a, b", where the spaces have become part of some values.
func (s sample) spacesAfterSeparators() string {
	shapes, _ := s.shapes(s.dialect, s.headLength())
	isSpaced := func(field []byte) bool { return bytes.HasPrefix(field, []byte(" ")) }
	keepsSpace := func(field []byte) bool {
		return isSpaced(field) && s.format.Number(s.bare(field)).Spelling == value.NotANumber
	}
	if s.StripWhite || len(shapes) < 2 || !all(shapes, func(r shape) bool { return r.count(isSpaced) >= max(r.fields-1, 1) }) ||
		all(shapes[1:], func(r shape) bool { return r.count(keepsSpace) == 0 }) {
		return ""
	}
	return "strip_white=True removes them"
}

func (s sample) skipTo(header shape) string {
	role := "the header"
	if !s.Header {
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

// cause gives the likely reason why records have the wrong shape.
func (s sample) cause() string { return cmp.Or(s.separatorLine(), s.otherSeparator(), s.title()) }

// warnings returns the one that best explains a head that could be read but looks wrong, if any does.
func (s sample) warnings(width int, rowNames bool) (warnings []string) {
	warn := func(what, why string) {
		if why != "" && warnings == nil {
			warnings = []string{fmt.Sprintf("%s %s; %s", s.path, what, why)}
		}
	}
	warn("was read with its first line as part of the table", s.separatorLine())
	warn("has at most one name in its header", s.paddedTitle())
	switch shapes, _ := s.shapes(s.dialect, 2); {
	case width == 1:
		warn("was read as one column", s.cause())
	case !rowNames || len(shapes) < 2:
	case s.ColNames != nil && shapes[0].fields == width:
		warn("was read with row names, as col_names has one name fewer than its header", "name every column in col_names")
	case width == 2:
		warn("was read as row names and one column, as its header has one field", cmp.Or(s.cause(), s.skipTo(shapes[1])))
	default:
		warn("was read with row names, as its header is one field short", s.title())
	}
	warn("has a space after each separator, which is kept in the values", s.spacesAfterSeparators())
	return warnings
}

// warnings are those about the head, and then those about rows without values.
func (j *job) warnings() []string {
	warnings := j.layout.Warnings
	if n := j.vacancies.Separators; n > 0 {
		warnings = append(warnings, fmt.Sprintf("%s has %s of separators only, read as missing values; skip_empty_rows=True drops them", j.subject(), counted(n, "row")))
	}
	if n := j.vacancies.Blanks; n > 0 && j.BlankLinesSkip {
		warnings = append(warnings, fmt.Sprintf("%s has %s of spaces only, read as rows; strip_white=True drops them", j.subject(), counted(n, "line")))
	}
	return warnings
}

func (j *job) subject() string {
	if files := j.layout.Files; len(files) > 1 {
		return fmt.Sprintf("the table in %s and %s", files[0].Path, counted(len(files)-1, "more file"))
	}
	return j.layout.Files[0].Path
}

// withHint adds a hint to an error about the text or the options.
func withHint(err error, hint string) error {
	if hint == "" || !fault.Is(err, fault.Parse) && !fault.Is(err, fault.Value) {
		return err
	}
	return fmt.Errorf("%w. Note that %s", err, hint)
}
