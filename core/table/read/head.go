package read

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"rankwise/core/fault"
	"rankwise/core/table/source"
)

const headRecords = 5

// layout is what rank 0 learns from the first records, and all ranks then read by.
type layout struct {
	Files   []source.File
	Width   int
	Columns []columnPlan
	// Model is what the other files must be like, if there are several and they have headers.
	Model    *model
	Warnings []string
	// Hint is a likely cause of any later fault in the shape of a record.
	Hint string
	// Extent is where reading may stop in the last file, because of nrows.
	Extent int64
}

// headRecord is one of the first records.
type headRecord struct {
	path string
	line int64
	outline
}

// head is the first records of the table, the header included.
type head struct {
	records []headRecord
	header  []string
	badName error
	sample  sample
}

// survey finds the files and reads their head.
func (j *job) survey() (l layout, err error) {
	if l.Files, err = source.List(j.Files); err != nil {
		return l, err
	}
	l.Extent = l.Files[len(l.Files)-1].Size
	h := head{sample: sample{settings: j.settings}}
	for _, file := range l.Files {
		if len(h.records) < j.headLength() {
			if err := j.readHead(&h, &l, file); err != nil {
				return l, withHint(err, h.sample.notText())
			}
		}
	}
	names, rowNames, err := j.nameFields(&h, l.Files[0].Path)
	if err != nil {
		return l, withHint(err, h.sample.notText())
	}
	l.Width = len(names)
	l.Warnings, l.Hint = h.sample.warnings(l.Width, rowNames), h.sample.cause()
	if l.Columns, err = j.planColumns(l.Files[0].Path, names, rowNames); err != nil {
		return l, withHint(err, l.Hint)
	}
	return l, nil
}

func (s *settings) headLength() int {
	length := int64(headRecords)
	if s.NRows > 0 && s.NRows < length {
		if length = s.NRows; s.Header {
			length++
		}
	}
	return int(length)
}

// readHead adds a file's first records to the head, until that is complete.
func (j *job) readHead(h *head, l *layout, file source.File) error {
	cursor, err := j.open(0, source.Range{File: file, To: file.Size})
	if err != nil {
		return err
	}
	defer j.close(cursor)
	r, err := newRecordReader(j.settings, file.Path, cursor)
	if err != nil {
		return err
	}
	if len(h.records) == 0 {
		if h.sample, err = takeSample(r); err != nil {
			return err
		}
		r.sample = h.sample
	}
	for isHeader := j.Header; len(h.records) < j.headLength(); isHeader = false {
		if found, err := r.next(); !found {
			return err
		}
		if isHeader && len(l.Files) > 1 {
			if err := l.learn(r); err != nil {
				return err
			}
		}
		if isHeader && len(h.records) > 0 {
			continue
		}
		if isHeader {
			h.header, h.badName = r.names()
		}
		h.records = append(h.records, headRecord{file.Path, r.line, outlineOf(r.Tokeniser, cursor.Text())})
	}
	return nil
}

// nameFields decides the table's width, and gives each field its final name.
func (s *settings) nameFields(h *head, path string) (names []string, rowNames bool, err error) {
	if !slices.ContainsFunc(h.records, func(r headRecord) bool { return !r.blank }) && (len(h.records) > 0 || s.ColNames == nil) {
		return nil, false, s.noRecords(path, len(h.records))
	}
	if names = s.ColNames; names == nil {
		if names = h.header; h.badName != nil {
			return nil, false, h.badName
		}
	}
	width := len(names)
	for i, record := range h.records {
		if i > 0 || names == nil {
			width = max(width, record.fields)
		}
	}
	switch {
	case names == nil:
		for i := range width {
			names = append(names, "V"+strconv.Itoa(i+1))
		}
	case width > len(names):
		data := h.records
		if s.Header {
			data = data[1:]
		}
		if rowNames = s.Header && haveRowNames(outlines(data), len(names)); !rowNames {
			return nil, false, s.widerThanNames(h, data, len(names))
		}
		names = append([]string{"row.names"}, names...)
	}
	if s.CheckNames {
		names = checkedNames(names)
	}
	return names, rowNames, nil
}

func outlines(records []headRecord) (outlines []outline) {
	for _, record := range records {
		outlines = append(outlines, record.outline)
	}
	return outlines
}

// haveRowNames is strict, so that neither a trailing separator nor one long record shifts every column.
func haveRowNames(data []outline, names int) bool {
	return haveWidth(data, names+1) && slices.ContainsFunc(data, func(r outline) bool { return !r.blank && !r.endsEmpty })
}

// haveWidth reports whether some records are not blank, and all those have so many fields.
func haveWidth(data []outline, fields int) bool {
	return !all(data, func(r outline) bool { return r.blank }) && all(data, func(r outline) bool { return r.blank || r.fields == fields })
}

func (s *settings) noRecords(path string, blanks int) error {
	problem := "has no records; col_names would give a table with no rows"
	if blanks > 0 {
		problem = "begins with blank lines only, which do not tell the table's width; pass skip, or blank_lines_skip=True"
	} else if s.Skip > 0 {
		problem = fmt.Sprintf("has no records after skip=%d", s.Skip)
	}
	err := fault.New(fault.Parse, "%s %s", path, problem)
	err.Path = path
	return err
}

func (s *settings) widerThanNames(h *head, data []headRecord, names int) error {
	long := data[slices.IndexFunc(data, func(r headRecord) bool { return r.fields > names })]
	origin, advice := "the header", "quote values that hold the separator, or name every column in col_names"
	if s.ColNames != nil {
		origin = "col_names"
	}
	cause := h.sample.cause()
	if long.fields == names+1 && long.endsEmpty {
		const trailing = "if records end with a separator, name that empty column too in col_names"
		cause = strings.TrimSuffix(trailing+"; or "+cause, "; or ")
	}
	problem := fmt.Sprintf("the record has %d fields, but %s has %s", long.fields, origin, counted(names, "name"))
	return parseError(long.path, long.line, advised(problem, cause, advice))
}
