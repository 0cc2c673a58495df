package ncfile

import (
	"fmt"
	"math"
	"slices"

	"rankwise/core/mem"
	"rankwise/core/ncfile/libnc"
	"rankwise/core/ndarray"
)

// The names of the two types of text. Numbers have NumPy's names.
const (
	Char   = "char"
	String = "string"
)

// An element is the type of a variable or an attribute.
type element struct {
	id     libnc.Type
	atomic libnc.Type      // what it is in memory; 0 if that is not supported
	user   *libnc.UserType // nil for an atomic type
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

func atomicElement(t libnc.Type) element { return element{id: t, atomic: t} }

func (c *catalog) element(t libnc.Type) element {
	if t.IsAtomic() {
		return atomicElement(t)
	}
	if i := slices.IndexFunc(c.types, func(user libnc.UserType) bool { return user.ID == t }); i >= 0 {
		return element{t, c.types[i].Base, &c.types[i]}
	}
	return element{id: t, user: &libnc.UserType{Class: "unknown"}}
}

// elementNamed finds an atomic type, or one of the file's enum types.
func (c *catalog) elementNamed(name string) (element, error) {
	for t := libnc.Byte; t <= libnc.String; t++ {
		if atomics[t].name == name {
			return atomicElement(t), nil
		}
	}
	for _, user := range c.types {
		if user.Name == name && user.Base != 0 {
			return c.element(user.ID), nil
		}
	}
	return element{}, refusal(libnc.EBadType, "NetCDF has no type %q; use integers, float32, float64, \"S1\", str, or an enum type of the file", name)
}

// name is the name of the type in memory; empty if it is not supported.
func (e element) name() string { return atomics[e.atomic].name }

func (e element) String() string {
	if e.user != nil {
		return fmt.Sprintf("%s type %q", e.user.Class, e.user.Name)
	}
	return e.name()
}

func (e element) size() int { return e.atomic.Size() }

func (e element) memory() ndarray.Type { return atomics[e.atomic].memory }

func (e element) isText() bool { return e.atomic == libnc.Char || e.atomic == libnc.String }

// over views bytes as an array of this type.
func (e element) over(bytes []byte, shape []int) ndarray.View {
	return ndarray.Over(bytes, e.memory(), shape)
}

// checkSupported refuses the user-defined types other than enums.
func (e element) checkSupported(owner any) error {
	if e.atomic == 0 {
		return refusal(libnc.EBadType, "%v has the %s, which rankwise neither reads nor writes; use netCDF4 for it", owner, e)
	}
	return nil
}

// checkFormat refuses a type that files of this format lack.
func (e element) checkFormat(format libnc.Format) error {
	if format == libnc.NetCDF4 || e.id <= libnc.Double || format == libnc.Data64 && e.id <= libnc.UInt64 {
		return nil
	}
	return refusal(libnc.EBadType, "the format %s has no type %s; choose another type, or the format NETCDF4", formatNames[format], e)
}

// checkValues makes sure that numbers can be stored as this type.
func (e element) checkValues(values ndarray.View, owner any) error {
	if value, found := firstOutside(values, e.memory()); found {
		return refusal(libnc.ERange, "the value %v is outside the range of %s, for %v", value, e.name(), owner)
	}
	if e.user != nil {
		if value, found := firstUnlisted(values, e.over(e.user.Members, []int{len(e.user.Members) / e.size()})); found {
			return refusal(libnc.ERange, "the value %v is no member of the %s, for %v", value, e, owner)
		}
	}
	return nil
}

const fillName = "_FillValue"

// fill is the value that a part of a numeric or char variable has until it is written.
func (v *variable) fill() []byte {
	if att, ok := v.atts.get(fillName); ok && att.Type == v.element.id && len(att.Data) == v.element.size() {
		return att.Data
	}
	return atomics[v.element.atomic].fill
}
