package mem

import (
	"sync"
	"sync/atomic"
	"unsafe"
)

var retained struct {
	sync.Mutex
	any    atomic.Bool
	starts []uintptr
}

// Retain keeps the block that holds data, if there is one, from ever being
// freed. It is for a transfer that was given up but that MPI may still touch.
func Retain(data []byte) {
	retained.Lock()
	defer retained.Unlock()
	retained.starts = append(retained.starts, address(data))
	retained.any.Store(true)
}

func isRetained(block []byte) bool {
	if !retained.any.Load() {
		return false
	}
	retained.Lock()
	defer retained.Unlock()
	for _, start := range retained.starts {
		if start-address(block) < uintptr(len(block)) {
			return true
		}
	}
	return false
}

func address(data []byte) uintptr { return uintptr(unsafe.Pointer(unsafe.SliceData(data))) }
