package catalog

import (
	"bytes"
	"fmt"
	"slices"

	"rankwise/core/fault"
	"rankwise/core/ncfile/cast"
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

// An Owner is a variable or a group, as far as attributes go.
type Owner struct {
	fmt.Stringer
	Ref      libnc.Ref
	Atts     *Named[libnc.Att]
	variable *Variable // nil for a group
}

func (v *Variable) Owner() Owner { return Owner{v, v.Ref(), &v.Atts, v} }

func (o Owner) Find(name string) (libnc.Att, error) {
	if att, ok := o.Atts.Get(name); ok {
		return att, nil
	}
	return libnc.Att{}, missing(libnc.ENotAtt, "attribute", name, o.String(), o.Atts.Names)
}

func (o Owner) Describe(name string) string { return fmt.Sprintf("attribute %q of %s", name, o) }

// CheckFillIsOpen refuses to change the fill value of a variable that is in the
// file. libnetcdf 4.9 would make it anew, without the chunks stored behind its
// back. 4.10 refuses, but leaves an empty attribute on which netCDF4 fails.
func (c *Catalog) CheckFillIsOpen(o Owner, names ...string) error {
	if o.variable != nil && o.variable.Settled && c.Format.IsHDF5() && slices.Contains(names, FillName) {
		return libnc.Refusal(libnc.ELateFill, "the fill value of %s cannot change after a write, read, rename or sync of the file; give fill_value to def_var", o)
	}
	return nil
}

// EncodeAtts checks attributes and gives them their stored types. A rank may leave
// values out unless it is the one whose values the file stores.
func (c *Catalog) EncodeAtts(o Owner, attributes []Attribute, stores bool) (atts []libnc.Att, err error) {
	packing := slices.ContainsFunc(attributes, func(a Attribute) bool { return slices.Contains(packingNames, a.Name) })
	if v := o.variable; v != nil && packing {
		for _, given := range v.floatLimits.All() {
			if now, ok := v.Atts.Get(given.Name); ok && bytes.Equal(now.Data, inTypeOf(v, given).Data) {
				atts = append(atts, given)
			}
		}
		v.floatLimits = Named[libnc.Att]{}
	}
	for _, a := range attributes {
		if a.Type == "" && !stores {
			continue
		}
		if err := CheckAttName(a.Name, c.Format); err != nil {
			return nil, err
		}
		if err := c.CheckFillIsOpen(o, a.Name); err != nil {
			return nil, err
		}
		att, err := c.encodeAtt(o, a, packing)
		if err != nil {
			return nil, err
		}
		if a.Name == FillName && o.variable != nil && att.Len != 1 {
			return nil, libnc.Refusal(libnc.EInval, "the fill value of %s must be one value, not %d", o, att.Len)
		}
		atts = append(atts, att)
	}
	return atts, nil
}

// encodeAtt is told whether the owner gets a scale or an offset in the same call.
func (c *Catalog) encodeAtt(o Owner, a Attribute, packing bool) (att libnc.Att, err error) {
	if a.Type == "" {
		return att, fault.New(fault.Type, "the %s has no value; pass numbers, a string or a list of strings", o.Describe(a.Name))
	}
	given, err := c.ElementNamed(a.Type)
	if err != nil {
		return att, err
	}
	stored := given
	switch {
	case a.Name == FillName && o.variable != nil:
		stored = o.variable.Element
		err = stored.CheckSupported(o)
	case a.Stored != "":
		stored, err = c.ElementNamed(a.Stored)
	case given.Atomic == libnc.Int64 && given.CheckFormat(c.Format) != nil:
		stored = AtomicElement(libnc.Int) // Python's integers, in a classic file
	}
	if err != nil {
		return att, err
	}
	att = libnc.Att{Name: a.Name, Type: given.ID, Len: len(a.Data) / given.Size(), Data: a.Data, Strings: a.Strings}
	if given.Atomic == libnc.String {
		att.Len = len(a.Strings)
	}
	if o.variable != nil && a.Stored == "" {
		if att = o.variable.conform(att, packing); att.Type != given.ID {
			return att, nil
		}
	}
	if err := stored.CheckFormat(c.Format); err != nil {
		return att, err
	}
	att, err = ConvertAtt(att, given, stored, "the "+o.Describe(a.Name))
	if slices.ContainsFunc(att.Strings, func(s []byte) bool { return bytes.IndexByte(s, 0) >= 0 }) {
		err = fault.New(fault.Value, "a string of the %s has a null character, which NetCDF cannot store", o.Describe(a.Name))
	}
	return att, err
}

const MissingName = "missing_value"

var (
	limitNames   = []string{"valid_min", "valid_max", "valid_range"}
	packingNames = []string{"scale_factor", "add_offset"}
)

// conform gives the attributes that are compared with stored values the type of
// those, as CF asks, where it can. Float limits on packed integers stay floats,
// which says that they are in unpacked units.
func (v *Variable) conform(att libnc.Att, packing bool) libnc.Att {
	isLimit := slices.Contains(limitNames, att.Name)
	if !isLimit && att.Name != MissingName || !att.Type.IsNumber() || !v.Element.ID.IsNumber() {
		return att
	}
	if isLimit && att.Type.IsFloat() && !v.Element.ID.IsFloat() {
		if packing || slices.ContainsFunc(packingNames, v.Atts.Has) {
			return att
		}
		v.floatLimits.Put(att.Name, att)
	} else {
		v.floatLimits.Remove(att.Name)
	}
	return inTypeOf(v, att)
}

// inTypeOf converts att if that changes no value, or only rounds a missing_value
// as the variable's own values are rounded.
func inTypeOf(v *Variable, att libnc.Att) libnc.Att {
	given := AtomicElement(att.Type)
	converted, err := ConvertAtt(att, given, v.Element, "")
	if err != nil {
		return att
	}
	back, err := ConvertAtt(converted, v.Element, given, "")
	if err == nil && bytes.Equal(back.Data, att.Data) || att.Name == MissingName && v.Element.ID.IsFloat() {
		return converted
	}
	return att
}

// ConvertAtt converts between numbers, or between one string and its characters.
func ConvertAtt(att libnc.Att, from, to Element, description string) (libnc.Att, error) {
	att.Type = to.ID
	switch {
	case from.Atomic == to.Atomic && to.User == nil:
	case from.Atomic == libnc.Char && to.Atomic == libnc.String:
		att.Len, att.Data, att.Strings = 1, nil, [][]byte{bytes.TrimRight(att.Data, "\x00")}
	case from.Atomic == libnc.String && to.Atomic == libnc.Char && att.Len == 1:
		att.Len, att.Data, att.Strings = len(att.Strings[0]), att.Strings[0], nil
	case from.IsText() || to.IsText():
		return att, libnc.Refusal(libnc.EChar, "%s cannot be converted from %s to %s", description, from.Name(), to.Name())
	default:
		values := from.Over(att.Data, []int{att.Len})
		if err := to.CheckValues(values, description); err != nil {
			return att, err
		}
		att.Data = make([]byte, att.Len*to.Size())
		cast.Copy(to.Over(att.Data, values.Shape), values)
	}
	return att, nil
}

// CheckRenamingToFill refuses a fill value with which libnetcdf could no longer write the variable.
func (o Owner) CheckRenamingToFill(name, to string) error {
	att, _ := o.Atts.Get(name)
	if to == FillName && o.variable != nil && (att.Type != o.variable.Element.ID || att.Len != 1) {
		return libnc.Refusal(libnc.EBadType, "the %s is not one value of %s, so it cannot become the fill value; "+
			"use put_att, which converts it", o.Describe(name), o.variable.Element)
	}
	return nil
}

func (c *Catalog) Attributes(atts *Named[libnc.Att]) []Attribute {
	attributes := make([]Attribute, len(atts.Names))
	for i, att := range atts.All() {
		attributes[i] = c.Attribute(atts.Names[i], att)
	}
	return attributes
}

func (c *Catalog) Attribute(name string, att libnc.Att) Attribute {
	e := c.Element(att.Type)
	return Attribute{Name: name, Type: e.Name(), Data: att.Data, Strings: att.Strings, Stored: e.String()}
}

func (n *Node) Owner() Owner { return Owner{n, libnc.Ref{Group: n.ID, ID: libnc.Global}, &n.atts, nil} }
