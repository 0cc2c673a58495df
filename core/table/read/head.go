package read

import (
	"fmt"
	"slices"
	"strings"

	"rankwise/core/fault"
	"rankwise/core/table/scan"
	"rankwise/core/table/source"
)

const headRecords = 5

// layout is what rank 0 learns from the first records, and all ranks then read by.
type layout struct {
	Files []source.File
	// Names are the final names of all the table's fields.
	Names    []string
	RowNames bool
	// Nameless are the indices of the Names that are dropped if they turn out to have no values.
	Nameless []int
	// Shapes has one entry unless the files are joined by name. Then ShapeOf has each file's.
	Shapes  []*shape
	ShapeOf []int
	// Model is what the other files must be like, if there are several and they have headers.
	Model    *model
	Warnings []string
	// Hint is a likely cause of any later fault in the shape of a record.
	Hint string
	// Extent is where reading may stop in the last file, because of nrows.
	Extent int64
}

// shape is how the records of a file are laid out.
type shape struct {
	Choice   choice
	Width    int
	Optional int // how many of its last fields a record may lack
	Trailing int // how many separators end each record
	// In a CSV file of one column, an empty line is how programs write a null. BlankIsNull means that
	// quotes show the file to be a program's, and BlankInDoubt that the line may be mere spacing.
	BlankIsNull, BlankInDoubt bool
	// Names has the index of each field's name in the layout, unless that is its own.
	Names []int

	settings *settings
	dialect  scan.Dialect // of the data records
	fieldOf  []int        // the reverse of Names, with -1 where the file lacks a column
}

// prepare fills in what does not travel between ranks.
func (sh *shape) prepare(s *settings, names int) {
	sh.settings = s.with(sh.Choice)
	sh.dialect = sh.settings.dialect
	sh.dialect.OptionalFields, sh.dialect.TrailingSeparators = sh.Optional, sh.Trailing
	sh.dialect.KeepBlankLines = sh.dialect.KeepBlankLines || sh.BlankIsNull
	sh.dialect.DoubtBlankLines = sh.BlankInDoubt
	if sh.Names != nil {
		sh.fieldOf = slices.Repeat([]int{-1}, names)
		for field, name := range sh.Names {
			sh.fieldOf[name] = field
		}
	}
}

func (sh *shape) field(name int) int {
	if sh.fieldOf == nil {
		return name
	}
	return sh.fieldOf[name]
}

func (l *layout) shapeOf(file int) *shape {
	if l.ShapeOf == nil {
		return l.Shapes[0]
	}
	return l.Shapes[l.ShapeOf[file]]
}

// headRecord is one of the first records.
type headRecord struct {
	path string
	line int64
	outline
}

// head is the first records of the table, the header included.
type head struct {
	records      []headRecord
	header       []string
	headerQuoted bool
	badName      error
	sample       sample
}

// survey finds the files and reads their head.
func (j *job) survey() (l layout, err error) {
	files, err := source.List(j.Files)
	if err == nil {
		err = checkHeap(pieceCost * len(files))
	}
	if err != nil {
		return l, err
	}
	if j.UnionByName {
		l, err = j.surveyEach(files)
	} else {
		l, err = j.surveyAlike(files)
	}
	l.Files, l.Extent = files, files[len(files)-1].Size
	return l, err
}

// surveyAlike takes files that must all be like the first.
func (j *job) surveyAlike(files []source.File) (l layout, err error) {
	s, h := j.settings, head{}
	for i := 0; i < len(files) && len(h.records) < s.headLength(); i++ {
		if len(h.records) == 0 {
			if s, l.Warnings, err = j.chooseFor(files[i]); err != nil {
				return l, err
			}
		}
		if err := j.readHead(s, &h, &l, files[i], len(files) > 1); err != nil {
			return l, withHint(err, h.sample.notText())
		}
	}
	if err := s.nameFields(&h, &l, files[0].Path); err != nil {
		return l, withHint(err, h.sample.notText())
	}
	l.Warnings, l.Hint = append(l.Warnings, h.sample.warnings(len(l.Names), l.RowNames)...), h.sample.cause()
	return l, nil
}

