package ncfile

import (
	"rankwise/core/ncfile/catalog"
	"rankwise/core/ncfile/libnc"
	"rankwise/core/ncfile/transfer"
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
func (f *File) IsOpen() bool {
	open, _ := inspect(f, func() (bool, error) { return true, nil })
	return open
}

// Status describes the open file.
func (f *File) Status() (Status, error) {
	return inspect(f, func() (Status, error) {
		return Status{int(f.Format), catalog.FormatNames[f.Format], f.current.Path(), f.nc != nil, f.Top.ID, f.current.ID}, nil
	})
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
	Path   string              `json:"path"`
	Type   string              `json:"type"`   // in memory; empty if it cannot be read
	Stored string              `json:"stored"` // in words
	Enum   bool                `json:"enum"`
	Dims   []DimInfo           `json:"dims"`
	Atts   []catalog.Attribute `json:"atts,omitempty"`
	libnc.Storage
	Written    bool `json:"written"`      // it may hold data
	FillIsOpen bool `json:"fill_is_open"` // a _FillValue can still be given
}

// Group describes the group at path.
func (f *File) Group(path string) (GroupInfo, error) {
	return inspect(f, func() (GroupInfo, error) {
		n, err := f.current.FindGroup(path)
		if err != nil {
			return GroupInfo{}, err
		}
		return GroupInfo{
			Path: n.Path(), Groups: groupPaths(n.Groups.All()), Descendants: groupPaths(n.Descendants()),
			Dims: dimInfos(n.Dims.All()), VisibleDims: catalog.DimNames(n.VisibleDims()), Vars: append([]string{}, n.Vars.Names...),
		}, nil
	})
}

func groupPaths(groups []*catalog.Node) []string {
	paths := make([]string, len(groups))
	for i, n := range groups {
		paths[i] = n.Path()
	}
	return paths
}

func dimInfos(dims []*catalog.Dimension) []DimInfo {
	infos := make([]DimInfo, len(dims))
	for i, d := range dims {
		infos[i] = DimInfo{d.Name, d.Len, d.Unlimited}
	}
	return infos
}

// Dim describes a dimension that is visible from the current group.
func (f *File) Dim(name string) (DimInfo, error) {
	return inspect(f, func() (DimInfo, error) {
		d, err := f.current.FindDim(name)
		if err != nil {
			return DimInfo{}, err
		}
		return DimInfo{d.Name, d.Len, d.Unlimited}, nil
	})
}

// A VarQuery says what to find out about a variable besides its type and shape.
type VarQuery struct {
	Atts bool `json:"atts"`
	// Access makes it an error if the values cannot be read, or lie outside
	// Selection; so a caller need not allocate for a read that would fail.
	Access    bool               `json:"access"`
	Selection transfer.Selection `json:"selection"`
}

// Var describes a variable.
func (f *File) Var(name string, query VarQuery) (VarInfo, error) {
	return inspect(f, func() (info VarInfo, err error) {
		v, err := f.current.FindVar(name)
		if err != nil {
			return info, err
		}
		info = VarInfo{Path: v.Path(), Type: v.Element.Name(), Stored: v.Element.String(), Enum: v.Element.User != nil, Dims: dimInfos(v.Dims)}
		info.Storage, info.Written, info.FillIsOpen = v.Storage, v.Written, !v.Unfilled && f.CheckFillIsOpen(v.Owner(), catalog.FillName) == nil
		if query.Atts {
			info.Atts = f.Attributes(&v.Atts)
		}
		if query.Access {
			err = v.Element.CheckSupported(v)
		}
		if query.Selection != nil && err == nil {
			err = query.Selection.Check(v, false)
		}
		return info, err
	})
}
