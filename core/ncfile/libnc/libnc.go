// Package libnc binds libnetcdf and the HDF5 under it at run time.
//
// Neither library is thread-safe, so every call holds one process-wide lock.
package libnc

// #include "shim.h"
import "C"

import (
	"errors"
	"fmt"
	"os"
	"strings"
	"sync"
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"

	"rankwise/core/dynlib"
)

var (
	lock     sync.Mutex
	strerror unsafe.Pointer // nc_strerror; set once the library is bound
)

// Load binds the libnetcdf that the shared object at path is, or links to.
// The first library bound serves for the life of the process.
func Load(path string) error {
	lock.Lock()
	defer lock.Unlock()
	if strerror != nil {
		return nil
	}
	library, err := dynlib.Open(path)
	if err != nil {
		return err
	}
	for i := range C.rw_libnc_addresses {
		C.rw_libnc_addresses[i] = library.Symbol(C.GoString(C.rw_libnc_name(C.int(i))))
	}
	if C.rw_libnc_addresses[C.rw_index_H5Dread_chunk1] == nil { // its name before HDF5 2
		C.rw_libnc_addresses[C.rw_index_H5Dread_chunk1] = library.Symbol("H5Dread_chunk")
	}
	if strerror = library.Symbol("nc_strerror"); strerror == nil {
		return fmt.Errorf("%s does not link to libnetcdf; reinstall the netCDF4 package", path)
	}
	return nil
}

// enter takes the lock. A thread-safe HDF5 prints its error stack on each
// thread that libnetcdf did not silence, so this one is silenced first.
func enter() {
	lock.Lock()
	C.call_H5Eset_auto2(C.rw_H5E_DEFAULT, nil, nil)
}

func leave() { lock.Unlock() }

// Status codes of libnetcdf. Positive ones are errno values.
const (
	EExist       = C.rw_NC_EEXIST
	EInval       = C.rw_NC_EINVAL
	EPerm        = C.rw_NC_EPERM
	EInvalCoords = C.rw_NC_EINVALCOORDS
	ENameInUse   = C.rw_NC_ENAMEINUSE
	ENotAtt      = C.rw_NC_ENOTATT
	EBadType     = C.rw_NC_EBADTYPE
	EBadDim      = C.rw_NC_EBADDIM
	ENotVar      = C.rw_NC_ENOTVAR
	ENotNC       = C.rw_NC_ENOTNC
	EChar        = C.rw_NC_ECHAR
	EEdge        = C.rw_NC_EEDGE
	EBadName     = C.rw_NC_EBADNAME
	ERange       = C.rw_NC_ERANGE
	EVarSize     = C.rw_NC_EVARSIZE
	ETrunc       = C.rw_NC_ETRUNC
	EHDF         = C.rw_NC_EHDFERR
	ENotNC4      = C.rw_NC_ENOTNC4
	ELateFill    = C.rw_NC_ELATEFILL
	ENoGroup     = C.rw_NC_ENOGRP
	EBadChunk    = C.rw_NC_EBADCHUNK
	ENoFilter    = C.rw_NC_ENOFILTER
)

// Error is a refusal by libnetcdf or HDF5.
type Error struct {
	Code  int
	Errno syscall.Errno // the system's reason, where one is known
}

func (e *Error) Error() string {
	if e.Errno != 0 {
		return e.Errno.Error()
	}
	return strings.TrimPrefix(C.GoString(C.call_nc_strerror(strerror, C.int(e.Code))), "NetCDF: ")
}

// check turns a libnetcdf status into an error.
func check(status C.int) error {
	if status == 0 {
		return nil
	}
	return &Error{Code: int(status), Errno: syscall.Errno(max(status, 0))}
}

// checkIO is check for a call that touches the disk. HDF5 reports every such
// failure alike, but leaves the reason in errno. Only the values that cannot
// be left over from a harmless probe are believed.
func checkIO(status C.int, errno error) error {
	if status < 0 {
		for _, reason := range []syscall.Errno{syscall.ENOSPC, syscall.EDQUOT, syscall.EFBIG, syscall.EIO} {
			if errors.Is(errno, reason) {
				return &Error{Code: int(status), Errno: reason}
			}
		}
	}
	return check(status)
}

// checkHDF5 is checkIO for a call straight to HDF5.
func checkHDF5(status C.int, errno error) error {
	if status >= 0 {
		return nil
	}
	return checkIO(EHDF, errno)
}

// LocksFiles reports whether HDF5 heeds the locks on files. That has to be tried:
// it reads HDF5_USE_FILE_LOCKING once, and the variable may have changed since.
var LocksFiles = sync.OnceValue(func() bool {
	probe, err := os.CreateTemp("", "rankwise")
	if err != nil {
		return true
	}
	defer os.Remove(probe.Name())
	defer probe.Close()
	if unix.Flock(int(probe.Fd()), unix.LOCK_EX) != nil {
		return true
	}
	f, err := Create(probe.Name(), NetCDF4, true, true, nil)
	if err == nil {
		_, _ = f.Close() // it is about to be removed
	}
	return err != nil
})

// text gives s as a C string that is valid during one call.
func text(s string) *C.char {
	return (*C.char)(unsafe.Pointer(unsafe.StringData(s + "\x00")))
}

func flag(set bool) C.int {
	if set {
		return 1
	}
	return 0
}

// name is a buffer for any name that libnetcdf returns.
type name [C.rw_NC_MAX_NAME + 1]C.char

func (n *name) String() string { return C.GoString(&n[0]) }

// array gives values as a C array of 64-bit items, which is never NULL.
func array[T ~int64 | ~uint64](values []int) *T {
	if len(values) == 0 {
		values = []int{1}
	}
	return (*T)(unsafe.Pointer(&values[0]))
}

// list runs one of the inquiries that give a count first and ids second.
func list(inquire func(n, ids *C.int) C.int) ([]int, error) {
	var n C.int
	if err := check(inquire(&n, nil)); err != nil || n == 0 {
		return nil, err
	}
	ids := make([]C.int, n)
	err := check(inquire(&n, &ids[0]))
	return goInts(ids), err
}

func goInts(values []C.int) []int {
	ints := make([]int, len(values))
	for i, value := range values {
		ints[i] = int(value)
	}
	return ints
}
