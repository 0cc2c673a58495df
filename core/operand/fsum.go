package operand

import (
	"slices"

	"rankwise/core/exact"
	"rankwise/core/fault"
	"rankwise/core/group"
	"rankwise/core/mem"
	"rankwise/core/ndarray"
)

// Elements are summed this many at a time, between looks for an interrupt.
const fsumStep = 32 << 10

// Fsum is the correctly rounded sum of all elements on all ranks, each taken as a float64 first.
func Fsum(g *group.Group, x ndarray.View) (float64, error) {
	var local, total exact.Sum
	var failure error
	if toFloats, ok := floatConverters[x.Type]; ok {
		failure = addElements(g, &local, x, toFloats)
	} else {
		failure = fault.New(fault.Type, "fsum needs real numbers, not %v; sum the real and imaginary parts separately", x.Type)
	}
	sums, err := g.Share(group.Call{Name: "fsum"}, failure, local.Encode())
	if err != nil {
		return 0, err
	}
	for _, sum := range sums {
		total.AddEncoded(sum)
	}
	return total.Round()
}

// addElements halves the array along its first axis longer than one, down to pieces that stay in cache.
func addElements(g *group.Group, sum *exact.Sum, x ndarray.View, toFloats floatConverter) error {
	var packed []byte
	var floats []float64
	var add func(x ndarray.View) error
	add = func(x ndarray.View) error {
		if x.Len() > fsumStep {
			axis := slices.IndexFunc(x.Shape, func(size int) bool { return size > 1 })
			start, first, second := make([]int, len(x.Shape)), slices.Clone(x.Shape), slices.Clone(x.Shape)
			first[axis] /= 2
			if err := add(x.Box(start, first)); err != nil {
				return err
			}
			start[axis], second[axis] = first[axis], x.Shape[axis]-first[axis]
			return add(x.Box(start, second))
		}
		bytes, contiguous := x.Bytes()
		if !contiguous {
			packed = slices.Grow(packed, x.Len()*x.ItemSize)
			bytes = packed[:x.Len()*x.ItemSize]
			ndarray.Copy(x.Packed(bytes), x)
		}
		sum.Add(toFloats(bytes, &floats))
		return g.Poll(0)
	}
	return add(x)
}

// A floatConverter gives bytes as float64 values, in scratch if they need converting.
type floatConverter func(bytes []byte, scratch *[]float64) []float64

var floatConverters = map[ndarray.Type]floatConverter{
	ndarray.Bool: asFloats[uint8], ndarray.Float32: asFloats[float32],
	ndarray.Int8: asFloats[int8], ndarray.Int16: asFloats[int16], ndarray.Int32: asFloats[int32], ndarray.Int64: asFloats[int64],
	ndarray.Uint8: asFloats[uint8], ndarray.Uint16: asFloats[uint16], ndarray.Uint32: asFloats[uint32], ndarray.Uint64: asFloats[uint64],
	ndarray.Float64: func(bytes []byte, _ *[]float64) []float64 { return mem.As[float64](bytes) },
}

func asFloats[T int8 | int16 | int32 | int64 | uint8 | uint16 | uint32 | uint64 | float32](bytes []byte, scratch *[]float64) []float64 {
	values := mem.As[T](bytes)
	*scratch = slices.Grow(*scratch, len(values))
	floats := (*scratch)[:len(values)]
	for i, value := range values {
		floats[i] = float64(value)
	}
	return floats
}
