package ncfile

import (
	"fmt"

	"rankwise/core/group"
	"rankwise/core/mem"
	"rankwise/core/ncfile/libnc"
	"rankwise/core/ndarray"
)

// RenameGroup renames a group within its parent.
func (f *File) RenameGroup(g *group.Group, name, to string) error {
	return f.modify(func() error {
		n, err := f.current.findGroup(name)
		if err != nil {
			return err
		}
		if n.parent == nil {
			return refusal(libnc.EInval, "the top group cannot be renamed")
		}
		return rename(f, "rename_grp", "group", n.parent, &n.parent.groups, &n.name, to,
			func(nc *libnc.File, to string) error { return nc.RenameGroup(n.id, to) })
	})
}

// RenameDim renames a dimension within its group.
func (f *File) RenameDim(g *group.Group, name, to string) error {
	return f.modify(func() error {
		d, err := f.current.findDim(name)
		if err != nil {
			return err
		}
		change := func() error {
			return rename(f, "rename_dim", "dimension", d.group, &d.group.dims, &d.Name, to,
				func(nc *libnc.File, to string) error { return nc.RenameDim(d.group.id, d.ID, to) })
		}
		v, namesake := d.group.vars.get(to)
		switch {
		case !namesake || !f.format.IsHDF5() || d.group.dims.has(to):
			return change()
		case !v.startsWith(d) || d.coordinate() != nil:
			return namesakeError(fmt.Sprintf("rename dimension %q", d.Name), to)
		}
		return f.keepingValues(v, change)
	})
}

// RenameVar renames a variable within its group.
func (f *File) RenameVar(g *group.Group, name, to string) error {
	return f.modify(func() error {
		v, err := f.current.findVar(name)
		if err != nil {
			return err
		}
		if err := f.checkVarRenaming(v, to); err != nil {
			return err
		}
		var first *libnc.Inherited
		if len(v.dims) > 0 && v.dims[0].group != v.group && v.dims[0].coordinate() == nil {
			first = &libnc.Inherited{Group: v.dims[0].group.id, Dim: v.dims[0].Dim}
		}
		change := func() error {
			return rename(f, "rename_var", "variable", v.group, &v.group.vars, &v.name, to,
				func(nc *libnc.File, to string) error { return nc.RenameVar(v.ref(), to, first) })
		}
		if f.format.IsHDF5() && v.group.dims.has(to) && !v.group.vars.has(to) {
			return f.keepingValues(v, change)
		}
		return change()
	})
}

// keepingValues runs a rename that makes v a coordinate variable. libnetcdf
// (4.10) then makes v anew and empty, so rank 0 holds its values meanwhile.
func (f *File) keepingValues(v *variable, change func() error) error {
	if err := f.g.Agree(f.call("a rename that makes a coordinate", quoted("name", v.path())), v.element.checkSupported(v)); err != nil {
		return err
	}
	if !v.written {
		return change()
	}
	const most = 128 << 20
	shape := v.shape()
	if product(shape)*v.element.size() > most {
		return refusal(libnc.EInval, "cannot make %s a coordinate variable by renaming: it holds over %d MiB; copy it to a new variable", v, most>>20)
	}
	if f.g.Rank() != root {
		shape = make([]int, len(shape))
	}
	values, err := mem.Alloc(product(shape) * v.element.size())
	if err != nil {
		return err
	}
	defer values.Free()
	w := Write{Selection: Slab(make([]int, len(shape)), shape), Data: v.element.over(values.Bytes, shape)}
	if v.element.isText() {
		w.Text = v.element.name()
	}
	strings, err := f.get(f.g, v.path(), Read{Selection: w.Selection, Out: w.Data, Text: w.Text})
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

func (f *File) checkVarRenaming(v *variable, to string) error {
	if !f.format.IsHDF5() {
		return nil
	}
	if d, ok := v.group.dims.get(to); ok && !v.startsWith(d) && !v.group.vars.has(to) {
		return namesakeError("rename "+v.String(), to)
	}
	for _, other := range v.group.vars.all() {
		if other.id < v.id { // libnetcdf moves v and all variables after it
			continue
		}
		if d, ok := v.group.dims.get(other.name); ok && !other.startsWith(d) {
			return namesakeError("rename "+v.String(), other.name)
		}
		// In a parallel file the question would be collective, and the ranks have not agreed yet.
		if f.nc != nil && !f.parallel() && f.nc.HasPrefix(v.group.path(), other.name) {
			return refusal(libnc.ENameInUse, "cannot rename %s: libnetcdf fails half way, because %s once had the name of a "+
				"dimension; copy the values to a new variable", v, other)
		}
	}
	return nil
}

// rename changes *name, that of one of the siblings in a group.
func rename[T any](f *File, call, kind string, where *node, siblings *named[T], name *string, to string, change func(nc *libnc.File, to string) error) error {
	err := where.checkFree(kind, to)
	if err := f.g.Agree(f.call(call, quoted("old", *name), quoted("new", to), quoted("the group", where.path())), err); err != nil {
		return err
	}
	f.settle()
	err = f.apply(func(nc *libnc.File) error {
		return failed(change(nc, normal(to)), "rename the %s %q to %q", kind, *name, to)
	})
	if err == nil {
		siblings.rename(*name, to)
		*name = normal(to)
	}
	return err
}
