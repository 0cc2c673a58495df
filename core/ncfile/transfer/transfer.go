// Package transfer moves the values of variables between the ranks and the file.
//
// Rank 0 alone touches a writable file, unless that is parallel. The other ranks
// send it plain values, or put chunks together and compress them first.
package transfer

import (
	"encoding/binary"
	"unsafe"

	"rankwise/core/exchange"
	"rankwise/core/group"
	"rankwise/core/mem"
	"rankwise/core/ncfile/cast"
	"rankwise/core/ncfile/catalog"
	"rankwise/core/ncfile/libnc"
	"rankwise/core/ndarray"
)

const Root = 0

// A transfer is one read or write in progress.
type transfer struct {
	g       *group.Group
	counter *group.Group   // the caller's, which counts the file's bytes
	nc      *libnc.File    // nil on a rank that does not hold the file
	dataset *libnc.Dataset // nil there too, and if the variable is not chunked
	v       *catalog.Variable
	shares  []share  // of the ranks that take or bring data, in rank order
	mine    *portion // nil if this rank does not
	threads int      // this rank's
	busiest int      // the most threads of any rank
	around  box      // the region, once it is known
	route

	incomplete, single    bool // any rank's write is
	overlapping           bool // shares of a write may meet
	orderKnown, unswapped bool // see mustSwap

	keep func(chunk box, stored []byte) // if set, takes the chunks in place of the file

	blocks []*mem.Block
	// err is this rank's first failure since the last agreement. The rank keeps
	// sending and receiving, so that nobody waits for it in vain.
	err error
}

// An offer is what a rank tells the others at the start of a transfer, besides its selection.
type offer struct {
	threads            int
	incomplete, single bool
}

const (
	activeBit = 1 << iota
	incompleteBit
	singleBit
)

// encode gives the offer and the selection, which may be nil, as numbers of varying length.
func (o offer) encode(mine *portion) []byte {
	bytes := make([]byte, 1, 64)
	for bit, set := range [...]bool{mine != nil, o.incomplete, o.single} {
		if set {
			bytes[0] |= 1 << bit
		}
	}
	add := func(numbers ...int) {
		for _, n := range numbers {
			bytes = binary.AppendUvarint(bytes, uint64(n))
		}
	}
	if add(o.threads); mine != nil {
		for _, a := range mine.Selection {
			add(a.Start, a.Count, a.Step, len(a.Points))
			add(a.Points...)
		}
	}
	return bytes
}

// accept takes in one rank's encoded offer.
func (t *transfer) accept(rank int, bytes []byte) {
	flags, bytes := bytes[0], bytes[1:]
	next := func() int {
		n, size := binary.Uvarint(bytes)
		bytes = bytes[size:]
		return int(n)
	}
	t.busiest, t.incomplete, t.single = max(t.busiest, next()), t.incomplete || flags&incompleteBit != 0, t.single || flags&singleBit != 0
	if flags&activeBit == 0 {
		return
	}
	selection := make(Selection, len(t.v.Dims))
	for i := range selection {
		selection[i] = Axis{Start: next(), Count: next(), Step: next()}
		for range next() {
			selection[i].Points = append(selection[i].Points, next())
		}
	}
	t.shares = append(t.shares, share{selection, rank})
}

// begin is the agreement that tells all ranks of all selections.
func (s *Store) begin(g *group.Group, call group.Call, local error, v *catalog.Variable, mine *portion, own offer) (*transfer, error) {
	own.threads = max(own.threads, 1)
	t := &transfer{g: g, counter: g, nc: s.nc, v: v, threads: own.threads}
	if mine != nil && !mine.IsEmpty() {
		t.mine = mine
	}
	offers, err := g.Share(call, local, own.encode(t.mine))
	for rank, bytes := range offers {
		t.accept(rank, bytes)
	}
	return t, err
}

func (t *transfer) count(fileBytes int) { t.counter.CountFileBytes(int64(fileBytes)) }

func (t *transfer) end() {
	t.dataset.Close()
	for _, block := range t.blocks {
		block.Free()
	}
}

func (t *transfer) isRoot() bool { return t.g.Rank() == Root }

// region is the box around all shares, of which there must be one.
func (t *transfer) region() box {
	if t.around.shape == nil {
		t.around = bounds(selectionsOf(t.shares)...)
	}
	return t.around
}

func (t *transfer) bytes(elements int) int { return elements * t.v.Element.Size() }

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
	block, err := mem.Reusable(size)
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

func (t *transfer) link() exchange.Link { return exchange.Plain(t.g) }

// inPlace is the memory of data if that is packed and of the variable's type.
func (t *transfer) inPlace(data ndarray.View) ([]byte, bool) {
	bytes, packed := data.Bytes()
	return bytes, packed && data.Type == t.v.Element.Memory()
}

// packed gives data packed and in the variable's type: in place, or else in buffer.
func (t *transfer) packed(data ndarray.View, buffer []byte) []byte {
	if bytes, ok := t.inPlace(data); ok {
		return bytes
	}
	cast.Copy(t.v.Element.Over(buffer, data.Shape), data)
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
		t.fail(deliver(data, t.v.Element.Over(buffer, data.Shape)))
	}
	return err
}

func address(bytes []byte) unsafe.Pointer { return unsafe.Pointer(unsafe.SliceData(bytes)) }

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
	return portion{part.Selection, t.v.Element.Over(landing, part.shape())}, t.link().Move(part.rank, t.g.Rank(), landing[:t.bytes(part.size())])
}
