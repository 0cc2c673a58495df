//go:build !amd64 && !arm64

package chunk

var shuffleKernels, unshuffleKernels map[int]kernel
