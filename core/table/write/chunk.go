package write

import (
	"fmt"

	"github.com/apache/arrow/go/v15/arrow"

	"rankwise/core/fault"
)

const (
	// tileRows is how many rows are rendered before they are joined into lines. A power of
	// two would put the spans of a row's values in the same few cache sets.
	tileRows = 60
	// slack is how far past its text a value may be scribbled on or read, to move it in words.
	slack = 64
	// headerRow stands for the header where a row's number is expected.
	headerRow = -1
)

// A chunk is a run of rows of one batch, formatted and written in one go.
type chunk struct {
	batch    arrow.Record // nil for what precedes the rows
	columns  []column
	sep, eol string
	from, to int
	first    int // the rank's number for row 0 of the columns
	bound    int // neither the text nor a tile is longer than this
}

// A tile is the values of a few rows, rendered column by column and then joined row by row.
//
// That gives each type a tight loop of its own, with no call and no length to wait for between
// values. Most values have a slot of a fixed size, and their span says which part is text.
type tile struct {
	text  []byte
	used  int
	spans []span // by column, then row

	// Space for one column's values on their way to text.
	floats   [tileRows]float64
	decimals [tileRows]decimal
	integers [tileRows]int64
	strings  [tileRows][]byte
}

// A span is where one value lies in a tile's text.
type span struct{ start, size int }

// add puts constant text in the tile.
func (t *tile) add(text string) span {
	t.used += copy(t.text[t.used:], text)
	return span{t.used - len(text), len(text)}
}

// slots reserves count slots of a fixed size, and returns where they begin.
func (t *tile) slots(count, size int) int {
	t.used += count * size
	return t.used - count*size
}

// reset empties the tile, and gives it count spans.
func (t *tile) reset(count int) []span {
	if t.used = 0; cap(t.spans) < count {
		t.spans = make([]span, count)
	}
	return t.spans[:count]
}

// format makes the chunk's text in dst.
func (c chunk) format(dst []byte, t *tile) []byte {
	used := 0
	for from := c.from; from < c.to; from += tileRows {
		rows := min(tileRows, c.to-from)
		spans := t.reset(rows * len(c.columns))
		for i := range c.columns {
			c.columns[i].render(t, spans[i*rows:][:rows], from)
		}
		used += join(dst[used:], t.text, spans, rows, c.sep, c.eol)
	}
	return dst[:used]
}

// join makes lines of a tile's values, and returns their length.
func join(dst, text []byte, spans []span, rows int, sep, eol string) (used int) {
	if useVectors && len(sep) == 1 && len(eol) <= 8 {
		return vectorJoin(dst, text, spans, rows, sep[0], eol)
	}
	for row := range rows {
		for i := row; i < len(spans); i += rows {
			used += copy(dst[used:], text[spans[i].start:][:spans[i].size])
			switch {
			case i+rows >= len(spans):
				used += copy(dst[used:], eol)
			case len(sep) == 1:
				dst[used] = sep[0]
				used++
			default:
				used += copy(dst[used:], sep)
			}
		}
	}
	return used
}

// check refuses a string that the chunk's quoting cannot express.
func (c chunk) check(t *tile) error {
	for i := range c.columns {
		if row, found := c.columns[i].firstUnquotable(t, c.from, c.to); found {
			return c.refuse(&c.columns[i], row)
		}
	}
	return nil
}

func (c chunk) punctuation() int {
	return (c.to - c.from) * ((len(c.columns)-1)*len(c.sep) + len(c.eol))
}

func (c chunk) refuse(column *column, row int) error {
	place := fmt.Sprintf("row %d of column %q", c.first+row, column.name)
	if c.first == headerRow {
		place = fmt.Sprintf("the column name %q", column.name)
	}
	return fault.New(fault.Value, `%s has a backslash before a quote or at its end, which qmethod="escape" cannot express; use write_csv, or qmethod="double" and read with sep set`, place)
}
