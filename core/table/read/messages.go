package read

import (
	"cmp"
	"fmt"
	"strconv"
	"unicode/utf8"

	"rankwise/core/fault"
	"rankwise/core/table/column"
	"rankwise/core/table/scan"
	"rankwise/core/table/value"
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

const longestExcerpt = 60

// excerpt quotes text for a message, cut short if it is long.
func excerpt[T string | []byte](text T) string {
	if len(text) <= longestExcerpt {
		return strconv.Quote(string(text))
	}
	cut := longestExcerpt
	for cut > longestExcerpt-utf8.UTFMax && !utf8.RuneStart(text[cut]) {
		cut--
	}
	return fmt.Sprintf("%q...", text[:cut])
}

// advised adds to a problem its likely cause or, if none is known, the general remedy.
func advised(problem, cause, remedy string) string {
	return problem + "; " + cmp.Or(cause, remedy)
}

// syntaxProblem describes a record that breaks the grammar, and whose first line has this text.
func (s *settings) syntaxProblem(status scan.Status, text []byte, fields, width int, cause string) string {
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
		if remedy = "if the file is whole and not cut short, fill=True pads short records, and nrows leaves out a footer"; s.CommentChar != "" {
			remedy += fmt.Sprintf(`, and comment_char="" keeps a %s that is data`, s.CommentChar)
		}
		if cause != "" {
			cause += "; otherwise " + remedy
		}
	}
	return advised(fmt.Sprintf("the record %s has %s, but the table has %s", excerpt(text), counted(fields, "field"), counted(width, "column")), cause, remedy)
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

// valueProblem describes a value that a column refused.
func (s *settings) valueProblem(plan columnPlan, text []byte) string {
	if !scan.IsText(text) {
		return s.encodingProblem("in column "+excerpt(plan.name)+", the value", text)
	}
	start := fmt.Sprintf("in column %s, the value %s", excerpt(plan.name), excerpt(text))
	expected, remedy := fmt.Sprint("value of type ", plan.DataType()), "change its class in col_classes, or add the value to na_strings"
	switch kind := plan.Kind; {
	case kind == column.Bool:
		expected = "logical value (T, F, TRUE, FALSE, true, false, True or False)"
	case kind.IsNumber():
		expected += fmt.Sprintf(" with dec=%q and thousands=%q", string(s.syntax.Dec), cmp.Or(plan.Thousands, s.syntax.Thousands))
	case kind.IsTime() && plan.Layout != nil:
		expected += " in the spelling that date_format gives"
	case kind.IsTime():
		switch _, read := s.syntax.Time(value.Trim(text), plan.Order); {
		case !s.syntax.LooksLikeADate(value.Trim(text)):
			expected, remedy = "date or time in a spelling that the reader knows, such as 2024-02-29 13:05:00", "name its spelling in date_format, "+remedy
		case plan.Settled && !read:
			return start + ` may have its day or its month first, as no one order alone fits the whole column; name it in date_format, such as "%d/%m/%Y" or "%m/%d/%Y"`
		case kind == column.Date:
			expected = "date, as it has a time of day"
		default:
			expected += " (it is too precise or too far off for that unit, or the zone's clocks did not show it exactly once)"
		}
	}
	return fmt.Sprintf("%s is no %s; %s", start, expected, remedy)
}
