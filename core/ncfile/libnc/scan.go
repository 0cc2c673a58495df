package libnc

// #include "shim.h"
import "C"

import (
	"cmp"
	"path"
	"slices"
	"unsafe"
)

// Global stands for the variable id where an attribute belongs to a group.
const Global = C.rw_NC_GLOBAL

// Group describes a group and all below it. Lists are in order of definition.
type Group struct {
	ID     int
	Name   string
	Types  []UserType
	Dims   []Dim
	Atts   []Att
	Vars   []Var
	Groups []Group
}

// Dim describes a dimension. Its id is unique in the file.
type Dim struct {
	ID        int
	Name      string
	Len       int
	Unlimited bool
}

// Var describes a variable. Its id is unique in its group.
type Var struct {
	ID   int
	Name string
	Type Type
	Dims []int
	Atts []Att
	Storage
}

// Storage says how a variable's values lie in the file.
type Storage struct {
	Chunks      []int  `json:"chunks"`      // nil if it has none
	Compression string `json:"compression"` // empty if it has none
}

var compressions = map[C.uint]string{
	Deflate: "zlib", Zstd: "zstd", C.rw_H5Z_FILTER_SZIP: "szip", C.rw_H5Z_FILTER_BZIP2: "bzip2", C.rw_H5Z_FILTER_BLOSC: "blosc",
}

// Storage describes a variable with so many dimensions.
func (f *File) Storage(v Ref, ndims int) Storage {
	enter()
	defer leave()
	group, id := v.ids()
	return scanStorage(group, id, ndims)
}

// scanStorage takes a failed inquiry for a format without chunks.
func scanStorage(group, id C.int, ndims int) (s Storage) {
	var layout C.int
	chunks := make([]int, ndims)
	if ndims == 0 || C.call_nc_inq_var_chunking(group, id, &layout, array[C.size_t](chunks)) != 0 || layout != C.rw_NC_CHUNKED {
		return s
	}
	s.Chunks = chunks
	var n C.size_t
	var filters [C.rw_H5Z_MAX_NFILTERS]C.uint
	C.call_nc_inq_var_filter_ids(group, id, &n, &filters[0])
	for _, filter := range filters[:n] {
		s.Compression = cmp.Or(s.Compression, compressions[filter])
	}
	return s
}

// Att is an attribute. Only those of atomic and enum types have a value.
type Att struct {
	Name    string
	Type    Type
	Len     int
	Data    []byte   // packed numbers or characters
	Strings [][]byte // for String
}

// Scan reads all the metadata of the file.
func (f *File) Scan() (Group, error) {
	enter()
	defer leave()
	top, err := scanGroup(C.int(f.ID))
	if err == nil && f.Writable { // a read-only file may be shared
		f.variables = top.countVars()
	}
	if err == nil && f.hdf5 != 0 {
		f.checkStrings(top, "/")
	}
	return top, err
}

func (g Group) countVars() int {
	n := len(g.Vars)
	for _, child := range g.Groups {
		n += child.countVars()
	}
	return n
}

// checkStrings marks the variables that hold no strings although libnetcdf (4.10)
// says so, as it does of HDF5's floats of other sizes than 4 and 8 bytes.
func (f *File) checkStrings(g Group, groupPath string) {
	for i, v := range g.Vars {
		if v.Type != String {
			continue
		}
		if dataset := f.openDataset(groupPath, v.Name); dataset >= 0 {
			t := C.call_H5Dget_type(dataset)
			if C.call_H5Tget_class(t) != C.rw_H5T_STRING {
				g.Vars[i].Type = Foreign
			}
			C.call_H5Tclose(t)
			C.call_H5Dclose(dataset)
		}
	}
	for _, child := range g.Groups {
		f.checkStrings(child, path.Join(groupPath, child.Name))
	}
}

// DimLen is the present length of a dimension that is visible in group.
func (f *File) DimLen(group, dim int) (int, error) {
	if err := f.Commit(); err != nil {
		return 0, err
	}
	enter()
	defer leave()
	var length C.size_t
	err := check(C.call_nc_inq_dim(C.int(group), C.int(dim), nil, &length))
	return int(length), err
}

// each describes every id that inquire lists.
func each[T any](inquire func(n, ids *C.int) C.int, describe func(id C.int) (T, error)) ([]T, error) {
	ids, err := list(inquire)
	described := make([]T, len(ids))
	for i := 0; i < len(ids) && err == nil; i++ {
		described[i], err = describe(C.int(ids[i]))
	}
	return described, err
}

