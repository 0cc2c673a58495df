package ncfile

import (
	"cmp"
	"fmt"

	"github.com/zeebo/xxh3"

	"rankwise/core/exchange"
	"rankwise/core/fault"
	"rankwise/core/group"
	"rankwise/core/mem"
	"rankwise/core/ncfile/catalog"
	"rankwise/core/ncfile/libnc"
	"rankwise/core/ncfile/transfer"
)

// A Definition describes a new variable.
type Definition struct {
	Name        string              `json:"name"`
	Type        string              `json:"type"`
	Dims        []string            `json:"dims"`
	Atts        []catalog.Attribute `json:"atts"`        // rank 0's are stored
	Compression string              `json:"compression"` // "", "zlib" or "zstd"
	Level       int                 `json:"level"`
	Shuffle     bool                `json:"shuffle"`
	Chunks      []int               `json:"chunks"`  // nil for the default
	NoFill      bool                `json:"no_fill"` // parts never written hold anything
	// One of these has floats rounded to so many decimal digits, or bits.
	SignificantDigits *int `json:"significant_digits"`
	SignificantBits   *int `json:"significant_bits"`
	// DimSize, if set, defines with the variable a dimension of its name, of
	// which it is the coordinate. Dims is then not used.
	DimSize *int `json:"dim_size"`
}

var methods = map[string]struct{ filter, highestLevel int }{
	"zlib": {libnc.Deflate, 9},
	"zstd": {libnc.Zstd, 22},
}

// DefVar makes a variable. A definition that is refused leaves nothing behind.
func (f *File) DefVar(g *group.Group, d Definition) error {
	return f.modify(func() error {
		v, err := f.draftVariable(d)
		if err != nil {
			return err
		}
		if d.DimSize != nil {
			return f.defVar("def_dimvar", v, d)
		}
		return f.defVar("def_var", v, d)
	})
}

// DefPutVar makes a variable and writes to it, unless either would be refused.
// If any rank's write is Incomplete it writes nothing, and the ranks go on with PutVar.
func (f *File) DefPutVar(g *group.Group, d Definition, w transfer.Write) (written bool, err error) {
	err = f.modify(func() (err error) {
		written, err = f.defPutVar("defput_var", d, w)
		return err
	})
	return written, err
}

// DefPutDim is DefPutVar for a dimension and its coordinate variable, made from
// the ranks' pieces in rank order. Equal pieces count once. This rank's has
// count values, and start is where it begins.
func (f *File) DefPutDim(g *group.Group, d Definition, count int, w transfer.Write) (start int, written bool, err error) {
	err = f.modify(func() error {
		if count < 0 || count >= catalog.IndexLimit {
			return fault.New(fault.Value, "the number of values is %d; it must be from 0 to 2**48", count)
		}
		stored, _ := f.ElementNamed(d.Type) // a wrong name is refused later
		own := piece{count, w.Digest(stored)}
		pieces, err := g.Share(f.call("defput_dim", quoted("name", d.Name)), nil, mem.BytesOf([]piece{own}))
		if err != nil {
			return err
		}
		starts, total := map[piece]int{}, 0
		for _, bytes := range pieces {
			var p [1]piece
			copy(mem.BytesOf(p[:]), bytes)
			if _, seen := starts[p[0]]; !seen {
				starts[p[0]], total = total, total+p[0].count
			}
		}
		start = starts[own]
		w.Selection, d.DimSize = transfer.Selection{{Start: start, Count: count}}, &total
		written, err = f.defPutVar("defput_dim", d, w)
		return err
	})
	return start, written, err
}

// A piece identifies one rank's part of a coordinate.
type piece struct {
	count  int
	digest xxh3.Uint128
}

// A claim is what some ranks bring to a variable that is defined by its data.
type claim struct {
	Type                string // of the first rank that has data: an empty list has none of its own
	Rank                int
	HasData, Incomplete bool
}

func (lower claim) merge(higher claim) (claim, error) {
	incomplete := lower.Incomplete || higher.Incomplete
	if !lower.HasData && (higher.HasData || lower.Type == "") {
		lower = higher
	}
	lower.Incomplete = incomplete
	return lower, nil
}

func (f *File) defPutVar(callName string, d Definition, w transfer.Write) (written bool, err error) {
	own := claim{d.Type, f.g.Rank(), w.Counts(f.g.Rank()) && !w.Selection.IsEmpty(), w.Incomplete}
	all, err := exchange.MergeValue(f.g, f.call(callName, quoted("name", d.Name)), nil, own, claim.merge)
	switch d.Type = all.Type; {
	case err != nil:
		return false, err
	case all.Type == "":
		return false, fault.New(fault.Value, "no rank has data for the variable %q, so its type is unknown; pass dtype", d.Name)
	case own.HasData && own.Type != all.Type:
		return false, fault.New(fault.Mismatch, "%s would store %q as %s, but as %s on rank %d; pass the same dtype on every rank",
			callName, d.Name, own.Type, all.Type, all.Rank)
	}
	v, err := f.draftVariable(d)
	if err != nil {
		return false, err
	}
	if w, err = w.Check(f.g, v); err != nil {
		return false, err
	}
	if err := f.defVar(callName, v, d); err != nil || all.Incomplete {
		return false, err
	}
	return f.put(v, w)
}

