// Package metertest makes work whose count is known on any machine: page faults.
package metertest

import (
	"os"
	"runtime"
	"testing"

	"golang.org/x/sys/unix"
)

// Touch causes one page fault for each of so many pages, on the calling thread.
func Touch(t testing.TB, pages int) {
	memory, err := unix.Mmap(-1, 0, pages*os.Getpagesize(), unix.PROT_READ|unix.PROT_WRITE, unix.MAP_PRIVATE|unix.MAP_ANONYMOUS)
	if err != nil {
		t.Error(err)
		return
	}
	defer unix.Munmap(memory)
	_ = unix.Madvise(memory, unix.MADV_NOHUGEPAGE) // fails only where there are no huge pages
	write(memory)
}

//go:norace
func write(memory []byte) {
	for i := 0; i < len(memory); i += os.Getpagesize() {
		memory[i] = 1
	}
}

// WantAbout fails the test unless count is want, or more by the few faults that the runtime takes itself.
func WantAbout(t testing.TB, count uint64, want int) {
	t.Helper()
	const runtimeFaults = 400 // the race detector's included
	if count < uint64(want) || count > uint64(want+runtimeFaults) {
		t.Errorf("counted %d, want %d", count, want)
	}
}

// A Thread runs functions on an OS thread of its own, which ends with the test.
type Thread chan func()

// NewThread returns once the thread exists.
func NewThread(t testing.TB) Thread {
	thread := make(Thread)
	go func() {
		runtime.LockOSThread() // never unlocked, so that the thread ends with the goroutine
		for work := range thread {
			work()
		}
	}()
	t.Cleanup(func() { close(thread) })
	thread.Do(func() {})
	return thread
}

// Do runs work and waits for it.
func (thread Thread) Do(work func()) {
	done := make(chan struct{})
	thread <- func() {
		defer close(done)
		work()
	}
	<-done
}
