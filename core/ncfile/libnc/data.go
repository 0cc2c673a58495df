package libnc

// #include "shim.h"
import "C"

import "unsafe"

// Put writes packed values of the variable's own type. The file must be
// committed. In a parallel file it is collective.
func (f *File) Put(v Ref, start, count, step []int, values unsafe.Pointer) error {
	enter()
	defer leave()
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

// Quantized reports whether libnetcdf rounds the values written to v.
func (f *File) Quantized(v Ref) bool {
	enter()
	defer leave()
	var mode, digits C.int
	group, id := v.ids()
	return C.call_nc_inq_var_quantize(group, id, &mode, &digits) == 0 && mode != 0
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
