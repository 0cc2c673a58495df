package ncfile

import (
	"fmt"

	"rankwise/core/group"
	"rankwise/core/mem"
	"rankwise/core/ncfile/catalog"
	"rankwise/core/ncfile/libnc"
	"rankwise/core/ncfile/transfer"
	"rankwise/core/ndarray"
)

// RenameGroup renames a group within its parent.
func (f *File) RenameGroup(g *group.Group, name, to string) error {
	return f.modify(func() error {
		n, err := f.current.FindGroup(name)
		if err != nil {
			return err
		}
		if n.Parent == nil {
			return libnc.Refusal(libnc.EInval, "the top group cannot be renamed")
		}
		return rename(f, "rename_grp", "group", n.Parent, &n.Parent.Groups, &n.Name, to,
			func(nc *libnc.File, to string) error { return nc.RenameGroup(n.ID, to) })
	})
}

// RenameDim renames a dimension within its group.
func (f *File) RenameDim(g *group.Group, name, to string) error {
	return f.modify(func() error {
		d, err := f.current.FindDim(name)
		if err != nil {
			return err
		}
		change := func() error {
			return rename(f, "rename_dim", "dimension", d.Group, &d.Group.Dims, &d.Name, to,
				func(nc *libnc.File, to string) error { return nc.RenameDim(d.Group.ID, d.ID, to) })
		}
		v, namesake := d.Group.Vars.Get(to)
		switch {
		case !namesake || !f.Format.IsHDF5() || d.Group.Dims.Has(to):
			return change()
		case !v.StartsWith(d) || d.Coordinate() != nil:
			return catalog.NamesakeError(fmt.Sprintf("rename dimension %q", d.Name), to)
		}
		return f.keepingValues(v, change)
	})
}

// RenameVar renames a variable within its group.
func (f *File) RenameVar(g *group.Group, name, to string) error {
	return f.modify(func() error {
		v, err := f.current.FindVar(name)
		if err != nil {
			return err
		}
		if err := f.checkVarRenaming(v, to); err != nil {
			return err
		}
		var first *libnc.Inherited
		if len(v.Dims) > 0 && v.Dims[0].Group != v.Group && v.Dims[0].Coordinate() == nil {
			first = &libnc.Inherited{Group: v.Dims[0].Group.ID, Dim: v.Dims[0].Dim}
		}
		change := func() error {
			return rename(f, "rename_var", "variable", v.Group, &v.Group.Vars, &v.Name, to,
				func(nc *libnc.File, to string) error { return nc.RenameVar(v.Ref(), to, first) })
		}
		if f.Format.IsHDF5() && v.Group.Dims.Has(to) && !v.Group.Vars.Has(to) {
			return f.keepingValues(v, change)
		}
		return change()
	})
}

// keepingValues runs a rename that makes v a coordinate variable. libnetcdf
// (4.10) then makes v anew and empty, so rank 0 holds its values meanwhile.
func (f *File) keepingValues(v *catalog.Variable, change func() error) error {
	if err := f.g.Agree(f.call("a rename that makes a coordinate", quoted("name", v.Path())), v.Element.CheckSupported(v)); err != nil {
		return err
	}
	if !v.Written {
		return change()
	}
	const most = 128 << 20
	shape := v.Shape()
	if catalog.Product(shape)*v.Element.Size() > most {
		return libnc.Refusal(libnc.EInval, "cannot make %s a coordinate variable by renaming: it holds over %d MiB; copy it to a new variable", v, most>>20)
	}
	if f.g.Rank() != transfer.Root {
		shape = make([]int, len(shape))
	}
	values, err := mem.Alloc(catalog.Product(shape) * v.Element.Size())
	if err != nil {
		return err
	}
	defer values.Free()
	w := transfer.Write{Selection: transfer.Slab(make([]int, len(shape)), shape), Data: v.Element.Over(values.Bytes, shape)}
	if v.Element.IsText() {
		w.Text = v.Element.Name()
	}
	strings, err := f.get(f.g, v.Path(), transfer.Read{Selection: w.Selection, Out: w.Data, Text: w.Text})
	if err != nil {
		return err
	}
	if strings != nil {
		defer strings.Free()
		w.Data = ndarray.Over(strings.Bytes, ndarray.Uint8, []int{len(strings.Bytes)})
	}
	if err := change(); err != nil {
		return err
	}
	_, err = f.put(v, w)
	return err
}

func (f *File) checkVarRenaming(v *catalog.Variable, to string) error {
	if !f.Format.IsHDF5() {
		return nil
	}
	if d, ok := v.Group.Dims.Get(to); ok && !v.StartsWith(d) && !v.Group.Vars.Has(to) {
		return catalog.NamesakeError("rename "+v.String(), to)
	}
	for _, other := range v.Group.Vars.All() {
		if other.ID < v.ID { // libnetcdf moves v and all variables after it
			continue
		}
		if d, ok := v.Group.Dims.Get(other.Name); ok && !other.StartsWith(d) {
			return catalog.NamesakeError("rename "+v.String(), other.Name)
		}
		// In a parallel file the question would be collective, and the ranks have not agreed yet.
		if f.nc != nil && !f.parallel() && f.nc.HasPrefix(v.Group.Path(), other.Name) {
			return libnc.Refusal(libnc.ENameInUse, "cannot rename %s: libnetcdf fails half way, because %s once had the name of a "+
				"dimension; copy the values to a new variable", v, other)
		}
	}
	return nil
}

// rename changes *name, that of one of the siblings in a group.
func rename[T any](f *File, call, kind string, where *catalog.Node, siblings *catalog.Named[T], name *string, to string, change func(nc *libnc.File, to string) error) error {
	err := where.CheckFree(kind, to)
	if err == nil {
		err = f.makeSpaceForName(where.Path() + "/" + to)
	}
	if err := f.g.Agree(f.call(call, quoted("old", *name), quoted("new", to), quoted("the group", where.Path())), err); err != nil {
		return err
	}
	if err := f.g.Agree(group.Call{}, f.values.Finish()); err != nil {
		return err
	}
	err = f.apply(func(nc *libnc.File) error {
		return libnc.Failed(change(nc, catalog.Normal(to)), "rename the %s %q to %q", kind, *name, to)
	})
	if err == nil {
		siblings.Rename(*name, to)
		*name = catalog.Normal(to)
	}
	return err
}
