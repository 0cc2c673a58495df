package mem

import (
	"fmt"
	"math/rand/v2"
	"os"

	"golang.org/x/sys/unix"
)

// A SharedName lets another process of this user and machine find shared memory. The zero name finds none.
type SharedName struct{ Process, File, Token uint64 }

func (n SharedName) label() string { return fmt.Sprintf("rankwise-%016x", n.Token) }

// Shared is memory that several processes use. It has no name in any file system, so
// it needs no space in /dev/shm, and nothing is left of it however the processes end.
type Shared struct {
	Bytes []byte
	file  *os.File
}

// NewShared makes n bytes, whose pages are allocated as they are first written.
func NewShared(n int) (*Shared, SharedName, error) {
	name := SharedName{Process: uint64(os.Getpid()), Token: rand.Uint64()}
	descriptor, err := unix.MemfdCreate(name.label(), unix.MFD_CLOEXEC)
	if err != nil {
		return nil, SharedName{}, err
	}
	s := &Shared{file: os.NewFile(uintptr(descriptor), name.label())}
	if err = s.file.Truncate(int64(n)); err == nil {
		s.Bytes, err = unix.Mmap(descriptor, 0, n, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_SHARED)
	}
	if err != nil {
		s.Close()
		return nil, SharedName{}, err
	}
	name.File = uint64(descriptor)
	return s, name, nil
}

// OpenShared maps another's n bytes.
func OpenShared(name SharedName, n int) (*Shared, error) {
	path := fmt.Sprintf("/proc/%d/fd/%d", name.Process, name.File)
	// In another container, the same number is some other process.
	if target, err := os.Readlink(path); err != nil || target != "/memfd:"+name.label()+" (deleted)" {
		return nil, os.ErrNotExist
	}
	file, err := os.OpenFile(path, os.O_RDWR, 0)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	bytes, err := unix.Mmap(int(file.Fd()), 0, n, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_SHARED)
	if err != nil {
		return nil, err
	}
	return &Shared{Bytes: bytes}, nil
}

// Withdraw makes the name useless. Those who have opened the memory keep it. It does nothing on nil.
func (s *Shared) Withdraw() {
	if s != nil && s.file != nil {
		_ = s.file.Close() // nothing was written through it
		s.file = nil
	}
}

// Close ends this process's use of the memory. It does nothing on nil.
func (s *Shared) Close() {
	if s.Withdraw(); s != nil && s.Bytes != nil {
		_ = unix.Munmap(s.Bytes) // fails only for what is not a mapping
		s.Bytes = nil
	}
}
