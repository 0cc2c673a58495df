package ncfile

import (
	"fmt"
	"slices"

	"github.com/zeebo/xxh3"

	"rankwise/core/fault"
	"rankwise/core/group"
	"rankwise/core/mem"
	"rankwise/core/ncfile/libnc"
	"rankwise/core/ndarray"
)

// A Definition describes a new variable.
type Definition struct {
	Name        string      `json:"name"`
	Type        string      `json:"type"`
	Dims        []string    `json:"dims"`
	Atts        []Attribute `json:"atts"`        // rank 0's are stored
	Compression string      `json:"compression"` // "", "zlib" or "zstd"
	Level       int         `json:"level"`
	Shuffle     bool        `json:"shuffle"`
	Chunks      []int       `json:"chunks"`  // nil for the default
	NoFill      bool        `json:"no_fill"` // parts never written hold anything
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
func (f *File) DefPutVar(g *group.Group, d Definition, w Write) (written bool, err error) {
	err = f.modify(func() (err error) {
		written, err = f.defPutVar("defput_var", d, w)
		return err
	})
	return written, err
}

// DefPutDim is DefPutVar for a dimension and its coordinate variable, made from
// the ranks' pieces in rank order. Equal pieces count once. This rank's has
// count values, and start is where it begins.
func (f *File) DefPutDim(g *group.Group, d Definition, count int, w Write) (start int, written bool, err error) {
	err = f.modify(func() error {
		if count < 0 || count >= indexLimit {
			return fault.New(fault.Value, "the number of values is %d; it must be from 0 to 2**48", count)
		}
		own := piece{count, f.digest(d.Type, w)}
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
		w.Selection, d.DimSize = Selection{{Start: start, Count: count}}, &total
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

// digest hashes a write's values as they will be stored, in the type named.
func (f *File) digest(typeName string, w Write) xxh3.Uint128 {
	hash, values := xxh3.New(), w.Data
	if w.Incomplete {
		_, _ = hash.WriteString("masked") // a hash accepts all that is written
	}
	stored := values.Type
	if e, err := f.elementNamed(typeName); err == nil && w.Text == "" && sources[values.Type] != nil {
		stored = e.memory()
	}
	if len(values.Shape) == 0 || values.Len() == 0 || sources[stored] == nil {
		return hash.Sum128() // there is nothing, or the write will be refused
	}
	whole := Slab(make([]int, len(values.Shape)), values.Shape)
	const most = 1 << 16
	buffer := make([]byte, min(most, values.Len())*stored.Size())
	for block := range blocksOf(bounds(whole), ones(len(whole)), most).over(whole) {
		part := portion{whole, values}.within(block).data
		convert(ndarray.Over(buffer, stored, part.Shape), part)
		_, _ = hash.Write(buffer[:part.Len()*stored.Size()])
	}
	return hash.Sum128()
}

// A claim is what a rank brings to a variable that is defined by its data.
type claim struct {
	Type                string
	HasData, Incomplete bool
}

func (f *File) defPutVar(callName string, d Definition, w Write) (written bool, err error) {
	own := claim{d.Type, w.Counts(f.g.Rank()) && !w.Selection.isEmpty(), w.Incomplete}
	claims, err := group.ShareValue(f.g, f.call(callName, quoted("name", d.Name)), nil, own)
	if err != nil {
		return false, err
	}
	if d.Type, err = commonType(callName, d.Name, claims, own); err != nil {
		return false, err
	}
	v, err := f.draftVariable(d)
	if err != nil {
		return false, err
	}
	if w, err = f.checkWrite(v, w); err != nil {
		return false, err
	}
	if err := f.defVar(callName, v, d); err != nil || slices.ContainsFunc(claims, func(c claim) bool { return c.Incomplete }) {
		return false, err
	}
	return f.put(v, w)
}

// commonType is the type of the first rank that has data: an empty list has none of its own.
func commonType(callName, name string, claims []claim, own claim) (string, error) {
	first := slices.IndexFunc(claims, func(c claim) bool { return c.HasData })
	if first < 0 {
		first = slices.IndexFunc(claims, func(c claim) bool { return c.Type != "" })
	}
	switch {
	case first < 0:
		return "", fault.New(fault.Value, "no rank has data for the variable %q, so its type is unknown; pass dtype", name)
	case own.HasData && own.Type != claims[first].Type:
		return "", fault.New(fault.Mismatch, "%s would store %q as %s, but as %s on rank %d; pass the same dtype on every rank",
			callName, name, own.Type, claims[first].Type, first)
	}
	return claims[first].Type, nil
}

// draftVariable checks all that can be checked, since NetCDF cannot take a
// definition back. The variable it returns is not yet in the catalog.
func (f *File) draftVariable(d Definition) (*variable, error) {
	where, name, err := f.current.locate(d.Name)
	if err != nil {
		return nil, err
	}
	if err := where.checkFree("variable", name); err != nil {
		return nil, err
	}
	v := &variable{name: normal(name), group: where, unfilled: d.NoFill}
	if v.element, err = f.elementNamed(d.Type); err != nil {
		return nil, err
	}
	if err := v.element.checkFormat(f.format); err != nil {
		return nil, err
	}
	if d.DimSize != nil {
		if _, _, err := f.checkNewDim(d.Name, *d.DimSize); err != nil {
			return nil, err
		}
		v.dims = []*dimension{{Dim: libnc.Dim{Name: v.name, Len: *d.DimSize, Unlimited: *d.DimSize == 0}, group: where}}
	} else {
		for _, name := range d.Dims {
			dim, err := where.findDim(name)
			if err != nil {
				return nil, err
			}
			v.dims = append(v.dims, dim)
		}
	}
	return v, f.checkStorage(v, d)
}

func (f *File) checkStorage(v *variable, d Definition) error {
	method, known := methods[d.Compression]
	switch {
	case d.Compression != "" && !known:
		return fault.New(fault.Value, `compression is %q, but must be "zlib", "zstd" or None`, d.Compression)
	case known && (d.Level < 0 || d.Level > method.highestLevel):
		return fault.New(fault.Value, "level is %d, but %s has levels 0 to %d", d.Level, d.Compression, method.highestLevel)
	case (known || d.Chunks != nil) && !f.format.IsHDF5():
		return refusal(libnc.ENotNC4, "the format %s has neither compression nor chunks; use the format NETCDF4", formatNames[f.format])
	case len(v.dims) > libnc.MaxRank && f.format.IsHDF5():
		return refusal(libnc.EInval, "%s has %d dimensions, but HDF5 allows %d", v, len(v.dims), libnc.MaxRank)
	case v.element.atomic == libnc.String && (known || d.NoFill):
		return refusal(libnc.EInval, "%s holds strings, which HDF5 can neither compress nor leave unfilled", v)
	case v.element.atomic == libnc.String && f.parallel():
		return errParallelStrings(v)
	case d.Compression == "zstd" && f.nc != nil && !libnc.HasFilter(libnc.Zstd):
		return refusal(libnc.ENoFilter, `compression="zstd" needs HDF5's zstd plugin, which is missing; `+
			`install it and set HDF5_PLUGIN_PATH to its folder, or use compression="zlib"`)
	case d.Chunks == nil:
		return nil
	case len(d.Chunks) != len(v.dims):
		return refusal(libnc.EBadChunk, "chunks is %s, but %s has %d dimensions", tuple(d.Chunks), v, len(v.dims))
	}
	for i, dim := range v.dims {
		if d.Chunks[i] < 1 || d.Chunks[i] > dim.Len && !dim.Unlimited {
			return refusal(libnc.EBadChunk, "chunks is %s, but dimension %q of %s has length %d", tuple(d.Chunks), dim.Name, v, dim.Len)
		}
	}
	if product(d.Chunks)*v.element.size() >= 1<<32 {
		return refusal(libnc.EBadChunk, "chunks is %s, but a chunk of %s must be under 4 GiB", tuple(d.Chunks), v)
	}
	return nil
}

func (f *File) defVar(callName string, v *variable, d Definition) error {
	var dimPaths []string
	for _, dim := range v.dims {
		dimPaths = append(dimPaths, dim.path())
	}
	call := f.call(callName, quoted("name", v.path()), group.Text("dtype", v.element.String()),
		group.Text("dims", fmt.Sprintf("%q", dimPaths)), group.Ints("the shape", v.shape()...),
		quoted("compression", d.Compression), group.Int("level", d.Level), group.Any("shuffle", d.Shuffle),
		group.Ints("chunks", d.Chunks...), group.Any("fill_value=False", d.NoFill))
	atts, err := f.encodeAtts(v.owner(), d.Atts)
	if atts, err = group.BroadcastValue(f.g, call, err, root, atts); err != nil {
		return err
	}
	if d.DimSize != nil {
		if err := f.defDim(v.group, v.name, *d.DimSize); err != nil {
			return err
		}
		v.dims[0], _ = v.group.dims.get(v.name)
	}
	v.id, err = f.defineWithID(func(nc *libnc.File) (int, error) {
		ids := make([]int, len(v.dims))
		for i, dim := range v.dims {
			ids[i] = dim.ID
		}
		id, err := nc.DefVar(v.group.id, v.name, v.element.id, ids)
		return id, failed(err, "define the %s", v)
	})
	if err != nil {
		return err
	}
	v.group.vars.put(v.name, v)
	f.pending = append(f.pending, v)
	if err := f.setStorage(v, d); err != nil {
		return err
	}
	return f.storeAtts(v.owner(), atts)
}

func (f *File) setStorage(v *variable, d Definition) (err error) {
	compressed := d.Compression != "" && d.Level > 0 && len(v.dims) > 0
	// HDF5 fills all of a contiguous variable at its first write, which doubles the work.
	large := product(v.shape())*v.element.size() > 8*usualChunk && !d.NoFill && !f.parallel()
	if d.Chunks == nil && f.format.IsHDF5() && (compressed || v.grows() || large) && v.element.atomic != libnc.String {
		d.Chunks = defaultChunks(v, nil, f.g.Size())
		v.fitted = true
	}
	v.storage, err = onHolders(f, func(nc *libnc.File) (_ libnc.Storage, err error) {
		if len(d.Chunks) > 0 {
			err = nc.SetChunks(v.ref(), d.Chunks)
		}
		if compressed && err == nil {
			err = nc.SetCompression(v.ref(), methods[d.Compression].filter, d.Level, d.Shuffle)
		}
		if (d.NoFill || f.usesPnetCDF()) && err == nil {
			err = nc.SetFilling(v.ref(), !d.NoFill)
		}
		return nc.Storage(v.ref(), len(v.dims)), failed(err, "set the storage of %s", v)
	})
	return err
}
