package ncfile

import (
	"bytes"
	"cmp"
	"fmt"
	"slices"

	"rankwise/core/fault"
	"rankwise/core/group"
	"rankwise/core/ncfile/libnc"
)

// An Attribute is a name with its value.
type Attribute struct {
	Name    string   `json:"name"`
	Type    string   `json:"type"`              // of the value; empty if it cannot be read
	Data    []byte   `json:"data,omitempty"`    // packed numbers or characters
	Strings [][]byte `json:"strings,omitempty"` // for the type String
	// Stored is the type in the file. When writing, empty means Type; when
	// reading, it describes a type that cannot be read.
	Stored string `json:"stored,omitempty"`
}

// An owner is a variable or a group, as far as attributes go.
type owner struct {
	fmt.Stringer
	ref      libnc.Ref
	atts     *named[libnc.Att]
	variable *variable // nil for a group
}

func (v *variable) owner() owner { return owner{v, v.ref(), &v.atts, v} }

// findOwner takes a variable's name, or "" for the current group.
func (f *File) findOwner(name string) (owner, error) {
	if name == "" {
		n := f.current
		return owner{n, libnc.Ref{Group: n.id, ID: libnc.Global}, &n.atts, nil}, nil
	}
	v, err := f.current.findVar(name)
	if err != nil {
		return owner{}, err
	}
	return v.owner(), nil
}

func (o owner) arg() group.Arg { return group.Text("the owner", o.String()) }

func (o owner) find(name string) (libnc.Att, error) {
	if att, ok := o.atts.get(name); ok {
		return att, nil
	}
	return libnc.Att{}, missing(libnc.ENotAtt, "attribute", name, o.String(), o.atts.names)
}

func (o owner) describe(name string) string { return fmt.Sprintf("attribute %q of %s", name, o) }

// checkFillIsOpen refuses to change the fill value of a variable that is in the
// file. libnetcdf 4.9 would make it anew, without the chunks stored behind its
// back. 4.10 refuses, but leaves an empty attribute on which netCDF4 fails.
func (f *File) checkFillIsOpen(o owner, names ...string) error {
	if o.variable != nil && o.variable.settled && f.format.IsHDF5() && slices.Contains(names, fillName) {
		return refusal(libnc.ELateFill, "the fill value of %s cannot change after a write, read, rename or sync of the file; give fill_value to def_var", o)
	}
	return nil
}

// PutAtts writes rank 0's attributes, over any of the same names. Ranks must
// agree on the names if sameNames.
func (f *File) PutAtts(g *group.Group, variable string, attributes []Attribute, sameNames bool) error {
	return f.modify(func() error {
		o, err := f.findOwner(variable)
		if err != nil {
			return err
		}
		call := f.call("put_atts", o.arg())
		if sameNames {
			call.Name = "put_att"
			for _, a := range attributes {
				call.Args = append(call.Args, quoted("name", a.Name))
			}
		}
		atts, err := f.encodeAtts(o, attributes)
		if atts, err = group.BroadcastValue(g, call, err, root, atts); err != nil {
			return err
		}
		return f.storeAtts(o, atts)
	})
}

func (f *File) storeAtts(o owner, atts []libnc.Att) error {
	for _, att := range atts {
		err := f.apply(func(nc *libnc.File) error {
			return failed(nc.PutAtt(o.ref, att), "write the %s", o.describe(att.Name))
		})
		if err != nil {
			return err
		}
		o.atts.put(att.Name, att)
	}
	return nil
}

// encodeAtts checks attributes and gives them their stored types. Ranks other
// than 0 may leave values out.
func (f *File) encodeAtts(o owner, attributes []Attribute) (atts []libnc.Att, err error) {
	packing := slices.ContainsFunc(attributes, func(a Attribute) bool { return slices.Contains(packingNames, a.Name) })
	if v := o.variable; v != nil && packing {
		for _, given := range v.floatLimits.all() {
			if now, ok := v.atts.get(given.Name); ok && bytes.Equal(now.Data, inTypeOf(v, given).Data) {
				atts = append(atts, given)
			}
		}
		v.floatLimits = named[libnc.Att]{}
	}
	for _, a := range attributes {
		if a.Type == "" && f.g.Rank() != root {
			continue
		}
		if err := checkAttName(a.Name, f.format); err != nil {
			return nil, err
		}
		if err := f.checkFillIsOpen(o, a.Name); err != nil {
			return nil, err
		}
		att, err := f.encodeAtt(o, a, packing)
		if err != nil {
			return nil, err
		}
		if a.Name == fillName && o.variable != nil && att.Len != 1 {
			return nil, refusal(libnc.EInval, "the fill value of %s must be one value, not %d", o, att.Len)
		}
		atts = append(atts, att)
	}
	return atts, nil
}

