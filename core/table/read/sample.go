package read

import (
	"bytes"
	"iter"
	"slices"

	"rankwise/core/table/scan"
	"rankwise/core/table/value"
)

const (
	sampleRecords = 20
	// A sample has that many lines unless they are long, and then at least a few.
	sampleBytes, mostSampleBytes = 1 << 20, 16 << 20
	// A header is looked for among titleRecords, in titleBytes unless the file begins as a table with numbers.
	titleRecords, titleBytes = 300, 64 << 10
)

// sample is a copy of the text that follows the skipped lines, from which options are chosen and hints drawn.
type sample struct {
	*settings
	path string
	text []byte
	line int64 // its first
	last bool
	// fields is scratch space for one record at a time, which in a wide table is large.
	fields *[]scan.Field
}

// takeSample reads at least some bytes.
func takeSample(r *recordReader, size int) (sample, error) {
	// A little usually holds enough records, and rank 0 should not read much more than its share.
	for ; ; size *= 4 {
		if err := r.cursor.Fill(size); err != nil {
			return sample{}, err
		}
		text := r.cursor.Text()
		lines := countLineEnds(text)
		if r.cursor.Last || lines >= sampleRecords || size >= sampleBytes && lines >= 3 || size >= mostSampleBytes {
			if err := checkHeap(sampleCost * min(len(text)/int(lines+1), 2*MaxColumns)); err != nil {
				return sample{}, err
			}
			return sample{r.settings, r.path, slices.Clone(text), r.line, r.cursor.Last, new([]scan.Field)}, nil
		}
	}
}

// record is a sampled record.
type record struct {
	outline
	line       int64
	text       []byte
	dialect    scan.Dialect
	scratch    *[]scan.Field
	filled     int  // fields that are not empty
	afterEmpty bool // a record of separators only is somewhere above it
}

// records gives the first records that hold values, and reports whether they are free of faults.
func (s sample) records(d scan.Dialect, most int) (records []record, sound bool) {
	if len(s.text) == 0 {
		return nil, true
	}
	t, afterEmpty := scan.NewTokeniser(d), false
	t.Fields = *s.fields
	defer func() { *s.fields = t.Fields }()
	for at, line := 0, s.line; len(records) < most; at = t.Next {
		if status := t.Read(s.text, at, s.last); status != scan.Complete {
			return records, status < scan.UnclosedQuote
		}
		r := record{outline: outlineOf(t, s.text), line: line, text: s.text[at:t.Next], dialect: d, scratch: s.fields, afterEmpty: afterEmpty}
		for _, field := range t.Fields {
			if !t.IsEmpty(s.text, field) {
				r.filled++
			}
		}
		if afterEmpty = afterEmpty || t.Empty; !t.Blank && !t.Empty {
			records = append(records, r)
		}
		line += countLineEnds(r.text)
	}
	return records, true
}

// split returns the fields, which last until the sample is next used.
func (r record) split() []scan.Field {
	t := scan.NewTokeniser(r.dialect)
	t.Fields = *r.scratch
	t.Read(r.text, 0, true)
	return t.Fields
}

// count returns how many of a record's fields pass a test.
func (r record) count(test func(scan.Field) bool) (n int) {
	for _, field := range r.split() {
		if test(field) {
			n++
		}
	}
	return n
}

func (r record) excerpt() string { return excerpt(bytes.TrimRight(r.text, "\r\n")) }

// cells yields a record's fields without the whitespace and quotes around them.
func (s sample) cells(r record) iter.Seq2[int, []byte] {
	return func(yield func(int, []byte) bool) {
		for i, field := range r.split() {
			if !yield(i, bytes.Trim(value.Trim(field.In(r.text)), s.Quote)) {
				return
			}
		}
	}
}

// countCells returns how many of a record's cells pass a test.
func (s sample) countCells(r record, test func(cell []byte) bool) (n int) {
	for _, cell := range s.cells(r) {
		if test(cell) {
			n++
		}
	}
	return n
}

// looksNumeric goes by the first digit, so that it takes dates too.
func looksNumeric(cell []byte) bool {
	digits := bytes.TrimLeft(cell, "+-.")
	return len(digits) > 0 && isASCIIDigit(rune(digits[0]))
}

func (s sample) looksLikeAName(cell []byte) bool {
	return !looksNumeric(cell) && !s.syntax.IsMissing(cell)
}
