package ncfile

import (
	"slices"

	"rankwise/core/ncfile/libnc"
)

// A Status tells of the file as a whole.
type Status struct {
	Format     int    `json:"format"` // libnetcdf's code
	FormatName string `json:"format_name"`
	Current    string `json:"current"` // the path of the current group
	Held       bool   `json:"held"`    // this rank has the file open in libnetcdf
	FileID     int    `json:"file_id"`
	GroupID    int    `json:"group_id"`
}

// IsOpen reports whether the file is open.
func (f *File) IsOpen() bool { return f.inspect(func() error { return nil }) == nil }

// Status describes the open file.
func (f *File) Status() (s Status, err error) {
	err = f.inspect(func() error {
		s = Status{int(f.format), formatNames[f.format], f.current.path(), f.nc != nil, f.top.id, f.current.id}
		return nil
	})
	return s, err
}

// A GroupInfo lists what a group holds, in order of definition.
type GroupInfo struct {
	Path        string    `json:"path"`
	Groups      []string  `json:"groups"` // as absolute paths
	Descendants []string  `json:"descendants"`
	Dims        []DimInfo `json:"dims"`
	VisibleDims []string  `json:"visible_dims"`
	Vars        []string  `json:"vars"`
}

// A DimInfo describes a dimension.
type DimInfo struct {
	Name      string `json:"name"`
	Size      int    `json:"size"`
	Unlimited bool   `json:"unlimited"`
}

// A VarInfo describes a variable.
type VarInfo struct {
	Path   string      `json:"path"`
	Type   string      `json:"type"`   // in memory; empty if it cannot be read
	Stored string      `json:"stored"` // in words
	Enum   bool        `json:"enum"`
	Dims   []DimInfo   `json:"dims"`
	Atts   []Attribute `json:"atts,omitempty"`
	libnc.Storage
	Written    bool `json:"written"`      // it may hold data
	FillIsOpen bool `json:"fill_is_open"` // a _FillValue can still be given
}

// Group describes the group at path.
func (f *File) Group(path string) (info GroupInfo, err error) {
	err = f.inspect(func() error {
		n, err := f.current.findGroup(path)
		if err != nil {
			return err
		}
		info = GroupInfo{
			Path: n.path(), Groups: groupPaths(n.groups.all()), Descendants: groupPaths(n.descendants()),
			Dims: dimInfos(n.dims.all()), VisibleDims: dimNames(n.visibleDims()), Vars: append([]string{}, n.vars.names...),
		}
		return nil
	})
	return info, err
}

// descendants lists the groups below n by their ids, which count up as groups are made.
func (n *node) descendants() []*node {
	found := n.groups.all()
	for i := 0; i < len(found); i++ {
		found = append(found, found[i].groups.all()...)
	}
	slices.SortFunc(found, func(a, b *node) int { return a.id - b.id })
	return found
}

func groupPaths(groups []*node) []string {
	paths := make([]string, len(groups))
	for i, n := range groups {
		paths[i] = n.path()
	}
	return paths
}

func dimInfos(dims []*dimension) []DimInfo {
	infos := make([]DimInfo, len(dims))
	for i, d := range dims {
		infos[i] = DimInfo{d.Name, d.Len, d.Unlimited}
	}
	return infos
}

// Dim describes a dimension that is visible from the current group.
func (f *File) Dim(name string) (info DimInfo, err error) {
	err = f.inspect(func() error {
		d, err := f.current.findDim(name)
		if err == nil {
			info = DimInfo{d.Name, d.Len, d.Unlimited}
		}
		return err
	})
	return info, err
}

// A VarQuery says what to find out about a variable besides its type and shape.
type VarQuery struct {
	Atts bool `json:"atts"`
	// Access makes it an error if the values cannot be read, or lie outside
	// Selection; so a caller need not allocate for a read that would fail.
	Access    bool      `json:"access"`
	Selection Selection `json:"selection"`
}

// Var describes a variable.
func (f *File) Var(name string, query VarQuery) (info VarInfo, err error) {
	err = f.inspect(func() error {
		v, err := f.current.findVar(name)
		if err != nil {
			return err
		}
		info = VarInfo{Path: v.path(), Type: v.element.name(), Stored: v.element.String(), Enum: v.element.user != nil, Dims: dimInfos(v.dims)}
		info.Storage, info.Written, info.FillIsOpen = v.storage, v.written, !v.unfilled && f.checkFillIsOpen(v.owner(), fillName) == nil
		if query.Atts {
			info.Atts = f.attributes(&v.atts)
		}
		if query.Access {
			err = v.element.checkSupported(v)
		}
		if query.Selection != nil && err == nil {
			err = query.Selection.check(v, false)
		}
		return err
	})
	return info, err
}
