package ncfile

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"rankwise/core/fault"
	"rankwise/core/files"
	"rankwise/core/ncfile/classic"
	"rankwise/core/ncfile/libnc"
)

// A place is where a file is on disk. Rank 0 looks at it before libnetcdf
// does, whose errors are vague and which empties a file before it finds it locked.
type place struct {
	Path  []byte // absolute, so that it is never taken for a URL
	Final []byte // the name that an atomic write takes in the end; else nil
	New   bool   // the file is to be created
}

// openFailed explains an error, which may be nil, of opening the file, and gives it the path.
func openFailed(err error, o Options) error {
	if err == nil {
		return nil
	}
	located := fault.From(libnc.Failed(err, "open %s", o.Path))
	located.Path = string(o.Path)
	return located
}

func findPlace(o Options) (place, error) {
	path, err := files.Absolute(string(o.Path))
	if err != nil {
		return place{}, err
	}
	if err := checkPath(path); err != nil {
		return place{}, err
	}
	old, err := os.Stat(path)
	exists := err == nil
	p := place{Path: []byte(path), New: o.Mode == "w" || o.Mode == "x" || o.Mode == "a" && !exists}
	switch {
	case !exists && !(p.New && errors.Is(err, fs.ErrNotExist)):
		return p, err
	case exists && o.Mode == "x":
		return p, existsAlready(path)
	case exists && old.IsDir():
		return p, syscall.EISDIR
	case exists && !old.Mode().IsRegular():
		return p, libnc.Refusal(libnc.ENotNC, "cannot open %s: it is not a regular file", o.Path)
	case o.Atomic && !p.New:
		return p, fault.New(fault.Value, `atomic=True is for a new file, but %s exists; use mode "w" to replace it`, o.Path)
	case o.Atomic:
		return draftFor(path)
	case !p.New:
		return p, checkExisting(path, o)
	case exists && isOrphan(old): // HDF5 will not make anew a file that it has open
		if err := os.Remove(path); err != nil {
			return p, err
		}
	case exists && isLocked(path, true):
		return p, lockedError(o)
	case exists:
		return p, checkWritable(path)
	}
	// Making the file here would have libnetcdf truncate it, upon which ext4
	// writes it all out at close.
	folder, _ := filepath.Split(path)
	return p, unix.Access(folder, unix.W_OK)
}

func checkWritable(path string) error {
	file, err := os.OpenFile(path, os.O_RDWR, 0)
	if err != nil {
		return err
	}
	return file.Close()
}

func existsAlready(path string) error {
	return libnc.SystemRefusal(libnc.EExist, syscall.EEXIST, `cannot create %s: it exists; use mode "w" to replace it, or "a" to add to it`, path)
}

func checkExisting(path string, o Options) error {
	flags := os.O_RDWR
	if o.Mode == "r" {
		flags = os.O_RDONLY
	}
	file, err := os.OpenFile(path, flags, 0)
	if err != nil {
		return err
	}
	defer file.Close()
	if libnc.NeedsRecovery(file) {
		return recoverFile(path, file, o)
	}
	info, err := file.Stat()
	if err != nil {
		return err
	}
	// libnetcdf would read zeros for what a classic file lacks.
	switch needed, err := classic.Length(file); {
	case err != nil:
		return libnc.Refusal(libnc.ETrunc, "cannot open %s: %v", path, err)
	case int(info.Size()) < needed:
		return libnc.Refusal(libnc.ETrunc, "cannot open %s: it is truncated, with %d of its %d bytes; "+
			"if its end was just never written, extend it with truncate -s %[3]d", path, info.Size(), needed)
	}
	return nil
}

