package write

import (
	"github.com/apache/arrow/go/v15/arrow"
)

// chunkBytes bounds the text of a chunk of several rows. The bound is generous, so the text itself
// is usually under half of it.
var chunkBytes = 1 << 20

const byteOrderMark = "\uFEFF"

// text cuts a table into chunks.
type text struct {
	Options
	schema *arrow.Schema
	before contents
	quoted []bool // by column
}

func newText(schema *arrow.Schema, options Options, before contents) *text {
	t := &text{Options: options, schema: schema, before: before, quoted: make([]bool, schema.NumFields())}
	if t.Header = t.Header && !before.HasRecords; before.CRLF && t.EOL == "\n" {
		t.EOL = "\r\n" // some readers refuse a file with both
	}
	if t.NA == "" && schema.NumFields() == 1 {
		t.NA = t.loneNull()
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

// loneNull spells an empty null in a table of one column. An empty line is what polars and DuckDB
// take for one, but read_csv is sure of it only in a file with quotes, and read_table skips it.
func (t *text) loneNull() string {
	switch isCSV := t.Call != Defaults().Call; {
	case isCSV && (t.Header && t.Quote || t.before.QuotedHeader):
		return ""
	case isCSV:
		return "NA"
	case t.Quote:
		return `""`
	}
	return ""
}

func (t *text) style(quoted bool) style {
	s := style{dec: t.Dec[0], na: t.NA, quoted: quoted, escape: '"', inert: t.ForSpreadsheet}
	if t.QMethod == "escape" {
		s.escape = '\\'
	}
	return s
}

// opening is what precedes the rows. It has a chunk even if that is nothing, since a file of no
// bytes is not a valid archive.
func (t *text) opening(bareName int) []chunk {
	var start string
	switch {
	case t.before.OpenLine:
		start = t.EOL
	case t.ForSpreadsheet && !t.before.HasText:
		start = byteOrderMark
	}
	var chunks []chunk
	if start != "" || !t.Header && !t.before.HasText {
		chunks = []chunk{{columns: []column{{cells: constant(start)}}, to: 1, bound: len(start)}}
	}
	if !t.Header {
		return chunks
	}
	var columns []column
	for i, name := range t.header(t.schema) {
		style := t.style(t.Quote && i != bareName)
		cells := newOffsetStrings([]int64{0, int64(len(name))}, []byte(name), style)
		columns = append(columns, newColumn(name, cells, nulls{}, style))
	}
	return t.addLines(chunks, chunk{columns: columns, first: headerRow}, 1)
}

func (t *text) rows(batches []arrow.Record) (chunks []chunk) {
	first := 0
	for _, batch := range batches {
		if batch.NumRows() == 0 {
			continue
		}
		columns := make([]column, batch.NumCols())
		for place := range columns {
			i := place
			if t.before.Order != nil {
				i = t.before.Order[place]
			}
			data, style := batch.Column(i).Data(), t.style(t.quoted[i])
			columns[place] = newColumn(batch.ColumnName(i), newCells(data, style), nullsOf(data), style)
		}
		chunks = t.addLines(chunks, chunk{batch: batch, columns: columns, first: first}, int(batch.NumRows()))
		first += int(batch.NumRows())
	}
	return chunks
}

// addLines appends the chunks of some rows, each like c but for its run of them.
func (t *text) addLines(chunks []chunk, c chunk, rows int) []chunk {
	c.sep, c.eol = t.Sep, t.EOL
	for count := 256; c.from < rows; {
		c.to = min(c.from+count, rows)
		c.bound = c.punctuation()
		for i := range c.columns {
			c.bound += c.columns[i].bound(c.from, c.to)
		}
		// Aim a little low, so that the next try seldom has to be repeated.
		fitting := max(1, (c.to-c.from)*(chunkBytes-chunkBytes/8)/c.bound)
		if c.bound <= chunkBytes || c.to-c.from == 1 {
			chunks = append(chunks, c)
			c.from = c.to
		}
		count = min(fitting, 8*count)
	}
	return chunks
}
