package write

import (
	"github.com/apache/arrow/go/v15/arrow"
)

// chunkBytes bounds the text of a chunk of several rows. The bound is generous, so the text itself
// is usually under half of it, and is still in the cache when it is written.
var chunkBytes = 1 << 20

// text is all that one rank writes.
type text struct {
	Options
	schema *arrow.Schema
	quoted []bool // by column
	chunks []chunk
}

func newText(schema *arrow.Schema, options Options) *text {
	t := &text{Options: options, schema: schema, quoted: make([]bool, schema.NumFields())}
	if options.NA == "" && schema.NumFields() == 1 && options.Quote {
		t.NA = `""` // readers pass over an empty line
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
	s := style{dec: t.Dec[0], na: t.NA, quoted: quoted, escape: '"'}
	if t.QMethod == "escape" {
		s.escape = '\\'
	}
	return s
}

// addLineEnd finishes a line that is already in the file.
func (t *text) addLineEnd() {
	t.addLines([]column{{cells: constant("")}}, 1, 0)
}

// addNothing adds a chunk without rows.
func (t *text) addNothing() { t.chunks = append(t.chunks, chunk{}) }

func (t *text) addHeader() {
	header := t.ColNames
	if header == nil {
		header = names(t.schema)
	}
	columns := make([]column, len(header))
	for i, name := range header {
		style := t.style(t.Quote)
		cells := newOffsetStrings([]int64{0, int64(len(name))}, []byte(name), style)
		columns[i] = newColumn(name, cells, nulls{}, style)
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
			data, style := values.Data(), t.style(t.quoted[i])
			columns[i] = newColumn(batch.ColumnName(i), newCells(data, style), nullsOf(data), style)
		}
		t.addLines(columns, int(batch.NumRows()), first)
		first += int(batch.NumRows())
	}
}

// addLines cuts rows into chunks. first is the rank's number for the first of them.
func (t *text) addLines(columns []column, rows, first int) {
	for from, count := 0, 256; from < rows; {
		c := chunk{columns: columns, sep: t.Sep, eol: t.EOL, from: from, to: min(from+count, rows), first: first}
		c.bound = c.punctuation()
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
