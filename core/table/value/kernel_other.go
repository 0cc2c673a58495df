//go:build !amd64

package value

var vectorKernels map[string]*Kernel
