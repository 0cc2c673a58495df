package write

import (
	"encoding/binary"
	"fmt"

	"github.com/apache/arrow/go/v15/arrow"

	"rankwise/core/fault"
)

// chunkBytes bounds the text of a chunk of several rows. The bound is generous, so the text itself
// is usually under half of it, and is still in the cache when it is written.
var chunkBytes = 1 << 20

// slack is how far past its text a value may be scribbled on, so that it can be stored in words.
const slack = 64

// text is all that one rank writes.
type text struct {
	Options
	schema *arrow.Schema
	quoted []bool // by column
	na     word
	chunks []chunk
}

// A word is a constant piece of text, such as the separator.
type word struct {
	text string
	head uint64 // its first eight bytes
}

func newWord(text string) word {
	var head [8]byte
	copy(head[:], text)
	return word{text, binary.LittleEndian.Uint64(head[:])}
}

func (w *word) put(dst []byte) int {
	if len(w.text) > 8 {
		return copy(dst, w.text)
	}
	binary.LittleEndian.PutUint64(dst, w.head)
	return len(w.text)
}

func newText(schema *arrow.Schema, options Options) *text {
	t := &text{Options: options, schema: schema, na: newWord(options.NA), quoted: make([]bool, schema.NumFields())}
	if options.NA == "" && schema.NumFields() == 1 && options.Quote {
		t.na = newWord(`""`) // readers pass over an empty line
	}
	for i := range t.quoted {
		t.quoted[i] = options.Quote && options.QuoteColumns == nil
	}
	for _, name := range options.QuoteColumns {
		for _, i := range schema.FieldIndices(name) {
			t.quoted[i] = options.Quote
		}
	}
	return t
}

func (t *text) style(quoted bool) style {
	s := style{dec: t.Dec[0], na: &t.na, quoted: quoted, escape: '"'}
	if t.QMethod == "escape" {
		s.escape = '\\'
	}
	return s
}

// addLineEnd finishes a line that is already in the file.
func (t *text) addLineEnd() {
	t.addLines([]column{{cells: constant{new(word)}, na: &t.na}}, 1, 0)
}

func (t *text) addHeader() {
	header := t.ColNames
	if header == nil {
		header = names(t.schema)
	}
	columns := make([]column, len(header))
	for i, name := range header {
		columns[i] = column{name: name, cells: singleString(name, t.style(t.Quote)), na: &t.na}
	}
	t.addLines(columns, 1, headerRow)
}

func (t *text) addRows(batches []arrow.Record) {
	first := 0
	for _, batch := range batches {
		if batch.NumRows() == 0 {
			continue
		}
		columns := make([]column, batch.NumCols())
		for i, values := range batch.Columns() {
			columns[i] = newColumn(values.Data(), t.style(t.quoted[i]))
			columns[i].name = batch.ColumnName(i)
		}
		t.addLines(columns, int(batch.NumRows()), first)
		first += int(batch.NumRows())
	}
}

// addLines cuts rows into chunks. first is the rank's number for the first of them.
func (t *text) addLines(columns []column, rows, first int) {
	for i := range columns {
		columns[i].after = newWord(t.Sep)
	}
	columns[len(columns)-1].after = newWord(t.EOL)

	for from, count := 0, 256; from < rows; {
		c := chunk{columns: columns, from: from, to: min(from+count, rows), first: first}
		for i := range columns {
			c.bound += columns[i].bound(c.from, c.to)
		}
		// Aim a little low, so that the next try seldom has to be repeated.
		fitting := max(1, (c.to-c.from)*(chunkBytes-chunkBytes/8)/c.bound)
		if c.bound <= chunkBytes || c.to-c.from == 1 {
			t.chunks = append(t.chunks, c)
			from = c.to
		}
		count = min(fitting, 8*count)
	}
}

// headerRow stands for the header where a row's number is expected.
const headerRow = -1

// A chunk is a run of rows of one batch, formatted and written in one go.
type chunk struct {
	columns  []column
	from, to int
	first    int // the rank's number for row 0 of the columns
	bound    int // the text is no longer than this
}

func (c chunk) format(room []byte) ([]byte, error) {
	used := 0
	for row := c.from; row < c.to; row++ {
		for i := range c.columns {
			column := &c.columns[i]
			if column.isNull(row) {
				used += column.na.put(room[used:])
			} else {
				n := column.cells.put(room[used:], row)
				if n == unquotable {
					return nil, c.refuse(column, row)
				}
				used += n
			}
			used += column.after.put(room[used:])
		}
	}
	return room[:used], nil
}

// measure is the length of what format gives.
func (c chunk) measure(scratch []byte) (size int) {
	for i := range c.columns {
		size += c.columns[i].measure(c.from, c.to, scratch) + (c.to-c.from)*len(c.columns[i].after.text)
	}
	return size
}

func (c chunk) refuse(column *column, row int) error {
	place := fmt.Sprintf("row %d of column %q", c.first+row, column.name)
	if c.first == headerRow {
		place = fmt.Sprintf("the column name %q", column.name)
	}
	return fault.New(fault.Value, `%s has a backslash before a quote or at its end, which qmethod="escape" cannot express; use write_csv, or qmethod="double" and read with sep set`, place)
}