// draftVariable checks all that can be checked, since NetCDF cannot take a
// definition back. The variable it returns is not yet in the catalog.
func (f *File) draftVariable(d Definition) (*catalog.Variable, error) {
	where, name, err := f.current.Locate(d.Name)
	if err != nil {
		return nil, err
	}
	if err := where.CheckFree("variable", name); err != nil {
		return nil, err
	}
	v := &catalog.Variable{Name: catalog.Normal(name), Group: where, Unfilled: d.NoFill}
	if v.Element, err = f.ElementNamed(d.Type); err != nil {
		return nil, err
	}
	if err := v.Element.CheckFormat(f.Format); err != nil {
		return nil, err
	}
	if d.DimSize != nil {
		if _, _, err := f.checkNewDim(d.Name, *d.DimSize); err != nil {
			return nil, err
		}
		v.Dims = []*catalog.Dimension{{Dim: libnc.Dim{Name: v.Name, Len: *d.DimSize, Unlimited: *d.DimSize == 0}, Group: where}}
	} else {
		for _, name := range d.Dims {
			dim, err := where.FindDim(name)
			if err != nil {
				return nil, err
			}
			v.Dims = append(v.Dims, dim)
		}
	}
	return v, cmp.Or(f.checkStorage(v, d), f.checkRounding(v, d))
}

// rounding gives the definition's rounding, the name of its option, and that of its attribute.
func (d Definition) rounding() (r libnc.Rounding, option, attribute string) {
	switch {
	case d.SignificantDigits != nil:
		return libnc.Rounding{Mode: libnc.KeepDigits, Precision: *d.SignificantDigits}, "significant_digits", catalog.DigitsName
	case d.SignificantBits != nil:
		return libnc.Rounding{Mode: libnc.KeepBits, Precision: *d.SignificantBits}, "significant_bits", catalog.BitsName
	}
	return r, "", ""
}

func (f *File) checkRounding(v *catalog.Variable, d Definition) error {
	r, option, _ := d.rounding()
	most := map[int]map[libnc.Type]int{
		libnc.KeepDigits: {libnc.Float: 6, libnc.Double: 15},
		libnc.KeepBits:   {libnc.Float: 23, libnc.Double: 52},
	}[r.Mode][v.Element.ID]
	switch {
	case r.Mode == 0:
	case d.SignificantDigits != nil && d.SignificantBits != nil:
		return fault.New(fault.Value, "give significant_digits or significant_bits, not both")
	case !f.Format.IsHDF5():
		return libnc.Refusal(libnc.ENotNC4, "the format %s has no %s; use the format NETCDF4", catalog.FormatNames[f.Format], option)
	case most == 0:
		return fault.New(fault.Value, "%s is for float32 and float64, but %s is of %s", option, v, v.Element)
	case r.Precision < 1 || r.Precision > most:
		return fault.New(fault.Value, "%s is %d, but must be from 1 to %d for %s", option, r.Precision, most, v.Element)
	}
	return nil
}

func (f *File) checkStorage(v *catalog.Variable, d Definition) error {
	method, known := methods[d.Compression]
	switch {
	case d.Compression != "" && !known:
		return fault.New(fault.Value, `compression is %q, but must be "zlib", "zstd" or None`, d.Compression)
	case known && (d.Level < 0 || d.Level > method.highestLevel):
		return fault.New(fault.Value, "level is %d, but %s has levels 0 to %d", d.Level, d.Compression, method.highestLevel)
	case (known || d.Chunks != nil) && !f.Format.IsHDF5():
		return libnc.Refusal(libnc.ENotNC4, "the format %s has neither compression nor chunks; use the format NETCDF4", catalog.FormatNames[f.Format])
	case len(v.Dims) > libnc.MaxRank && f.Format.IsHDF5():
		return libnc.Refusal(libnc.EInval, "%s has %d dimensions, but HDF5 allows %d", v, len(v.Dims), libnc.MaxRank)
	case v.Element.Atomic == libnc.String && (known || d.NoFill):
		return libnc.Refusal(libnc.EInval, "%s holds strings, which HDF5 can neither compress nor leave unfilled", v)
	case v.Element.Atomic == libnc.String && f.parallel():
		return transfer.ErrParallelStrings(v)
	case d.Compression == "zstd" && f.nc != nil && !libnc.HasFilter(libnc.Zstd):
		return libnc.Refusal(libnc.ENoFilter, `compression="zstd" needs HDF5's zstd plugin, which is missing; `+
			`install it and set HDF5_PLUGIN_PATH to its folder, or use compression="zlib"`)
	case d.Chunks == nil:
		return nil
	case len(d.Chunks) != len(v.Dims):
		return libnc.Refusal(libnc.EBadChunk, "chunks is %s, but %s has %d dimensions", catalog.Tuple(d.Chunks), v, len(v.Dims))
	}
	for i, dim := range v.Dims {
		if d.Chunks[i] < 1 || d.Chunks[i] > dim.Len && !dim.Unlimited {
			return libnc.Refusal(libnc.EBadChunk, "chunks is %s, but dimension %q of %s has length %d", catalog.Tuple(d.Chunks), dim.Name, v, dim.Len)
		}
	}
	if catalog.Product(d.Chunks)*v.Element.Size() >= 1<<32 {
		return libnc.Refusal(libnc.EBadChunk, "chunks is %s, but a chunk of %s must be under 4 GiB", catalog.Tuple(d.Chunks), v)
	}
	return nil
}

