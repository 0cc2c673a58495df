package read

import (
	"bytes"
	"cmp"
	"fmt"
	"slices"

	"rankwise/core/fault"
	"rankwise/core/table/column"
	"rankwise/core/table/scan"
	"rankwise/core/table/value"
)

// Hints tell the user when a file looks as if it was saved in another way than the options say.
// They never change the result.

func all[T any](items []T, test func(T) bool) bool {
	return !slices.ContainsFunc(items, func(item T) bool { return !test(item) })
}

// otherSeparator names the usual separator, if any, that splits the head evenly into most fields.
func (s sample) otherSeparator() string {
	ours, sound := s.records(s.dialect, s.headLength())
	oneColumn := sound && len(ours) > 0 && all(ours, func(r record) bool { return r.fields == 1 })
	best, most := byte(0), 1
	for _, other := range s.others() {
		sep, fields := other.dialect.Sep, s.evenWidth(other.dialect)
		if oneColumn && ours[0].count(scan.Field.Quoted) == 0 {
			if n := bytes.Count(ours[0].text, []byte{sep}); all(ours, func(r record) bool { return bytes.Count(r.text, []byte{sep}) == n }) {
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

// cutNumbers recognises decimal commas that were taken for separators, as below "Name;Price, EUR".
func (s sample) cutNumbers() string {
	if s.Sep != nil || s.choice.Sep != "," || !bytes.ContainsAny(s.text, ";\t") {
		return ""
	}
	for _, other := range s.others() {
		if s.evenWidth(other.dialect) < 2 {
			continue
		}
		data, _ := other.records(other.dialect, sampleRecords)
		if s.Header {
			data = data[1:]
		}
		if slices.Contains(other.numberColumns(data), commaNumbers) {
			return fmt.Sprintf(`if split at %q it has numbers with decimal commas: pass %s; or pass sep="," if it was read rightly`, other.choice.Sep, separatorOption(other.dialect.Sep))
		}
	}
	return ""
}

// evenWidth returns how many fields each record of the head has in a dialect, or 0 if they differ.
func (s sample) evenWidth(d scan.Dialect) int {
	sampled, sound := s.records(d, s.headLength())
	if !sound || len(sampled) == 0 {
		return 0
	}
	width := sampled[len(sampled)-1].fields
	if s.Header && width > 2 && sampled[0].fields == width-1 {
		sampled = sampled[1:] // row names
	}
	if !all(sampled, func(r record) bool { return r.fields == width }) {
		return 0
	}
	return width
}

// separatorInHeader names a usual separator that splits the header, if the user named none.
func (s sample) separatorInHeader() string {
	for _, other := range s.others() {
		if header, _ := s.records(other.dialect, 1); s.Header && s.Sep == nil && len(header) > 0 && header[0].fields > 1 {
			return fmt.Sprintf("its header has %d fields if split at %q, but the first records do not: if that is the separator, pass %s",
				header[0].fields, other.choice.Sep, separatorOption(other.dialect.Sep))
		}
	}
	return ""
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
	if string(match[1]) != s.choice.Sep {
		hint += " and " + separatorOption(match[1][0])
	}
	return hint
}

// title says where the table begins, if that is below a title, and perhaps with another separator.
func (s sample) title() string {
	table, advice := s.belowTitle(s.dialect), ""
	for _, separated := range s.others() {
		d := separated.dialect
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
func (s sample) belowTitle(d scan.Dialect) []record {
	sampled, _ := s.records(d, sampleRecords)
	if len(sampled) < 2 {
		return nil
	}
	// Titles and footers are mostly one field, so the table's is the most frequent other width.
	records, width := map[int]int{}, 1
	for _, r := range sampled[1:] {
		if records[r.fields]++; r.fields > 1 && (width == 1 || records[r.fields] >= records[width]) {
			width = r.fields
		}
	}
	first := slices.IndexFunc(sampled, func(r record) bool { return r.fields == width })
	if first == 0 || records[width] < min(2, len(sampled)-1) || 3*records[width] < 2*(len(sampled)-first) {
		return nil
	}
	// Row names, and separators that end records, also leave a header one field short.
	if s.Header && first == 1 && width > 2 && sampled[0].fields == width-1 && !s.startsWithNames(sampled[1:]) {
		return nil
	}
	return sampled[first:]
}

// startsWithNames reports a record of names only, above records that all hold numbers.
func (s sample) startsWithNames(table []record) bool {
	return len(table) > 1 && s.countCells(table[0], s.looksLikeAName) == table[0].fields &&
		all(table[1:min(len(table), headRecords)], func(r record) bool { return s.countCells(r, looksNumeric) > 0 })
}

// paddedTitle recognises what spreadsheets save at the table's width: a title in the first cell,
// or an empty row.
func (s sample) paddedTitle() string {
	sampled, _ := s.records(s.dialect, sampleRecords)
	isTitle := func(r record) bool {
		return r.used == 1 && r.fields > 1 && s.countCells(r, column.LooksLikeANumber) == 0
	}
	first := slices.IndexFunc(sampled, func(r record) bool { return !isTitle(r) })
	if !s.Header || s.ColNames != nil || first < 0 || sampled[first].filled < max(2, sampled[0].fields-1) {
		return ""
	}
	if first == 0 && (s.SkipEmptyRows || !sampled[0].afterEmpty) {
		return ""
	}
	return s.skipTo(sampled[first])
}

// spacesAfterSeparators recognises "a, b", where the spaces have become part of some values.
func (s sample) spacesAfterSeparators() string {
	sampled, _ := s.records(s.dialect, s.headLength())
	keepsSpace := func(r record) bool {
		return r.count(func(f scan.Field) bool {
			text := f.In(r.text)
			return bytes.HasPrefix(text, []byte(" ")) && !column.LooksLikeANumber(value.Trim(text))
		}) > 0
	}
	if s.choice.StripWhite || len(sampled) < 2 || !all(sampled, record.hasSpaceAfterSeparators) || !slices.ContainsFunc(sampled[1:], keepsSpace) {
		return ""
	}
	return "strip_white=True removes them"
}

func (s sample) skipTo(header record) string {
	role := "the header"
	if !s.Header {
		role = "the start of the table"
	}
	return fmt.Sprintf("line %d (%s) looks like %s: if what is above it is a title, pass skip=%d",
		header.line, header.excerpt(), role, header.line-1)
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
	switch sampled, _ := s.records(s.dialect, 2); {
	case width == 1:
		warn("was read as one column", cmp.Or(s.cause(), s.separatorInHeader()))
	case !rowNames || len(sampled) < 2:
	case s.ColNames != nil && sampled[0].fields == width:
		warn("was read with row names, as col_names has one name fewer than its header", "name every column in col_names")
	case width == 2:
		warn("was read as row names and one column, as its header has one field", cmp.Or(s.cause(), s.skipTo(sampled[1])))
	default:
		warn("was read with row names, as its header is one field short", s.title())
	}
	warn("was split at its commas", s.cutNumbers())
	warn("has a space after each separator, which is kept in the values", s.spacesAfterSeparators())
	return warnings
}

// withHint adds a hint to an error about the text or the options.
func withHint(err error, hint string) error {
	if hint == "" || !fault.Is(err, fault.Parse) && !fault.Is(err, fault.Value) {
		return err
	}
	return fmt.Errorf("%w. Note that %s", err, hint)
}