// encodeAtt is told whether the owner gets a scale or an offset in the same call.
func (f *File) encodeAtt(o owner, a Attribute, packing bool) (att libnc.Att, err error) {
	if a.Type == "" {
		return att, fault.New(fault.Type, "the %s has no value; pass numbers, a string or a list of strings", o.describe(a.Name))
	}
	given, err := f.elementNamed(a.Type)
	if err != nil {
		return att, err
	}
	stored := given
	switch {
	case a.Name == fillName && o.variable != nil:
		stored = o.variable.element
		err = stored.checkSupported(o)
	case a.Stored != "":
		stored, err = f.elementNamed(a.Stored)
	case given.atomic == libnc.Int64 && given.checkFormat(f.format) != nil:
		stored = atomicElement(libnc.Int) // Python's integers, in a classic file
	}
	if err != nil {
		return att, err
	}
	att = libnc.Att{Name: a.Name, Type: given.id, Len: len(a.Data) / given.size(), Data: a.Data, Strings: a.Strings}
	if given.atomic == libnc.String {
		att.Len = len(a.Strings)
	}
	if o.variable != nil && a.Stored == "" {
		if att = o.variable.conform(att, packing); att.Type != given.id {
			return att, nil
		}
	}
	if err := stored.checkFormat(f.format); err != nil {
		return att, err
	}
	att, err = convertAtt(att, given, stored, "the "+o.describe(a.Name))
	if slices.ContainsFunc(att.Strings, func(s []byte) bool { return bytes.IndexByte(s, 0) >= 0 }) {
		err = fault.New(fault.Value, "a string of the %s has a null character, which NetCDF cannot store", o.describe(a.Name))
	}
	return att, err
}

const missingName = "missing_value"

var (
	limitNames   = []string{"valid_min", "valid_max", "valid_range"}
	packingNames = []string{"scale_factor", "add_offset"}
)

// conform gives the attributes that are compared with stored values the type of
// those, as CF asks, where it can. Float limits on packed integers stay floats,
// which says that they are in unpacked units.
func (v *variable) conform(att libnc.Att, packing bool) libnc.Att {
	isLimit := slices.Contains(limitNames, att.Name)
	if !isLimit && att.Name != missingName || !att.Type.IsNumber() || !v.element.id.IsNumber() {
		return att
	}
	if isLimit && att.Type.IsFloat() && !v.element.id.IsFloat() {
		if packing || slices.ContainsFunc(packingNames, v.atts.has) {
			return att
		}
		v.floatLimits.put(att.Name, att)
	} else {
		v.floatLimits.remove(att.Name)
	}
	return inTypeOf(v, att)
}

// inTypeOf converts att if that changes no value, or only rounds a missing_value
// as the variable's own values are rounded.
func inTypeOf(v *variable, att libnc.Att) libnc.Att {
	given := atomicElement(att.Type)
	converted, err := convertAtt(att, given, v.element, "")
	if err != nil {
		return att
	}
	back, err := convertAtt(converted, v.element, given, "")
	if err == nil && bytes.Equal(back.Data, att.Data) || att.Name == missingName && v.element.id.IsFloat() {
		return converted
	}
	return att
}

// convertAtt converts between numbers, or between one string and its characters.
func convertAtt(att libnc.Att, from, to element, description string) (libnc.Att, error) {
	att.Type = to.id
	switch {
	case from.atomic == to.atomic && to.user == nil:
	case from.atomic == libnc.Char && to.atomic == libnc.String:
		att.Len, att.Data, att.Strings = 1, nil, [][]byte{bytes.TrimRight(att.Data, "\x00")}
	case from.atomic == libnc.String && to.atomic == libnc.Char && att.Len == 1:
		att.Len, att.Data, att.Strings = len(att.Strings[0]), att.Strings[0], nil
	case from.isText() || to.isText():
		return att, refusal(libnc.EChar, "%s cannot be converted from %s to %s", description, from.name(), to.name())
	default:
		values := from.over(att.Data, []int{att.Len})
		if err := to.checkValues(values, description); err != nil {
			return att, err
		}
		att.Data = make([]byte, att.Len*to.size())
		convert(to.over(att.Data, values.Shape), values)
	}
	return att, nil
}

