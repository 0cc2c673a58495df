package write

import (
	"errors"
	"io/fs"
	"os"
	"syscall"

	"github.com/apache/arrow/go/v15/arrow"

	"rankwise/core/files"
	"rankwise/core/group"
)

// target is the file being written. A new table goes to a draft beside it, which takes the name
// once all ranks are done. Appended rows go to the file itself.
type target struct {
	Options
	g    *group.Group
	file *os.File
	opened

	// On rank 0 only.
	final    string // the name with links followed
	appended *files.Append
}

// opened is what rank 0 tells the others.
type opened struct {
	Path   []byte // of the draft, or of the file itself; need not be UTF-8
	Start  int64  // the size before this call
	Before contents
}

// open is collective. An error in reaching the file is carried by its agreements.
func (t *target) open(schema *arrow.Schema) error {
	var err error
	if t.g.Rank() == 0 {
		err = t.explain(t.create(schema))
	}
	theirs, err := group.BroadcastValue(t.g, t.step("create"), err, 0, t.opened)
	if err != nil {
		return err
	}
	if t.opened = theirs; t.g.Rank() != 0 {
		if t.Append {
			t.file, err = files.Join(string(t.Path))
		} else {
			t.file, err = os.OpenFile(string(t.Path), os.O_WRONLY, 0)
		}
		if errors.Is(err, fs.ErrNotExist) {
			err = t.refuse(syscall.ENOENT, "this rank does not see the file that rank 0 made; use a folder that all ranks share")
		}
	}
	return t.g.Agree(t.step("open"), t.explain(err))
}

func (t *target) create(schema *arrow.Schema) (err error) {
	if t.final, err = files.Destination(t.File); err != nil {
		return err
	}
	switch existing, err := os.Stat(t.File); {
	case errors.Is(err, fs.ErrNotExist):
	case err != nil:
		return err
	case existing.IsDir():
		return syscall.EISDIR
	case !existing.Mode().IsRegular():
		return t.refuse(syscall.ESPIPE, "ranks write at their own offsets, which takes a regular file, not a pipe or device")
	}
	if !t.Append {
		if t.file, err = files.Create(t.final); err == nil {
			t.Path = []byte(t.file.Name())
		}
		return err
	}
	poll := func() error { return t.g.Poll(0) }
	if t.appended, err = files.BeginAppend(t.final, poll); err != nil {
		return err
	}
	t.file, t.Path, t.Start = t.appended.File, []byte(t.final), t.appended.Start
	if t.Start > 0 {
		t.Before, err = inspect(t.File, schema, t.Options, poll)
	}
	return err
}

// reserve must be followed by an agreement before any rank writes up to end.
func (t *target) reserve(end int64) error {
	if t.appended == nil {
		return nil
	}
	return t.explain(t.appended.Reserve(end, t.severalHosts()))
}

func (t *target) severalHosts() bool { return t.g.Node().Size > 0 && t.g.Node().Size < t.g.Size() }

func (t *target) writeAt(data []byte, offset int64) error {
	n, err := t.file.WriteAt(data, offset)
	t.g.CountFileBytes(int64(n))
	return t.explain(err)
}

// flush closes a copy of the descriptor. That is where a network file system reports a write that
// failed, and the file stays open for its lock.
func (t *target) flush() error {
	descriptor, err := syscall.Dup(int(t.file.Fd()))
	if err == nil {
		err = syscall.Close(descriptor)
	}
	return t.explain(err)
}

// publish is for rank 0, once all have flushed.
func (t *target) publish(end int64) error {
	if t.Append {
		return t.explain(t.appended.Commit(end))
	}
	return t.explain(os.Rename(string(t.Path), t.final))
}

// undo leaves things as they were. Its own errors would only hide the one that led here.
func (t *target) undo(written bool) {
	switch {
	case t.appended != nil:
		_ = t.appended.Undo()
	case t.Append && written:
		// Every rank cuts the file, since after an interrupt any may be the last to stop writing.
		_ = t.file.Truncate(t.Start)
	case t.g.Rank() == 0 && t.file != nil:
		_ = os.Remove(string(t.Path))
	}
}

func (t *target) close() {
	if t.file != nil {
		_ = t.file.Close() // flush has reported what there was to report
	}
}

func (t *target) explain(err error) error { return files.CannotWrite(t.File, err) }

func (t *target) refuse(errno syscall.Errno, reason string) error {
	return files.Fault(t.File, errno, "cannot write %s: %s", t.File, reason)
}
