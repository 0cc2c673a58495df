package ncfile

import (
	"os"
	"syscall"

	"golang.org/x/sys/unix"
)

// A room reserves disk space ahead of HDF5. Once HDF5 itself meets a full disk
// it cannot write its index either, and the whole file may be lost. A write
// that is refused before that leaves a file that closes cleanly.
type room struct {
	path     string
	file     *os.File
	reserved int  // up to here
	useless  bool // the file system reserves nothing
}

const (
	indexRoom   = 128 << 10 // for the metadata that HDF5 has yet to write
	reserveStep = 16 << 20
)

// reserve makes sure that the file can grow by so many bytes. The room may be nil.
func (r *room) reserve(bytes int) (err error) {
	if r == nil || r.useless {
		return nil
	}
	if r.file == nil {
		if r.file, err = os.OpenFile(r.path, os.O_WRONLY, 0); err != nil {
			r.useless = true // it has been moved, which HDF5 does not mind
			return nil
		}
	}
	var status unix.Stat_t
	var limit unix.Rlimit
	if unix.Fstat(int(r.file.Fd()), &status) != nil || unix.Getrlimit(unix.RLIMIT_FSIZE, &limit) != nil {
		return nil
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
