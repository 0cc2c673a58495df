package operator

import (
	"golang.org/x/sys/cpu"

	"rankwise/core/ndarray"
)

func add8(dst, a, b []byte)
func add16(dst, a, b []byte)
func add32(dst, a, b []byte)
func add64(dst, a, b []byte)
func addFloat32(dst, a, b []byte)
func addFloat64(dst, a, b []byte)
func multiplyFloat32(dst, a, b []byte)
func multiplyFloat64(dst, a, b []byte)
func maxInt32(dst, a, b []byte)
func minInt32(dst, a, b []byte)
func maxFloat32(dst, a, b []byte)
func maxFloat64(dst, a, b []byte)
func minFloat32(dst, a, b []byte)
func minFloat64(dst, a, b []byte)
func andBytes(dst, a, b []byte)
func orBytes(dst, a, b []byte)
func xorBytes(dst, a, b []byte)

// Go does not vectorise loops, and a scalar sum takes as long as moving its operands between ranks.
func init() {
	if !cpu.X86.HasAVX2 {
		return
	}
	for t, vectors := range map[ndarray.Type]kernelsByOp{
		ndarray.Bool: {},
		ndarray.Int8: {Sum: add8}, ndarray.Int16: {Sum: add16}, ndarray.Int64: {Sum: add64},
		ndarray.Uint8: {Sum: add8}, ndarray.Uint16: {Sum: add16}, ndarray.Uint32: {Sum: add32}, ndarray.Uint64: {Sum: add64},
		ndarray.Int32:     {Sum: add32, Max: maxInt32, Min: minInt32},
		ndarray.Float32:   {Sum: addFloat32, Prod: multiplyFloat32, Max: maxFloat32, Min: minFloat32},
		ndarray.Float64:   {Sum: addFloat64, Prod: multiplyFloat64, Max: maxFloat64, Min: minFloat64},
		ndarray.Complex64: {Sum: addFloat32}, ndarray.Complex128: {Sum: addFloat64},
	} {
		vectors[BitAnd], vectors[BitOr], vectors[BitXor] = andBytes, orBytes, xorBytes
		for op, vector := range vectors {
			if scalar := kernels[t][op]; scalar != nil && vector != nil {
				kernels[t][op] = withTail(vector, scalar)
			}
		}
	}
}

func withTail(vector, scalar Kernel) Kernel {
	return func(dst, a, b []byte) {
		whole := len(dst) &^ 31
		if whole > 0 {
			vector(dst[:whole], a[:whole], b[:whole])
		}
		scalar(dst[whole:], a[whole:], b[whole:])
	}
}
