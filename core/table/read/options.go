// Package read reads delimited text into Arrow, each rank reading its own bytes.
//
// The grammar is that of R's read.table. docs/tables.md is the manual and docs/reader.md
// explains the design.
package read

import (
	"github.com/apache/arrow/go/v15/arrow"

	"rankwise/core/columns"
)

// Options says what to read and how. The zero value is not useful: start from Defaults. Where a
// pointer or NAStrings is nil, the reader chooses as docs/tables.md says.
type Options struct {
	// Call is the name by which messages know the read.
	Call string `json:"call"`
	// Files are paths or glob patterns, read as one table in this order.
	Files       []string `json:"files"`
	UnionByName bool     `json:"union_by_name"`
	// Filename is the name of a column to add, which names each row's file.
	Filename *string `json:"filename"`

	Header bool    `json:"header"`
	Sep    *string `json:"sep"` // "" splits on runs of spaces and tabs
	// DefaultSep stands for a nil Sep, unless it is a character and the file clearly has another.
	DefaultSep     string   `json:"default_sep"`
	Quote          string   `json:"quote"`
	Dec            *string  `json:"dec"`
	Thousands      *string  `json:"thousands"`
	CommentChar    string   `json:"comment_char"`
	NAStrings      []string `json:"na_strings"`
	Skip           *int64   `json:"skip"`
	NRows          int64    `json:"nrows"` // negative means all
	Fill           *bool    `json:"fill"`
	Flush          bool     `json:"flush"`
	StripWhite     *bool    `json:"strip_white"`
	BlankLinesSkip *bool    `json:"blank_lines_skip"`
	SkipEmptyRows  bool     `json:"skip_empty_rows"`
	AllowEscapes   bool     `json:"allow_escapes"`
	FileEncoding   string   `json:"file_encoding"`

	ColNames   []string `json:"col_names"` // nil takes the header's
	CheckNames *bool    `json:"check_names"`
	// ColClasses is recycled over the columns; a nil entry infers. ColClassesByName is the
	// other way to say it, keyed by final name.
	ColClasses       []*string          `json:"col_classes"`
	ColClassesByName map[string]*string `json:"col_classes_by_name"`
	ParseDates       bool               `json:"parse_dates"`
	DateFormat       *string            `json:"date_format"`
	DateFormatByName map[string]string  `json:"date_format_by_name"`
	// Columns are the final names of the columns to keep, in the order wanted; nil keeps all.
	Columns []string `json:"columns"`

	// BatchBytes is for Scan.
	BatchBytes *int64 `json:"batch_bytes"`

	ReadMethod    string `json:"read_method"`    // "gbd" or "common"
	BalanceMethod string `json:"balance_method"` // "block", "block0" or "block.cyclic"

	// The rest may differ between ranks.

	// Rows is this rank's own [start, stop) of the table's rows. All ranks give it or none.
	Rows *[2]int64 `json:"rows"`
	// Threads is how many goroutines this rank may use; below 1 means 1.
	Threads int `json:"threads"`
	// Kernel is "" for the best this CPU has, or the name of one of scan.Kernels.
	Kernel string `json:"kernel"`
	// Progress, if set, is called now and then on the calling goroutine with an estimate of
	// the whole job's bytes done, and their total.
	Progress func(done, total int64) `json:"-"`
}

// Defaults are the options of read_table.
func Defaults() Options {
	return Options{Call: "read_table", Quote: `"'`, CommentChar: "#", NRows: -1, ReadMethod: "gbd", BalanceMethod: "block"}
}

func valueOr[T any](given *T, otherwise T) T {
	if given == nil {
		return otherwise
	}
	return *given
}

// Result is one rank's part of a table.
type Result struct {
	Schema *arrow.Schema `json:"-"`
	// Batches hold this rank's rows in order. There is always at least one, perhaps empty.
	Batches []arrow.Record `json:"-"`

	Offset     int64    `json:"offset"`      // global index of this rank's first row
	GlobalRows int64    `json:"global_rows"` // rows of the whole table
	Files      []string `json:"files"`       // the files that were read
	Warnings   []string `json:"warnings"`    // the same on every rank
	Kernel     string   `json:"kernel"`      // the scanner that ran
	BytesRead  int64    `json:"bytes_read"`  // what this rank read from storage
}

// Release gives up the result's memory.
func (r *Result) Release() {
	columns.Release(r.Batches)
	r.Batches = nil
}
