package read

import (
	"fmt"
	"slices"
)

// model is what all files of one table must have in common with the first.
type model struct {
	Header     []string
	HeaderPath string
	// RowNames is from the first file whose records tell.
	RowNames     rowNaming
	RowNamesPath string
}

// rowNaming is whether a file's records begin with row names.
type rowNaming uint8

const (
	unclear rowNaming = iota
	withRowNames
	withoutRowNames
)

// learn takes a file of the head, whose header is the current record, as the model or checks it against that.
func (l *layout) learn(r *recordReader) (err error) {
	if l.Model == nil {
		l.Model = &model{HeaderPath: r.path}
		l.Model.Header, _ = r.names()
	}
	m := l.Model
	if m.RowNames == unclear {
		if m.RowNames, _, err = m.rowNaming(r); err != nil {
			return err
		}
		m.RowNamesPath = r.path
	}
	return m.check(r)
}

// check compares a file, whose header is the current record, with the model.
func (m *model) check(r *recordReader) error {
	if names, _ := r.names(); !slices.Equal(names, m.Header) {
		return r.errorAt(0, fmt.Sprintf("the header differs from that of %s: %s; files read as one table need the same header, or union_by_name=True", m.HeaderPath, m.difference(names)))
	}
	// With fill, records without row names would otherwise shift by a column in silence.
	switch naming, first, err := m.rowNaming(r); {
	case err != nil:
		return err
	case naming == withoutRowNames && m.RowNames == withRowNames:
		return r.errorAt(first.start, fmt.Sprintf("the record has %s and so no row name, but %s has row names; read the two files separately",
			counted(first.fields, "field"), m.RowNamesPath))
	case naming == withRowNames && m.RowNames == withoutRowNames && !r.settings.Flush:
		return r.errorAt(first.start, fmt.Sprintf("the record has %d fields, one more than those of %s; if this file alone has row names, read it separately, and otherwise quote values that hold the separator",
			first.fields, m.RowNamesPath))
	}
	return nil
}

func (m *model) difference(names []string) string {
	for i := range min(len(names), len(m.Header)) {
		if names[i] != m.Header[i] {
			return fmt.Sprintf("name %d is %s, not %s", i+1, excerpt(names[i]), excerpt(m.Header[i]))
		}
	}
	return fmt.Sprintf("it has %s, not %d", counted(len(names), "name"), len(m.Header))
}

// rowNaming judges the first records after the current one, which is a header, and returns the first of them.
func (m *model) rowNaming(r *recordReader) (rowNaming, outline, error) {
	names := len(m.Header)
	if r.settings.ColNames != nil {
		names = len(r.settings.ColNames)
	}
	data, err := r.peek(r.settings.headLength() - 1)
	switch data = slices.DeleteFunc(data, func(record outline) bool { return record.blank }); {
	case haveRowNames(data, names):
		return withRowNames, data[0], err
	case haveWidth(data, names):
		return withoutRowNames, data[0], err
	}
	return unclear, outline{}, err
}
