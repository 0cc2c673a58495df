//go:build !amd64 && !arm64

package scan

func vectorKernels() []*Kernel { return nil }
