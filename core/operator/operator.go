// Package operator names the built-in operators and applies them to arrays, element by element.
package operator

import (
	"rankwise/core/fault"
	"rankwise/core/mem"
	"rankwise/core/ndarray"
)

// Op is a built-in operator. Its numbers are those of rw_operator in the C ABI.
type Op int

// The operators. MaxLoc and MinLoc work on pairs of a 64-bit value and an int64 location.
const (
	Sum Op = iota
	Prod
	Max
	Min
	BitAnd
	BitOr
	BitXor
	MaxLoc
	MinLoc
)

var names = [...]string{"sum", "prod", "max", "min", "band", "bor", "bxor", "maxloc", "minloc"}

// Parse finds an operator by its name.
func Parse(name string) (Op, error) {
	for op, known := range names {
		if name == known {
			return Op(op), nil
		}
	}
	return 0, fault.New(fault.Value, "unknown operator %q; use one of %v", name, names)
}

func (op Op) valid() bool { return op >= 0 && int(op) < len(names) }

func (op Op) String() string {
	if !op.valid() {
		return "unknown"
	}
	return names[op]
}

// Paired reports whether the operator's elements are (value, location) pairs.
func (op Op) Paired() bool { return op == MaxLoc || op == MinLoc }

// ResultType is the type that elements of type t are reduced in: as in NumPy, bools count as int64.
func (op Op) ResultType(t ndarray.Type) ndarray.Type {
	if t == ndarray.Bool && (op == Sum || op == Prod) {
		return ndarray.Int64
	}
	return t
}

// A Kernel sets dst[i] = op(a[i], b[i]). The slices have one length, and dst may be a or b.
type Kernel func(dst, a, b []byte)

// Kernel returns the operator's kernel for elements of type t.
func (op Op) Kernel(t ndarray.Type) (Kernel, error) {
	if op.valid() && kernels[t][op] != nil {
		return kernels[t][op], nil
	}
	return nil, fault.New(fault.Type, "op=%q is not defined for %v values; convert them, or pass a function as op", op, t)
}

type kernelsByOp [len(names)]Kernel

// kernels is filled once, so that a small reduction allocates nothing.
var kernels = [...]kernelsByOp{
	ndarray.Bool: {
		Max: typed(or[uint8]), Min: typed(and[uint8]),
		BitAnd: typed(and[uint8]), BitOr: typed(or[uint8]), BitXor: typed(xor[uint8]),
	},
	ndarray.Int8:       integerKernels[int8](),
	ndarray.Int16:      integerKernels[int16](),
	ndarray.Int32:      integerKernels[int32](),
	ndarray.Int64:      withPairs[int64](integerKernels[int64]()),
	ndarray.Uint8:      integerKernels[uint8](),
	ndarray.Uint16:     integerKernels[uint16](),
	ndarray.Uint32:     integerKernels[uint32](),
	ndarray.Uint64:     withPairs[uint64](integerKernels[uint64]()),
	ndarray.Float32:    orderedKernels[float32](),
	ndarray.Float64:    withPairs[float64](orderedKernels[float64]()),
	ndarray.Complex64:  {Sum: typed(add[float32]), Prod: typed(multiply[complex64])},
	ndarray.Complex128: {Sum: typed(add[float64]), Prod: typed(multiply[complex128])},
}

func orderedKernels[T ordered]() kernelsByOp {
	return kernelsByOp{
		Sum: typed(add[T]), Prod: typed(multiply[T]), Max: typed(larger[T]), Min: typed(smaller[T]),
	}
}

func integerKernels[T integer]() kernelsByOp {
	byOp := orderedKernels[T]()
	byOp[BitAnd], byOp[BitOr], byOp[BitXor] = typed(and[T]), typed(or[T]), typed(xor[T])
	return byOp
}

func withPairs[T int64 | uint64 | float64](byOp kernelsByOp) kernelsByOp {
	byOp[MaxLoc], byOp[MinLoc] = typed(maxLoc[T]), typed(minLoc[T])
	return byOp
}

func typed[T any](kernel func(dst, a, b []T)) Kernel {
	return func(dst, a, b []byte) { kernel(mem.As[T](dst), mem.As[T](a), mem.As[T](b)) }
}
