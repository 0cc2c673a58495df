package read

import (
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/goccy/go-json"

	"rankwise/core/fault"
	"rankwise/core/group"
	"rankwise/core/rows"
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
	record    int
	rankShare int64 // the least that is worth giving a rank
	thread    int64 // or a thread
	// cuts, if set, are where the ranks' shares begin, in place of even ones.
	cuts []int64
}

var defaultSizes = sizes{block: 128 << 10, batch: 256 << 20, record: MaxRecordBytes, rankShare: 4 << 10, thread: 256 << 10}

// settings are checked options, in the form that the other packages take.
type settings struct {
	Options
	sizes    sizes
	dialect  scan.Dialect
	format   value.Format
	encoding source.Encoding
	kernel   *scan.Kernel
	method   rows.Method
}

func newSettings(o Options, z sizes) (s *settings, err error) {
	s = &settings{Options: o, sizes: z}
	s.Threads = max(o.Threads, 1)
	if s.dialect, err = o.dialect(); err != nil {
		return nil, err
	}
	if s.format, err = o.numberFormat(); err != nil {
		return nil, err
	}
	if s.encoding, err = source.ParseEncoding(o.FileEncoding); err != nil {
		return nil, err
	}
	if s.kernel, err = scan.Choose(o.Kernel); err != nil {
		return nil, err
	}
	if s.method, err = rows.ParseMethod("balance_method", o.BalanceMethod); err != nil {
		return nil, err
	}
	if err := o.checkClasses(); err != nil {
		return nil, err
	}
	return s, o.checkSelection()
}

func badOption(format string, args ...any) error { return fault.New(fault.Value, format, args...) }

func isASCIICharacter(s string) bool { return len(s) == 1 && s[0] < utf8.RuneSelf }

func (o *Options) fills() bool {
	if o.Fill == nil {
		return !o.BlankLinesSkip
	}
	return *o.Fill
}

func (o *Options) dialect() (scan.Dialect, error) {
	d := scan.Dialect{
		Whitespace: o.Sep == "", Comment: o.CommentChar, Escapes: o.AllowEscapes, StripWhite: o.StripWhite,
		KeepBlankLines: !o.BlankLinesSkip, SkipEmptyRows: o.SkipEmptyRows, Fill: o.fills(), Flush: o.Flush,
	}
	if o.Sep != "" {
		if !isASCIICharacter(o.Sep) {
			return d, badOption(`sep must be one ASCII character, or "" for runs of spaces and tabs, not %q`, o.Sep)
		}
		d.Sep = o.Sep[0]
	}
	if o.CommentChar != "" && !isASCIICharacter(o.CommentChar) {
		return d, badOption(`comment_char must be one ASCII character, or "" for none, not %q`, o.CommentChar)
	}
	for _, quote := range o.Quote {
		if !slices.Contains(d.Quotes, string(quote)) {
			d.Quotes = append(d.Quotes, string(quote))
		}
	}

	roles := map[rune]string{'\n': "a line end", '\r': "a line end"}
	if o.AllowEscapes {
		roles['\\'] = "the escape of allow_escapes"
	}
	for _, option := range []struct{ name, characters string }{
		{"sep", o.Sep}, {"comment_char", o.CommentChar}, {"quote", strings.Join(d.Quotes, "")},
	} {
		for _, c := range option.characters {
			if role, taken := roles[c]; taken {
				return d, badOption("%s cannot hold %q, which is already %s", option.name, c, role)
			}
			roles[c] = option.name
		}
		roles[' '], roles['\t'] = "a blank", "a blank"
	}
	return d, nil
}

func (o *Options) numberFormat() (value.Format, error) {
	const numerals = "0123456789+-eE"
	switch {
	case !isASCIICharacter(o.Dec) || strings.Contains(numerals+"xX \t\n\v\f\r", o.Dec):
		return value.Format{}, badOption("dec must be one ASCII character that is neither whitespace nor otherwise part of a number, not %q", o.Dec)
	case utf8.RuneCountInString(o.Thousands) > 1 || strings.ContainsAny(o.Thousands, numerals):
		return value.Format{}, badOption(`thousands must be "" or one character that is not otherwise part of a number, not %q`, o.Thousands)
	case o.Thousands == o.Dec:
		return value.Format{}, badOption("thousands and dec must differ, but both are %q", o.Dec)
	}
	return value.Format{Dec: o.Dec[0], Thousands: o.Thousands}, nil
}

func (o *Options) checkSelection() error {
	switch {
	case len(o.Files) == 0:
		return badOption("file is an empty list; name at least one file")
	case o.Skip < 0:
		return badOption("skip must not be negative, but is %d", o.Skip)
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
		{"fill", o.fills()}, {"flush", o.Flush},
		{"strip_white", o.StripWhite}, {"skip_empty_rows", o.SkipEmptyRows}, {"allow_escapes", o.AllowEscapes},
		{"file_encoding", strings.ToUpper(o.FileEncoding)}, {"col_names", o.ColNames}, {"check_names", o.CheckNames},
		{"col_classes", o.classesAsGiven()}, {"columns", o.Columns},
		{"read_method", o.ReadMethod}, {"balance_method", o.BalanceMethod},
	} {
		text, _ := json.MarshalWithOption(option.value, json.DisableHTMLEscape()) // none of these types can fail
		call.Args = append(call.Args, group.Text(option.name, string(text)))
	}
	call.Args = append(call.Args, group.Text("rows", rows))
	return call
}

// step names a later agreement of the same read.
func (o *Options) step(name string) group.Call { return group.Call{Name: o.Call + ": " + name} }
