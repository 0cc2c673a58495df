package transfer

import (
	"encoding/binary"

	"rankwise/core/exchange"
	"rankwise/core/group"
	"rankwise/core/mem"
	"rankwise/core/ncfile/cast"
	"rankwise/core/ncfile/libnc"
)

// A stored chunk travels as its bytes and then its mask of skipped filters. An
// empty one was never written.
const maskSize = 4

// A growing buffer is for stored chunks, whose sizes have no known bound.
type growing struct{ block *mem.Block }

// reserve returns n bytes of any content.
func (b *growing) reserve(n int) (_ []byte, err error) {
	if b.block == nil || cap(b.block.Bytes) < n {
		b.free()
		if b.block, err = mem.Alloc(n + n/4); err != nil {
			return nil, err
		}
	}
	return b.block.Bytes[:n], nil
}

func (b *growing) free() { b.block.Free() }

// storedSize is the memory that readStored needs; 0 if the chunk was never written.
func (t *transfer) storedSize(chunk box) (int, error) {
	size, err := t.dataset.ChunkSize(chunk.origin)
	if size > 0 {
		size += maskSize
	}
	return size, libnc.Failed(err, "read %s", t.v)
}

func (t *transfer) readStored(chunk box, stored []byte) error {
	if len(stored) == 0 {
		return nil
	}
	end := len(stored) - maskSize
	skipped, err := t.dataset.ReadChunk(chunk.origin, stored[:end])
	t.count(end)
	binary.LittleEndian.PutUint32(stored[end:], skipped)
	return libnc.Failed(err, "read %s", t.v)
}

// decode fills values, one chunk's, from what readStored gave.
func (t *transfer) decode(values, stored, scratch []byte) error {
	if len(stored) == 0 {
		cast.Fill(t.v.Element.Over(values, t.Tiles), t.Fill)
		return nil
	}
	end := len(stored) - maskSize
	return libnc.Failed(t.Pipeline.Decode(values, stored[:end], scratch, binary.LittleEndian.Uint32(stored[end:])), "read %s", t.v)
}

// A fetcher brings stored chunks from rank 0 to the ranks that want them.
type fetcher struct {
	*transfer
	inbox, outbox growing
}

func (f *fetcher) free() {
	f.inbox.free()
	f.outbox.free()
}

// fetch returns the chunks that this rank wants, valid until the next fetch.
// All ranks pass what every rank wants.
func (f *fetcher) fetch(wanted [][]box) ([][]byte, error) {
	var sizes [][]int // on rank 0
	var announced [][]byte
	largest := 0
	for rank := 0; rank < len(wanted) && f.isRoot(); rank++ {
		sizes = append(sizes, make([]int, len(wanted[rank])))
		for i := 0; i < len(wanted[rank]) && f.err == nil; i++ {
			sizes[rank][i], f.err = f.storedSize(wanted[rank][i])
			largest = max(largest, sizes[rank][i])
		}
		announced = append(announced, mem.BytesOf(sizes[rank]))
	}
	announced, err := exchange.AllToAllSmall(f.g, group.Call{}, f.err, announced)
	if err != nil {
		return nil, err
	}
	own, total := make([]int, len(wanted[f.g.Rank()])), 0
	copy(mem.BytesOf(own), announced[Root])
	for _, size := range own {
		total += size
	}
	inbox, err := f.inbox.reserve(total)
	f.fail(err)
	outbox, err := f.outbox.reserve(largest)
	f.fail(err)
	if err := f.agree(); err != nil {
		return nil, err
	}
	var mine [][]byte
	var incoming exchange.Messages
	for _, size := range own {
		incoming.Add(Root, inbox[:size])
		mine, inbox = append(mine, inbox[:size]), inbox[size:]
	}
	if !f.isRoot() {
		return mine, f.link().Exchange(nil, incoming)
	}
	for rank := Root + 1; rank < len(wanted); rank++ {
		for i, chunk := range wanted[rank] {
			f.fail(f.readStored(chunk, outbox[:sizes[rank][i]]))
			if err := f.link().Move(Root, rank, outbox[:sizes[rank][i]]); err != nil {
				return nil, err
			}
		}
	}
	for i, chunk := range wanted[Root] { // last, so that the others can begin
		f.fail(f.readStored(chunk, mine[i]))
	}
	return mine, nil
}
