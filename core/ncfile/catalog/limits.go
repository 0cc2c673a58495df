package catalog

import (
	"math"

	"rankwise/core/ncfile/libnc"
)

// RecordBytes is the size of a variable of a classic file, or of one of its records.
func (v *Variable) RecordBytes() int {
	shape := v.Shape()
	if v.Grows() {
		shape = shape[1:]
	}
	return Product(append(shape, v.Element.Size()))
}

// headerBytes bounds what attributes take in a classic header.
func headerBytes(atts []libnc.Att) (bytes int) {
	for _, att := range atts {
		bytes += len(att.Name) + len(att.Data) + 32
	}
	return bytes
}

// CheckClassicSizes refuses to add a variable, which may be nil, and attributes
// if a classic format could not then place all variables. libnetcdf finds out only
// when it writes the header, and can then neither go on nor close the file.
func (c *Catalog) CheckClassicSizes(added *Variable, atts []libnc.Att) error {
	format := c.Format
	if format.IsHDF5() {
		return nil
	}
	if c.classicBytes == 0 {
		c.classicBytes = c.classicHeader()
		for _, v := range c.Top.Vars.All() {
			c.classicBytes += min(v.RecordBytes(), math.MaxInt32)
		}
	}
	if c.classicBytes += headerBytes(atts); added != nil {
		c.classicBytes += min(added.RecordBytes(), math.MaxInt32) + variableHeader(added)
	}
	if c.classicBytes < 1<<30 { // far from every limit
		return nil
	}
	all, begin := c.Top.Vars.All(), c.classicHeader()+headerBytes(atts)
	if added != nil {
		all, begin = append(all, added), begin+variableHeader(added)
	}
	largest, lastBegin, others := 1<<58-1, math.MaxInt, "NETCDF4"
	switch format {
	case libnc.Classic:
		largest, lastBegin, others = math.MaxInt32-3, math.MaxInt32, "NETCDF4 or NETCDF3_64BIT_DATA"
	case libnc.Offset64:
		largest, others = math.MaxUint32-3, "NETCDF4 or NETCDF3_64BIT_DATA"
	}
	var oversized *Variable // only the last in the file may be
	for _, records := range []bool{false, true} {
		for _, v := range all {
			switch size := v.RecordBytes(); {
			case v.Grows() != records:
			case size >= 1<<58:
				return libnc.Refusal(libnc.EVarSize, "%s is larger than any file", v)
			case oversized != nil:
				return libnc.Refusal(libnc.EVarSize, "%s is over %d bytes, and %s would follow it, which the format %s cannot do; use %s",
					oversized, largest, v, FormatNames[format], others)
			case begin > lastBegin:
				return libnc.Refusal(libnc.EVarSize, "%s would begin beyond the first 2 GiB, which the format %s cannot do; use %s",
					v, FormatNames[format], others)
			case size > largest:
				oversized = v
			default:
				begin = min(begin+size+3, 1<<60)
			}
		}
	}
	return nil
}

func variableHeader(v *Variable) int {
	return len(v.Name) + 8*len(v.Dims) + 64 + headerBytes(v.Atts.All())
}

// classicHeader bounds the size of a classic header, with the space that may be free after it.
func (c *Catalog) classicHeader() int {
	bytes := 64<<10 + headerBytes(c.Top.atts.All()) + len(c.Top.Dims.Names)*(libnc.MaxName+16)
	for _, v := range c.Top.Vars.All() {
		bytes += variableHeader(v)
	}
	return bytes
}

// ValueSpace is the disk space that a new variable takes before it is written.
func (v *Variable) ValueSpace(format libnc.Format) libnc.Need {
	if format.IsHDF5() {
		return libnc.Need{}
	}
	bytes := v.RecordBytes()
	if v.Grows() {
		bytes = Product([]int{bytes, v.Dims[0].Len})
	}
	if v.Unfilled {
		return libnc.Need{Sparse: bytes}
	}
	return libnc.Need{Later: bytes}
}

// IndexLimit keeps all arithmetic on indices clear of overflow.
const IndexLimit = 1 << 48

// Product saturates, so that the size of an absurd shape is merely huge.
func Product(values []int) int {
	const huge = 1 << 58
	n := 1
	for _, value := range values {
		if value > 0 && n > huge/value {
			n = huge
		} else {
			n *= value
		}
	}
	return n
}
