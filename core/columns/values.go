package columns

import (
	"math"

	"github.com/apache/arrow/go/v15/arrow"
	"github.com/apache/arrow/go/v15/arrow/bitutil"

	"rankwise/core/mem"
)

// A Family is the types whose values are read in one way.
type Family int

// The families. Dates, times and durations are the signed integers that store them.
const (
	Other    Family = iota // nested, encoded, or the null type
	Signed                 // Widen gives int64
	Unsigned               // Widen gives uint64; bools are 0 and 1
	Floating               // Widen gives float64
	Decimal                // Items gives two or four words each, the lowest first
	Text                   // strings and binary in any layout, for Texts
	Opaque                 // a fixed number of bytes, for Texts
)

// FamilyOf tells how to read values of a type.
func FamilyOf(t arrow.DataType) Family {
	switch Storage(t).ID() {
	case arrow.INT8, arrow.INT16, arrow.INT32, arrow.INT64,
		arrow.DATE32, arrow.DATE64, arrow.TIME32, arrow.TIME64, arrow.TIMESTAMP, arrow.DURATION, arrow.INTERVAL_MONTHS:
		return Signed
	case arrow.BOOL, arrow.UINT8, arrow.UINT16, arrow.UINT32, arrow.UINT64:
		return Unsigned
	case arrow.FLOAT16, arrow.FLOAT32, arrow.FLOAT64:
		return Floating
	case arrow.DECIMAL128, arrow.DECIMAL256:
		return Decimal
	case arrow.STRING, arrow.LARGE_STRING, arrow.STRING_VIEW, arrow.BINARY, arrow.LARGE_BINARY, arrow.BINARY_VIEW:
		return Text
	case arrow.FIXED_SIZE_BINARY, arrow.INTERVAL_DAY_TIME, arrow.INTERVAL_MONTH_DAY_NANO:
		return Opaque
	}
	return Other
}

// Storage is the type that an extension type is stored as, or else t.
func Storage(t arrow.DataType) arrow.DataType {
	if extension, ok := t.(arrow.ExtensionType); ok {
		return extension.StorageType()
	}
	return t
}

// BitWidth is the size of a value of a fixed-width type, or of a dictionary's index.
func BitWidth(t arrow.DataType) int { return Storage(t).(arrow.FixedWidthDataType).BitWidth() }

// Bytes is buffer i of an array, or nil if it lacks that.
func Bytes(data arrow.ArrayData, i int) []byte {
	if buffers := data.Buffers(); i < len(buffers) && buffers[i] != nil {
		return buffers[i].Bytes()
	}
	return nil
}

// Items views buffer i of an array as items of type T, from the array's offset on.
func Items[T any](data arrow.ArrayData, i int) []T {
	all := mem.As[T](Bytes(data, i))
	return all[min(data.Offset(), len(all)):] // an empty array may have no buffer
}

// Validity is the bitmap of an array that may have nulls, and otherwise nil.
func Validity(data arrow.ArrayData) []byte {
	if bitmap := Bytes(data, 0); data.NullN() != 0 && len(bitmap) > 0 {
		return bitmap
	}
	return nil
}

// EachNull calls visit(i) for each null at row from+i, for i below n.
func EachNull(data arrow.ArrayData, from, n int, visit func(i int)) {
	bitmap, first := Validity(data), data.Offset()+from
	for i := 0; i < n && bitmap != nil; i++ {
		if bitutil.BitIsNotSet(bitmap, first+i) {
			visit(i)
		}
	}
}

// A Number is a type that Convert takes.
type Number interface {
	int8 | int16 | int32 | int64 | uint8 | uint16 | uint32 | uint64 | float32 | float64
}

// Convert fills dst with the first values of src.
func Convert[To, From Number](dst []To, src []From) {
	for i, value := range src[:len(dst)] {
		dst[i] = To(value)
	}
}

// As views 64-bit words as values of another type.
func As[T any](words []uint64) []T { return mem.As[T](mem.BytesOf(words)) }

