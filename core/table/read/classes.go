package read

import (
	"maps"
	"slices"
	"strings"

	"rankwise/core/fault"
	"rankwise/core/table/column"
)

const droppedClass = "NULL"

var classKinds = map[string]column.Kind{
	"character": column.String, "factor": column.Factor, "logical": column.Bool,
	"integer": column.Int32, "int64": column.Int64,
	"numeric": column.Float64, "double": column.Float64, "real": column.Float64,
	"Date": column.Date, "POSIXct": column.Timestamp, droppedClass: column.Unknown,
}

// columnPlan says where a column of the result comes from.
type columnPlan struct {
	Name     string
	Field    int
	Declared column.Kind `json:",omitempty"`
}

func (o *Options) classesAsGiven() any {
	if len(o.ColClassesByName) > 0 {
		return o.ColClassesByName
	}
	return o.ColClasses
}

func (o *Options) checkClasses() error {
	if len(o.ColClasses) > 0 && len(o.ColClassesByName) > 0 {
		return badOption("col_classes must be given by position or by name, not both")
	}
	classes := slices.Clone(o.ColClasses)
	for _, name := range slices.Sorted(maps.Keys(o.ColClassesByName)) {
		classes = append(classes, o.ColClassesByName[name])
	}
	for _, class := range classes {
		if class == nil {
			continue
		}
		if _, known := classKinds[*class]; !known {
			return badOption("col_classes has the unknown class %s; the classes are %s",
				excerpt(*class), strings.Join(slices.Sorted(maps.Keys(classKinds)), ", "))
		}
	}
	return nil
}

// planColumns applies col_classes and columns to the final names of a file's fields.
func (o *Options) planColumns(path string, names []string, rowNames bool) ([]columnPlan, error) {
	fieldOf := make(map[string]int, len(names))
	for field, name := range slices.Backward(names) {
		fieldOf[name] = field
	}
	classes, err := o.classOfEachField(path, names, fieldOf)
	if err != nil {
		return nil, err
	}
	fields, err := o.selectedFields(path, names, fieldOf)
	if err != nil {
		return nil, err
	}
	var plans []columnPlan
	for _, field := range fields {
		plan := columnPlan{Name: names[field], Field: field, Declared: classKinds[classes[field]]}
		if rowNames && field == 0 {
			plan.Declared = column.String
		}
		if classes[field] != droppedClass {
			plans = append(plans, plan)
		} else if o.Columns != nil {
			return nil, badOption(`columns asks for %s, which col_classes drops with "NULL"`, excerpt(plan.Name))
		}
	}
	return plans, nil
}

// classOfEachField gives "" where the type is to be inferred.
func (o *Options) classOfEachField(path string, names []string, fieldOf map[string]int) ([]string, error) {
	if len(o.ColClasses) > len(names) {
		return nil, badOption("col_classes has %d classes, but %s has %s", len(o.ColClasses), path, counted(len(names), "column"))
	}
	classes := make([]string, len(names))
	for field := 0; field < len(names) && len(o.ColClasses) > 0; field++ {
		if class := o.ColClasses[field%len(o.ColClasses)]; class != nil {
			classes[field] = *class
		}
	}
	for _, name := range slices.Sorted(maps.Keys(o.ColClassesByName)) {
		field, known := fieldOf[name]
		if !known {
			return nil, o.noSuchColumn("col_classes", name, path, names)
		}
		if class := o.ColClassesByName[name]; class != nil {
			classes[field] = *class
		}
	}
	return classes, nil
}

func (o *Options) selectedFields(path string, names []string, fieldOf map[string]int) ([]int, error) {
	var fields []int
	if o.Columns == nil {
		for field := range names {
			fields = append(fields, field)
		}
	}
	taken := make([]bool, len(names))
	for _, name := range o.Columns {
		field, known := fieldOf[name]
		if !known {
			return nil, o.noSuchColumn("columns", name, path, names)
		}
		if taken[field] {
			return nil, badOption("columns names %s twice", excerpt(name))
		}
		fields, taken[field] = append(fields, field), true
	}
	return fields, nil
}

func (o *Options) noSuchColumn(option, name, path string, names []string) error {
	const mostListed = 12
	var listed []string
	for _, known := range names[:min(len(names), mostListed)] {
		listed = append(listed, excerpt(known))
	}
	if len(names) > mostListed {
		listed = append(listed, "...")
	}
	advice := "its columns are " + strings.Join(listed, ", ")
	if checked := validName(name); o.CheckNames && slices.Contains(names, checked) {
		advice = "check_names has made it " + excerpt(checked)
	}
	err := fault.New(fault.Value, "%s names %s, which is not a column of %s; %s", option, excerpt(name), path, advice)
	err.Also = fault.Key
	return err
}