func scanGroup(id C.int) (group Group, err error) {
	var name name
	if err = check(C.call_nc_inq_grpname(id, &name[0])); err != nil {
		return group, err
	}
	group = Group{ID: int(id), Name: name.String()}
	if group.Types, err = each(
		func(n, ids *C.int) C.int { return C.call_nc_inq_typeids(id, n, ids) },
		func(t C.int) (UserType, error) { return scanType(id, t) },
	); err != nil {
		return group, err
	}
	if group.Dims, err = scanDims(id); err != nil {
		return group, err
	}
	if group.Atts, err = scanAtts(id, Global); err != nil {
		return group, err
	}
	if group.Vars, err = each(
		func(n, ids *C.int) C.int { return C.call_nc_inq_varids(id, n, ids) },
		func(v C.int) (Var, error) { return scanVar(id, v) },
	); err != nil {
		return group, err
	}
	group.Groups, err = each(func(n, ids *C.int) C.int { return C.call_nc_inq_grps(id, n, ids) }, scanGroup)
	return group, err
}

func scanType(group, id C.int) (UserType, error) {
	var name name
	var size, members C.size_t
	var base, class C.int
	if err := check(C.call_nc_inq_user_type(group, id, &name[0], &size, &base, &members, &class)); err != nil {
		return UserType{}, err
	}
	t := UserType{ID: Type(id), Name: name.String(), Class: classNames[class]}
	if class != C.rw_NC_ENUM {
		return t, nil
	}
	t.Base, t.Members = Type(base), make([]byte, members*size)
	for i := range members {
		if err := check(C.call_nc_inq_enum_member(group, id, C.int(i), nil, unsafe.Pointer(&t.Members[i*size]))); err != nil {
			return t, err
		}
	}
	return t, nil
}

func scanDims(group C.int) ([]Dim, error) {
	unlimited, err := list(func(n, ids *C.int) C.int { return C.call_nc_inq_unlimdims(group, n, ids) })
	if err != nil {
		return nil, err
	}
	return each(
		func(n, ids *C.int) C.int { return C.call_nc_inq_dimids(group, n, ids, 0) },
		func(id C.int) (Dim, error) {
			var name name
			var length C.size_t
			err := check(C.call_nc_inq_dim(group, id, &name[0], &length))
			return Dim{int(id), name.String(), int(length), slices.Contains(unlimited, int(id))}, err
		},
	)
}

func scanVar(group, id C.int) (Var, error) {
	var name name
	var t, ndims C.int
	var dims [C.rw_NC_MAX_VAR_DIMS]C.int
	if err := check(C.call_nc_inq_var(group, id, &name[0], &t, &ndims, &dims[0], nil)); err != nil {
		return Var{}, err
	}
	atts, err := scanAtts(group, id)
	return Var{int(id), name.String(), Type(t), goInts(dims[:ndims]), atts, scanStorage(group, id, int(ndims))}, err
}

func scanAtts(group, variable C.int) ([]Att, error) {
	var n C.int
	err := check(C.call_nc_inq_varnatts(group, variable, &n))
	atts := make([]Att, n)
	for i := 0; i < len(atts) && err == nil; i++ {
		atts[i], err = scanAtt(group, variable, C.int(i))
	}
	return atts, err
}

func scanAtt(group, variable, index C.int) (Att, error) {
	var name name
	var t C.int
	var length C.size_t
	if err := check(C.call_nc_inq_attname(group, variable, index, &name[0])); err != nil {
		return Att{}, err
	}
	if err := check(C.call_nc_inq_att(group, variable, &name[0], &t, &length)); err != nil {
		return Att{}, err
	}
	att := Att{Name: name.String(), Type: Type(t), Len: int(length)}
	stored := att.Type
	if !stored.IsAtomic() {
		user, _ := scanType(group, t) // a type that cannot be described leaves the attribute without a value
		stored = user.Base
	}
	if att.Len == 0 || stored == 0 {
		return att, nil
	}
	if stored != String {
		att.Data = make([]byte, att.Len*stored.Size())
		return att, check(C.call_nc_get_att(group, variable, &name[0], unsafe.Pointer(&att.Data[0])))
	}
	pointers := make([]*C.char, att.Len)
	if err := check(C.call_nc_get_att(group, variable, &name[0], unsafe.Pointer(&pointers[0]))); err != nil {
		return att, err
	}
	for _, pointer := range pointers {
		att.Strings = append(att.Strings, []byte(C.GoString(pointer)))
	}
	return att, check(C.call_nc_free_string(length, &pointers[0]))
}
