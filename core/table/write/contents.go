package write

import (
	"bytes"
	"cmp"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/apache/arrow/go/v15/arrow"

	"rankwise/core/fault"
	numbers "rankwise/core/table/column"
	"rankwise/core/table/source"
)

// longestHead bounds how much of a file is searched for its header.
const longestHead = 64 << 20

// checkedHead is how much of a file is checked for its encoding and decimal mark.
// To check all would make many appends quadratic.
const checkedHead = 64 << 10

// contents is what appended rows must fit. Its zero value is that of a new file.
type contents struct {
	HasText      bool
	HasRecords   bool // more than comments and blank lines
	OpenLine     bool // the last line has no end
	CRLF         bool
	QuotedHeader bool
	Order        []int // the data's column for each of the header's names; nil without a header
}

// inspect reads the first record of a file and the end of its last.
func inspect(path string, schema *arrow.Schema, o Options, poll func() error) (c contents, err error) {
	file, err := source.Describe(path)
	if err != nil {
		return c, err
	}
	end, err := source.EndOf(file, poll)
	if end.Padded {
		return c, fault.New(fault.Value, "cannot append to %s: zeros follow its archive, and would hide the new rows; compress it afresh", o.File)
	}
	last := end.Last
	if err != nil || last < 0 {
		return c, err
	}
	c.HasText, c.OpenLine = true, last != '\n' && last != '\r' && last != int(o.EOL[len(o.EOL)-1])
	cursor, err := source.Open(source.Range{File: file, To: file.Size}, source.Encoding{}, func(int64) error { return poll() })
	if fault.Is(err, fault.Parse) {
		return c, fault.New(fault.Value, "cannot append to %s: it is in UTF-16, and the writers write UTF-8; write the whole table again", o.File)
	} else if err != nil {
		return c, err
	}
	defer cursor.Close()

	if err := cursor.Fill(checkedHead); err != nil {
		return c, err
	}
	names, checked := o.header(schema), cursor.Position
	for {
		r, err := peek(cursor, o)
		if err == nil && r.size == 0 && len(cursor.Text()) > 0 {
			err = fault.New(fault.Value, "cannot append to %s: its first line does not end within %d bytes", o.File, longestHead)
		}
		if err != nil || r.size == 0 {
			return c, err
		}
		fresh := cursor.Text()[max(checked-cursor.Position, 0):]
		fresh = fresh[:bytes.LastIndexAny(fresh, "\r\n")+1]
		if checked = max(checked, cursor.Position) + int64(len(fresh)); !utf8.Valid(fresh) {
			return c, fault.New(fault.Value, "cannot append to %s: it is not in UTF-8, which the writers write; read it with encoding=, and write the whole table again", o.File)
		}
		line := cursor.Text()[:r.size]
		c.CRLF, c.Order = bytes.HasSuffix(line, []byte("\r\n")), matchNames(r.fields, names)
		if trimmed := bytes.TrimSpace(line); c.Order == nil && (len(trimmed) == 0 || trimmed[0] == '#') {
			// A comment ends with its line, whatever quotes it holds.
			cursor.Advance(min(r.size, bytes.IndexByte(append(line[:r.size:r.size], '\n'), '\n')+1))
			continue
		}
		c.HasRecords, c.QuotedHeader = true, c.Order != nil && line[0] == '"'
		if c.Order == nil && (o.Header || !isRow(r.fields, names, schema, o.NA)) {
			return c, fault.New(fault.Value, "cannot append to %s: split at %q, its first line has the columns %s, but the data has %s; rename or select the data's columns to match",
				o.File, o.Sep, shortList(r.fields), shortList(names))
		}
		var tooWide error
		if c.Order != nil {
			cursor.Advance(r.size)
			tooWide = checkNoRowNames(cursor, schema, o)
		}
		return c, cmp.Or(checkDecimalMark(cursor, schema, c.Order, o), tooWide)
	}
}

// peek gives the record at the cursor; one of no size at the end, or if it is longer than longestHead.
func peek(cursor *source.Cursor, o Options) (record, error) {
	for {
		if r, complete := firstRecord(cursor.Text(), cursor.Last, o); complete {
			return r, nil
		} else if len(cursor.Text()) > longestHead {
			return record{}, nil
		}
		if err := cursor.Extend(longestHead); err != nil {
			return record{}, err
		}
	}
}

// checkNoRowNames refuses a file whose first row is one field longer than its header: no reader
// could line the new rows up with it.
func checkNoRowNames(cursor *source.Cursor, schema *arrow.Schema, o Options) error {
	if (!o.Quote || o.QuoteColumns != nil) && slices.ContainsFunc(schema.Fields(), isText) {
		return nil // the row may be an earlier call's, with the separator in an unquoted string
	}
	r, err := peek(cursor, o)
	width := schema.NumFields()
	// read_table does not split a comment, or text in single quotes.
	isOpaque := func(field string) bool { return strings.IndexAny(field, "#'") == 0 }
	if err != nil || len(r.fields) != width+1 || r.fields[width] == "" || slices.ContainsFunc(r.fields, isOpaque) {
		return err
	}
	return fault.New(fault.Value, "cannot append to %s: split at %q, its first row has one more field than its header, as with R's row names; read it, and write the whole table again", o.File, o.Sep)
}

