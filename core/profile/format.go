package profile

import (
	"fmt"
	"math"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"
)

// widestName keeps one long name from pushing the figures of every row aside.
const widestName = 48

// Title names the report.
func (r Report) Title() string {
	if r.Ranks == 1 {
		return "Profile of 1 rank"
	}
	return fmt.Sprintf("Profile of %d ranks", r.Ranks)
}

// Cells are the report's table: the headings, then each row, and the total last. Names are not indented.
func (r Report) Cells() [][]string {
	cells := [][]string{{"region or call", "calls", "max s", "min s", "slowest", "wait s", "messages", "sent", "file", "GFLOP"}}
	for _, row := range r.Rows {
		cells = append(cells, row.cells())
	}
	cells = append(cells, r.Total.cells())
	cells[len(cells)-1][1] = ""
	return cells
}

func (r Row) cells() []string {
	name, gflop := printable(r.Name), "-"
	if r.IsCall {
		name += "()"
	}
	if r.GFlop != nil {
		gflop = significant(*r.GFlop)
	}
	return []string{
		name, strconv.FormatInt(r.Calls, 10), significant(r.SecondsMax), significant(r.SecondsMin), strconv.Itoa(r.SlowestRank),
		significant(r.WaitSeconds), strconv.FormatInt(r.Messages, 10), size(r.Bytes), size(r.FileBytes), gflop,
	}
}

// Note says what the figures are.
func (r Report) Note() string {
	const sums = "From wait on, figures are sums over ranks."
	if r.Coverage == nil {
		return sums + " Flops are not traced."
	}
	return fmt.Sprintf("%s Flops are traced, and cover %d%% of the CPU time.", sums, int(100**r.Coverage))
}

// String is the table, and closes with the advice.
func (r Report) String() string {
	cells := r.Cells()
	for i, row := range r.Rows {
		cells[i+1][0] = strings.Repeat("  ", row.Depth) + cells[i+1][0]
	}
	widths := make([]int, len(cells[0]))
	for _, row := range cells {
		for column, cell := range row {
			widths[column] = max(widths[column], min(utf8.RuneCountInString(cell), widestName))
		}
	}
	var text strings.Builder
	text.WriteString(r.Title() + "\n")
	for _, row := range cells {
		fmt.Fprintf(&text, "%-*s", widths[0], row[0])
		for column, cell := range row[1:] {
			fmt.Fprintf(&text, "  %*s", widths[column+1], cell)
		}
		text.WriteByte('\n')
	}
	return text.String() + r.Note() + "\n" + r.Advice
}

// printable keeps a name from breaking the table's lines or steering the terminal.
func printable(name string) string {
	if !strings.ContainsFunc(name, func(r rune) bool { return !unicode.IsGraphic(r) }) {
		return name
	}
	quoted := strconv.QuoteToGraphic(name)
	return quoted[1 : len(quoted)-1]
}

// significant gives three digits with no exponent, down to a millionth.
func significant(x float64) string {
	switch {
	case x <= 0:
		return "0"
	case x < 1e-6:
		return "<0.000001"
	}
	return strconv.FormatFloat(x, 'f', min(max(2-int(math.Floor(math.Log10(x))), 0), 6), 64)
}

func size(bytes int64) string {
	switch {
	case bytes == 0:
		return "0"
	case bytes < 1000:
		return fmt.Sprint(bytes, " B")
	}
	amount, unit := float64(bytes), 0
	for ; amount >= 999.5; unit++ {
		amount /= 1000
	}
	return significant(amount) + " " + []string{"B", "kB", "MB", "GB", "TB", "PB", "EB"}[unit]
}
