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
func andBytes(dst, a, b []byte)
func orBytes(dst, a, b []byte)
func xorBytes(dst, a, b []byte)

// Go does not vectorise loops, and a scalar sum takes as long as moving its operands between ranks.
func init() {
	if !cpu.X86.HasAVX2 {
		return
	}
	for t, sum := range map[ndarray.Type]Kernel{
		ndarray.Bool: nil,
		ndarray.Int8: add8, ndarray.Int16: add16, ndarray.Int32: add32, ndarray.Int64: add64,
		ndarray.Uint8: add8, ndarray.Uint16: add16, ndarray.Uint32: add32, ndarray.Uint64: add64,
		ndarray.Float32: addFloat32, ndarray.Complex64: addFloat32,
		ndarray.Float64: addFloat64, ndarray.Complex128: addFloat64,
	} {
		for op, vector := range map[Op]Kernel{Sum: sum, BitAnd: andBytes, BitOr: orBytes, BitXor: xorBytes} {
			if scalar := kernels[t][op]; scalar != nil {
				kernels[t][op] = withTail(vector, scalar)
			}
		}
	}
}

func withTail(vector, scalar Kernel) Kernel {
	return func(dst, a, b []byte) {
		whole := len(dst) &^ 63
		if whole > 0 {
			vector(dst[:whole], a[:whole], b[:whole])
		}
		scalar(dst[whole:], a[whole:], b[whole:])
	}
}
