package read

import (
	"fmt"
	"slices"

	"rankwise/core/table/column"
	"rankwise/core/table/value"
)

// mostWarnings is how many columns, or files, get one of their own.
const mostWarnings = 20

// warnings are those about the head, about columns that stayed text, and about rows without values. Collective.
func (j *job) warnings(verdicts []column.Verdict) ([]string, error) {
	var doubted []int
	var strays []column.Place
	for i, v := range verdicts {
		if v.Doubt == column.NoDoubt {
			continue
		}
		if doubted = append(doubted, i); v.Doubt == column.StrayValue && len(doubted) <= mostWarnings {
			strays = append(strays, j.evidence[i].Stray)
		}
	}
	var places []located
	if strays != nil {
		var err error
		if places, err = j.locate(strays); err != nil {
			return nil, err
		}
	}
	warnings := slices.Clone(j.layout.Warnings)
	for _, i := range doubted[:min(len(doubted), mostWarnings)] {
		name := excerpt(j.plans[i].name)
		if verdicts[i].Doubt == column.StrayValue {
			warnings, places = append(warnings, j.strayWarning(name, places[0])), places[1:]
		} else {
			warnings = append(warnings, fmt.Sprintf("in %s, column %s was read as text: %s", j.subject(), name, j.reason(verdicts[i])))
		}
	}
	if more := len(doubted) - mostWarnings; more > 0 {
		warnings = append(warnings, fmt.Sprintf("%s has %s read as text for such reasons; col_classes names their types", j.subject(), counted(more, "more column")))
	}
	if j.DateFormat != nil && j.proof.rows > 0 && !slices.ContainsFunc(verdicts, func(v column.Verdict) bool { return v.Kind.IsTime() }) {
		warnings = append(warnings, fmt.Sprintf("no column of %s was read by date_format; pass it as a dict by column to see which value does not fit", j.subject()))
	}
	return append(warnings, j.emptyRowWarnings()...), nil
}

func (j *job) strayWarning(name string, at located) string {
	start := fmt.Sprintf("%s, line %d: column %s was read as text because of the value %s", j.layout.Files[at.File].Path, at.Line, name, excerpt(at.Text))
	text, other := value.Trim(at.Text), column.OtherDec(j.syntax.Dec)
	switch {
	case j.syntax.ParseDates && j.syntax.LooksLikeADate(text):
		return start + `; to read dates in that spelling, give it the class "Date" or "POSIXct" in col_classes, or name it in date_format`
	case column.DecimalMark(text) == other:
		return fmt.Sprintf("%s, which is no number with dec=%q", start, string(j.syntax.Dec))
	}
	return start + `; if that means a missing value add it to na_strings, if its row is no data leave that out (skip and col_names, or nrows), and if the column is text give it the class "character" in col_classes`
}

func (j *job) reason(v column.Verdict) string {
	switch v.Doubt {
	case column.LongIntegers:
		return `it has floats, and integers that a double cannot hold; give it the class "numeric" in col_classes to round them, or "character"`
	case column.DigitGroups:
		reason := fmt.Sprintf("no value shows whether %q stands between groups of digits; if it does, pass thousands=%[1]q", v.Mark)
		if v.Mark == "," || v.Mark == "." {
			reason += fmt.Sprintf(", and if it is the decimal mark, dec=%q", v.Mark)
		}
		return reason
	case column.OtherMark:
		return fmt.Sprintf("its values are numbers only with dec=%q; pass that if it is the file's decimal mark", string(column.OtherDec(j.syntax.Dec)))
	case column.MixedMarks:
		return "the files seem to differ in their decimal mark; if they do, read them apart, and if not, pass it as dec"
	case column.MixedZones:
		return `only some of its times have a zone; if the others are in UTC, give it the class "POSIXct" in col_classes`
	}
	return "its times have more than six decimals, and reach beyond the years that nanoseconds hold (1678 to 2261)"
}

func (j *job) emptyRowWarnings() (warnings []string) {
	if n := j.emptyRows.Separators; n > 0 {
		warnings = append(warnings, fmt.Sprintf("%s has %s of separators only, read as missing values; skip_empty_rows=True drops them", j.subject(), counted(n, "row")))
	}
	if n := j.emptyRows.Blanks; n > 0 && !j.dialect.KeepBlankLines {
		warnings = append(warnings, fmt.Sprintf("%s has %s of spaces only, read as rows; strip_white=True drops them", j.subject(), counted(n, "line")))
	}
	if n := j.emptyRows.Lines; n > 0 {
		warnings = append(warnings, fmt.Sprintf("%s has %s in its one column, which gave no rows; blank_lines_skip=False reads them as missing values, and True drops them without this warning", j.subject(), counted(n, "empty line")))
	}
	return warnings
}

func (j *job) subject() string {
	if files := j.layout.Files; len(files) > 1 {
		return fmt.Sprintf("the table in %s and %s", files[0].Path, counted(len(files)-1, "more file"))
	}
	return j.layout.Files[0].Path
}
