package ndarray

import "rankwise/core/mem"

// IsSigned reports whether t is a signed integer type.
func (t Type) IsSigned() bool { return Int8 <= t && t <= Int64 }

// IsInteger reports whether t is a signed or an unsigned integer type.
func (t Type) IsInteger() bool { return Int8 <= t && t <= Uint64 }

// Widen is the rule for ranks whose numbers differ in type: the narrowest type of their kind
// (integer, float or complex) that holds every value of both, if there is one.
func Widen(a, b Type) (Type, bool) {
	a, b = min(a, b), max(a, b)
	switch {
	case a == b, a == Float32 && b == Float64, a == Complex64 && b == Complex128:
		return b, true
	case !a.IsInteger() || !b.IsInteger():
		return Opaque, false
	case a.IsSigned() == b.IsSigned():
		return b, true
	case b == Uint64:
		return Opaque, false
	}
	return max(a, Int16+b-Uint8), true
}

type realNumber interface {
	int8 | int16 | int32 | int64 | uint8 | uint16 | uint32 | uint64 | float32 | float64
}

// Convert writes the bools or real numbers in src to dst as numbers of another real type.
func Convert(dst []byte, to Type, src []byte, from Type) {
	[...]func([]byte, []byte, Type){
		Bool: convertTo[uint8], Float32: convertTo[float32], Float64: convertTo[float64],
		Int8: convertTo[int8], Int16: convertTo[int16], Int32: convertTo[int32], Int64: convertTo[int64],
		Uint8: convertTo[uint8], Uint16: convertTo[uint16], Uint32: convertTo[uint32], Uint64: convertTo[uint64],
	}[to](dst, src, from)
}

func convertTo[To realNumber](dst, src []byte, from Type) {
	switch to := mem.As[To](dst); from {
	case Bool: // NumPy takes any byte but 0 as true
		for i, value := range src {
			to[i] = To(min(value, 1))
		}
	case Int8:
		convert[int8](to, src)
	case Int16:
		convert[int16](to, src)
	case Int32:
		convert[int32](to, src)
	case Int64:
		convert[int64](to, src)
	case Uint8:
		convert[uint8](to, src)
	case Uint16:
		convert[uint16](to, src)
	case Uint32:
		convert[uint32](to, src)
	case Uint64:
		convert[uint64](to, src)
	case Float32:
		convert[float32](to, src)
	case Float64:
		convert[float64](to, src)
	default:
		panic("ndarray: only real numbers can be converted")
	}
}

func convert[From, To realNumber](to []To, src []byte) {
	for i, value := range mem.As[From](src) {
		to[i] = To(value)
	}
}
