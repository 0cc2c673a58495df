package keyed

import (
	"math"

	"github.com/apache/arrow/go/v15/arrow"

	"rankwise/core/operator"
)

// Integer lanes wrap, which gives the right total whenever the true one fits, whatever happened on
// the way. A guard is a second, coarser reduction that tells whether it does.
type guard struct {
	lane lane
	fits func(total, coarse uint64) bool
}

func newGuard(column int, f family, op operator.Op) guard {
	var g guard
	switch {
	case op == operator.Sum && f == signed:
		g = sumGuard[int64]()
	case op == operator.Sum:
		g = sumGuard[uint64]()
	case f == signed:
		g = productGuard[int64]()
	default:
		g = productGuard[uint64]()
	}
	g.lane.column = column
	return g
}

// sumGuard adds the values' high halves. The true total's high half exceeds that sum only by the
// carries from the low halves, fewer than there are rows; wrapping moves it by a multiple of 2^32.
func sumGuard[T int64 | uint64]() guard {
	highHalves := laneOf(0, foldSum[T])
	highHalves.derive = func(dst, values []uint64) {
		for i, value := range values {
			dst[i] = uint64(T(value) >> 32)
		}
	}
	return guard{highHalves, func(total, coarse uint64) bool { return uint64(T(total)>>32)-coarse < 1<<32 }}
}

// productGuard multiplies in floating point. A wrapped product is at least 2^64 from the true one.
// NaN comes only from infinity times zero, where the true product is zero.
func productGuard[T int64 | uint64]() guard {
	estimate := laneOf(1, foldProduct[float64])
	estimate.derive = func(dst, values []uint64) { convert(reinterpret[float64](dst), reinterpret[T](values)) }
	return guard{estimate, func(total, coarse uint64) bool {
		distance := math.Abs(math.Float64frombits(coarse) - float64(T(total)))
		return distance < 1<<62 || math.IsNaN(distance)
	}}
}

// safeSum is a bound below which a sum of magnitudes, added up in floating point, surely fits.
const safeSum = 1 << 62

// sumBound is at least the sum of the magnitudes of an integer column.
func sumBound(column arrow.Array) float64 {
	var scratch [blockRows]uint64
	var magnitudes uint64
	isSigned := familyOf(column.DataType()) == signed
	for from := 0; from < column.Len(); from += blockRows {
		for _, value := range widen(column, from, scratch[:min(blockRows, column.Len()-from)]) {
			if isSigned {
				value ^= uint64(int64(value) >> 63)
			}
			magnitudes |= value
		}
	}
	return (float64(magnitudes) + 1) * float64(column.Len())
}