// Widen returns len(scratch) numbers from row from on, as the bits of 64-bit values; of a
// dictionary array, its indices. Values that are so wide already are not copied.
func Widen(data arrow.ArrayData, from int, scratch []uint64) []uint64 {
	t := Storage(data.DataType())
	if dictionary, ok := t.(*arrow.DictionaryType); ok {
		t = dictionary.IndexType
	}
	switch t.ID() {
	case arrow.BOOL:
		bitmap := Bytes(data, 1)
		for i := range scratch {
			bit := data.Offset() + from + i
			scratch[i] = uint64(bitmap[bit/8] >> (bit % 8) & 1)
		}
	case arrow.INT8:
		Convert(scratch, Items[int8](data, 1)[from:])
	case arrow.INT16:
		Convert(scratch, Items[int16](data, 1)[from:])
	case arrow.INT32, arrow.DATE32, arrow.TIME32, arrow.INTERVAL_MONTHS:
		Convert(scratch, Items[int32](data, 1)[from:])
	case arrow.UINT8:
		Convert(scratch, Items[uint8](data, 1)[from:])
	case arrow.UINT16:
		Convert(scratch, Items[uint16](data, 1)[from:])
	case arrow.UINT32:
		Convert(scratch, Items[uint32](data, 1)[from:])
	case arrow.FLOAT16:
		for i, half := range Items[uint16](data, 1)[from:][:len(scratch)] {
			scratch[i] = math.Float64bits(fromHalf(half))
		}
	case arrow.FLOAT32:
		Convert(As[float64](scratch), Items[float32](data, 1)[from:])
	default:
		return Items[uint64](data, 1)[from:][:len(scratch)]
	}
	return scratch
}

// fromHalf decodes a float16. Arrow's own float16 package gets subnormal numbers wrong.
func fromHalf(half uint16) float64 {
	exponent, fraction := int(half>>10&31), float64(half&1023)
	var value float64
	switch {
	case exponent == 0:
		value = math.Ldexp(fraction, -24)
	case exponent < 31:
		value = math.Ldexp(1024+fraction, exponent-25)
	case fraction == 0:
		value = math.Inf(1)
	default:
		value = math.NaN()
	}
	return math.Copysign(value, float64(int16(half)))
}

// toHalf encodes the nearest float16.
func toHalf(value float64) uint16 {
	sign, size := uint16(math.Float64bits(value)>>48)&0x8000, math.Abs(value)
	if value != value {
		return 0x7e00
	}
	if size >= 65520 {
		return sign | 0x7c00
	}
	_, exponent := math.Frexp(max(size, 0x1p-14))
	return sign | uint16((exponent+13)<<10+int(math.RoundToEven(math.Ldexp(size, 11-exponent))))
}

// Canonical gives the same bits to floats that are equal as keys: both zeros, and all NaNs.
func Canonical(bits uint64) uint64 {
	const infinity, quietNaN = 0x7ff << 52, 0xfff << 51
	switch magnitude := bits &^ (1 << 63); {
	case magnitude == 0:
		return 0
	case magnitude > infinity:
		return quietNaN
	}
	return bits
}

// DecimalWords is the words of a decimal array's values from row from on, and how many each has.
func DecimalWords(data arrow.ArrayData, from int) (words []uint64, each int) {
	each = BitWidth(data.DataType()) / 64
	return mem.As[uint64](Bytes(data, 1))[(data.Offset()+from)*each:], each
}

// Texts points texts at the values of a Text or Opaque array from row from on. A null is empty.
// Each one's capacity reaches to the end of its buffer.
func Texts(data arrow.ArrayData, from int, texts [][]byte) {
	switch Storage(data.DataType()).ID() {
	case arrow.STRING, arrow.BINARY:
		sliceByOffsets[int32](data, from, texts)
	case arrow.LARGE_STRING, arrow.LARGE_BINARY:
		sliceByOffsets[int64](data, from, texts)
	case arrow.STRING_VIEW, arrow.BINARY_VIEW:
		sliceByViews(data, from, texts)
	default:
		width := BitWidth(data.DataType()) / 8
		values := Bytes(data, 1)[(data.Offset()+from)*width:]
		for i := range texts {
			texts[i] = values[i*width:][:width]
		}
	}
	EachNull(data, from, len(texts), func(i int) { texts[i] = nil })
}

func sliceByOffsets[T int32 | int64](data arrow.ArrayData, from int, texts [][]byte) {
	text, offsets := Bytes(data, 2), Items[T](data, 1)[from:][:len(texts)+1]
	start := offsets[0]
	for i, end := range offsets[1:] {
		texts[i], start = text[start:end], end
	}
}

// A View is Arrow's 16-byte string view. Up to InlineLimit bytes are held in it, after the length.
type View struct{ Length, Prefix, Buffer, Offset int32 }

// InlineLimit is the longest text that a View holds itself.
const InlineLimit = 12

func sliceByViews(data arrow.ArrayData, from int, texts [][]byte) {
	views, buffers, bitmap := Items[View](data, 1)[from:], data.Buffers()[2:], Validity(data)
	inline := mem.BytesOf(views)
	for i, view := range views[:len(texts)] {
		switch {
		case bitmap != nil && bitutil.BitIsNotSet(bitmap, data.Offset()+from+i): // its view may be anything
		case view.Length <= InlineLimit:
			texts[i] = inline[16*i+4:][:view.Length]
		default:
			texts[i] = buffers[view.Buffer].Bytes()[view.Offset:][:view.Length]
		}
	}
}
