package read

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"rankwise/core/table/source"
)

// surveyEach reads the head of every file, and joins their columns by name in the order that they first appear.
func (j *job) surveyEach(files []source.File) (l layout, err error) {
	var noRecords error
	nameIndex, shapeIndex := map[string]int{}, map[string]int{}
	l.ShapeOf = make([]int, len(files))
	for i, file := range files {
		own, err := j.surveyAlike([]source.File{file})
		if _, empty := errors.AsType[noRecordsError](err); empty {
			noRecords = cmp.Or(noRecords, err)
			continue
		} else if err != nil {
			return l, err
		}
		sh := own.Shapes[0]
		for field, name := range own.Names {
			index, known := nameIndex[name]
			if !known {
				index, nameIndex[name], l.Names = len(l.Names), len(l.Names), append(l.Names, name)
			}
			if !known && slices.Contains(own.Nameless, field) {
				l.Nameless = append(l.Nameless, index)
			}
			sh.Names = append(sh.Names, index)
		}
		if len(l.Names) > MaxColumns {
			return l, parseError(file.Path, 1, fmt.Sprintf("with this file's the table has more than %d columns, which is the limit", MaxColumns))
		}
		if sorted := slices.Sorted(slices.Values(sh.Names)); len(slices.Compact(sorted)) < len(sh.Names) {
			return l, parseError(file.Path, 1, "the header repeats a name, so union_by_name cannot match it; leave out check_names to have repeats numbered")
		}
		key := fmt.Sprint(*sh)
		if _, known := shapeIndex[key]; !known {
			shapeIndex[key], l.Shapes = len(l.Shapes), append(l.Shapes, sh)
		}
		l.ShapeOf[i] = shapeIndex[key]
		if len(l.Warnings) < mostWarnings {
			l.Warnings = append(l.Warnings, own.Warnings...)
		}
	}
	if l.Shapes == nil {
		return l, noRecords
	}
	return l, nil
}

// mixesDecimalMarks reports files that would each be read with another mark. One reads them all, so
// the 1.200 of a file with decimal commas must not pass for a number.
func (l *layout) mixesDecimalMarks() bool {
	return slices.ContainsFunc(l.Shapes, func(sh *shape) bool { return sh.Choice.Dec != l.Shapes[0].Choice.Dec })
}
