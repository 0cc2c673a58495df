package libnc

// #include "journal.h"
// #include "shim.h"
import "C"

import (
	"cmp"
	"os"
	"slices"

	"golang.org/x/sys/unix"

	"rankwise/core/ncfile/classic"
)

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

// headerSpace is left free after a classic header, because a header that
// outgrows its space makes libnetcdf move all the data.
const headerSpace = 4 << 10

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
	Writable bool

	hdf5      C.int64_t // HDF5's id of the file; 0 if chunks are out of reach
	disk      *os.File  // nil for a parallel file
	length    int       // that it had when it was opened or last flushed
	journal   *journal  // nil unless HDF5 writes it, through the driver that allows one
	draft     bool      // a crash may cost all of it
	parallel  bool
	defining  bool
	created   bool  // and still in its first define mode
	stuck     error // it failed half way through closing, and must not be touched again
	variables int
	datasets  map[Ref]*Dataset // kept open from one write to the next

	space
	postponed      []postponedPut
	postponedBytes int
}

// Create makes the file at path. With mpi it is collective. A draft is of no
// use unless it closes, and is spared the cost of keeping it whole meanwhile.
func Create(path string, format Format, replace, draft bool, mpi *MPI) (*File, error) {
	flags := creationFlags[format]
	if !replace {
		flags |= C.rw_NC_NOCLOBBER
	}
	return attach(&File{Writable: true, draft: draft, parallel: mpi != nil, defining: true, created: true}, path, func(id *C.int) error {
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
	return attach(&File{Writable: writable, parallel: mpi != nil}, path, func(id *C.int) error {
		if mpi != nil {
			return check(C.call_nc_open_par_fortran(text(path), flags, C.int(mpi.Comm), C.int(mpi.Info), id))
		}
		status, errno := C.call_nc_open(text(path), flags, id)
		return checkIO(status, errno)
	})
}

// attach opens f and finds its HDF5 id, which libnetcdf does not reveal: it is
// the one that was not there before.
func attach(f *File, path string, open func(id *C.int) error) (*File, error) {
	enter()
	defer leave()
	if f.Writable && !f.created {
		if err := checkSoleWriter(path); err != nil {
			return nil, err
		}
	}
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
	err := check(C.call_nc_inq_format(id, &format))
	f.ID, f.Format, f.datasets = int(id), Format(format), map[Ref]*Dataset{}
	added := slices.DeleteFunc(hdf5Files(), func(id C.int64_t) bool { return slices.Contains(before, id) })
	if f.Format.IsHDF5() && len(added) == 1 && ReachesChunks() {
		f.hdf5 = added[0]
	}
	if err == nil && !f.parallel {
		err = f.watch(path)
	}
	if err != nil {
		C.call_nc_close(id)
		f.unwatch()
		return nil, err
	}
	return f, nil
}

// watch gives f its own descriptor of the file, and its journal.
func (f *File) watch(path string) (err error) {
	flags := os.O_RDONLY
	if f.Writable {
		flags = os.O_RDWR
	}
	if f.Writable && f.hdf5 != 0 {
		f.journal = startJournal(f.hdf5)
	}
	if f.journal != nil {
		f.disk = f.journal.file
	} else if f.disk, err = os.OpenFile(path, flags, 0); err != nil {
		return err
	}
	size, err := sizeOf(f.disk)
	if err != nil || f.created {
		return err
	}
	if f.hdf5 == 0 {
		f.length, err = classic.Length(f.disk)
		return err
	}
	var end C.uint64_t
	if C.call_H5Fget_eoa(f.hdf5, &end) >= 0 {
		f.length = min(int(end), size)
	}
	// A writer without a journal that was killed may have left indexes that point
	// beyond the end that the superblock gives. That space must not be given out again.
	if f.Writable && size > f.length {
		C.call_H5Fincrement_filesize(f.hdf5, 0)
	}
	if f.journal != nil {
		f.journal.state.end, f.journal.state.overwrite = C.uint64_t(size), true
	}
	return nil
}

func (f *File) unwatch() {
	if f.journal != nil {
		f.journal.end()
	}
	if f.disk != nil {
		_ = f.disk.Close() // libnetcdf's own close has reported what a network file system defers
	}
	f.journal, f.disk = nil, nil
}

func hdf5Files() []C.int64_t {
	n := C.call_H5Fget_obj_count(C.rw_H5F_OBJ_ALL, C.rw_H5F_OBJ_FILE)
	if n <= 0 {
		return nil
	}
	ids := make([]C.int64_t, n)
	return ids[:max(0, C.call_H5Fget_obj_ids(C.rw_H5F_OBJ_ALL, C.rw_H5F_OBJ_FILE, C.size_t(n), &ids[0]))]
}

// Unprotected reports whether a crash between two flushes could damage what the first stored.
func (f *File) Unprotected() bool {
	return f.Format.IsHDF5() && f.journal == nil && !f.draft && !f.parallel
}

// define runs a change of the metadata, under the lock.
func (f *File) define(change func() C.int) error {
	enter()
	defer leave()
	if !f.defining {
		f.closeDatasets()
		if status := C.call_nc_redef(C.int(f.ID)); status != 0 && status != C.rw_NC_EINDEFINE {
			return check(status)
		}
		f.defining = true
	}
	if f.journal != nil {
		f.journal.state.overwrite = false
	}
	return check(change())
}

// Commit leaves define mode. New variables then exist in the file, and their
// storage is settled.
func (f *File) Commit() error {
	if !f.defining {
		return nil
	}
	enter()
	defer leave()
	var free C.size_t
	if f.created {
		free = headerSpace // asking again later would itself move the data
	}
	err := f.flush(func() error {
		status, errno := C.call_nc__enddef(C.int(f.ID), free, 4, 0, 4)
		if status != 0 && status != C.rw_NC_ENOTINDEFINE {
			return checkIO(status, errno)
		}
		f.defining, f.created = false, false
		return nil
	})
	if f.defining || len(f.postponed) == 0 {
		return err
	}
	if f.journal != nil {
		f.journal.state.overwrite = false
	}
	return cmp.Or(err, f.putPostponed(), f.sync()) // the space for them is no longer on the account
}

// Sync hands all that was written to the operating system.
func (f *File) Sync() error {
	if err := f.Commit(); err != nil {
		return err
	}
	enter()
	defer leave()
	return f.sync()
}

func (f *File) sync() error {
	return f.flush(func() error {
		status, errno := C.call_nc_sync(C.int(f.ID))
		return checkIO(status, errno)
	})
}

// flush runs a call in which libnetcdf writes all that it owes, and leaves a whole file on the disk.
func (f *File) flush(call func() error) (err error) {
	j := f.journal
	if j != nil {
		j.state.flushing = true
		defer func() { j.state.flushing = false }()
	}
	if err := call(); err != nil || f.disk == nil {
		return err
	}
	switch {
	case j != nil:
		if err = j.publish(); err == nil {
			f.length, j.state.overwrite = int(j.state.length), true
		}
		if err == nil && !f.draft {
			j.state.end = j.state.length
		}
	case !f.Format.IsHDF5():
		if f.length, err = classic.Length(f.disk); err == nil {
			_, err = extend(f.disk, f.length)
		}
	}
	if err == nil {
		f.space = space{reserved: f.reserved, unsupported: f.unsupported}
	}
	return err
}

// Close closes the file. If that fails, a file with a journal is left as its
// last flush made it. Any other HDF5 file then stays open, because closing it
// would leave HDF5 with freed memory in use; that may be tried again.
func (f *File) Close() (closed bool, err error) {
	if f.leaveShared() {
		return true, nil
	}
	if f.stuck != nil {
		return false, f.stuck
	}
	switch {
	case !f.Writable || f.parallel:
	case f.Format.IsHDF5() && f.journal == nil:
		if err := f.Sync(); err != nil {
			return false, err
		}
	default:
		err = f.Commit()
	}
	enter()
	defer leave()
	f.closeDatasets()
	var status C.int
	closeIt := func() (errno error) {
		status, errno = C.call_nc_close(C.int(f.ID))
		return checkIO(status, errno)
	}
	var last error
	if f.Writable {
		last = f.flush(closeIt)
	} else {
		last = closeIt()
	}
	if status != 0 && f.Format.IsHDF5() {
		f.stuck = last // and its journal goes on holding what HDF5 may write
		if f.disk != nil {
			_ = unix.Flock(int(f.disk.Fd()), unix.LOCK_UN) // others may open the file without that, too
		}
		return false, last
	}
	if f.Writable && f.disk != nil {
		f.trim()
	}
	f.unwatch()
	return true, cmp.Or(err, last)
}

// trim gives back what was reserved beyond the end of the file, and drops its last log.
func (f *File) trim() {
	size, err := sizeOf(f.disk)
	if j := f.journal; j != nil && j.state.count == 0 {
		size = min(size, f.length)
	}
	if err == nil {
		_ = f.disk.Truncate(int64(size)) // at worst the space stays taken
	}
}
