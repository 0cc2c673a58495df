//go:build !amd64

package grid

func streamLines(dst, src []byte) { copy(dst, src) }

func fence() {}
