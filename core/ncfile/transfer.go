package ncfile

import (
	"slices"
	"unsafe"

	"rankwise/core/group"
	"rankwise/core/mem"
	"rankwise/core/ncfile/chunk"
	"rankwise/core/ncfile/libnc"
	"rankwise/core/ndarray"
)

// A transfer is one read or write in progress.
type transfer struct {
	g       *group.Group
	nc      *libnc.File    // nil on a rank that does not hold the file
	dataset *libnc.Dataset // nil there too, and if the variable is not chunked
	room    *room
	v       *variable
	shares  []share  // of the ranks that take or bring data, in rank order
	mine    *portion // nil if this rank does not
	threads int      // this rank's
	busiest int      // the most threads of any rank
	route

	blocks []*mem.Block
	// err is this rank's first failure since the last agreement. The rank keeps
	// sending and receiving, so that nobody waits for it in vain.
	err error
}

// An offer is what a rank tells the others at the start of a transfer.
type offer struct {
	Active    bool      `json:"a,omitempty"`
	Selection Selection `json:"s,omitempty"`
	Threads   int       `json:"t"`
}

// beginTransfer is the agreement that tells all ranks of all selections.
func beginTransfer(g *group.Group, call group.Call, nc *libnc.File, v *variable, mine *portion, threads int) (*transfer, error) {
	t := &transfer{g: g, nc: nc, v: v, threads: max(threads, 1)}
	own := offer{Threads: t.threads}
	if mine != nil && !mine.isEmpty() {
		t.mine, own.Active, own.Selection = mine, true, mine.Selection
	}
	offers, err := group.ShareValue(g, call, nil, own)
	for rank, o := range offers {
		if t.busiest = max(t.busiest, o.Threads); o.Active {
			t.shares = append(t.shares, share{o.Selection, rank})
		}
	}
	return t, err
}

func (t *transfer) end() {
	t.dataset.Close()
	for _, block := range t.blocks {
		block.Free()
	}
}

func (t *transfer) isRoot() bool { return t.g.Rank() == root }

func (t *transfer) region() box { return bounds(selectionsOf(t.shares)...) }

func (t *transfer) bytes(elements int) int { return elements * t.v.element.size() }

func (t *transfer) fail(err error) {
	if t.err == nil {
		t.err = err
	}
}

// agree gives all ranks the failure of any.
func (t *transfer) agree() error { return t.g.Agree(group.Call{}, t.err) }

// allocate returns memory that lasts as long as the transfer. It may be used
// only after the next agreement.
func (t *transfer) allocate(bytes int) []byte {
	// Whole huge pages are quicker to fault in, and for another process to copy from.
	const hugePage = 2 << 20
	size := bytes
	if bytes >= hugePage/2 {
		size = ceilDiv(bytes, hugePage) * hugePage
	}
	block, err := mem.Alloc(size)
	if t.fail(err); err != nil {
		return nil
	}
	t.blocks = append(t.blocks, block)
	return block.Bytes[:bytes]
}

// allocateEach returns n buffers of the same size.
func (t *transfer) allocateEach(n, bytes int) [][]byte {
	stride := (bytes + 63) &^ 63
	all, buffers := t.allocate(n*stride), make([][]byte, n)
	for i := 0; i < n && all != nil; i++ {
		buffers[i] = all[i*stride:][:bytes:bytes]
	}
	return buffers
}

func (t *transfer) send(rank int, data []byte) error {
	return t.g.Exchange([]group.Message{{Peer: rank, Data: data}}, nil)
}

func (t *transfer) receive(rank int, data []byte) error {
	return t.g.Exchange(nil, []group.Message{{Peer: rank, Data: data}})
}

// inPlace is the memory of data if that is packed and of the variable's type.
func (t *transfer) inPlace(data ndarray.View) ([]byte, bool) {
	bytes, packed := data.Bytes()
	return bytes, packed && data.Type == t.v.element.memory()
}