func (f *File) defVar(callName string, v *catalog.Variable, d Definition) error {
	var dimPaths []string
	for _, dim := range v.Dims {
		dimPaths = append(dimPaths, dim.Path())
	}
	rounding, option, _ := d.rounding()
	call := f.call(callName, group.Any("the rounding", fmt.Sprint(option, " ", rounding.Precision)), quoted("name", v.Path()), group.Text("dtype", v.Element.String()),
		group.Text("dims", fmt.Sprintf("%q", dimPaths)), group.Ints("the shape", v.Shape()...),
		quoted("compression", d.Compression), group.Int("level", d.Level), group.Any("shuffle", d.Shuffle),
		group.Ints("chunks", d.Chunks...), group.Any("fill_value=False", d.NoFill))
	atts, err := f.EncodeAtts(v.Owner(), d.Atts, f.g.Rank() == transfer.Root)
	if rounding.Mode != 0 {
		atts = v.WithExactMark(atts)
	}
	if err == nil {
		err = f.makeSpace(v.Owner(), v, atts)
	}
	if atts, err = group.BroadcastValue(f.g, call, err, transfer.Root, atts); err != nil {
		return err
	}
	if d.DimSize != nil {
		if err := f.defDim(v.Group, v.Name, *d.DimSize); err != nil {
			return err
		}
		v.Dims[0], _ = v.Group.Dims.Get(v.Name)
	}
	v.ID, err = f.defineWithID(func(nc *libnc.File) (int, error) {
		ids := make([]int, len(v.Dims))
		for i, dim := range v.Dims {
			ids[i] = dim.ID
		}
		id, err := nc.DefVar(v.Group.ID, v.Name, v.Element.ID, ids)
		return id, libnc.Failed(err, "define the %s", v)
	})
	if err != nil {
		return err
	}
	v.Group.Vars.Put(v.Name, v)
	f.values.Defined(v)
	if err := f.setStorage(v, d); err != nil {
		return err
	}
	return f.storeAtts(v.Owner(), atts)
}

func (f *File) setStorage(v *catalog.Variable, d Definition) (err error) {
	compressed := d.Compression != "" && d.Level > 0 && len(v.Dims) > 0
	// HDF5 fills all of a contiguous variable at its first write, which doubles the work.
	const largestContiguous = 8 << 20
	large := catalog.Product(v.Shape())*v.Element.Size() > largestContiguous && !d.NoFill && !f.parallel()
	if d.Chunks == nil && f.Format.IsHDF5() && (compressed || v.Grows() || large) && v.Element.Atomic != libnc.String {
		d.Chunks = transfer.DefaultChunks(v, f.g.Size())
		v.Fitted = true
	}
	rounding, _, attribute := d.rounding()
	v.Storage, err = onHolders(f, func(nc *libnc.File) (_ libnc.Storage, err error) {
		if len(d.Chunks) > 0 {
			err = nc.SetChunks(v.Ref(), d.Chunks)
		}
		if compressed && err == nil {
			err = nc.SetCompression(v.Ref(), methods[d.Compression].filter, d.Level, d.Shuffle)
		}
		if rounding.Mode != 0 && err == nil {
			err = nc.SetRounding(v.Ref(), rounding)
		}
		if (d.NoFill || f.usesPnetCDF()) && err == nil {
			err = nc.SetFilling(v.Ref(), !d.NoFill)
		}
		return nc.Storage(v.Ref(), len(v.Dims)), libnc.Failed(err, "set the storage of %s", v)
	})
	if rounding.Mode != 0 && err == nil {
		v.Atts.Put(attribute, libnc.Att{Name: attribute, Type: libnc.Int, Len: 1, Data: mem.BytesOf([]int32{int32(rounding.Precision)})})
	}
	return err
}
