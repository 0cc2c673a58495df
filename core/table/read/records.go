package read

import (
	"bytes"
	"slices"

	"rankwise/core/table/scan"
	"rankwise/core/table/source"
)

// recordReader reads the first records of a file one at a time, and knows their lines.
type recordReader struct {
	*scan.Tokeniser
	settings *settings
	cursor   *source.Cursor
	path     string
	sample   sample // for hints; it has no text unless one was taken
	line     int64  // the one at the cursor, where the current record starts
}

// newRecordReader takes a cursor at the start of a file.
func newRecordReader(s *settings, path string, cursor *source.Cursor) *recordReader {
	return &recordReader{Tokeniser: scan.NewTokeniser(s.dialect), settings: s, cursor: cursor, path: path, sample: sample{settings: s}, line: 1}
}

// skipTop passes the lines above the table.
func (r *recordReader) skipTop() error {
	if err := readAtLeast(r.cursor, longestSeparatorLine); err != nil {
		return err
	}
	if r.settings.passesSeparatorLine(r.cursor.Text()) {
		return r.skipLines(max(r.settings.choice.Skip, 1))
	}
	return r.skipLines(r.settings.choice.Skip)
}

// readAtLeast makes the cursor's text so long, unless the file ends before.
func readAtLeast(cursor *source.Cursor, size int) error {
	for len(cursor.Text()) < size && !cursor.Last {
		if err := cursor.Extend(size); err != nil {
			return err
		}
	}
	return nil
}

func (r *recordReader) skipLines(lines int64) error {
	for cursor := r.cursor; r.line <= lines; {
		next, ended := scan.NextLine(cursor.Text(), 0, cursor.Last)
		if ended || cursor.Last {
			if cursor.Advance(next); !ended {
				break
			}
			r.line++
			continue
		}
		cursor.Advance(max(next-1, 0)) // a last CR waits to see whether an LF follows
		if err := cursor.Next(headRead); err != nil {
			return err
		}
	}
	return nil
}

// headRead is how much is read at once where only a few records are wanted.
const headRead = 4 << 10

// next reads the record after the current one, and reports whether there is any.
func (r *recordReader) next() (bool, error) {
	for r.pass(); ; {
		text := r.cursor.Text()
		switch status := r.Read(text, 0, r.cursor.Last); {
		case status == scan.Finished:
			return false, nil
		case status == scan.Complete && r.Next <= r.settings.sizes.record:
			if !r.Ignored() {
				return true, nil
			}
			r.pass()
		case status == scan.NeedMore && len(text) <= r.settings.sizes.record:
			if err := r.cursor.Extend(r.settings.sizes.record + 1 - len(text)); err != nil {
				return false, err
			}
		case status == scan.Complete || status == scan.NeedMore:
			return false, r.errorAt(max(r.OpenQuote, 0), r.settings.longRecordProblem(r.OpenQuote >= 0))
		default:
			return false, r.errorAt(max(r.OpenQuote, 0), r.settings.syntaxProblem(status, nil, 0, 0, r.sample.otherSeparator()))
		}
	}
}

// outline is as much of a record as decides the table's width.
type outline struct {
	start  int // in the text that it was read from
	fields int
	blank  bool
	used   int // the fields up to the last that is quoted or not empty
}

// outlineOf describes the record that a tokeniser has just read from text.
func outlineOf(t *scan.Tokeniser, text []byte) outline {
	used := t.Count
	for used > 0 && !t.Fields[used-1].Quoted() && t.IsEmpty(text, t.Fields[used-1]) {
		used--
	}
	return outline{t.Start, t.Count, t.Blank, used}
}

// peek outlines the records after the current one, without moving on. It stops at a fault or
// after sampleBytes, so its answer does not depend on where the cursor's range ends.
func (r *recordReader) peek(most int) (records []outline, err error) {
	t, end := scan.NewTokeniser(r.settings.dialect), r.Next+sampleBytes
	for at := r.Next; len(records) < most && err == nil; {
		text := r.cursor.Text()
		switch status := t.Read(text, at, r.cursor.Last); {
		case status == scan.NeedMore && len(text) <= end:
			err = r.cursor.Extend(sampleBytes)
		case status != scan.Complete || t.Next > end:
			return records, nil
		default:
			if at = t.Next; !t.Ignored() {
				records = append(records, outlineOf(t, text))
			}
		}
	}
	return records, err
}

// pass moves the cursor past the current record.
func (r *recordReader) pass() {
	r.line += countLineEnds(r.cursor.Text()[:r.Next])
	r.cursor.Advance(r.Next)
	r.Next = 0
}

func (r *recordReader) errorAt(offset int, problem string) error {
	return parseError(r.path, r.line+countLineEnds(r.cursor.Text()[:offset]), problem)
}

// names returns the current record's fields as a header's, and the fault of the first that is not text.
func (r *recordReader) names() (names []string, notText error) {
	text := slices.Clone(r.cursor.Text()[:r.Next])
	names = make([]string, 0, len(r.Fields))
	for _, field := range r.Fields {
		name := r.Decode(text, field, true).In(text)
		if notText == nil && !scan.IsText(name) {
			notText = r.errorAt(int(field.Start), r.settings.encodingProblem("the name", name))
		}
		names = append(names, string(bytes.ToValidUTF8(name, []byte("?"))))
	}
	return names, notText
}

func countLineEnds(text []byte) int64 {
	count := bytes.Count(text, []byte("\n"))
	if returns := bytes.Count(text, []byte("\r")); returns > 0 {
		count += returns - bytes.Count(text, []byte("\r\n"))
	}
	return int64(count)
}
