package ncfile

import (
	"os"
	"syscall"

	"golang.org/x/sys/unix"

	"rankwise/core/ncfile/libnc"
)

// A room reserves disk space ahead of libnetcdf. Once that meets a full disk it
// cannot write its metadata either, and the whole file may be lost. A write
// that is refused before that leaves a file that closes cleanly.
type room struct {
	path     string
	nc       *libnc.File
	cached   int // a bound on what HDF5's chunk caches have yet to write
	file     *os.File
	reserved int  // up to here
	useless  bool // the file system reserves nothing
}

const (
	indexRoom   = 128 << 10 // for the metadata that HDF5 has yet to write
	reserveStep = 16 << 20
	mostCached  = 64 << 20
)

// reserve makes sure that the file can grow by so many bytes. The room may be nil.
func (r *room) reserve(bytes int) error {
	if r == nil || r.useless {
		return nil
	}
	err := r.extend(r.cached + bytes)
	if err == nil || r.cached == 0 {
		return err
	}
	if err := r.nc.Sync(); err != nil { // to learn what the caches really need
		return err
	}
	r.cached = 0
	return r.extend(bytes)
}

// reserveCached is reserve for chunks that HDF5 may write at any later time.
func (r *room) reserveCached(bytes int) error {
	err := r.reserve(bytes)
	if r != nil && err == nil {
		r.cached = min(r.cached+bytes, mostCached)
	}
	return err
}

func (r *room) extend(bytes int) (err error) {
	if r.file == nil {
		if r.file, err = os.OpenFile(r.path, os.O_WRONLY, 0); err != nil {
			r.useless = true // it has been moved, which HDF5 does not mind
			return nil
		}
	}
	var status unix.Stat_t
	var limit unix.Rlimit
	if unix.Fstat(int(r.file.Fd()), &status) != nil || unix.Getrlimit(unix.RLIMIT_FSIZE, &limit) != nil {
		return nil // HDF5 will find out what is wrong
	}
	needed := int(status.Size) + bytes + indexRoom
	if uint64(needed) > limit.Cur {
		return syscall.EFBIG
	}
	if needed <= r.reserved {
		return nil
	}
	from := max(r.reserved, int(status.Size))
	// Few large steps, but a small file takes little more than it needs.
	for _, end := range []int{needed + min(needed, reserveStep), needed} {
		if err = unix.Fallocate(int(r.file.Fd()), unix.FALLOC_FL_KEEP_SIZE, int64(from), int64(end-from)); err == nil {
			r.reserved = end
			return nil
		}
	}
	if err == syscall.ENOSPC || err == syscall.EDQUOT || err == syscall.EFBIG {
		return err
	}
	r.useless = err != syscall.EINTR
	return nil
}

// release gives back what was reserved beyond the end of the file.
func (r *room) release() {
	if r == nil || r.file == nil {
		return
	}
	if status, err := r.file.Stat(); err == nil {
		_ = r.file.Truncate(status.Size()) // at worst the space stays taken
	}
	_ = r.file.Close() // nothing was written through it
}
