package ncfile

import (
	"slices"
	"unsafe"

	"rankwise/core/group"
	"rankwise/core/mem"
	"rankwise/core/ncfile/libnc"
	"rankwise/core/ndarray"
)

// A transfer is one read or write in progress.
type transfer struct {
	g          *group.Group
	nc         *libnc.File    // nil on a rank that does not hold the file
	dataset    *libnc.Dataset // nil there too, and if the variable is not chunked
	room       *room
	v          *variable
	shares     []share  // of the ranks that take or bring data, in rank order
	mine       *portion // nil if this rank does not
	threads    int      // this rank's
	busiest    int      // the most threads of any rank
	incomplete bool     // any rank's write is
	route

	orderKnown, unswapped bool // see mustSwap

	blocks []*mem.Block
	// err is this rank's first failure since the last agreement. The rank keeps
	// sending and receiving, so that nobody waits for it in vain.
	err error
}

// An offer is what a rank tells the others at the start of a transfer.
type offer struct {
	Active     bool      `json:"a,omitempty"`
	Selection  Selection `json:"s,omitempty"`
	Threads    int       `json:"t"`
	Incomplete bool      `json:"i,omitempty"`
}

// beginTransfer is the agreement that tells all ranks of all selections.
func beginTransfer(g *group.Group, call group.Call, nc *libnc.File, v *variable, mine *portion, threads int, incomplete bool) (*transfer, error) {
	t := &transfer{g: g, nc: nc, v: v, threads: max(threads, 1)}
	own := offer{Threads: t.threads, Incomplete: incomplete}
	if mine != nil && !mine.isEmpty() {
		t.mine, own.Active, own.Selection = mine, true, mine.Selection
	}
	offers, err := group.ShareValue(g, call, nil, own)
	for rank, o := range offers {
		t.incomplete = t.incomplete || o.Incomplete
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

// overlapsOthers reports whether this rank's share may meet another.
func (t *transfer) overlapsOthers() bool {
	return t.mine != nil && slices.ContainsFunc(t.shares, func(s share) bool {
		return s.rank != t.g.Rank() && s.mayOverlap(t.mine.Selection)
	})
}

// inside is the part of a chunk that the dataset reaches. The rest must hold
// the fill value, which appears if the dataset grows.
func (t *transfer) inside(chunk box) box {
	shape := make([]int, len(chunk.shape))
	for i := range shape {
		shape[i] = min(chunk.shape[i], t.Extent[i]-chunk.origin[i])
	}
	return box{chunk.origin, shape}
}

// land gives one rank's part of a tile with its values: this rank's own, or
// another's, received into landing.
func (t *transfer) land(part share, tile box, landing []byte) (portion, error) {
	if part.rank == t.g.Rank() {
		return t.mine.within(tile), nil
	}
	return portion{part.Selection, t.v.element.over(landing, part.shape())}, t.receive(part.rank, landing[:t.bytes(part.size())])
}