// chooseFor returns the settings with which to read a file.
func (j *job) chooseFor(file source.File) (s *settings, warnings []string, err error) {
	cursor, err := j.open(0, source.Range{File: file, To: file.Size})
	if err != nil {
		return nil, nil, err
	}
	defer j.close(cursor)
	r := newRecordReader(j.settings, file.Path, cursor)
	if err := r.skipLines(j.choice.Skip); err != nil {
		return nil, nil, err
	}
	sampled, err := takeSample(r, headRead/2)
	if err == nil && j.Skip == nil && j.Header && !sampled.beginsWithNumbers() {
		sampled, err = takeSample(r, titleBytes)
	}
	if err != nil {
		return nil, nil, err
	}
	s, warning, err := sampled.choose()
	if warning != "" {
		warnings = []string{warning}
	}
	return s, warnings, err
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
func (j *job) readHead(s *settings, h *head, l *layout, file source.File, several bool) error {
	cursor, err := j.open(0, source.Range{File: file, To: file.Size})
	if err != nil {
		return err
	}
	defer j.close(cursor)
	r := newRecordReader(s, file.Path, cursor)
	if err := r.skipTop(); err != nil {
		return err
	}
	if len(h.records) == 0 {
		if h.sample, err = takeSample(r, headRead/2); err != nil {
			return err
		}
		r.sample = h.sample
	}
	for isHeader := s.Header; len(h.records) < s.headLength(); isHeader = false {
		if found, err := r.next(); !found {
			return err
		}
		if isHeader && several {
			if err := l.learn(r); err != nil {
				return err
			}
		}
		if isHeader && len(h.records) > 0 {
			continue
		}
		if isHeader {
			h.header, h.badName = r.names()
			h.headerQuoted = r.Fields[0].Quoted()
		}
		h.records = append(h.records, headRecord{file.Path, r.line, outlineOf(r.Tokeniser, cursor.Text())})
	}
	return nil
}

// nameFields decides the table's width, and gives each field its final name.
func (s *settings) nameFields(h *head, l *layout, path string) error {
	if !slices.ContainsFunc(h.records, func(r headRecord) bool { return !r.blank }) && (len(h.records) > 0 || s.ColNames == nil) {
		return s.noRecords(path, len(h.records))
	}
	names, data := s.ColNames, h.records
	if names == nil {
		if names = h.header; h.badName != nil {
			return h.badName
		}
	}
	if s.Header && len(data) > 0 {
		data = data[1:]
	}
	width, used := len(names), 0
	for i, record := range h.records {
		if i > 0 || names == nil {
			width = max(width, record.fields)
		}
		if i > 0 || !s.Header {
			used = max(used, record.used)
		}
	}
	sh, tidy := &shape{Choice: s.choice}, s.CheckNames == nil
	nameless := 0
	switch {
	case names == nil:
		if names = numberedNames(width); tidy && width > 1 && used < width {
			nameless = 1
		}
	case width == len(names):
	case tidy && used <= len(names):
		sh.Trailing = width - len(names)
	case s.Header && haveRowNames(outlines(data), len(names)):
		names, l.RowNames = append([]string{"row.names"}, names...), true
	default:
		return s.widerThanNames(h, data, len(names))
	}
	if tidy && s.ColNames == nil && s.Header {
		for nameless < len(names)-1 && names[len(names)-1-nameless] == "" {
			nameless++
		}
		sh.Optional = min(nameless, len(names)-used)
	}
	for i := len(names) - nameless; i < len(names); i++ {
		l.Nameless = append(l.Nameless, i)
	}
	sh.Width = len(names)
	if sh.Width == 1 && s.DefaultSep != "" && s.BlankLinesSkip == nil && s.NAStrings == nil && s.CommentChar == "" {
		sh.BlankIsNull = h.headerQuoted || s.choice.QuotesMeanText
		sh.BlankInDoubt = !sh.BlankIsNull && s.NRows < 0 // how far past its last row a read looks depends on the ranks
	}
	l.Names, l.Shapes = s.finalNames(names), []*shape{sh}
	return nil
}

func outlines(records []headRecord) (outlines []outline) {
	for _, record := range records {
		outlines = append(outlines, record.outline)
	}
	return outlines
}

// haveRowNames is strict, so that neither a trailing separator nor one long record shifts every column.
func haveRowNames(data []outline, names int) bool {
	return haveWidth(data, names+1) && slices.ContainsFunc(data, func(r outline) bool { return !r.blank && r.used == r.fields })
}

// haveWidth reports whether some records are not blank, and all those have so many fields.
func haveWidth(data []outline, fields int) bool {
	return !all(data, func(r outline) bool { return r.blank }) && all(data, func(r outline) bool { return r.blank || r.fields == fields })
}

// noRecordsError is that of a file that has none.
type noRecordsError struct{ error }

func (e noRecordsError) Unwrap() error { return e.error }

func (s *settings) noRecords(path string, blanks int) error {
	problem := "has no records; col_names would give a table with no rows"
	if blanks > 0 {
		problem = "begins with blank lines only, which do not tell the table's width; pass skip, or blank_lines_skip=True"
	} else if s.choice.Skip > 0 {
		problem = fmt.Sprintf("has no records after skip=%d", s.choice.Skip)
	}
	err := fault.New(fault.Parse, "%s %s", path, problem)
	if err.Path = path; blanks == 0 {
		return noRecordsError{err}
	}
	return err
}

func (s *settings) widerThanNames(h *head, data []headRecord, names int) error {
	long := data[slices.IndexFunc(data, func(r headRecord) bool { return r.fields > names })]
	origin, advice := "the header", "quote values that hold the separator, or name every column in col_names"
	if s.ColNames != nil {
		origin = "col_names"
	}
	cause := h.sample.cause()
	if long.fields == names+1 && long.used <= names {
		const trailing = "if records end with a separator, leave out check_names, or name that empty column too in col_names"
		cause = strings.TrimSuffix(trailing+"; or "+cause, "; or ")
	}
	problem := fmt.Sprintf("the record has %d fields, but %s has %s", long.fields, origin, counted(names, "name"))
	return parseError(long.path, long.line, advised(problem, cause, advice))
}
