//go:build !amd64 && !arm64

package value

var vectorKernels map[string]*Kernel
