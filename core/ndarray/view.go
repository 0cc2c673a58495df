// Package ndarray describes strided arrays that someone else owns, and copies between them.
package ndarray

import (
	"slices"
	"unsafe"
)

// Type is an element type in native byte order. The numbers are part of the C ABI.
type Type int32

const (
	Opaque Type = iota // items that can be moved but not computed with
	Bool
	Int8
	Int16
	Int32
	Int64
	Uint8
	Uint16
	Uint32
	Uint64
	Float32
	Float64
	Complex64
	Complex128
)

var types = [...]struct {
	name string
	size int
}{
	{"opaque", 1}, {"bool", 1},
	{"int8", 1}, {"int16", 2}, {"int32", 4}, {"int64", 8},
	{"uint8", 1}, {"uint16", 2}, {"uint32", 4}, {"uint64", 8},
	{"float32", 4}, {"float64", 8}, {"complex64", 8}, {"complex128", 16},
}

// Valid reports whether t is one of the constants.
func (t Type) Valid() bool { return t >= 0 && int(t) < len(types) }

// String is NumPy's name for the type.
func (t Type) String() string { return types[t].name }

// Size is the number of bytes in an element; 1 for Opaque.
func (t Type) Size() int { return types[t].size }

// A View is an array of any layout. Strides are in bytes, and may be zero or negative.
type View struct {
	Data     unsafe.Pointer // the element whose indices are all zero
	Type     Type
	ItemSize int
	Shape    []int
	Strides  []int
}

// Over views bytes as an array in C order.
func Over(bytes []byte, t Type, shape []int) View {
	return View{Type: t, ItemSize: t.Size(), Shape: shape}.Packed(bytes)
}

// Packed views bytes as an array in C order with the type and shape of v.
func (v View) Packed(bytes []byte) View {
	if len(bytes) < v.Len()*v.ItemSize {
		panic("ndarray: the buffer is smaller than the shape")
	}
	v.Data = unsafe.Pointer(unsafe.SliceData(bytes))
	v.Strides = PackedStrides(v.Shape, v.ItemSize)
	return v
}

// PackedStrides are the strides of an array in C order.
func PackedStrides(shape []int, itemSize int) []int {
	strides := make([]int, len(shape))
	for axis, size := range slices.Backward(shape) {
		strides[axis] = itemSize
		itemSize *= size
	}
	return strides
}

// Len is the number of elements.
func (v View) Len() int { return Size(v.Shape) }

// Size is the number of elements in an array of that shape.
func Size(shape []int) int {
	n := 1
	for _, size := range shape {
		n *= size
	}
	return n
}

// Bytes is the array's memory, if it is contiguous and in C order.
func (v View) Bytes() (bytes []byte, contiguous bool) {
	if v.Len() == 0 {
		return nil, true
	}
	span := v.ItemSize
	for axis, size := range slices.Backward(v.Shape) {
		if size != 1 && v.Strides[axis] != span {
			return nil, false
		}
		span *= size
	}
	return unsafe.Slice((*byte)(v.Data), span), true
}

// Box views the count elements from start on each axis.
func (v View) Box(start, count []int) View {
	offset := 0
	for axis, size := range v.Shape {
		if start[axis] < 0 || count[axis] < 0 || start[axis]+count[axis] > size {
			panic("ndarray: the box reaches outside the array")
		}
		offset += start[axis] * v.Strides[axis]
	}
	v.Shape = count
	if v.Len() > 0 {
		v.Data = unsafe.Add(v.Data, offset)
	}
	return v
}
