package cast

// #cgo LDFLAGS: -lm
// #include <math.h>
import "C"

import (
	"math"
	"sort"
	"sync/atomic"
	"unsafe"

	"rankwise/core/ndarray"
)

// These give the bits that libnetcdf's quantization gives. Like it, they leave
// zeros, NaNs and the fill value alone, and round halves away from zero.

// RoundToBits rounds floats in place to so many explicit bits of significand.
func RoundToBits(values ndarray.View, bits int, fill []byte) {
	roundEach(values, fill, func(float64) int { return bits })
}

// RoundToDigits rounds each float in place to the fewest bits that keep so many
// decimal digits of it (Delaunay, Courtois and Gouillon, 2019).
func RoundToDigits(values ndarray.View, digits int, fill []byte) {
	var last binade // neighbours mostly share theirs
	var bits [2][2]int
	roundEach(values, fill, func(x float64) int {
		x = math.Abs(x)
		exponent := int(math.Float64bits(x) >> 52)
		if exponent == 0 {
			return measure(x).bitsFor(digits)
		}
		if exponent != last.exponent {
			last = binadeOf(exponent)
			for i := range 4 {
				bits[i/2][i%2] = magnitude{last.low.digits + i/2, last.low.top - i%2}.bitsFor(digits)
			}
		}
		return bits[indicator(x >= last.moreDigits)][indicator(x >= last.lowerTop)]
	})
}

// Groom gives a float the bits that libnetcdf's BitGroom would: it clears the
// spare bits of every other value, and sets those of the rest.
func Groom(x float64, t ndarray.Type, digits int, set bool) float64 {
	kept := int(math.Ceil(float64(digits)*ln10/ln2)) + 1
	spare := uint64(1)<<max(52-kept, 0) - 1
	if t == ndarray.Float32 {
		spare &^= 1<<29 - 1
	}
	if set && x != 0 {
		return math.Float64frombits(math.Float64bits(x) | spare)
	}
	return math.Float64frombits(math.Float64bits(x) &^ spare)
}

// InPieces shows visit the values a few at a time, converted to the type as and then
// to float64, until it returns false.
func InPieces(values ndarray.View, as ndarray.Type, visit func([]float64) bool) {
	if values.Len() == 0 {
		return
	}
	widen, piece := sources[values.Type].converter(ndarray.Float64), make([]float64, min(values.Len(), 2048))
	eachRow(values, values, func(r, _ row) bool {
		for first := 0; first < r.n; first += len(piece) {
			n := min(len(piece), r.n-first)
			widen(row{unsafe.Pointer(&piece[0]), n, 8}, row{unsafe.Pointer(at[byte](r, first)), n, r.stride})
			if as == ndarray.Float32 && values.Type != as {
				for i, x := range piece[:n] {
					piece[i] = float64(float32(x))
				}
			}
			if !visit(piece[:n]) {
				return false
			}
		}
		return true
	})
}

// HasNonFinite reports whether any of the values is an infinity other than except or, with nan, a NaN.
func HasNonFinite(values ndarray.View, except float64, nan bool) bool {
	if values.Len() == 0 || values.Type != ndarray.Float32 && values.Type != ndarray.Float64 {
		return false
	}
	return !eachRow(values, values, func(r, _ row) bool {
		if values.Type == ndarray.Float32 {
			return allFinite(r, float32(except), nan)
		}
		return allFinite(r, except, nan)
	})
}

func allFinite[F float32 | float64](r row, except F, nan bool) bool {
	for i := range r.n {
		if x := *at[F](r, i); x-x != 0 && x != except && (nan || math.IsInf(float64(x), 0)) {
			return false
		}
	}
	return true
}

func indicator(is bool) int {
	if is {
		return 1
	}
	return 0
}

func roundEach(values ndarray.View, fill []byte, bitsFor func(float64) int) {
	if values.Len() == 0 {
		return
	}
	filler := row{start: ndarray.Over(fill, values.Type, nil).Data}
	eachRow(values, values, func(r, _ row) bool {
		if values.Type == ndarray.Float32 {
			roundRow[float32, uint32](r, *at[float32](filler, 0), 23, bitsFor)
		} else {
			roundRow[float64, uint64](r, *at[float64](filler, 0), 52, bitsFor)
		}
		return true
	})
}

func roundRow[F float32 | float64, U uint32 | uint64](r row, fill F, explicit int, bitsFor func(float64) int) {
	for i := range r.n {
		if x := *at[F](r, i); x != fill && x != 0 && x-x == 0 {
			if dropped := explicit - bitsFor(float64(x)); dropped > 0 {
				bits := at[U](r, i)
				*bits = (*bits + 1<<(dropped-1)) >> dropped << dropped
			}
		}
	}
}

// A magnitude is what the number of bits to keep depends on.
type magnitude struct {
	digits int // before the decimal point
	top    int // the binary exponent, as libnetcdf estimates it
}

// Rounded as C rounds them, in two steps.
var ln2, ln10 float64 = math.Ln2, math.Ln10

// measure uses C's logarithm, since Go's differs in the last bit at some powers of ten.
func measure(x float64) magnitude {
	fraction, exponent := math.Frexp(x)
	log := float64(C.log10(C.double(fraction)))
	return magnitude{int(math.Floor(float64(exponent)*(ln2/ln10)+log)) + 1, int(math.Floor(float64(exponent) - ln10/ln2*log))}
}

func (m magnitude) bitsFor(digits int) int {
	bits := m.top - int(math.Floor(ln10/ln2*float64(m.digits-digits)))
	return max(bits, -bits) - 1
}

// A binade is the numbers of one exponent. In it, each part of the magnitude
// changes at most once, so logarithms are needed only to find where.
type binade struct {
	exponent             int
	low                  magnitude
	moreDigits, lowerTop float64
}

var binades [2048]atomic.Pointer[binade]

func binadeOf(exponent int) binade {
	if known := binades[exponent].Load(); known != nil {
		return *known
	}
	number := func(i int) float64 { return math.Float64frombits(uint64(exponent)<<52 + uint64(i)) }
	b := binade{exponent: exponent, low: measure(number(0))}
	b.moreDigits = number(sort.Search(1<<52, func(i int) bool { return measure(number(i)).digits > b.low.digits }))
	b.lowerTop = number(sort.Search(1<<52, func(i int) bool { return measure(number(i)).top < b.low.top }))
	binades[exponent].Store(&b)
	return b
}
