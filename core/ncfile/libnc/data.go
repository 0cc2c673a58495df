package libnc

// #include "shim.h"
import "C"

import (
	"cmp"
	"slices"
	"strings"
	"unsafe"
)

// Put writes packed values of the variable's own type. The file must be
// committed. In a parallel file it is collective.
func (f *File) Put(v Ref, start, count, step []int, values unsafe.Pointer) error {
	enter()
	defer leave()
	return f.put(v, start, count, step, values)
}

// A postponedPut waits for its variable to exist.
type postponedPut struct {
	v                  Ref
	start, count, step []int
	values             []byte
}

// PutOnCommit is Put for numbers or characters. If the file is not committed, a
// copy of them is written when it is.
func (f *File) PutOnCommit(v Ref, start, count, step []int, values []byte) error {
	if !f.defining {
		return f.Put(v, start, count, step, unsafe.Pointer(unsafe.SliceData(values)))
	}
	f.postponed = append(f.postponed, postponedPut{v, start, count, step, slices.Clone(values)})
	f.postponedBytes += len(values)
	return nil
}

func (f *File) putPostponed() (err error) {
	for _, p := range f.postponed {
		err = cmp.Or(err, f.put(p.v, p.start, p.count, p.step, unsafe.Pointer(unsafe.SliceData(p.values))))
	}
	f.postponed, f.postponedBytes = nil, 0
	return err
}

func (f *File) put(v Ref, start, count, step []int, values unsafe.Pointer) error {
	group, id := v.ids()
	if err := f.collectively(v); err != nil {
		return err
	}
	status, errno := C.call_nc_put_vars(group, id, array[C.size_t](start), array[C.size_t](count), array[C.ptrdiff_t](step), values)
	return checkIO(status, errno)
}

// Get is the reverse of Put. Strings that it returns need FreeStrings.
func (f *File) Get(v Ref, start, count, step []int, values unsafe.Pointer) error {
	enter()
	defer leave()
	group, id := v.ids()
	if err := f.collectively(v); err != nil {
		return err
	}
	status, errno := C.call_nc_get_vars(group, id, array[C.size_t](start), array[C.size_t](count), array[C.ptrdiff_t](step), values)
	return checkIO(status, errno)
}

// collectively picks the only kind of parallel access that can compress and
// can grow a dimension.
func (f *File) collectively(v Ref) error {
	if !f.parallel {
		return nil
	}
	group, id := v.ids()
	return check(C.call_nc_var_par_access(group, id, C.rw_NC_COLLECTIVE))
}

// A Rounding is how the values written to a variable lose their last bits.
type Rounding struct {
	Mode      int // 0 for none
	Precision int
}

// The modes of rounding that keep so many decimal digits, and so many bits.
const (
	KeepDigits = C.rw_NC_QUANTIZE_GRANULARBR
	KeepBits   = C.rw_NC_QUANTIZE_BITROUND
)

// RoundsNaN reports whether libnetcdf's KeepDigits makes zeros of NaNs, as it
// does of infinities. 4.9.3 does, and 4.10.1 does not.
func RoundsNaN() bool {
	enter()
	defer leave()
	version := C.GoString(C.call_nc_inq_libvers())
	return strings.HasPrefix(version, "4.9.") || strings.HasPrefix(version, "4.10.0")
}

// Rounding tells how libnetcdf rounds the values written to v.
func (f *File) Rounding(v Ref) Rounding {
	enter()
	defer leave()
	var mode, precision C.int
	group, id := v.ids()
	C.call_nc_inq_var_quantize(group, id, &mode, &precision) // it fails where there is no rounding
	return Rounding{int(mode), int(precision)}
}

// BigEndian reports whether an HDF5 file stores v most significant byte first.
func (f *File) BigEndian(v Ref) bool {
	enter()
	defer leave()
	var order C.int
	group, id := v.ids()
	return f.Format.IsHDF5() && C.call_nc_inq_var_endian(group, id, &order) == 0 && order == C.rw_NC_ENDIAN_BIG
}

// StringBytes gives the bytes of a string from Get, without a copy.
func StringBytes(pointer unsafe.Pointer) []byte {
	if pointer == nil {
		return nil
	}
	return unsafe.Slice((*byte)(pointer), C.strlen((*C.char)(pointer)))
}

// FreeStrings releases strings from Get. Nil pointers are skipped.
func FreeStrings(pointers []unsafe.Pointer) {
	enter()
	defer leave()
	C.call_nc_free_string(C.size_t(len(pointers)), (**C.char)(unsafe.Pointer(unsafe.SliceData(pointers))))
}
