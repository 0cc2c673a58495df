package ncfile

import (
	"rankwise/core/group"
	"rankwise/core/ncfile/chunk"
	"rankwise/core/ncfile/libnc"
)

// A route is how a transfer reaches the file. Rank 0 chooses it.
type route struct {
	Tiles tiling
	// Direct means that the tiles are the chunks, and are stored and fetched
	// past libnetcdf. The other fields are set only then.
	Direct   bool
	Pipeline chunk.Pipeline
	Fill     []byte
	Extent   []int
}

const (
	blockSize = 4 << 20 // of the tiles that go through libnetcdf
	// HDF5 spends kilobytes of memory on each chunk that one call touches.
	mostChunksInBlock = 2048
	// roundSize bounds each buffer of a transfer, unless one chunk is larger.
	roundSize    = 32 << 20
	largestChunk = 1 << 30 // that goes the direct way
)

func (r route) filtered() bool { return r.Pipeline != chunk.Pipeline{} }

func (t *transfer) chunkBytes() int { return t.bytes(product(t.Tiles)) }

// route commits the definitions and gives all ranks rank 0's choice of a route.
func (f *File) route(t *transfer, writing bool) (err error) {
	if t.v.element.atomic == libnc.String && f.parallel() {
		t.fail(errParallelStrings(t.v))
	}
	if f.writable() {
		f.settle()
	}
	if f.nc != nil {
		t.fail(failed(f.nc.Commit(), "write the definitions"))
	}
	var chosen route
	if f.parallel() {
		if err := t.agree(); err != nil {
			return err
		}
		if t.dataset = f.openDataset(t.v); writing {
			t.fail(t.checkParallelWrite())
		}
	} else if t.isRoot() && t.err == nil {
		t.dataset = f.openDataset(t.v)
		if chosen = t.chooseRoute(writing); writing {
			t.fail(failed(t.makeRoom(&chosen), "write %s", t.v))
		}
	}
	t.route, err = group.BroadcastValue(t.g, group.Call{}, t.err, root, chosen)
	return err
}

// openDataset opens the chunked dataset behind v, if this rank holds the file and there is one.
func (f *File) openDataset(v *variable) *libnc.Dataset {
	if f.nc == nil {
		return nil
	}
	return f.nc.Dataset(v.ref(), v.group.path(), v.name, len(v.dims), v.element.atomic)
}

// chooseRoute runs on rank 0, once the dataset is open.
func (t *transfer) chooseRoute(writing bool) route {
	region, unit, limit := t.region(), ones(len(t.v.dims)), blockSize/t.v.element.size()
	if d := t.dataset; d != nil {
		pipeline, known := pipelineOf(d.Filters, t.v.element.size())
		direct := route{d.Chunk, true, pipeline, d.Fill, d.Extent}
		if known && d.Plain && t.mayBypass(region, writing) && t.gainsByBypass(direct, region, writing) {
			return direct
		}
		if t.bytes(product(d.Chunk)) <= roundSize {
			unit, limit = d.Chunk, min(limit, mostChunksInBlock*tiling(d.Chunk).largest(region))
		}
	}
	return route{Tiles: blocksOf(region, unit, limit)}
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
	if t.v.element.atomic == libnc.String || t.bytes(product(t.dataset.Chunk)) > largestChunk {
		return false
	}
	if writing {
		return !t.nc.Quantized(t.v.ref())
	}
	return t.isStored(region.selection())
}

// isStored reports whether s lies within the dataset, which ends before its
// unlimited dimensions do if other variables have more records.
func (t *transfer) isStored(s Selection) bool {
	for i, a := range s {
		if t.dataset != nil && a.end() > t.dataset.Extent[i] {
			return false
		}
	}
	return true
}

// gainsByBypass is false for a transfer that takes a small part of a few
// chunks. Its like will probably follow, and libnetcdf caches chunks.
func (t *transfer) gainsByBypass(r route, region box, writing bool) bool {
	var moved, chunks int
	for _, s := range t.shares {
		moved, chunks = moved+t.bytes(s.size()), chunks+r.Tiles.count(s.Selection)
	}
	size := t.bytes(product(r.Tiles))
	touched := product([]int{size, min(chunks, r.Tiles.count(region.selection()))})
	switch {
	case !r.filtered() && !writing && t.nc.Writable:
		return false // HDF5 1.14.2 cannot hand over such a chunk while it is only in its cache
	case !r.filtered():
		return size >= 16<<10 && size <= roundSize && moved > touched/2
	case r.Pipeline.Method == chunk.Zstd && !libnc.HasFilter(libnc.Zstd):
		return true
	case !writing:
		return touched > 16<<20 || moved > touched/3
	case touched <= 64<<10:
		return moved >= touched
	}
	return touched > 8<<20 || moved > touched/8
}
