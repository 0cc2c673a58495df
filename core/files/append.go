package files

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"strconv"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// While an append is under way, the file ends in a note of its earlier size. The note moves ahead
// of the new bytes, and one truncation takes it off. So after a kill at any moment, the file itself
// says how much of it is finished, also once it has been copied or moved.
const (
	// noteSize divides every page size, so a note at a multiple of it is written whole or not at all.
	noteSize  = 64
	noteStart = "\x00rankwise: unfinished append, from byte    "
)

func noteOf(start int64) []byte { return fmt.Appendf(nil, "%s%020d\n", noteStart, start) }

// finishedSize gives a file's status, and its size without an unfinished append.
func finishedSize(file *os.File) (s status, size int64, err error) {
	if s, err = statusOf(file); err != nil {
		return s, 0, err
	}
	for s.size > 0 && s.size%noteSize == 0 {
		var tail [noteSize]byte
		if _, err := file.ReadAt(tail[:], s.size-noteSize); err != nil && err != io.EOF {
			return s, 0, err
		}
		if digits, ok := strings.CutPrefix(string(tail[:noteSize-1]), noteStart); ok {
			if start, err := strconv.ParseInt(digits, 10, 64); err == nil && 0 <= start && start <= s.size-noteSize {
				return s, start, nil
			}
		}
		// The note may have moved on meanwhile, and then the size has changed too.
		earlier := s.size
		if s, err = statusOf(file); err != nil || s.size == earlier {
			break
		}
	}
	return s, s.size, err
}

// An Append adds to a file so that readers see all that it adds or nothing. One process begins it;
// others may Join to write their parts.
type Append struct {
	File *os.File
	// Start is the size of what was there.
	Start int64

	size    int64 // with the note
	created bool
	written bool
}

// BeginAppend opens or creates a file, waits for other appends to end, and cuts off what a killed
// one left. It gives up on an error from poll.
func BeginAppend(path string, poll func() error) (*Append, error) {
	for pause := time.Millisecond / 4; ; pause = min(2*pause, 20*time.Millisecond) {
		a := &Append{}
		var err error
		if a.File, err = os.OpenFile(path, os.O_RDWR, 0); errors.Is(err, fs.ErrNotExist) {
			a.File, err = os.OpenFile(path, os.O_RDWR|os.O_CREATE, 0o666)
			a.created = true
		}
		if err != nil {
			return nil, err
		}
		// The append before may have removed the file, or another writer replaced it.
		if lock(a.File, unix.F_WRLCK) && stillNames(path, a.File) {
			if err := a.begin(); err != nil {
				_ = a.File.Close()
				return nil, err
			}
			return a, nil
		}
		_ = a.File.Close()
		if err := poll(); err != nil {
			return nil, err
		}
		time.Sleep(pause)
	}
}

func (a *Append) begin() error {
	s, size, err := finishedSize(a.File)
	if a.Start, a.size = size, size; err == nil && size < s.size {
		err = a.File.Truncate(size)
	}
	// Shared, so that the next append also waits for ranks that outlive this one.
	lock(a.File, unix.F_RDLCK)
	return err
}

// Join opens a file to which another process has begun to append.
func Join(path string) (*os.File, error) {
	file, err := os.OpenFile(path, os.O_RDWR, 0)
	if err == nil {
		lock(file, unix.F_RDLCK)
	}
	return file, err
}

// Unfinished reports whether an append to a file has been neither committed nor undone.
func Unfinished(file *os.File) bool {
	s, size, err := finishedSize(file)
	return err == nil && size < s.size
}

// lock reports false if another holds the lock, which lasts until the file is closed. Where the
// file system has no locks, undisturbed is the only guard.
func lock(file *os.File, kind int16) bool {
	// One byte far past any content, as some file systems forbid writes to what others have locked.
	err := unix.FcntlFlock(file.Fd(), unix.F_OFD_SETLK, &unix.Flock_t{Type: kind, Start: 1 << 62, Len: 1})
	return err != unix.EAGAIN && err != unix.EACCES && err != unix.EINTR
}

func stillNames(path string, file *os.File) bool {
	named, err := os.Stat(path)
	open, _ := file.Stat()
	return err == nil && os.SameFile(named, open)
}

// Reserve must return before anything is written up to end. With sync the note reaches the server
// at once; else a client's cache might put it there later, over what another host has written.
func (a *Append) Reserve(end int64, sync bool) error {
	if err := a.undisturbed(); err != nil {
		return err
	}
	at := (end + noteSize - 1) / noteSize * noteSize
	a.written = true
	if _, err := a.File.WriteAt(noteOf(a.Start), at); err != nil {
		return err
	}
	if a.size = at + noteSize; sync {
		return a.File.Sync()
	}
	return nil
}

// Commit makes all up to end part of the file.
func (a *Append) Commit(end int64) error {
	if err := a.undisturbed(); err != nil {
		return err
	}
	return a.File.Truncate(end)
}

func (a *Append) undisturbed() error {
	s, err := statusOf(a.File)
	if path := a.File.Name(); err == nil && s.size != a.size {
		return Fault(path, syscall.EBUSY, "another program wrote to %s during this append, which has been undone; its rows may be lost too, so let one program at a time append", path)
	}
	return err
}

// Undo leaves the file as it was.
func (a *Append) Undo() error {
	if a.written {
		if err := a.File.Truncate(a.Start); err != nil {
			return err
		}
	}
	if s, err := statusOf(a.File); err != nil || s.size > 0 || !a.created {
		return err
	}
	return os.Remove(a.File.Name())
}