// recoverFile finishes the sync in which the file's writer was killed. If it
// cannot, it refuses the file, which may be half old and half new.
func recoverFile(path string, logged *os.File, o Options) error {
	// A living writer may hold no lock, but is soon done with its sync.
	before, err := logged.Stat()
	if err != nil {
		return err
	}
	time.Sleep(200 * time.Millisecond)
	if after, err := logged.Stat(); err != nil || !libnc.NeedsRecovery(logged) {
		return err
	} else if !after.ModTime().Equal(before.ModTime()) {
		return lockedError(o)
	}
	file, err := os.OpenFile(path, os.O_RDWR, 0)
	if errno, ok := errors.AsType[syscall.Errno](err); ok {
		return libnc.SystemRefusal(int(errno), errno, "cannot open %s: its writer was killed during a sync, which cannot be finished (%v); "+
			"open it once with permission to write, or open a copy", o.Path, errno)
	} else if err != nil {
		return err
	}
	defer file.Close()
	// Ranks that each open it by themselves all come here at once.
	for try := 0; unix.Flock(int(file.Fd()), unix.LOCK_EX|unix.LOCK_NB) == unix.EWOULDBLOCK; try++ {
		if !libnc.NeedsRecovery(logged) {
			return nil
		} else if try == 20 {
			return lockedError(o)
		}
		time.Sleep(50 * time.Millisecond)
	}
	return libnc.Recover(file)
}

// checkPath refuses a name by which libnetcdf would reach another file.
func checkPath(path string) error {
	if strings.Contains(path, `\`) {
		return fault.New(fault.Value, "cannot open %s: libnetcdf takes the backslash in its path for a slash; rename it, or open a symbolic link to it", path)
	}
	return nil
}

// draftFor makes the hidden file that an atomic write goes to.
func draftFor(path string) (place, error) {
	final, err := files.Destination(path)
	if err == nil {
		err = checkPath(final)
	}
	if err != nil {
		return place{}, err
	}
	file, err := files.Create(final)
	if errors.Is(err, files.ErrFolder) {
		return place{}, libnc.SystemRefusal(int(syscall.EACCES), syscall.EACCES, "cannot open %s: with atomic=True %v", path, err)
	} else if err != nil {
		return place{}, err
	}
	return place{Path: []byte(file.Name()), Final: []byte(final), New: true}, file.Close()
}

// publish gives a finished draft its name. Its data reaches the disk first,
// so that even a power cut leaves one of the two files whole.
func (p place) publish(replace bool) error {
	hidden, final := string(p.Path), string(p.Final)
	file, err := os.Open(hidden)
	if err == nil {
		err = errors.Join(file.Sync(), file.Close())
	}
	switch {
	case err != nil:
	case replace:
		err = os.Rename(hidden, final)
	default:
		if err = os.Link(hidden, final); errors.Is(err, fs.ErrExist) {
			return existsAlready(final)
		} else if err == nil {
			p.discard()
		}
	}
	return libnc.Failed(err, "give the new file its name")
}

// discard removes a draft. Every rank that gives one up does so, since it may not wait for rank 0.
func (p place) discard() {
	if p.Final != nil {
		_ = os.Remove(string(p.Path)) // at worst it is left behind
	}
}

// isLocked reports whether HDF5's lock on the file is held, in a way that bars
// writing or even reading.
func isLocked(path string, writing bool) bool {
	file, err := os.Open(path)
	if err != nil {
		return false
	}
	defer file.Close()
	how := unix.LOCK_SH
	if writing {
		how = unix.LOCK_EX
	}
	return unix.Flock(int(file.Fd()), how|unix.LOCK_NB) == unix.EWOULDBLOCK && libnc.LocksFiles()
}

func lockedError(o Options) error {
	return libnc.SystemRefusal(libnc.EHDF, syscall.EWOULDBLOCK, "cannot open %s: it is locked, because this or another program has it open; close it there first", o.Path)
}

// explain says why libnetcdf could not open the file.
func (p place) explain(err error, o Options) error {
	cause, ok := errors.AsType[*libnc.Error](err)
	switch {
	case !ok:
	case cause.Code == libnc.EExist:
		err = existsAlready(string(o.Path))
	case isLocked(string(p.Path), o.Mode != "r"):
		err = lockedError(o)
	case cause.Code == libnc.ENotNC:
		err = libnc.Refusal(cause.Code, "cannot open %s: it is not a NetCDF file", o.Path)
	case cause.Code == libnc.EHDF && cause.Errno == 0 && !p.New:
		err = libnc.Refusal(cause.Code, "cannot open %s: HDF5 cannot read it, so it is truncated or damaged", o.Path)
	}
	return openFailed(err, o)
}
