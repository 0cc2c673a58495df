package libnc

// #include "shim.h"
import "C"

import "slices"

// Format is a file format, by libnetcdf's code for it.
type Format int

const (
	Classic        Format = C.rw_NC_FORMAT_CLASSIC
	Offset64       Format = C.rw_NC_FORMAT_64BIT_OFFSET
	NetCDF4        Format = C.rw_NC_FORMAT_NETCDF4
	NetCDF4Classic Format = C.rw_NC_FORMAT_NETCDF4_CLASSIC
	Data64         Format = C.rw_NC_FORMAT_64BIT_DATA
)

// IsHDF5 reports whether files of this format have chunks and filters.
func (f Format) IsHDF5() bool { return f == NetCDF4 || f == NetCDF4Classic }

var creationFlags = map[Format]C.int{
	Offset64:       C.rw_NC_64BIT_OFFSET,
	NetCDF4:        C.rw_NC_NETCDF4,
	NetCDF4Classic: C.rw_NC_NETCDF4 | C.rw_NC_CLASSIC_MODEL,
	Data64:         C.rw_NC_64BIT_DATA,
}

// headerRoom is left free after a classic header, because a header that
// outgrows its space makes libnetcdf move all the data.
const headerRoom = 4 << 10

// MPI holds the Fortran handles of a communicator and an info object, which
// are integers in every MPI library.
type MPI struct {
	Comm int `json:"comm"`
	Info int `json:"info"`
}

// File is an open file. It enters and leaves define mode as its calls need.
type File struct {
	ID       int // also the id of the top group
	Format   Format
	hdf5     C.int64_t // HDF5's id of the file; 0 if chunks are out of reach
	Writable bool
	parallel bool
	defining bool
	created  bool  // and still in its first define mode
	stuck    error // it failed half way through closing, and must not be touched again
}

// Create makes the file at path. With mpi it is collective.
func Create(path string, format Format, replace bool, mpi *MPI) (*File, error) {
	flags := creationFlags[format]
	if !replace {
		flags |= C.rw_NC_NOCLOBBER
	}
	return attach(&File{Writable: true, parallel: mpi != nil, defining: true, created: true}, func(id *C.int) error {
		if mpi != nil {
			return check(C.call_nc_create_par_fortran(text(path), flags, C.int(mpi.Comm), C.int(mpi.Info), id))
		}
		status, errno := C.call_nc_create(text(path), flags, id)
		return checkIO(status, errno)
	})
}

// Open opens the file at path. With mpi it is collective.
func Open(path string, writable bool, mpi *MPI) (*File, error) {
	if !writable && mpi == nil {
		return openShared(path)
	}
	return open(path, writable, mpi)
}

func open(path string, writable bool, mpi *MPI) (*File, error) {
	flags := C.int(C.rw_NC_NOWRITE)
	if writable {
		flags = C.rw_NC_WRITE
	}
	return attach(&File{Writable: writable, parallel: mpi != nil}, func(id *C.int) error {
		if mpi != nil {
			return check(C.call_nc_open_par_fortran(text(path), flags, C.int(mpi.Comm), C.int(mpi.Info), id))
		}
		status, errno := C.call_nc_open(text(path), flags, id)
		return checkIO(status, errno)
	})
}

// attach opens f and finds its HDF5 id, which libnetcdf does not reveal: it is
// the one that was not there before.
func attach(f *File, open func(id *C.int) error) (*File, error) {
	enter()
	defer leave()
	// The classic format has no flag: it is the default, which netCDF4 changes.
	// The default is also what a file of no known format is taken for.
	var old C.int
	C.call_nc_set_default_format(C.rw_NC_FORMAT_CLASSIC, &old)
	defer C.call_nc_set_default_format(old, nil)
	before := hdf5Files()
	var id, format C.int
	if err := open(&id); err != nil {
		return nil, err
	}
	if err := check(C.call_nc_inq_format(id, &format)); err != nil {
		C.call_nc_close(id)
		return nil, err
	}
	f.ID, f.Format = int(id), Format(format)
	added := slices.DeleteFunc(hdf5Files(), func(id C.int64_t) bool { return slices.Contains(before, id) })
	if f.Format.IsHDF5() && len(added) == 1 && ReachesChunks() {
		f.hdf5 = added[0]
	}
	return f, nil
}

func hdf5Files() []C.int64_t {
	n := C.call_H5Fget_obj_count(C.rw_H5F_OBJ_ALL, C.rw_H5F_OBJ_FILE)
	if n <= 0 {
		return nil
	}
	ids := make([]C.int64_t, n)
	return ids[:max(0, C.call_H5Fget_obj_ids(C.rw_H5F_OBJ_ALL, C.rw_H5F_OBJ_FILE, C.size_t(n), &ids[0]))]
}

// define runs a change of the metadata, under the lock.
func (f *File) define(change func() C.int) error {
	enter()
	defer leave()
	if !f.defining {
		if status := C.call_nc_redef(C.int(f.ID)); status != 0 && status != C.rw_NC_EINDEFINE {
			return check(status)
		}
		f.defining = true
	}
	return check(change())
}

// Commit leaves define mode. New variables then exist in the file, and their
// storage is settled.
func (f *File) Commit() error {
	enter()
	defer leave()
	if !f.defining {
		return nil
	}
	var room C.size_t
	if f.created {
		room = headerRoom // asking again later would itself move the data
	}
	status, errno := C.call_nc__enddef(C.int(f.ID), room, 4, 0, 4)
	if status != 0 && status != C.rw_NC_ENOTINDEFINE {
		return checkIO(status, errno)
	}
	f.defining, f.created = false, false
	return nil
}

// Sync hands all that was written to the operating system.
func (f *File) Sync() error {
	if err := f.Commit(); err != nil {
		return err
	}
	enter()
	defer leave()
	status, errno := C.call_nc_sync(C.int(f.ID))
	return checkIO(status, errno)
}

// Close closes the file, unless it is an HDF5 file that cannot be flushed:
// closing that would leave HDF5 with freed memory in use. It may be tried again.
func (f *File) Close() (closed bool, err error) {
	if f.leaveShared() {
		return true, nil
	}
	if f.stuck != nil {
		return false, f.stuck
	}
	if f.Writable && f.Format.IsHDF5() && !f.parallel {
		if err := f.Sync(); err != nil {
			return false, err
		}
	}
	enter()
	defer leave()
	status, errno := C.call_nc_close(C.int(f.ID))
	if err = checkIO(status, errno); f.Format.IsHDF5() {
		f.stuck = err
	}
	return f.stuck == nil, err
}
