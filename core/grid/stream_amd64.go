package grid

import "golang.org/x/sys/cpu"

// streamLines copies one or more whole cache lines past the cache. dst starts on one.
func streamLines(dst, src []byte) {
	if cpu.X86.HasAVX {
		streamAVX(dst, src)
	} else {
		copy(dst, src)
	}
}

//go:noescape
func streamAVX(dst, src []byte)

// fence makes what streamLines wrote visible to other threads.
func fence()
