package transfer

import (
	"slices"

	"rankwise/core/group"
	"rankwise/core/ncfile/catalog"
	"rankwise/core/ncfile/chunk"
	"rankwise/core/ncfile/libnc"
)

// A layout is how a variable lies in the file. The ranks learn it from rank 0 once.
type layout struct {
	Chunk []int // nil if it has none, and then no other field is set
	// Extent is the dataset's, which ends before its unlimited dimensions do if
	// other variables have more records. It is never changed in place.
	Extent   []int
	Pipeline chunk.Pipeline
	Fill     []byte
	Rounding libnc.Rounding
	Mark     []byte // the value that is not rounded
	// Reachable means that rankwise can code the chunks itself, and NoPlugin that HDF5 cannot.
	Reachable, NoPlugin bool
}

// A route is how one transfer reaches the file. Every rank works out the same.
type route struct {
	layout
	Tiles tiling
	// Direct means that the tiles are the chunks, and are stored and fetched past libnetcdf.
	Direct    bool
	postponed bool  // the values wait for a later commit
	before    []int // the Extent before this write
}

const (
	blockSize = 4 << 20 // of the tiles that go through libnetcdf
	// HDF5 spends kilobytes of memory on each chunk that one call touches.
	mostChunksInBlock = 2048
	// roundSize bounds each buffer of a transfer, unless one chunk is larger.
	roundSize    = 32 << 20
	largestChunk = 1 << 30 // that goes the direct way
)

func (r route) filtered() bool { return r.Direct && r.Pipeline != chunk.Pipeline{} }

func (t *transfer) chunkBytes() int { return t.bytes(catalog.Product(t.Tiles)) }

// findRoute commits the definitions, unless a write can wait for that, and chooses the route.
func (s *Store) findRoute(t *transfer, writing bool) (err error) {
	if t.v.Element.Atomic == libnc.String && s.parallel {
		t.fail(ErrParallelStrings(t.v))
	}
	region := t.region()
	if t.postponed = writing && s.postpone(t); t.postponed {
		s.settle()
		delete(s.layouts, t.v)
		t.Tiles = blocksOf(region, ones(len(t.v.Dims)), blockSize/t.v.Element.Size())
		return nil
	}
	if s.writable {
		t.fail(s.commit())
	}
	if s.parallel {
		if err := t.agree(); err != nil {
			return err
		}
	}
	if t.err == nil {
		t.dataset = s.openDataset(t.v)
	}
	if s.parallel {
		if t.layout = t.measureLayout(); writing {
			t.fail(t.checkParallelWrite())
		}
		return t.agree()
	}
	known := s.layouts[t.v]
	if known == nil {
		if known = new(t.measureLayout()); s.writable {
			if known, err = group.BroadcastValue(t.g, group.Call{}, t.err, Root, known); err != nil {
				return err
			}
			s.layouts[t.v] = known
		}
	}
	if t.before = known.Extent; writing && known.Chunk != nil {
		known.Extent = region.ends()
		for i, length := range t.before {
			known.Extent[i] = max(known.Extent[i], length)
		}
	}
	t.layout = *known
	t.chooseTiles(region, writing, s.writable)
	return nil
}

// openDataset opens the chunked dataset behind v, if this rank holds the file and there is one.
func (s *Store) openDataset(v *catalog.Variable) *libnc.Dataset {
	if s.nc == nil {
		return nil
	}
	return s.nc.Dataset(v.Ref(), v.Group.Path(), v.Name, len(v.Dims), v.Element.Atomic)
}

func (t *transfer) measureLayout() layout {
	d := t.dataset
	if d == nil {
		return layout{}
	}
	d.Measure()
	pipeline, known := pipelineOf(d.Filters, t.v.Element.Size())
	return layout{
		Chunk: d.Chunk, Extent: slices.Clone(d.Extent), Pipeline: pipeline, Fill: d.Fill,
		Rounding: t.nc.Rounding(t.v.Ref()), Mark: t.v.Fill(),
		Reachable: known && d.Plain && t.v.Element.Atomic != libnc.String && t.bytes(catalog.Product(d.Chunk)) <= largestChunk,
		NoPlugin:  pipeline.Method == chunk.Zstd && !libnc.HasFilter(libnc.Zstd),
	}
}

func (t *transfer) chooseTiles(region box, writing, writable bool) {
	if t.Direct = t.mayBypass(region, writing) && t.gainsByBypass(region, writing, writable); t.Direct {
		t.Tiles = t.Chunk
		return
	}
	unit, limit := ones(len(t.v.Dims)), blockSize/t.v.Element.Size()
	if t.Chunk != nil && t.bytes(catalog.Product(t.Chunk)) <= roundSize {
		unit, limit = t.Chunk, min(limit, mostChunksInBlock*tiling(t.Chunk).largest(region))
	}
	t.Tiles = blocksOf(region, unit, limit)
}

// pipelineOf recognises an optional shuffle followed by at most one compression.
func pipelineOf(filters []libnc.Filter, itemSize int) (p chunk.Pipeline, known bool) {
	if len(filters) > 0 && filters[0] == (libnc.Filter{ID: libnc.Shuffle, Parameter: itemSize}) {
		p.Shuffle, filters = itemSize, filters[1:]
	}
	if len(filters) != 1 {
		return p, len(filters) == 0
	}
	p.Level = filters[0].Parameter
	p.Method, known = map[int]chunk.Method{libnc.Deflate: chunk.Zlib, libnc.Zstd: chunk.Zstd}[filters[0].ID]
	return p, known
}

func (t *transfer) mayBypass(region box, writing bool) bool {
	switch {
	case !t.Reachable:
		return false
	case !writing:
		return t.isStored(region.selection())
	case t.Rounding.Mode == libnc.KeepDigits || t.Rounding.Mode == libnc.KeepBits:
		return t.Pipeline != chunk.Pipeline{} // only then do the ranks put chunks together
	}
	return t.Rounding.Mode == 0
}

// isStored reports whether s lies within the dataset.
func (t *transfer) isStored(s Selection) bool {
	for i, a := range s {
		if t.Extent != nil && a.end() > t.Extent[i] {
			return false
		}
	}
	return true
}

// gainsByBypass is false for a transfer that takes a small part of a few
// chunks. Its like will probably follow, and libnetcdf caches chunks.
func (t *transfer) gainsByBypass(region box, writing, writable bool) bool {
	var moved, chunks int
	for _, s := range t.shares {
		moved, chunks = moved+t.bytes(s.size()), chunks+tiling(t.Chunk).count(s.Selection)
	}
	size, filtered := t.bytes(catalog.Product(t.Chunk)), t.Pipeline != chunk.Pipeline{}
	touched := catalog.Product([]int{size, min(chunks, tiling(t.Chunk).count(region.selection()))})
	switch {
	case !filtered && !writing && writable:
		return false // HDF5 1.14.2 cannot hand over such a chunk while it is only in its cache
	case !filtered:
		return size >= 16<<10 && size <= roundSize && moved > touched/2
	case t.NoPlugin:
		return true
	case !writing:
		return touched > 16<<20 || moved > touched/3
	case touched <= 64<<10:
		return moved >= touched
	}
	return touched > 8<<20 || moved > touched/8
}
