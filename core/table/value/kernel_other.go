//go:build !amd64 && !arm64

package value

func vectorKernel(bool) *Kernel { return &portable }
