package catalog

import (
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"rankwise/core/ncfile/libnc"
)

// checkName applies NetCDF's rules to a new name.
func checkName(kind, name string) error {
	name = Normal(name)
	first, _ := utf8.DecodeRuneInString(name)
	problem := ""
	switch {
	case name == "":
		problem = "it is empty"
	case len(name) > libnc.MaxName:
		problem = fmt.Sprintf("it is longer than %d bytes", libnc.MaxName)
	case !utf8.ValidString(name) || strings.ContainsFunc(name, func(r rune) bool { return r < ' ' || r == 0x7f || r == '/' }):
		problem = "it has a slash or a control character"
	case first < utf8.RuneSelf && first != '_' && (first < '0' || first > '9') && (first|0x20 < 'a' || first|0x20 > 'z'):
		problem = "it must begin with a letter, a digit or an underscore"
	case strings.HasSuffix(name, " "):
		problem = "it ends in a space"
	default:
		return nil
	}
	return libnc.Refusal(libnc.EBadName, "%.300q cannot name a NetCDF %s: %s", name, kind, problem)
}

// CheckFree makes sure that a new group, dimension or variable of n can have
// the name. To HDF5 these and the types are all links in one group, and only a
// dimension and a variable can share one. libnetcdf (4.10) lets some clashes
// pass, and can then never write the file again.
func (n *Node) CheckFree(kind, name string) error {
	var holder string
	switch {
	case n.Groups.Has(name):
		holder = "group"
	case n.types.Has(name):
		holder = "type"
	case n.Vars.Has(name) && kind != "dimension":
		holder = "variable"
	case n.Dims.Has(name) && kind != "variable":
		holder = "dimension"
	default:
		return checkName(kind, name)
	}
	return NameInUse(holder, name, n)
}

func NameInUse(kind, name string, where fmt.Stringer) error {
	return libnc.Refusal(libnc.ENameInUse, "the %s %q is already defined in %s; choose another name", kind, name, where)
}

// In HDF5 a dimension and a variable of one name are one dataset if the variable
// is the dimension's coordinate. Any other such pair libnetcdf (4.10) can make
// only by def_var; a rename that makes or passes one damages the file or crashes.
func NamesakeError(doing, name string) error {
	return libnc.Refusal(libnc.ENameInUse, "cannot %s: libnetcdf would damage the file, because a dimension and a variable that is "+
		"not its coordinate would both be named %q; choose another name", doing, name)
}

// reservedAtts hold NetCDF-4's own structure. libnetcdf refuses them too, but
// only once their variable is defined, and not in a rename.
var reservedAtts = []string{
	"CLASS", "DIMENSION_LIST", "NAME", "REFERENCE_LIST", "_Format", "_IsNetcdf4", "_NCProperties",
	"_Netcdf4Coordinates", "_Netcdf4Dimid", "_SuperblockVersion", "_nc3_strict", "_ARRAY_DIMENSIONS", "_Codecs",
}

func CheckAttName(name string, format libnc.Format) error {
	if format.IsHDF5() && (slices.Contains(reservedAtts, name) || strings.HasPrefix(name, "_nczarr_")) {
		return libnc.Refusal(libnc.ENameInUse, "NetCDF-4 keeps the attribute %q for itself; choose another name", name)
	}
	return checkName("attribute", name)
}
