package write

import (
	"errors"
	"io/fs"
	"os"
	"syscall"

	"rankwise/core/fault"
	"rankwise/core/files"
	"rankwise/core/group"
)

// target is the file being written. A new table goes to a draft beside it, which takes the name
// once all ranks are done. Appended rows go to the file itself, which is cut back on failure.
type target struct {
	name   string // as the user gave it
	append bool

	file         *os.File
	path         string // what is open: the draft, or the file itself
	inPlace      bool
	start        int64  // the size before this call
	final        string // rank 0 only: the name with links followed
	lacksLineEnd bool   // rank 0 only: the last line already there is unfinished
}

// opening is what rank 0 tells the others.
type opening struct {
	Path    []byte // need not be UTF-8
	InPlace bool
	Start   int64
}

// open is collective. An error in reaching the file is carried by its agreements.
func (t *target) open(g *group.Group, options Options) error {
	var err error
	if g.Rank() == 0 {
		err = t.explain(t.create())
	}
	opened, err := group.BroadcastValue(g, options.step("create"), err, 0, opening{[]byte(t.path), t.inPlace, t.start})
	if err != nil {
		return err
	}
	if g.Rank() != 0 {
		t.path, t.inPlace, t.start = string(opened.Path), opened.InPlace, opened.Start
		t.file, err = os.OpenFile(t.path, os.O_WRONLY, 0)
		if errors.Is(err, fs.ErrNotExist) {
			err = t.refuse(syscall.ENOENT, "this rank does not see the file that rank 0 made; use a folder that all ranks share")
		}
	}
	return g.Agree(options.step("open"), t.explain(err))
}

func (t *target) create() (err error) {
	if t.final, err = files.Destination(t.name); err != nil {
		return err
	}
	existing, err := os.Stat(t.name)
	switch {
	case errors.Is(err, fs.ErrNotExist):
	case err != nil:
		return err
	case existing.IsDir():
		return syscall.EISDIR
	case !existing.Mode().IsRegular():
		return t.refuse(syscall.ESPIPE, "ranks write at their own offsets, which takes a regular file, not a pipe or device")
	case t.append:
		return t.openEnd(existing.Size())
	}
	if t.file, err = files.Create(t.final); err == nil {
		t.path = t.file.Name()
	} else if errors.Is(err, files.ErrFolder) {
		return t.refuse(syscall.EACCES, err.Error())
	}
	return err
}

func (t *target) openEnd(size int64) (err error) {
	if t.file, err = os.OpenFile(t.final, os.O_RDWR, 0); err != nil {
		return err
	}
	t.path, t.inPlace, t.start = t.final, true, size
	if size > 0 {
		var last [1]byte
		_, err = t.file.ReadAt(last[:], size-1)
		t.lacksLineEnd = last[0] != '\n' && last[0] != '\r'
	}
	return err
}

func (t *target) writeAt(data []byte, offset int64) error {
	_, err := t.file.WriteAt(data, offset)
	return t.explain(err)
}

// close is where a network file system reports a write that failed.
func (t *target) close() error {
	file := t.file
	t.file = nil
	return t.explain(file.Close())
}

func (t *target) publish() error {
	if t.inPlace {
		return nil
	}
	return t.explain(os.Rename(t.path, t.final))
}

// undo leaves things as they were. Its own errors would only hide the one that led here.
func (t *target) undo(owner bool) {
	if t.file != nil {
		_ = t.close()
	}
	switch {
	case t.inPlace:
		// Every rank cuts the file, since after an interrupt any may be the last to stop writing.
		_ = os.Truncate(t.path, t.start)
	case owner && t.path != "":
		_ = os.Remove(t.path)
	}
}

// explain words a system error with the user's name for the file, not the draft's.
func (t *target) explain(err error) error {
	if errno, ok := errors.AsType[syscall.Errno](err); ok {
		return t.refuse(errno, errno.Error())
	}
	return err
}

func (t *target) refuse(errno syscall.Errno, reason string) error {
	err := fault.New(fault.OS, "cannot write %s: %s", t.name, reason)
	err.Errno, err.Path = int(errno), t.name
	return err
}
