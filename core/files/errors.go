package files

import (
	"errors"
	"io/fs"
	"syscall"

	"rankwise/core/fault"
)

// Fault is an error about a file, which users see as the OSError of its errno.
func Fault(path string, errno syscall.Errno, format string, args ...any) error {
	err := fault.New(fault.OS, format, args...)
	err.Path, err.Errno = path, int(errno)
	return err
}

// CannotRead words a system error.
func CannotRead(path string, err error) error {
	if onPath, ok := errors.AsType[*fs.PathError](err); ok {
		err = onPath.Err
	}
	errno, _ := errors.AsType[syscall.Errno](err)
	return Fault(path, errno, "cannot read %s: %v", path, err)
}

// CannotWrite words a system error with the user's name for the file, not its draft's. Other
// errors, and nil, are left as they are.
func CannotWrite(name string, err error) error {
	if errors.Is(err, ErrFolder) {
		return Fault(name, syscall.EACCES, "cannot write %s: %v", name, err)
	}
	if errno, ok := errors.AsType[syscall.Errno](err); ok {
		return Fault(name, errno, "cannot write %s: %v", name, errno)
	}
	return err
}
