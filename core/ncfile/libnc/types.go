package libnc

// #include "shim.h"
import "C"

// Type is an atomic type, or the id of a user-defined one.
type Type int

const (
	Foreign Type = 0 // a type of HDF5 that NetCDF lacks
	Byte    Type = C.rw_NC_BYTE
	Char    Type = C.rw_NC_CHAR
	Short   Type = C.rw_NC_SHORT
	Int     Type = C.rw_NC_INT
	Float   Type = C.rw_NC_FLOAT
	Double  Type = C.rw_NC_DOUBLE
	UByte   Type = C.rw_NC_UBYTE
	UShort  Type = C.rw_NC_USHORT
	UInt    Type = C.rw_NC_UINT
	Int64   Type = C.rw_NC_INT64
	UInt64  Type = C.rw_NC_UINT64
	String  Type = C.rw_NC_STRING
)

var sizes = [...]int{
	Byte: 1, Char: 1, Short: 2, Int: 4, Float: 4, Double: 8,
	UByte: 1, UShort: 2, UInt: 4, Int64: 8, UInt64: 8, String: 8,
}

// IsAtomic reports whether t is one of the types above.
func (t Type) IsAtomic() bool { return Byte <= t && t <= String }

// IsNumber reports whether t is an atomic type other than text.
func (t Type) IsNumber() bool { return t.IsAtomic() && t != Char && t != String }

// IsFloat reports whether t is Float or Double.
func (t Type) IsFloat() bool { return t == Float || t == Double }

// Size is the size in memory of an atomic type. A string is a pointer.
func (t Type) Size() int { return sizes[t] }

// UserType is an enum, compound, opaque or vlen type.
type UserType struct {
	ID      Type
	Name    string
	Class   string
	Base    Type   // an enum's integer type; 0 for the other classes
	Members []byte // an enum's values, packed
}

var classNames = map[C.int]string{
	C.rw_NC_VLEN: "vlen", C.rw_NC_OPAQUE: "opaque", C.rw_NC_ENUM: "enum", C.rw_NC_COMPOUND: "compound",
}
