// Package cast converts and rounds strided arrays of numbers as libnetcdf would.
package cast

import (
	"math"
	"slices"
	"unsafe"

	"rankwise/core/mem"
	"rankwise/core/ndarray"
)

type (
	integer interface {
		int8 | int16 | int32 | int64 | uint8 | uint16 | uint32 | uint64
	}
	number interface{ integer | float32 | float64 }
)

// A row is the last axis of an array at one place.
type row struct {
	start     unsafe.Pointer
	n, stride int
}

func at[T any](r row, i int) *T { return (*T)(unsafe.Add(r.start, i*r.stride)) }

// eachRow visits the rows of two arrays of one shape, until visit returns false.
func eachRow(a, b ndarray.View, visit func(a, b row) bool) bool {
	switch len(a.Shape) {
	case 0:
		return visit(row{a.Data, 1, 0}, row{b.Data, 1, 0})
	case 1:
		return visit(row{a.Data, a.Shape[0], a.Strides[0]}, row{b.Data, b.Shape[0], b.Strides[0]})
	}
	inner := func(v ndarray.View, i int) ndarray.View {
		return ndarray.View{Data: unsafe.Add(v.Data, i*v.Strides[0]), Shape: v.Shape[1:], Strides: v.Strides[1:]}
	}
	for i := range a.Shape[0] {
		if !eachRow(inner(a, i), inner(b, i), visit) {
			return false
		}
	}
	return true
}

// source is what can be done with numbers of one type.
type source interface {
	converter(to ndarray.Type) func(dst, src row) bool
	firstOutside(values ndarray.View, to ndarray.Type) (any, bool)
}

var sources = map[ndarray.Type]source{
	ndarray.Int8: integers[int8]{}, ndarray.Int16: integers[int16]{},
	ndarray.Int32: integers[int32]{}, ndarray.Int64: integers[int64]{},
	ndarray.Uint8: integers[uint8]{}, ndarray.Uint16: integers[uint16]{},
	ndarray.Uint32: integers[uint32]{}, ndarray.Uint64: integers[uint64]{},
	ndarray.Float32: floats[float32]{}, ndarray.Float64: floats[float64]{},
	ndarray.Bool: integers[uint8]{},
}

// IsNumber reports whether NetCDF can store values of this type.
func IsNumber(t ndarray.Type) bool { return sources[t] != nil }

// Copy copies src to dst, as a C cast would. The values must fit.
func Copy(dst, src ndarray.View) {
	if dst.Type == src.Type {
		ndarray.Copy(dst, src)
	} else if dst.Len() > 0 {
		eachRow(dst, src, sources[src.Type].converter(dst.Type))
	}
}

// FirstOutside finds a value that the type to cannot hold.
func FirstOutside(values ndarray.View, to ndarray.Type) (value any, found bool) {
	if values.Type == to || to == ndarray.Float64 || values.Len() == 0 {
		return nil, false
	}
	return sources[values.Type].firstOutside(values, to)
}

// FirstUnlisted finds a value that is none of the members, which are integers.
func FirstUnlisted(values, members ndarray.View) (value int64, found bool) {
	if values.Len() == 0 {
		return 0, false
	}
	allowed := make([]int64, members.Len())
	Copy(ndarray.Over(mem.BytesOf(allowed), ndarray.Int64, members.Shape), members)
	slices.Sort(allowed)
	widen := sources[values.Type].converter(ndarray.Int64)
	found = !eachRow(values, values, func(r, _ row) bool {
		for i := range r.n {
			widen(row{unsafe.Pointer(&value), 1, 0}, row{unsafe.Pointer(at[byte](r, i)), 1, 0})
			if _, listed := slices.BinarySearch(allowed, value); !listed {
				return false
			}
		}
		return true
	})
	return value, found
}

// Fill sets every element to the one that value holds.
func Fill(dst ndarray.View, value []byte) {
	if bytes, ok := dst.Bytes(); ok {
		for n := copy(bytes, value); n < len(bytes); {
			n += copy(bytes[n:], bytes[:n])
		}
		return
	}
	repeated := dst
	repeated.Data, repeated.Strides = unsafe.Pointer(&value[0]), make([]int, len(dst.Shape))
	ndarray.Copy(dst, repeated)
}

type numbers[S number] struct{}

func (numbers[S]) converter(to ndarray.Type) func(dst, src row) bool {
	switch to {
	case ndarray.Int8:
		return convertRow[int8, S]
	case ndarray.Int16:
		return convertRow[int16, S]
	case ndarray.Int32:
		return convertRow[int32, S]
	case ndarray.Int64:
		return convertRow[int64, S]
	case ndarray.Uint8:
		return convertRow[uint8, S]
	case ndarray.Uint16:
		return convertRow[uint16, S]
	case ndarray.Uint32:
		return convertRow[uint32, S]
	case ndarray.Uint64:
		return convertRow[uint64, S]
	case ndarray.Float32:
		return convertRow[float32, S]
	}
	return convertRow[float64, S]
}

func convertRow[D, S number](dst, src row) bool {
	for i := range dst.n {
		*at[D](dst, i) = D(*at[S](src, i))
	}
	return true
}

// limits gives the range of an integer type.
func limits(t ndarray.Type) (least int64, most uint64) {
	most = math.MaxUint64 >> (64 - 8*t.Size())
	if t >= ndarray.Uint8 {
		return 0, most
	}
	return -int64(most/2) - 1, most / 2
}

type integers[S integer] struct{ numbers[S] }

func (integers[S]) firstOutside(values ndarray.View, to ndarray.Type) (value any, found bool) {
	if to == ndarray.Float32 {
		return nil, false
	}
	least, most := limits(to)
	eachRow(values, values, func(r, _ row) bool {
		for i := range r.n {
			if x := *at[S](r, i); x < 0 && int64(x) < least || x > 0 && uint64(x) > most {
				value = x
				return false
			}
		}
		return true
	})
	return value, value != nil
}

type floats[S float32 | float64] struct{ numbers[S] }

func (floats[S]) firstOutside(values ndarray.View, to ndarray.Type) (value any, found bool) {
	low, high := -math.MaxFloat32, math.MaxFloat32
	if to != ndarray.Float32 {
		least, most := limits(to)
		low, high = float64(least), float64(most)
		if to.Size() == 8 { // the limit was rounded up
			high = math.Nextafter(high, 0)
		}
	}
	eachRow(values, values, func(r, _ row) bool {
		for i := range r.n {
			x := float64(*at[S](r, i))
			if x >= low && x <= high || to == ndarray.Float32 && (math.IsNaN(x) || math.IsInf(x, 0)) {
				continue
			}
			value = S(x)
			return false
		}
		return true
	})
	return value, value != nil
}
