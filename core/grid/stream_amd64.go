package grid

// streamLines copies one or more whole cache lines past the cache. dst starts on one.
//
//go:noescape
func streamLines(dst, src []byte)

// fence makes what streamLines wrote visible to other threads.
func fence()
