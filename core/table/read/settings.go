package read

import (
	"cmp"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/goccy/go-json"

	"rankwise/core/fault"
	"rankwise/core/group"
	"rankwise/core/rows"
	"rankwise/core/table/column"
	"rankwise/core/table/scan"
	"rankwise/core/table/source"
	"rankwise/core/table/value"
)

// The limits on a table. Text past them is refused.
const (
	MaxColumns     = scan.MaxFields
	MaxRecordBytes = 1 << 30
)

// sizes says how the work is cut up. Tests make them tiny.
type sizes struct {
	block     int   // text scanned and converted at once, which should stay in the cache
	batch     int64 // text behind one batch; with the longest record, its strings stay below 2 GiB
	passing   int64 // likewise, where most batches are dropped after their evidence is taken
	record    int
	rankShare int64 // the least that is worth giving a rank
	thread    int64 // or a thread
	// cuts, if set, are where the ranks' shares begin, in place of even ones.
	cuts []int64
	// kernel, if set, runs in place of the named one. A name reaches only the widest of its forms.
	kernel *scan.Kernel
}

var defaultSizes = sizes{block: 128 << 10, batch: 256 << 20, passing: 8 << 20, record: MaxRecordBytes, rankShare: 4 << 10, thread: 256 << 10}

// settings are checked options, in the form that the other packages take.
type settings struct {
	Options
	sizes    sizes
	choice   choice
	dialect  scan.Dialect
	syntax   column.Syntax
	types    map[string]column.Type   // by class
	layouts  map[string]*value.Layout // by date format
	encoding source.Encoding
	kernel   *scan.Kernel
	method   rows.Method
}

func newSettings(o Options, z sizes) (s *settings, err error) {
	s = &settings{Options: o, sizes: z}
	s.Threads = max(o.Threads, 1)
	if s.dialect.Quotes, err = o.checkCharacters(); err != nil {
		return nil, err
	}
	if err = o.checkMarks(); err != nil {
		return nil, err
	}
	if s.encoding, err = source.ParseEncoding(o.FileEncoding); err != nil {
		return nil, err
	}
	if s.kernel, err = scan.Choose(o.Kernel); err != nil {
		return nil, err
	}
	s.kernel = cmp.Or(z.kernel, s.kernel)
	if s.method, err = rows.ParseMethod("balance_method", o.BalanceMethod); err != nil {
		return nil, err
	}
	if err := s.parseClasses(); err != nil {
		return nil, err
	}
	return s.with(o.givenChoice()), o.checkSelection()
}

// with returns the settings under another choice.
func (s settings) with(c choice) *settings {
	keepBlankLines := !valueOr(s.BlankLinesSkip, true)
	s.choice = c
	s.dialect = scan.Dialect{
		Whitespace: c.Sep == "", Quotes: s.dialect.Quotes, Comment: s.CommentChar, Escapes: s.AllowEscapes,
		StripWhite: c.StripWhite, SpacesAreBlank: c.SpacesAreBlank, KeepBlankLines: keepBlankLines, SkipEmptyRows: s.SkipEmptyRows,
		Fill: valueOr(s.Fill, false), FillBlankLines: keepBlankLines && s.Fill == nil, Flush: s.Flush,
	}
	if c.Sep != "" {
		s.dialect.Sep = c.Sep[0]
	}
	thousands := valueOr(s.Thousands, "")
	s.syntax = column.Syntax{
		Format: value.Format{Dec: c.Dec, Thousands: thousands}, NAStrings: s.NAStrings,
		OpenThousands: s.Thousands == nil, ChosenDec: s.Dec == nil && thousands != "," && thousands != ".", OpenDec: c.OpenDec,
		ParseDates: s.ParseDates || s.DateFormat != nil && !s.declaresTimes(), QuotesMeanText: c.QuotesMeanText && s.NAStrings == nil,
	}
	return &s
}

func (s *settings) declaresTimes() bool {
	for _, t := range s.types {
		if t.Kind.IsTime() {
			return true
		}
	}
	return false
}

func badOption(format string, args ...any) error { return fault.New(fault.Value, format, args...) }

func isASCIICharacter(s string) bool { return len(s) == 1 && s[0] < utf8.RuneSelf }

// checkCharacters checks those that give a file its structure, and returns the quotes.
func (o *Options) checkCharacters() (quotes []string, err error) {
	sep := valueOr(o.Sep, o.DefaultSep)
	if sep != "" && !isASCIICharacter(sep) {
		return nil, badOption(`sep must be one ASCII character, or "" for runs of spaces and tabs, not %q`, sep)
	}
	if o.CommentChar != "" && !isASCIICharacter(o.CommentChar) {
		return nil, badOption(`comment_char must be one ASCII character, or "" for none, not %q`, o.CommentChar)
	}
	for _, quote := range o.Quote {
		if !slices.Contains(quotes, string(quote)) {
			quotes = append(quotes, string(quote))
		}
	}

	roles := map[rune]string{'\n': "a line end", '\r': "a line end"}
	if o.AllowEscapes {
		roles['\\'] = "the escape of allow_escapes"
	}
	for _, option := range []struct{ name, characters string }{
		{"sep", sep}, {"comment_char", o.CommentChar}, {"quote", strings.Join(quotes, "")},
	} {
		for _, c := range option.characters {
			if role, taken := roles[c]; taken {
				return nil, badOption("%s cannot hold %q, which is already %s", option.name, c, role)
			}
			roles[c] = option.name
		}
		roles[' '], roles['\t'] = "a blank", "a blank"
	}
	return quotes, nil
}

