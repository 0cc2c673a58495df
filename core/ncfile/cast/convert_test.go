package cast

import (
	"math"
	"testing"

	"rankwise/core/mem"
	"rankwise/core/ndarray"
)

func TestRangesEndExactlyAtTheLimits(t *testing.T) {
	floats := func(x float64) ndarray.View { return ndarray.Over(mem.BytesOf([]float64{x}), ndarray.Float64, nil) }
	ints := func(x int64) ndarray.View { return ndarray.Over(mem.BytesOf([]int64{x}), ndarray.Int64, nil) }
	for _, c := range []struct {
		inside, outside ndarray.View
		to              ndarray.Type
	}{
		{ints(127), ints(128), ndarray.Int8},
		{ints(-128), ints(-129), ndarray.Int8},
		{ints(0), ints(-1), ndarray.Uint64},
		{ints(math.MaxUint32), ints(math.MaxUint32 + 1), ndarray.Uint32},
		{floats(math.Nextafter(1<<63, 0)), floats(1 << 63), ndarray.Int64},
		{floats(-1 << 63), floats(math.Inf(-1)), ndarray.Int64},
		{floats(65535), floats(math.NaN()), ndarray.Uint16},
		{floats(math.Inf(1)), floats(2 * math.MaxFloat32), ndarray.Float32},
	} {
		if value, found := FirstOutside(c.inside, c.to); found {
			t.Errorf("%v is refused for %s", value, c.to)
		}
		if _, found := FirstOutside(c.outside, c.to); !found {
			t.Errorf("a value beyond %s passes", c.to)
		}
	}
}
