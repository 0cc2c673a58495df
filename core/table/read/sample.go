package read

import (
	"bytes"
	"slices"

	"rankwise/core/table/scan"
	"rankwise/core/table/value"
)

const (
	sampleBytes   = 1 << 20
	sampleRecords = 20
)

// sample is a copy of the text that follows the skipped lines, from which hints are drawn.
type sample struct {
	*settings
	path string
	text []byte
	line int64 // its first
	last bool
}

func takeSample(r *recordReader) (sample, error) {
	// A little usually holds enough records, and rank 0 should not read much more than its share.
	for size := headRead; ; size *= 4 {
		if err := r.cursor.Fill(size); err != nil {
			return sample{}, err
		}
		text := r.cursor.Text()
		if r.cursor.Last || size >= sampleBytes || countLineEnds(text) >= sampleRecords {
			return sample{r.settings, r.path, slices.Clone(text), r.line, r.cursor.Last}, nil
		}
	}
}

// shape is a sampled record.
type shape struct {
	line       int64
	text       []byte
	dialect    scan.Dialect
	fields     int
	filled     int  // fields that are not empty
	afterEmpty bool // a record of separators only is somewhere above it
}

// shapes gives the first records that hold values, and reports whether they are free of faults.
func (s sample) shapes(d scan.Dialect, most int) (shapes []shape, sound bool) {
	t, afterEmpty := scan.NewTokeniser(d), false
	for at, line := 0, s.line; len(shapes) < most; at = t.Next {
		if status := t.Read(s.text, at, s.last); status != scan.Complete {
			return shapes, status < scan.UnclosedQuote
		}
		record := shape{line: line, text: s.text[at:t.Next], dialect: d, fields: t.Count, afterEmpty: afterEmpty}
		for _, field := range t.Fields {
			if !t.IsEmpty(s.text, field) {
				record.filled++
			}
		}
		if afterEmpty = afterEmpty || t.Empty; !t.Blank && !t.Empty {
			shapes = append(shapes, record)
		}
		line += countLineEnds(record.text)
	}
	return shapes, true
}

// count returns how many of a record's fields, as they are written, pass a test.
func (r shape) count(test func(field []byte) bool) (n int) {
	t := scan.NewTokeniser(r.dialect)
	t.Read(r.text, 0, true)
	for _, field := range t.Fields {
		if test(field.In(r.text)) {
			n++
		}
	}
	return n
}

func (s sample) bare(field []byte) []byte { return bytes.Trim(value.Trim(field), s.Quote) }

// looksNumeric goes by the first digit, so that it takes dates and either decimal mark too.
func (s sample) looksNumeric(field []byte) bool {
	digits := bytes.TrimLeft(s.bare(field), "+-.")
	return len(digits) > 0 && isASCIIDigit(rune(digits[0]))
}

func (s sample) looksLikeAName(field []byte) bool {
	bare := s.bare(field)
	return len(bare) > 0 && !s.looksNumeric(field) && !slices.Contains(s.NAStrings, string(bare))
}
