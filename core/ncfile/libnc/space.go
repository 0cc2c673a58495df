package libnc

// #include "journal.h"
// #include "shim.h"
import "C"

import (
	"io"
	"math"
	"os"
	"syscall"

	"golang.org/x/sys/unix"

	"rankwise/core/ncfile/classic"
)

// libnetcdf and HDF5 write much of a change long after the call that made it.
// Disk space is reserved ahead of them, so that it is that call which a full disk
// or a limit on file size refuses, and all that came before can still be stored.

// A Need is the disk space that one change takes.
type Need struct {
	Now   int // bytes that are written at once
	Later int // bytes that may be written at any time until the next flush
	// Chunks, if not 0, identifies what the Later bytes are for, so that a series of writes to the same is counted once.
	Chunks uint64
	Sparse int // bytes by which the file grows without being written
	// Moves means that stored data may give up its place, as a compressed chunk
	// does when it is replaced. Other data may then be written over it.
	Moves bool
}

// space is the account of a file's disk space.
type space struct {
	cached, sparse int             // the Later and Sparse bytes of the values written since the last flush
	definitions    map[string]int  // what each definition made since then will take
	chunks         map[uint64]bool // those that cached counts
	defined        int             // their sum
	reserved       int             // the offset up to which blocks are allocated
	unsupported    bool            // the file system allocates nothing ahead
}

const (
	indexMargin    = 128 << 10 // for the indexes and heaps that HDF5 extends as it goes
	variableMargin = 128       // more for each variable, since a dimension's list of them is rewritten whole
	variableCost   = 4 << 10
	attributeCost  = 512
	reserveStep    = 16 << 20
	chunkCache     = 64 << 20 // the most that libnetcdf caches of one variable
	mostOwed       = 1 << 60
)

// Reserve must precede each write of values.
func (f *File) Reserve(need Need) error {
	if f.disk == nil {
		return nil
	}
	if f.journal.isFull() && !f.defining {
		if err := f.Sync(); err != nil {
			return err
		}
	}
	later := func() int {
		if f.chunks[need.Chunks] {
			return 0
		}
		return need.Later
	}
	if err := f.afford(func() int { return need.Now + later() }, need.Sparse); err != nil {
		return err
	}
	f.cached, f.sparse = min(f.cached+later(), chunkCache*max(f.variables, 1)), min(f.sparse+need.Sparse, mostOwed)
	if len(f.chunks) == 0 || len(f.chunks) > 1<<16 {
		f.chunks = map[uint64]bool{}
	}
	f.chunks[need.Chunks] = need.Chunks != 0
	if f.journal != nil && need.Moves {
		f.journal.state.overwrite = false
	}
	return nil
}

// ReserveDefinition must precede the definition of attributes, and of their
// owner if that is new. Values is what a new owner takes even before it is written.
func (f *File) ReserveDefinition(owner string, isNew bool, values Need, atts []Att) error {
	if f.disk == nil {
		return nil
	}
	costs, added := map[string]int{}, 0
	if isNew {
		costs[owner] = variableCost + values.Later
	}
	for _, att := range atts {
		size := len(att.Name) + len(att.Data)
		for _, s := range att.Strings {
			size += len(s) + StringOverhead
		}
		costs[owner+"\x00"+att.Name] = attributeCost + 2*size // heaps grow by doubling
	}
	for name, cost := range costs {
		added += max(0, cost-f.definitions[name])
	}
	if err := f.afford(func() int { return added }, values.Sparse); err != nil {
		return err
	}
	if f.definitions == nil {
		f.definitions = map[string]int{}
	}
	for name, cost := range costs {
		f.defined += max(0, cost-f.definitions[name])
		f.definitions[name] = max(cost, f.definitions[name])
	}
	f.sparse = min(f.sparse+values.Sparse, mostOwed)
	return nil
}

// StringOverhead is the bytes that HDF5 adds to each string that it stores.
const StringOverhead = 48

// afford makes sure that the file can take so many more bytes than it is owed.
func (f *File) afford(bytes func() int, sparse int) error {
	err := f.allocate(bytes(), sparse)
	if err == nil || f.defining || f.cached+f.sparse == 0 {
		return err
	}
	if err := f.Sync(); err != nil { // to learn what the caches really need
		return err
	}
	return f.allocate(bytes(), sparse)
}

func (f *File) allocate(bytes, sparse int) error {
	size, err := f.size()
	if err != nil {
		return err
	}
	needed := size + bytes + f.cached + f.defined + f.postponedBytes + indexMargin + variableMargin*f.variables
	length := needed + sparse + f.sparse
	if length > sizeLimit() {
		return syscall.EFBIG
	}
	if sparse > 0 {
		if _, err := f.disk.Seek(int64(length), io.SeekStart); err != nil { // beyond the file system's own limit
			return syscall.EFBIG
		}
	}
	if needed <= f.reserved || f.unsupported {
		return nil
	}
	from := max(f.reserved, size)
	// Few large steps, but a small file takes little more than it needs.
	for _, end := range []int{needed + min(needed, reserveStep), needed} {
		if err = unix.Fallocate(int(f.disk.Fd()), unix.FALLOC_FL_KEEP_SIZE, int64(from), int64(end-from)); err == nil {
			f.reserved = end
			return nil
		}
	}
	if err == syscall.ENOSPC || err == syscall.EDQUOT || err == syscall.EFBIG {
		return err
	}
	f.unsupported = err != syscall.EINTR
	return nil
}

// size counts the space that HDF5 has given out but not yet written.
func (f *File) size() (int, error) {
	if f.hdf5 == 0 {
		return sizeOf(f.disk)
	}
	enter()
	defer leave()
	var size C.uint64_t
	status, errno := C.call_H5Fget_filesize(f.hdf5, &size)
	return int(size), checkHDF5(status, errno)
}

func sizeOf(file *os.File) (int, error) {
	var status unix.Stat_t
	err := unix.Fstat(int(file.Fd()), &status)
	return int(status.Size), err
}

// sizeLimit is this process's limit on the size of a file.
func sizeLimit() int {
	limit := unix.Rlimit{Cur: math.MaxInt64}
	_ = unix.Getrlimit(unix.RLIMIT_FSIZE, &limit) // it cannot fail for this resource
	return int(min(limit.Cur, math.MaxInt64))
}

// extend makes a file at least so long, and returns its size.
func extend(file *os.File, length int) (int, error) {
	size, err := sizeOf(file)
	if err != nil || size >= length {
		return size, err
	}
	return length, file.Truncate(int64(length))
}

// Complete extends a classic file to the length that its header gives. libnetcdf
// does so only when it closes the file, and PnetCDF never.
func Complete(file *os.File) error {
	length, err := classic.Length(file)
	if err == nil {
		_, err = extend(file, length)
	}
	return err
}

// CheckLength refuses a file that has been cut short since it was opened or
// flushed. libnetcdf and HDF5 read zeros for what is missing.
func (f *File) CheckLength() error {
	if f.disk == nil {
		return nil
	}
	size, err := sizeOf(f.disk)
	if err == nil && size < f.length {
		return Refusal(ETrunc, "the file has been truncated while it was open, to %d of its %d bytes", size, f.length)
	}
	return err
}
