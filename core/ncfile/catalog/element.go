package catalog

import (
	"fmt"
	"math"
	"slices"

	"rankwise/core/mem"
	"rankwise/core/ncfile/cast"
	"rankwise/core/ncfile/libnc"
	"rankwise/core/ndarray"
)

// The names of the two types of text. Numbers have NumPy's names.
const (
	Char   = "char"
	String = "string"
)

// An Element is the type of a variable or an attribute.
type Element struct {
	ID     libnc.Type
	Atomic libnc.Type      // what it is in memory; 0 if that is not supported
	User   *libnc.UserType // nil for an atomic type
}

var atomics = [...]struct {
	name   string
	memory ndarray.Type
	fill   []byte // NetCDF's default
}{
	libnc.Byte:   {"int8", ndarray.Int8, bytesOf[int8](-127)},
	libnc.Char:   {Char, ndarray.Uint8, bytesOf[uint8](0)},
	libnc.Short:  {"int16", ndarray.Int16, bytesOf[int16](-32767)},
	libnc.Int:    {"int32", ndarray.Int32, bytesOf[int32](-2147483647)},
	libnc.Float:  {"float32", ndarray.Float32, bytesOf[float32](0x1.ep122)},
	libnc.Double: {"float64", ndarray.Float64, bytesOf[float64](0x1.ep122)},
	libnc.UByte:  {"uint8", ndarray.Uint8, bytesOf[uint8](math.MaxUint8)},
	libnc.UShort: {"uint16", ndarray.Uint16, bytesOf[uint16](math.MaxUint16)},
	libnc.UInt:   {"uint32", ndarray.Uint32, bytesOf[uint32](math.MaxUint32)},
	libnc.Int64:  {"int64", ndarray.Int64, bytesOf[int64](math.MinInt64 + 2)},
	libnc.UInt64: {"uint64", ndarray.Uint64, bytesOf[uint64](math.MaxUint64 - 1)},
	libnc.String: {String, ndarray.Uint64, bytesOf[uint64](0)}, // a pointer
}

func bytesOf[T any](value T) []byte { return mem.BytesOf([]T{value}) }

func AtomicElement(t libnc.Type) Element { return Element{ID: t, Atomic: t} }

func (c *Catalog) Element(t libnc.Type) Element {
	if t.IsAtomic() {
		return AtomicElement(t)
	}
	if i := slices.IndexFunc(c.types, func(user libnc.UserType) bool { return user.ID == t }); i >= 0 {
		return Element{t, c.types[i].Base, &c.types[i]}
	}
	return Element{ID: t, User: &libnc.UserType{}}
}

// ElementNamed finds an atomic type, or one of the file's enum types.
func (c *Catalog) ElementNamed(name string) (Element, error) {
	for t := libnc.Byte; t <= libnc.String; t++ {
		if atomics[t].name == name {
			return AtomicElement(t), nil
		}
	}
	for _, user := range c.types {
		if user.Name == name && user.Base != 0 {
			return c.Element(user.ID), nil
		}
	}
	return Element{}, libnc.Refusal(libnc.EBadType, "NetCDF has no type %q; use integers, float32, float64, \"S1\", str, or an enum type of the file", name)
}

// Name is the name of the type in memory; empty if it is not supported.
func (e Element) Name() string { return atomics[e.Atomic].name }

func (e Element) String() string {
	if e.User != nil && e.User.Class == "" {
		return "HDF5 type that NetCDF lacks"
	}
	if e.User != nil {
		return fmt.Sprintf("%s type %q", e.User.Class, e.User.Name)
	}
	return e.Name()
}

func (e Element) Size() int { return e.Atomic.Size() }

func (e Element) Memory() ndarray.Type { return atomics[e.Atomic].memory }

func (e Element) IsText() bool { return e.Atomic == libnc.Char || e.Atomic == libnc.String }

// Over views bytes as an array of this type.
func (e Element) Over(bytes []byte, shape []int) ndarray.View {
	return ndarray.Over(bytes, e.Memory(), shape)
}

// CheckSupported refuses the user-defined types other than enums.
func (e Element) CheckSupported(owner any) error {
	if e.ID == libnc.Foreign {
		return libnc.Refusal(libnc.EBadType, "%v has an HDF5 type that NetCDF lacks, such as float16; use h5py for it", owner)
	}
	if e.Atomic == 0 {
		return libnc.Refusal(libnc.EBadType, "%v has the %s, which rankwise neither reads nor writes; use netCDF4 for it", owner, e)
	}
	return nil
}

// CheckFormat refuses a type that files of this format lack.
func (e Element) CheckFormat(format libnc.Format) error {
	if format == libnc.NetCDF4 || e.ID <= libnc.Double || format == libnc.Data64 && e.ID <= libnc.UInt64 {
		return nil
	}
	return libnc.Refusal(libnc.EBadType, "the format %s has no type %s; choose another type, or the format NETCDF4", FormatNames[format], e)
}

// CheckValues makes sure that numbers can be stored as this type.
func (e Element) CheckValues(values ndarray.View, owner any) error {
	if value, found := cast.FirstOutside(values, e.Memory()); found {
		return libnc.Refusal(libnc.ERange, "the value %v is outside the range of %s, for %v", value, e.Name(), owner)
	}
	if e.User != nil {
		if value, found := cast.FirstUnlisted(values, e.Over(e.User.Members, []int{len(e.User.Members) / e.Size()})); found {
			return libnc.Refusal(libnc.ERange, "the value %v is no member of the %s, for %v", value, e, owner)
		}
	}
	return nil
}

const FillName = "_FillValue"

// Fill is the value that a part of a numeric or char variable has until it is written.
func (v *Variable) Fill() []byte {
	if att, ok := v.Atts.Get(FillName); ok && att.Type == v.Element.ID && len(att.Data) == v.Element.Size() {
		return att.Data
	}
	return atomics[v.Element.Atomic].fill
}

// FormatNames are netCDF4's names of the formats.
var FormatNames = map[libnc.Format]string{
	libnc.Classic:        "NETCDF3_CLASSIC",
	libnc.Offset64:       "NETCDF3_64BIT_OFFSET",
	libnc.Data64:         "NETCDF3_64BIT_DATA",
	libnc.NetCDF4:        "NETCDF4",
	libnc.NetCDF4Classic: "NETCDF4_CLASSIC",
}
