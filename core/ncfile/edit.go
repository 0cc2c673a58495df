package ncfile

import (
	"fmt"
	"strings"

	"rankwise/core/fault"
	"rankwise/core/group"
	"rankwise/core/ncfile/catalog"
	"rankwise/core/ncfile/libnc"
)

// Every edit has the same steps. Each rank checks it against its own catalog,
// the ranks agree, the holders change the file, and each changes its catalog.
// An error before the agreement is simply returned: group.Do shares it.

// SetGroup makes the group at path the current one.
func (f *File) SetGroup(path string) error {
	defer f.exclusively()()
	if f.session == nil {
		return f.closedError()
	}
	found, err := f.current.FindGroup(path)
	if err == nil {
		f.current = found
	}
	return f.located(err)
}

// DefGroup makes a group, which must be new, in one that exists.
func (f *File) DefGroup(g *group.Group, name string) error {
	return f.modify(func() error {
		parent, last, err := f.current.Locate(name)
		if err != nil {
			return err
		}
		return f.defGroup(parent, last)
	})
}

// DefGroups makes every group on the path that does not exist yet.
func (f *File) DefGroups(g *group.Group, path string) error {
	return f.modify(func() error {
		at := f.current.Start(path)
		if err := g.Agree(f.call("def_grp_p", quoted("path", path), quoted("the current group", at.Path())), nil); err != nil {
			return err
		}
		for part := range strings.SplitSeq(path, "/") {
			if at.Step(part) == nil {
				if err := f.defGroup(at, part); err != nil {
					return err
				}
			}
			at = at.Step(part)
		}
		return nil
	})
}

func (f *File) defGroup(parent *catalog.Node, name string) error {
	err := parent.CheckFree("group", name)
	if f.Format != libnc.NetCDF4 {
		err = libnc.Refusal(libnc.ENotNC4, "the format %s has no groups; use the format NETCDF4", catalog.FormatNames[f.Format])
	}
	if err == nil {
		err = f.makeSpaceForName(parent.Path() + "/" + name)
	}
	if err := f.g.Agree(f.call("def_grp", quoted("name", name), quoted("the group", parent.Path())), err); err != nil {
		return err
	}
	id, err := f.defineWithID(func(nc *libnc.File) (int, error) {
		id, err := nc.DefGroup(parent.ID, name)
		return id, libnc.Failed(err, "define the group %q in %s", name, parent)
	})
	if err == nil {
		parent.Groups.Put(name, &catalog.Node{ID: id, Name: catalog.Normal(name), Parent: parent})
	}
	return err
}

// defineWithID gives a holder its own id for what it defined, and the other ranks rank 0's.
func (f *File) defineWithID(define func(nc *libnc.File) (int, error)) (int, error) {
	var own int
	id, err := onHolders(f, func(nc *libnc.File) (_ int, err error) {
		own, err = define(nc)
		return own, err
	})
	if f.nc != nil {
		id = own
	}
	return id, err
}

// DefDim makes a dimension, which is unlimited if size is 0.
func (f *File) DefDim(g *group.Group, name string, size int) error {
	return f.modify(func() error {
		where, last, err := f.checkNewDim(name, size)
		if err == nil {
			err = f.makeSpaceForName(where.Path() + "/" + last)
		}
		if err != nil {
			return err
		}
		return f.defDim(where, last, size)
	})
}

func (f *File) checkNewDim(name string, size int) (where *catalog.Node, last string, err error) {
	if size < 0 || size >= catalog.IndexLimit {
		return nil, "", fault.New(fault.Value, "the size of dimension %q is %d; it must be from 0, for unlimited, to 2**48", name, size)
	}
	if where, last, err = f.current.Locate(name); err != nil {
		return nil, "", err
	}
	if where.Vars.Has(last) && f.Format.IsHDF5() && !where.Dims.Has(last) {
		return nil, "", catalog.NamesakeError(fmt.Sprintf("define dimension %q", last), last)
	}
	return where, last, where.CheckFree("dimension", last)
}

func (f *File) defDim(where *catalog.Node, name string, size int) error {
	if err := f.g.Agree(f.call("def_dim", quoted("name", name), group.Int("size", size), quoted("the group", where.Path())), nil); err != nil {
		return err
	}
	id, err := f.defineWithID(func(nc *libnc.File) (int, error) {
		id, err := nc.DefDim(where.ID, name, size)
		return id, libnc.Failed(err, "define the dimension %q in %s", name, where)
	})
	if err == nil {
		where.Dims.Put(name, &catalog.Dimension{Dim: libnc.Dim{ID: id, Name: catalog.Normal(name), Len: size, Unlimited: size == 0}, Group: where})
	}
	return err
}
