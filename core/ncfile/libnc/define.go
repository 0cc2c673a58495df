package libnc

// #include "shim.h"
import "C"

import "unsafe"

// MaxName is the longest name, in bytes.
const MaxName = C.rw_NC_MAX_NAME

// Ref names a variable, or with ID Global a group as the owner of attributes.
type Ref struct{ Group, ID int }

func (r Ref) ids() (group, variable C.int) { return C.int(r.Group), C.int(r.ID) }

// DefGroup adds a group and returns its id.
func (f *File) DefGroup(parent int, name string) (int, error) {
	var id C.int
	err := f.define(func() C.int { return C.call_nc_def_grp(C.int(parent), text(name), &id) })
	return int(id), err
}

// DefDim adds a dimension, unlimited if length is 0, and returns its id.
func (f *File) DefDim(group int, name string, length int) (int, error) {
	var id C.int
	err := f.define(func() C.int { return C.call_nc_def_dim(C.int(group), text(name), C.size_t(length), &id) })
	return int(id), err
}

// DefVar adds a variable and returns its id.
func (f *File) DefVar(group int, name string, t Type, dims []int) (int, error) {
	var id C.int
	f.variables++
	ids := make([]C.int, len(dims)+1)
	for i, dim := range dims {
		ids[i] = C.int(dim)
	}
	err := f.define(func() C.int {
		return C.call_nc_def_var(C.int(group), text(name), C.int(t), C.int(len(dims)), &ids[0], &id)
	})
	return int(id), err
}

// SetChunks sets the chunk shape of a variable. It can be set again until Commit.
func (f *File) SetChunks(v Ref, shape []int) error {
	group, id := v.ids()
	return f.define(func() C.int {
		return C.call_nc_def_var_chunking(group, id, C.rw_NC_CHUNKED, array[C.size_t](shape))
	})
}

// SetCompression gives a new variable the filter Deflate or Zstd.
func (f *File) SetCompression(v Ref, filter, level int, shuffle bool) error {
	group, id := v.ids()
	return f.define(func() C.int {
		if filter == Deflate {
			return C.call_nc_def_var_deflate(group, id, flag(shuffle), 1, C.int(level))
		}
		if status := C.call_nc_def_var_deflate(group, id, flag(shuffle), 0, 0); status != 0 {
			return status
		}
		parameter := C.uint(level)
		return C.call_nc_def_var_filter(group, id, C.uint(filter), 1, &parameter)
	})
}

// SetRounding has the values of a new variable rounded, and adds the attribute that says so.
func (f *File) SetRounding(v Ref, r Rounding) error {
	group, id := v.ids()
	return f.define(func() C.int { return C.call_nc_def_var_quantize(group, id, C.int(r.Mode), C.int(r.Precision)) })
}

// SetFilling says whether a new variable is filled before it is written.
func (f *File) SetFilling(v Ref, fill bool) error {
	group, id := v.ids()
	return f.define(func() C.int { return C.call_nc_def_var_fill(group, id, flag(!fill), nil) })
}

// PutAtt writes an attribute, over any of the same name.
func (f *File) PutAtt(owner Ref, att Att) error {
	values := unsafe.Pointer(unsafe.SliceData(att.Data))
	if att.Type == String {
		pointers := make([]*C.char, len(att.Strings))
		for i, s := range att.Strings {
			pointers[i] = C.CString(string(s))
			defer C.free(unsafe.Pointer(pointers[i]))
		}
		values = unsafe.Pointer(unsafe.SliceData(pointers))
	}
	group, id := owner.ids()
	return f.define(func() C.int {
		return C.call_nc_put_att(group, id, text(att.Name), C.int(att.Type), C.size_t(att.Len), values)
	})
}

// DelAtt removes an attribute.
func (f *File) DelAtt(owner Ref, name string) error {
	group, id := owner.ids()
	return f.define(func() C.int { return C.call_nc_del_att(group, id, text(name)) })
}

// RenameAtt renames an attribute.
func (f *File) RenameAtt(owner Ref, name, to string) error {
	group, id := owner.ids()
	return f.define(func() C.int { return C.call_nc_rename_att(group, id, text(name), text(to)) })
}

// RenameGroup renames a group.
func (f *File) RenameGroup(group int, to string) error {
	return f.rename(func() C.int { return C.call_nc_rename_grp(C.int(group), text(to)) })
}

// RenameDim renames a dimension.
func (f *File) RenameDim(group, dim int, to string) error {
	return f.rename(func() C.int { return C.call_nc_rename_dim(C.int(group), C.int(dim), text(to)) })
}

// An Inherited dimension belongs to a group above its variable's.
type Inherited struct {
	Group int
	Dim
}

// RenameVar renames a variable. If its first dimension is inherited and has no
// coordinate variable, that must be given.
func (f *File) RenameVar(v Ref, to string, first *Inherited) error {
	group, id := v.ids()
	return f.rename(func() C.int {
		// libnetcdf (4.10) drops the first dimension's placeholder, but looks for it
		// in the variable's group. Renaming the dimension drops it from the right one.
		if first != nil {
			for _, name := range []string{"_rankwise_renaming", first.Name} {
				if status := C.call_nc_rename_dim(C.int(first.Group), C.int(first.ID), text(name)); status != 0 {
					return status
				}
			}
		}
		return C.call_nc_rename_var(group, id, text(to))
	})
}

// rename commits what came before: libnetcdf loses track of coordinate
// variables when two renames share one define mode.
func (f *File) rename(change func() C.int) error {
	if f.Format.IsHDF5() {
		if err := f.Commit(); err != nil {
			return err
		}
	}
	return f.define(change)
}