// DelAtt removes an attribute.
func (f *File) DelAtt(g *group.Group, variable, name string) error {
	return f.editAtt(variable, name, func(o owner) error {
		if err := g.Agree(f.call("del_att", o.arg(), quoted("name", name)), f.checkFillIsOpen(o, name)); err != nil {
			return err
		}
		err := f.apply(func(nc *libnc.File) error { return failed(nc.DelAtt(o.ref, name), "delete the %s", o.describe(name)) })
		if err == nil {
			o.atts.remove(name)
		}
		return err
	})
}

// RenameAtt renames an attribute.
func (f *File) RenameAtt(g *group.Group, variable, name, to string) error {
	return f.editAtt(variable, name, func(o owner) error {
		err := cmp.Or(checkAttName(to, f.format), f.checkFillIsOpen(o, name, to), o.checkRenamingToFill(name, to))
		if o.atts.has(to) {
			err = nameInUse("attribute", to, o)
		}
		if err := g.Agree(f.call("rename_att", o.arg(), quoted("old", name), quoted("new", to)), err); err != nil {
			return err
		}
		err = f.apply(func(nc *libnc.File) error {
			return failed(nc.RenameAtt(o.ref, name, to), "rename the %s", o.describe(name))
		})
		if err == nil {
			o.atts.rename(name, to)
		}
		return err
	})
}

// checkRenamingToFill refuses a fill value with which libnetcdf could no longer write the variable.
func (o owner) checkRenamingToFill(name, to string) error {
	att, _ := o.atts.get(name)
	if to == fillName && o.variable != nil && (att.Type != o.variable.element.id || att.Len != 1) {
		return refusal(libnc.EBadType, "the %s is not one value of %s, so it cannot become the fill value; "+
			"use put_att, which converts it", o.describe(name), o.variable.element)
	}
	return nil
}

func (f *File) editAtt(variable, name string, edit func(o owner) error) error {
	return f.modify(func() error {
		o, err := f.findOwner(variable)
		if err == nil {
			_, err = o.find(name)
		}
		if err != nil {
			return err
		}
		return edit(o)
	})
}

// Att reads an attribute, as the type named or else as its own.
func (f *File) Att(variable, name, as string) (a Attribute, err error) {
	err = f.inspect(func() error {
		o, err := f.findOwner(variable)
		if err != nil {
			return err
		}
		att, err := o.find(name)
		if err != nil {
			return err
		}
		stored, description := f.element(att.Type), "the "+o.describe(name)
		if err := stored.checkSupported(description); err != nil {
			return err
		}
		if as != "" {
			wanted, err := f.elementNamed(as)
			if err != nil {
				return err
			}
			if att, err = convertAtt(att, stored, wanted, description); err != nil {
				return err
			}
		}
		a = f.attribute(name, att)
		return nil
	})
	return a, err
}

// Atts reads all attributes of a variable, or with "" of the current group.
func (f *File) Atts(variable string) (attributes []Attribute, err error) {
	err = f.inspect(func() error {
		o, err := f.findOwner(variable)
		if err == nil {
			attributes = f.attributes(o.atts)
		}
		return err
	})
	return attributes, err
}

// HasAtt reports whether an attribute exists, whatever its type.
func (f *File) HasAtt(variable, name string) (has bool, err error) {
	err = f.inspect(func() error {
		o, err := f.findOwner(variable)
		has = err == nil && o.atts.has(name)
		return err
	})
	return has, err
}

func (c *catalog) attributes(atts *named[libnc.Att]) []Attribute {
	attributes := make([]Attribute, len(atts.names))
	for i, att := range atts.all() {
		attributes[i] = c.attribute(atts.names[i], att)
	}
	return attributes
}

func (c *catalog) attribute(name string, att libnc.Att) Attribute {
	e := c.element(att.Type)
	return Attribute{Name: name, Type: e.name(), Data: att.Data, Strings: att.Strings, Stored: e.String()}
}
