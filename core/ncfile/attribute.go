package ncfile

import (
	"cmp"

	"rankwise/core/group"
	"rankwise/core/ncfile/catalog"
	"rankwise/core/ncfile/libnc"
	"rankwise/core/ncfile/transfer"
)

// findOwner takes a variable's name, or "" for the current group.
func (f *File) findOwner(name string) (catalog.Owner, error) {
	if name == "" {
		return f.current.Owner(), nil
	}
	v, err := f.current.FindVar(name)
	if err != nil {
		return catalog.Owner{}, err
	}
	return v.Owner(), nil
}

func ownerArg(o catalog.Owner) group.Arg { return group.Text("the owner", o.String()) }

// PutAtts writes rank 0's attributes, over any of the same names. Ranks must
// agree on the names if sameNames.
func (f *File) PutAtts(g *group.Group, variable string, attributes []catalog.Attribute, sameNames bool) error {
	return f.modify(func() error {
		o, err := f.findOwner(variable)
		if err != nil {
			return err
		}
		call := f.call("put_atts", ownerArg(o))
		if sameNames {
			call.Name = "put_att"
			for _, a := range attributes {
				call.Args = append(call.Args, quoted("name", a.Name))
			}
		}
		atts, err := f.EncodeAtts(o, attributes, g.Rank() == transfer.Root)
		if err == nil {
			atts, err = f.SuitRounding(o, atts)
		}
		if err == nil {
			err = f.makeSpace(o, nil, atts)
		}
		if atts, err = group.BroadcastValue(g, call, err, transfer.Root, atts); err != nil {
			return err
		}
		return f.storeAtts(o, atts)
	})
}

// makeSpace makes sure that the format and the disk can take an owner's
// attributes, and the owner itself if that is the new variable added.
func (f *File) makeSpace(o catalog.Owner, added *catalog.Variable, atts []libnc.Att) error {
	if err := f.CheckClassicSizes(added, atts); err != nil || f.nc == nil {
		return err
	}
	var values libnc.Need
	if added != nil {
		values = added.ValueSpace(f.Format)
	}
	return libnc.Failed(f.nc.ReserveDefinition(o.String(), added != nil, values, atts), "add to %s", o)
}

// makeSpaceForName is makeSpace for a group, a dimension or a new name.
func (f *File) makeSpaceForName(name string) error {
	if f.nc == nil {
		return nil
	}
	return libnc.Failed(f.nc.ReserveDefinition(name, true, libnc.Need{}, nil), "add %q", name)
}

func (f *File) storeAtts(o catalog.Owner, atts []libnc.Att) error {
	for _, att := range atts {
		err := f.apply(func(nc *libnc.File) error {
			return libnc.Failed(nc.PutAtt(o.Ref, att), "write the %s", o.Describe(att.Name))
		})
		if err != nil {
			return err
		}
		o.Atts.Put(att.Name, att)
	}
	return nil
}

// DelAtt removes an attribute.
func (f *File) DelAtt(g *group.Group, variable, name string) error {
	return f.editAtt(variable, name, func(o catalog.Owner) error {
		if err := g.Agree(f.call("del_att", ownerArg(o), quoted("name", name)), f.CheckFillIsOpen(o, name)); err != nil {
			return err
		}
		err := f.apply(func(nc *libnc.File) error {
			return libnc.Failed(nc.DelAtt(o.Ref, name), "delete the %s", o.Describe(name))
		})
		if err == nil {
			o.Atts.Remove(name)
		}
		return err
	})
}

// RenameAtt renames an attribute.
func (f *File) RenameAtt(g *group.Group, variable, name, to string) error {
	return f.editAtt(variable, name, func(o catalog.Owner) error {
		err := cmp.Or(catalog.CheckAttName(to, f.Format), f.CheckFillIsOpen(o, name, to), o.CheckRenamingToFill(name, to))
		if o.Atts.Has(to) {
			err = catalog.NameInUse("attribute", to, o)
		}
		if att, _ := o.Atts.Get(name); err == nil {
			att.Name = to
			err = cmp.Or(o.CheckRoundedAtt(att), f.makeSpace(o, nil, []libnc.Att{att}))
		}
		if err := g.Agree(f.call("rename_att", ownerArg(o), quoted("old", name), quoted("new", to)), err); err != nil {
			return err
		}
		err = f.apply(func(nc *libnc.File) error {
			return libnc.Failed(nc.RenameAtt(o.Ref, name, to), "rename the %s", o.Describe(name))
		})
		if err == nil {
			o.Atts.Rename(name, to)
		}
		return err
	})
}

func (f *File) editAtt(variable, name string, edit func(o catalog.Owner) error) error {
	return f.modify(func() error {
		o, err := f.findOwner(variable)
		if err == nil {
			_, err = o.Find(name)
		}
		if err != nil {
			return err
		}
		return edit(o)
	})
}

// Att reads an attribute, as the type named or else as its own.
func (f *File) Att(variable, name, as string) (catalog.Attribute, error) {
	return inspectOwner(f, variable, func(o catalog.Owner) (a catalog.Attribute, err error) {
		att, err := o.Find(name)
		if err != nil {
			return a, err
		}
		stored, description := f.Element(att.Type), "the "+o.Describe(name)
		if err := stored.CheckSupported(description); err != nil || as == "" {
			return f.Attribute(name, att), err
		}
		wanted, err := f.ElementNamed(as)
		if err == nil {
			att, err = catalog.ConvertAtt(att, stored, wanted, description)
		}
		return f.Attribute(name, att), err
	})
}

// Atts reads all attributes of a variable, or with "" of the current group.
func (f *File) Atts(variable string) ([]catalog.Attribute, error) {
	return inspectOwner(f, variable, func(o catalog.Owner) ([]catalog.Attribute, error) { return f.Attributes(o.Atts), nil })
}

// HasAtt reports whether an attribute exists, whatever its type.
func (f *File) HasAtt(variable, name string) (bool, error) {
	return inspectOwner(f, variable, func(o catalog.Owner) (bool, error) { return o.Atts.Has(name), nil })
}

func inspectOwner[T any](f *File, variable string, look func(o catalog.Owner) (T, error)) (T, error) {
	return inspect(f, func() (none T, err error) {
		o, err := f.findOwner(variable)
		if err != nil {
			return none, err
		}
		return look(o)
	})
}