// checkDecimalMark refuses to add fractions to a file whose first rows have only another mark than o.Dec.
func checkDecimalMark(cursor *source.Cursor, schema *arrow.Schema, order []int, o Options) error {
	fields := schema.Fields()
	if !slices.ContainsFunc(fields, func(f arrow.Field) bool { return hasFractions(f.Type) }) {
		return nil
	}
	var other string
	for start := cursor.Position; cursor.Position < start+checkedHead; {
		r, err := peek(cursor, o)
		if err != nil {
			return err
		} else if r.size == 0 {
			break
		}
		cursor.Advance(r.size)
		harmless := o.Dec + o.Sep                   // what holds the separator was quoted, as "1,200" is
		if len(fields) == 1 && len(r.fields) == 2 { // write_csv2's decimal comma is write_csv's separator
			r.fields, harmless = []string{strings.Join(r.fields, o.Sep)}, o.Dec
		} else if len(r.fields) != len(fields) {
			continue
		}
		for i, field := range r.fields {
			if order != nil {
				i = order[i]
			}
			if kindOf(fields[i].Type) != numberKind && fields[i].Type.ID() != arrow.NULL {
				continue
			}
			switch mark := numbers.DecimalMark([]byte(field)); {
			case mark == o.Dec[0]:
				return nil
			case mark != 0:
				other = field
			case other == "" && hasFractions(fields[i].Type) && strings.ContainsAny(field, ".,") && !strings.ContainsAny(field, harmless) && numbers.LooksLikeANumber([]byte(field)):
				other = field // 1,125 could be a thousand, but beside 2.5 no reader could tell
			}
		}
	}
	if other == "" {
		return nil
	}
	return fault.New(fault.Value, "cannot append to %s: it has numbers such as %s, and the new rows would have the decimal mark %q; use write_table with the file's sep and dec, or write the whole table again", o.File, other, o.Dec)
}

// A record is a line of a file, split as the options would have joined it.
type record struct {
	fields []string
	size   int // with its line end
}

// firstRecord reports false if more text is needed. The readers' scanner would not do, as a
// writer's separator and line end may be any text.
func firstRecord(text []byte, last bool, o Options) (r record, complete bool) {
	var field []byte
	inQuotes, wasQuoted, spaced := false, false, o.Sep == " "
	finish := func() {
		if !wasQuoted {
			field = bytes.TrimSpace(field)
		}
		if len(field) > 0 || wasQuoted || !spaced || o.NA == "" {
			r.fields = append(r.fields, string(field))
		}
		field, wasQuoted = field[:0], false
	}
	skip := func(prefix string) bool {
		found := bytes.HasPrefix(text[r.size:], []byte(prefix))
		r.size += len(prefix) * oneIf(found)
		return found
	}
	for r.size < len(text) {
		switch {
		case inQuotes && (skip(`""`) || o.QMethod == "escape" && skip(`\"`)):
			field = append(field, '"')
		case inQuotes && skip(`"`):
			inQuotes = false
		case !inQuotes && (skip("\r\n") || skip(o.EOL) || skip("\n") || skip("\r")):
			finish()
			return r, last || r.size < len(text) // an LF may follow a CR
		case !inQuotes && skip(o.Sep):
			finish()
		case !inQuotes && len(bytes.TrimSpace(field)) == 0 && skip(`"`):
			field, inQuotes, wasQuoted = field[:0], true, true
		default:
			field = append(field, text[r.size])
			r.size++
		}
	}
	finish()
	return r, last
}

// matchNames gives, for each field of a header, the column of that name; or nil if the names differ.
// A column may also go by the name that the readers give an empty or repeated one.
func matchNames(header, names []string) []int {
	if len(header) != len(names) {
		return nil
	}
	unused := map[string][]int{}
	for i, name := range names {
		unused[name] = append(unused[name], i)
	}
	order, repeats := make([]int, len(header)), map[string]int{}
	for place, field := range header {
		spellings := []string{field, field + "." + strconv.Itoa(repeats[field])}[:1+oneIf(repeats[field] > 0)]
		if repeats[field]++; field == "" {
			spellings = append(spellings, "V"+strconv.Itoa(place+1))
		} else if field[0] == '\'' && isFormula([]byte(field[1:])) {
			spellings = append(spellings, field[1:])
		}
		found := slices.IndexFunc(spellings, func(name string) bool { return len(unused[name]) > 0 })
		if found < 0 {
			return nil
		}
		name := spellings[found]
		order[place], unused[name] = unused[name][0], unused[name][1:]
	}
	return order
}

var valueOfKind = map[kind]*regexp.Regexp{
	boolKind:   regexp.MustCompile(`^(?i:t|f|true|false|0|1)$`),
	numberKind: regexp.MustCompile(`^[-+]?([.,]?\d|(?i:inf|infinity|nan)$)`),
	clockKind:  regexp.MustCompile(`^-?\d`),
}

// isRow reports whether a first line is a row of these columns, and so the file has no header.
func isRow(fields, names []string, schema *arrow.Schema, na string) bool {
	if len(fields) != len(names) {
		return false
	}
	isName := map[string]bool{}
	for _, name := range names {
		isName[strings.ToLower(name)] = true
	}
	for i, field := range fields {
		switch value := valueOfKind[kindOf(schema.Field(i).Type)]; {
		case field == "" || field == "NA" || field == na:
		case value == nil && isName[strings.ToLower(field)], value != nil && !value.MatchString(field):
			return false
		}
	}
	return true
}

func shortList(names []string) string {
	const most = 20
	if len(names) <= most {
		return list(names)
	}
	return list(names[:most]) + " and " + strconv.Itoa(len(names)-most) + " more"
}