func (o *Options) checkMarks() error {
	const numerals = "0123456789+-eE"
	switch dec, thousands := valueOr(o.Dec, "."), valueOr(o.Thousands, ""); {
	case !isASCIICharacter(dec) || strings.Contains(numerals+"xX \t\n\v\f\r", dec):
		return badOption("dec must be one ASCII character that is neither whitespace nor otherwise part of a number, not %q", dec)
	case utf8.RuneCountInString(thousands) > 1 || strings.ContainsAny(thousands, numerals):
		return badOption(`thousands must be "" or one character that is not otherwise part of a number, not %q`, thousands)
	case o.Dec != nil && thousands == dec:
		return badOption("thousands and dec must differ, but both are %q", dec)
	}
	return nil
}

func (o *Options) checkSelection() error {
	switch {
	case len(o.Files) == 0:
		return badOption("file is an empty list; name at least one file")
	case valueOr(o.Skip, 0) < 0:
		return badOption("skip must not be negative, but is %d", *o.Skip)
	case o.UnionByName && (!o.Header || o.ColNames != nil):
		return badOption("union_by_name goes by the files' headers, so it needs header=True and no col_names")
	case o.Filename != nil && (*o.Filename == "" || !scan.IsText([]byte(*o.Filename))):
		return badOption("filename must be the name of a column to add, not %q", *o.Filename)
	case valueOr(o.BatchBytes, 1) < 1:
		return badOption("batch_bytes must be positive, but is %d", *o.BatchBytes)
	case o.BatchBytes != nil && o.Rows != nil:
		return badOption("rows cannot be given with batch_bytes")
	case o.ColNames != nil && (len(o.ColNames) == 0 || len(o.ColNames) > MaxColumns):
		return badOption("col_names must have from 1 to %d names, not %d", MaxColumns, len(o.ColNames))
	case slices.ContainsFunc(o.ColNames, func(name string) bool { return !scan.IsText([]byte(name)) }):
		return badOption("col_names must be text with no NUL")
	case o.Columns != nil && len(o.Columns) == 0:
		return badOption("columns is an empty list; name at least one column, or pass None for all")
	case o.ReadMethod != "gbd" && o.ReadMethod != "common":
		return badOption(`read_method must be "gbd" or "common", not %q`, o.ReadMethod)
	case o.Rows != nil && o.ReadMethod == "common":
		return badOption(`rows cannot be given with read_method="common", which gives every rank all rows`)
	case o.Rows != nil && (o.Rows[0] < 0 || o.Rows[0] > o.Rows[1]):
		return badOption("rows must be (start, stop) with 0 <= start <= stop, not (%d, %d)", o.Rows[0], o.Rows[1])
	}
	return nil
}

// call lists the options on which ranks must agree.
func (o *Options) call() group.Call {
	call := group.Call{Name: o.Call}
	rows := "None"
	if o.Rows != nil {
		rows = "(start, stop)"
	}
	for _, option := range []struct {
		name  string
		value any
	}{
		{"file", o.Files}, {"header", o.Header}, {"sep", o.Sep}, {"quote", o.Quote}, {"dec", o.Dec},
		{"thousands", o.Thousands}, {"comment_char", o.CommentChar}, {"na_strings", o.NAStrings},
		{"skip", o.Skip}, {"nrows", max(o.NRows, -1)}, {"blank_lines_skip", o.BlankLinesSkip},
		{"fill", o.Fill}, {"flush", o.Flush},
		{"strip_white", o.StripWhite}, {"skip_empty_rows", o.SkipEmptyRows}, {"allow_escapes", o.AllowEscapes},
		{"file_encoding", strings.ToUpper(o.FileEncoding)}, {"col_names", o.ColNames}, {"check_names", o.CheckNames},
		{"col_classes", o.classesAsGiven()}, {"columns", o.Columns},
		{"parse_dates", o.ParseDates}, {"date_format", o.DateFormat}, {"date_format by column", o.DateFormatByName},
		{"union_by_name", o.UnionByName}, {"filename", o.Filename}, {"batch_bytes", o.BatchBytes}, {"default_sep", o.DefaultSep},
		{"read_method", o.ReadMethod}, {"balance_method", o.BalanceMethod},
	} {
		text, _ := json.MarshalWithOption(option.value, json.DisableHTMLEscape()) // none of these types can fail
		if string(text) == "null" {
			text = []byte("None")
		}
		call.Args = append(call.Args, group.Text(option.name, string(text)))
	}
	call.Args = append(call.Args, group.Text("rows", rows))
	return call
}

// step names a later agreement of the same read.
func (o *Options) step(name string) group.Call { return group.Call{Name: o.Call + ": " + name} }
