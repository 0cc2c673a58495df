package write

import (
	"cmp"
	"slices"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/apache/arrow/go/v15/arrow"

	"rankwise/core/fault"
	"rankwise/core/group"
	"rankwise/core/rows"
)

// Options says where and how to write. Start from Defaults; Table checks every value.
type Options struct {
	// Call is the name by which messages know the write.
	Call   string `json:"call"`
	File   string `json:"file"`
	Append bool   `json:"append"`

	Quote bool `json:"quote"`
	// QuoteColumns, unless nil, are the only text columns that Quote applies to.
	QuoteColumns []string `json:"quote_columns"`
	QMethod      string   `json:"qmethod"` // "escape" or "double"
	Sep          string   `json:"sep"`
	EOL          string   `json:"eol"`
	NA           string   `json:"na"`
	Dec          string   `json:"dec"`

	Header   bool     `json:"header"`
	ColNames []string `json:"col_names"` // nil takes the schema's

	// ForSpreadsheet adds a byte order mark, and keeps text from running as a formula.
	ForSpreadsheet bool `json:"for_spreadsheet"`

	// Threads is how many goroutines this rank may use. It alone may differ between ranks.
	Threads int `json:"threads"`
}

// Defaults are the options of write_table.
func Defaults() Options {
	return Options{Call: "write_table", Quote: true, QMethod: "escape", Sep: " ", EOL: "\n", NA: "NA", Dec: ".", Header: true}
}

// call lists what all ranks must share.
func (o Options) call(schema *arrow.Schema) group.Call {
	return group.Call{Name: o.Call, Args: []group.Arg{
		group.Text("file", o.File),
		group.Any("append", o.Append),
		group.Any("quote", o.Quote),
		group.Text("quote columns", list(o.QuoteColumns)),
		group.Text("qmethod", o.QMethod),
		group.Text("sep", strconv.Quote(o.Sep)),
		group.Text("eol", strconv.Quote(o.EOL)),
		group.Text("na", strconv.Quote(o.NA)),
		group.Text("dec", strconv.Quote(o.Dec)),
		group.Any("col_names", o.Header),
		group.Text("col_names list", list(o.ColNames)),
		group.Any("for_spreadsheet", o.ForSpreadsheet),
		group.Text("data with the columns", rows.Describe(schema)),
	}}
}

// step names a later agreement of the same write.
func (o Options) step(name string) group.Call { return group.Call{Name: o.Call + ": " + name} }

// check refuses options under which the file could not be split into its values again.
func (o Options) check(schema *arrow.Schema) error {
	inValues := func(r rune) bool { return unicode.IsLetter(r) || unicode.IsDigit(r) || strings.ContainsRune(`"+-`, r) }
	switch {
	case o.File == "":
		return fault.New(fault.Value, "file is empty; give the path to write")
	case o.QMethod != "escape" && o.QMethod != "double":
		return fault.New(fault.Value, `qmethod must be "escape" or "double", not %q`, o.QMethod)
	case len(o.Dec) != 1 || o.Dec[0] >= utf8.RuneSelf || strings.ContainsFunc(o.Dec, inValues) || strings.ContainsFunc(o.Dec, unicode.IsSpace):
		return fault.New(fault.Value, `dec must be one ASCII mark such as "." or ",", not %q`, o.Dec)
	case o.Sep == "" || strings.ContainsFunc(o.Sep, inValues) || strings.ContainsAny(o.Sep, "\r\n"):
		return fault.New(fault.Value, "sep must not be empty, nor hold a letter, digit, sign, quote or line end: got %q", o.Sep)
	case strings.Contains(o.Sep, o.Dec):
		return fault.New(fault.Value, "sep and dec are both %q, so numbers would be split; change one of them", o.Dec)
	case o.EOL == "":
		return fault.New(fault.Value, `eol must not be empty; use "\n" or "\r\n"`)
	case strings.Contains(o.NA, o.Sep) || strings.ContainsAny(o.NA, "\r\n"):
		return fault.New(fault.Value, "na must not hold the separator or a line end: got %q", o.NA)
	case o.ForSpreadsheet && (!o.Quote || o.QuoteColumns != nil || o.QMethod != "double"):
		return fault.New(fault.Value, `for_spreadsheet needs quote=True and qmethod="double", or part of a string could still become a formula`)
	case schema.NumFields() == 0:
		return fault.New(fault.Value, "the data has no columns on any rank, so there is nothing to write")
	case o.ColNames != nil && len(o.ColNames) != schema.NumFields():
		return fault.New(fault.Value, "col_names has %d names, but the data has %d columns", len(o.ColNames), schema.NumFields())
	}
	if unknown := slices.IndexFunc(o.QuoteColumns, func(name string) bool { return !schema.HasField(name) }); unknown >= 0 {
		return fault.New(fault.Value, "quote names %q, which is not a column of the data", o.QuoteColumns[unknown])
	}
	return cmp.Or(checkName(o.File), checkTypes(schema, o.Sep))
}

// header gives the names under which the columns are written.
func (o Options) header(schema *arrow.Schema) []string {
	if o.ColNames != nil {
		return o.ColNames
	}
	names := make([]string, schema.NumFields())
	for i := range names {
		names[i] = schema.Field(i).Name
	}
	return names
}

func list(names []string) string {
	if names == nil {
		return "None"
	}
	quoted := make([]string, len(names))
	for i, name := range names {
		quoted[i] = strconv.Quote(name)
	}
	return "[" + strings.Join(quoted, ", ") + "]"
}
