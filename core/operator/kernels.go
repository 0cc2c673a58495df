package operator

import "math"

type integer interface {
	int8 | int16 | int32 | int64 | uint8 | uint16 | uint32 | uint64
}

type ordered interface{ integer | float32 | float64 }

type number interface {
	ordered | complex64 | complex128
}

func add[T number](dst, a, b []T) {
	a, b = a[:len(dst)], b[:len(dst)]
	for i := range dst {
		dst[i] = a[i] + b[i]
	}
}

func multiply[T number](dst, a, b []T) {
	a, b = a[:len(dst)], b[:len(dst)]
	for i := range dst {
		dst[i] = a[i] * b[i]
	}
}

// larger relies on Go's max, which propagates NaN and puts -0 below +0; so does min.
func larger[T ordered](dst, a, b []T) {
	a, b = a[:len(dst)], b[:len(dst)]
	for i := range dst {
		dst[i] = max(a[i], b[i])
	}
}

func smaller[T ordered](dst, a, b []T) {
	a, b = a[:len(dst)], b[:len(dst)]
	for i := range dst {
		dst[i] = min(a[i], b[i])
	}
}

func and[T integer](dst, a, b []T) {
	a, b = a[:len(dst)], b[:len(dst)]
	for i := range dst {
		dst[i] = a[i] & b[i]
	}
}

func or[T integer](dst, a, b []T) {
	a, b = a[:len(dst)], b[:len(dst)]
	for i := range dst {
		dst[i] = a[i] | b[i]
	}
}

func xor[T integer](dst, a, b []T) {
	a, b = a[:len(dst)], b[:len(dst)]
	for i := range dst {
		dst[i] = a[i] ^ b[i]
	}
}

type located[T ordered] struct {
	value    T
	location int64
}

func maxLoc[T ordered](dst, a, b []located[T]) {
	for i := range dst {
		dst[i] = winner(a[i], b[i], a[i].value > b[i].value, b[i].value > a[i].value)
	}
}

func minLoc[T ordered](dst, a, b []located[T]) {
	for i := range dst {
		dst[i] = winner(a[i], b[i], a[i].value < b[i].value, b[i].value < a[i].value)
	}
}

// winner lets NaN beat any number, as numpy.argmax does, and gives a tie to the lowest location.
func winner[T ordered](a, b located[T], aBetter, bBetter bool) located[T] {
	if aNaN, bNaN := isNaN(a.value), isNaN(b.value); aNaN != bNaN {
		aBetter, bBetter = aNaN, bNaN
	}
	if bBetter || !aBetter && b.location < a.location {
		return b
	}
	return a
}

func isNaN[T ordered](value T) bool { return math.IsNaN(float64(value)) }
