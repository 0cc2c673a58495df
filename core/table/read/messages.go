package read

import (
	"cmp"
	"fmt"
	"strconv"
	"unicode/utf8"

	"rankwise/core/fault"
	"rankwise/core/table/column"
	"rankwise/core/table/scan"
)

func parseError(path string, line int64, problem string) *fault.Error {
	err := fault.New(fault.Parse, "%s, line %d: %s", path, line, problem)
	err.Path, err.Line = path, line
	return err
}

func counted[N int | int64](n N, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}

// excerpt quotes text for a message, cut short if it is long.
func excerpt[T string | []byte](text T) string {
	const longest = 60
	if len(text) <= longest {
		return strconv.Quote(string(text))
	}
	cut := longest
	for cut > longest-utf8.UTFMax && !utf8.RuneStart(text[cut]) {
		cut--
	}
	return fmt.Sprintf("%q...", text[:cut])
}

// advised adds to a problem its likely cause or, if none is known, the general remedy.
func advised(problem, cause, remedy string) string {
	return problem + "; " + cmp.Or(cause, remedy)
}

// syntaxProblem describes a record that breaks the grammar.
func (s *settings) syntaxProblem(status scan.Status, fields, width int, cause string) string {
	switch status {
	case scan.UnclosedQuote:
		return `the quote that opens here is never closed; if it is ordinary text, leave it out of quote (quote="" has none)`
	case scan.TextAfterQuote:
		inner := "doubled"
		if s.dialect.Whitespace {
			inner = "written after a backslash"
		}
		return advised("the quote that opens here has text after its close", cause,
			fmt.Sprintf(`a quote inside quotes must be %s, and quote="" makes quotes ordinary text`, inner))
	case scan.TooManyFields:
		return fmt.Sprintf("the record has more than %d fields, which is the limit; check sep and the line ends", MaxColumns)
	}
	remedy := "quote values that hold the separator, name more columns in col_names, or drop the surplus with flush=True"
	if status == scan.ShortRecord {
		if remedy = "fill=True pads short records"; s.CommentChar != "" {
			remedy += fmt.Sprintf(`, and comment_char="" keeps a %s that is data`, s.CommentChar)
		}
		if cause != "" {
			cause += "; otherwise " + remedy
		}
	}
	return advised(fmt.Sprintf("the record has %s, but the table has %s", counted(fields, "field"), counted(width, "column")), cause, remedy)
}

func (s *settings) longRecordProblem(inQuotes bool) string {
	if inQuotes {
		return fmt.Sprintf(`the quote that opens here is not closed within %d bytes, the limit for a record; if it is ordinary text, leave it out of quote`, s.sizes.record)
	}
	return fmt.Sprintf("the record is longer than %d bytes, which is the limit; check the line ends", s.sizes.record)
}

func (s *settings) encodingProblem(what string, text []byte) string {
	encoding := s.FileEncoding
	if encoding == "" {
		encoding = "UTF-8"
	}
	return fmt.Sprintf(`%s %s is not valid %s or holds a NUL; pass the file's encoding as file_encoding, such as "CP1252", "latin1" or "UTF-16"`,
		what, excerpt(text), encoding)
}

var expectedSpellings = map[column.Kind]string{
	column.Bool:      "logical value (T, F, TRUE, FALSE, true, false, True or False)",
	column.Int32:     `32-bit integer (the classes "int64" and "numeric" hold more)`,
	column.Int64:     "64-bit integer",
	column.Float64:   "number",
	column.Date:      "date (YYYY-M-D or YYYY/M/D)",
	column.Timestamp: "time (YYYY-M-D, then optionally H:MM:SS.ffffff and Z or +HH:MM)",
}

// valueProblem describes a value that a column refused.
func (s *settings) valueProblem(plan columnPlan, text []byte) string {
	if !scan.IsText(text) {
		return s.encodingProblem("in column "+excerpt(plan.Name)+", the value", text)
	}
	expected := expectedSpellings[plan.Declared]
	if plan.Declared == column.Float64 {
		expected += fmt.Sprintf(" with dec=%q and thousands=%q", s.Dec, s.Thousands)
	}
	return fmt.Sprintf("in column %s, the value %s is no %s; change its class in col_classes, or add the value to na_strings",
		excerpt(plan.Name), excerpt(text), expected)
}