// packed gives data packed and in the variable's type: in place, or else in buffer.
func (t *transfer) packed(data ndarray.View, buffer []byte) []byte {
	if bytes, ok := t.inPlace(data); ok {
		return bytes
	}
	convert(t.v.element.over(buffer, data.Shape), data)
	return buffer[:t.bytes(data.Len())]
}

// unpacking fills data by way of fill, which writes packed values of the
// variable's type: in place, or else into buffer.
func (t *transfer) unpacking(data ndarray.View, buffer []byte, fill func(packed []byte) error) error {
	if bytes, ok := t.inPlace(data); ok {
		return fill(bytes)
	}
	err := fill(buffer[:t.bytes(data.Len())])
	if err == nil {
		t.fail(deliver(data, t.v.element.over(buffer, data.Shape)))
	}
	return err
}

func address(bytes []byte) unsafe.Pointer { return unsafe.Pointer(unsafe.SliceData(bytes)) }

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

// storeChunk writes a chunk past libnetcdf, unless this rank has failed.
func (t *transfer) storeChunk(chunk box, stored []byte) {
	if t.err == nil {
		t.fail(failed(t.room.reserve(len(stored)), "write %s", t.v))
	}
	if t.err == nil {
		t.fail(failed(t.dataset.WriteChunk(chunk.origin, stored), "write %s", t.v))
	}
}

// putRuns writes a portion of one tile through libnetcdf.
func (t *transfer) putRuns(p portion, buffer []byte) {
	if d := t.dataset; d != nil && t.err == nil {
		bytes := tiling(d.Chunk).count(p.Selection) * chunk.Bound(t.bytes(product(d.Chunk)))
		t.fail(failed(t.room.reserveCached(bytes), "write %s", t.v))
	}
	for run := range p.runs() {
		if t.err == nil {
			values := t.packed(run.data, buffer)
			t.fail(failed(t.nc.Put(t.v.ref(), run.firsts(), run.shape(), run.steps(), address(values)), "write %s", t.v))
		}
	}
}

// getRuns reads a portion of one tile through libnetcdf. The buffer has room
// for the box around it.
func (t *transfer) getRuns(p portion, buffer []byte) {
	if t.err != nil {
		return
	}
	if !t.isStored(p.Selection) { // libnetcdf misplaces the fill values in several such cases
		t.fail(deliverFill(p.data, t.v.element, t.v.fill()))
		if p = p.within(box{make([]int, len(t.v.dims)), t.dataset.Extent}); p.isEmpty() {
			return
		}
	}
	get := func(s Selection, values []byte) error {
		return failed(t.nc.Get(t.v.ref(), s.firsts(), s.shape(), s.steps(), address(values)), "read %s", t.v)
	}
	// libnetcdf takes far longer over a step than over the values stepped over.
	const sparse = 256
	if around := bounds(p.Selection); around.size() > p.size() && around.size() < sparse*p.size() && t.v.element.atomic != libnc.String {
		if t.fail(get(around.selection(), buffer)); t.err == nil {
			t.fail(p.copyFrom(t.v.element.over(buffer, around.shape), around.origin))
		}
		return
	}
	for run := range p.runs() {
		if t.err == nil {
			t.fail(t.unpacking(run.data, buffer, func(values []byte) error { return get(run.Selection, values) }))
		}
	}
}

// deliverFill sets all of out to a fill value of the type e.
func deliverFill(out ndarray.View, e element, fill []byte) error {
	value := make([]byte, out.ItemSize)
	err := deliver(ndarray.Over(value, out.Type, nil), e.over(fill, nil))
	fillWith(out, value)
	return err
}

// overlapsOthers reports whether this rank's share may meet another.
func (t *transfer) overlapsOthers() bool {
	return t.mine != nil && slices.ContainsFunc(t.shares, func(s share) bool {
		return s.rank != t.g.Rank() && s.mayOverlap(t.mine.Selection)
	})
}
