package read

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"rankwise/core/fault"
	"rankwise/core/table/column"
	"rankwise/core/table/value"
)

const droppedClass = "NULL"

// fileName stands for the index of a name in the plan of the column that names each row's file.
const fileName = -1

// columnPlan says where a column of the result comes from, and how it is read.
type columnPlan struct {
	*column.Rules
	name     string
	source   int  // an index of the layout's names, or fileName
	nameless bool // so it is dropped if it has no values
}

func (o *Options) classesAsGiven() any {
	if len(o.ColClassesByName) > 0 {
		return o.ColClassesByName
	}
	return o.ColClasses
}

// parseClasses looks up every class and date format that the options name.
func (s *settings) parseClasses() error {
	if len(s.ColClasses) > 0 && len(s.ColClassesByName) > 0 {
		return badOption("col_classes must be given by position or by name, not both")
	}
	classes := slices.Clone(s.ColClasses)
	for _, name := range slices.Sorted(maps.Keys(s.ColClassesByName)) {
		classes = append(classes, s.ColClassesByName[name])
	}
	s.types, s.layouts = map[string]column.Type{}, map[string]*value.Layout{}
	for _, class := range classes {
		if _, known := s.types[valueOr(class, "")]; known || class == nil || *class == droppedClass {
			continue
		}
		t, err := column.ParseType(*class)
		if err != nil {
			return badOption("col_classes has the unknown class %s; %v", excerpt(*class), err)
		}
		s.types[*class] = t
	}
	formats := slices.Sorted(maps.Values(s.DateFormatByName))
	if s.DateFormat != nil {
		formats = append(formats, *s.DateFormat)
	}
	for _, format := range formats {
		layout, err := value.ParseLayout(format)
		if err != nil {
			return badOption("date_format %s is no format of strptime that the reader knows: %v", excerpt(format), err)
		}
		s.layouts[format] = layout
	}
	return nil
}

// planColumns applies col_classes, date_format, columns and filename to the final names of the fields.
func (s *settings) planColumns(l *layout) ([]columnPlan, error) {
	path, names := l.Files[0].Path, l.Names
	if s.Filename != nil && slices.Contains(names, *s.Filename) {
		return nil, badOption("filename is %s, but %s has a column of that name; choose another", excerpt(*s.Filename), path)
	}
	indexOf, err := s.findNamed(path, names)
	if err != nil {
		return nil, err
	}
	sources, err := s.selected(names, indexOf)
	if err != nil {
		return nil, err
	}
	plans, shared := make([]columnPlan, 0, len(sources)+1), map[column.Rules]*column.Rules{}
	for _, source := range sources {
		if source == fileName {
			plans = append(plans, columnPlan{Rules: &column.Rules{Type: column.Type{Kind: column.Factor}, Declared: true}, name: *s.Filename, source: fileName})
			continue
		}
		name, class, format := names[source], "", valueOr(s.DateFormat, "")
		if len(s.ColClasses) > 0 {
			class = valueOr(s.ColClasses[source%len(s.ColClasses)], "")
		}
		formatted := false
		if first, named := indexOf[name]; named && first == source {
			class = cmp.Or(valueOr(s.ColClassesByName[name], ""), class)
			_, formatted = s.DateFormatByName[name]
			format = cmp.Or(s.DateFormatByName[name], format)
		}
		if class == droppedClass {
			if s.Columns != nil {
				return nil, badOption(`columns asks for %s, which col_classes drops with "NULL"`, excerpt(name))
			}
			continue
		}
		if l.RowNames && source == 0 {
			class, formatted = "string", false
		}
		rules, err := s.rulesFor(name, class, s.layouts[format], formatted)
		if err != nil {
			return nil, err
		}
		if shared[rules] == nil {
			shared[rules] = new(rules)
		}
		_, nameless := slices.BinarySearch(l.Nameless, source)
		plans = append(plans, columnPlan{shared[rules], name, source, nameless && s.Columns == nil})
	}
	return plans, nil
}

// rulesFor takes "" for the class of a column that has none.
func (s *settings) rulesFor(name, class string, layout *value.Layout, formatted bool) (column.Rules, error) {
	rules := column.Rules{Type: s.types[class], Declared: class != "" || formatted, Layout: layout}
	switch {
	case class == "string":
		rules.Kind = column.String
	case !formatted:
	case class != "" && !rules.Kind.IsTime():
		return rules, badOption("date_format names %s, to which col_classes gives the class %s", excerpt(name), excerpt(class))
	case class != "":
	case layout.Zoned:
		rules.Type = column.Type{Kind: column.Micros, Zone: "UTC"}
	case layout.Clock:
		rules.Kind = column.Micros
	default:
		rules.Kind = column.Date
	}
	return rules, nil
}

// findNamed returns the index of the first column with each name that an option mentions.
func (s *settings) findNamed(path string, names []string) (map[string]int, error) {
	if len(s.ColClasses) > len(names) {
		return nil, badOption("col_classes has %d classes, but %s has %s", len(s.ColClasses), path, counted(len(names), "column"))
	}
	const absent = -2
	indexOf := map[string]int{}
	mentions := []struct {
		option string
		names  []string
	}{{"col_classes", slices.Sorted(maps.Keys(s.ColClassesByName))}, {"date_format", slices.Sorted(maps.Keys(s.DateFormatByName))}, {"columns", s.Columns}}
	for _, mention := range mentions {
		for _, name := range mention.names {
			indexOf[name] = absent
		}
	}
	for i, name := range names {
		if indexOf[name] == absent {
			indexOf[name] = i
		}
	}
	for _, mention := range mentions {
		for _, name := range mention.names {
			if mention.option == "columns" && s.Filename != nil && name == *s.Filename {
				indexOf[name] = fileName
			} else if indexOf[name] == absent {
				return nil, s.noSuchColumn(mention.option, name, path, names)
			}
		}
	}
	return indexOf, nil
}

func (o *Options) selected(names []string, indexOf map[string]int) (sources []int, err error) {
	if o.Columns == nil {
		for i := range names {
			sources = append(sources, i)
		}
	}
	taken := map[string]bool{}
	for _, name := range o.Columns {
		if taken[name] {
			return nil, badOption("columns names %s twice", excerpt(name))
		}
		sources, taken[name] = append(sources, indexOf[name]), true
	}
	if o.Filename != nil && !taken[*o.Filename] {
		sources = append(sources, fileName)
	}
	return sources, nil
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
	if checked := validName(name); valueOr(o.CheckNames, false) && slices.Contains(names, checked) {
		advice = "check_names has made it " + excerpt(checked)
	} else if i := slices.IndexFunc(names, func(known string) bool { return strings.EqualFold(validName(known), checked) }); i >= 0 {
		advice = "did you mean " + excerpt(names[i]) + "?"
	}
	err := fault.New(fault.Value, "%s names %s, which is not a column of %s; %s", option, excerpt(name), path, advice)
	err.Also = fault.Key
	return err
}
