package mem

/*
#define _GNU_SOURCE
#include <stdbool.h>
#include <sys/mman.h>

static bool remap_in_place(void *start, size_t size, size_t new_size) {
	return mremap(start, size, new_size, 0) != MAP_FAILED;
}
*/
import "C"

import (
	"os"
	"unsafe"

	"golang.org/x/sys/unix"
)

// On RDMA networks MPI remembers which pages are behind an address, and hooks
// libc to learn when that changes. Pages therefore leave an address through
// libc: after a bare system call, a later message would use the old ones.

const hugePage = 2 << 20

var pageSize = os.Getpagesize()

// mapHuge maps zeroed memory that starts on a huge page, or returns nil.
// Filling huge pages is several times faster than faulting in small ones.
func mapHuge(size int) unsafe.Pointer {
	raw, err := unix.MmapPtr(-1, 0, nil, uintptr(size+hugePage), unix.PROT_READ|unix.PROT_WRITE, unix.MAP_PRIVATE|unix.MAP_ANON)
	if err != nil {
		if releaseSpares() {
			return mapHuge(size)
		}
		return nil
	}
	before := int(-uintptr(raw) & (hugePage - 1))
	start := unsafe.Add(raw, before)
	unmap(raw, before)
	unmap(unsafe.Add(start, size), hugePage-before)
	_ = unix.Madvise(unsafe.Slice((*byte)(start), size), unix.MADV_HUGEPAGE) // only advice: some kernels lack it
	return start
}

// remapHuge resizes a mapping, or returns nil. One that must move goes to an
// aligned address, because its huge pages would otherwise be split.
func remapHuge(start unsafe.Pointer, size, newSize int) unsafe.Pointer {
	if C.remap_in_place(start, C.size_t(size), C.size_t(newSize)) {
		return start
	}
	target := mapHuge(newSize)
	if target == nil {
		return nil
	}
	// The hooks have just been told, and those of UCX from before 2023 lose the target.
	if _, err := unix.MremapPtr(start, uintptr(size), target, uintptr(newSize), unix.MREMAP_MAYMOVE|unix.MREMAP_FIXED); err != nil {
		unmap(target, newSize)
		return nil
	}
	return target
}

func unmap(start unsafe.Pointer, size int) {
	if size > 0 {
		C.munmap(start, C.size_t(size)) // fails only on a range that is not ours
	}
}

// Generous rounds up the size of a block that will be filled from its start and then cut to fit.
// A last huge page is faster to fill than the small pages that would stand for most of one, and
// costs at most a quarter more memory for a while.
func Generous(n int) int {
	if whole := roundUp(n, hugePage); whole <= n+n/4 {
		return whole
	}
	return n
}
