package ncfile

import (
	"encoding/binary"

	"rankwise/core/group"
	"rankwise/core/mem"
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

// storedSize is the room that readStored needs; 0 if the chunk was never written.
func (t *transfer) storedSize(chunk box) (int, error) {
	size, err := t.dataset.ChunkSize(chunk.origin)
	if size > 0 {
		size += maskSize
	}
	return size, failed(err, "read %s", t.v)
}

func (t *transfer) readStored(chunk box, stored []byte) error {
	if len(stored) == 0 {
		return nil
	}
	end := len(stored) - maskSize
	skipped, err := t.dataset.ReadChunk(chunk.origin, stored[:end])
	binary.LittleEndian.PutUint32(stored[end:], skipped)
	return failed(err, "read %s", t.v)
}

// decode fills values, one chunk's, from what readStored gave.
func (t *transfer) decode(values, stored, scratch []byte) error {
	if len(stored) == 0 {
		fillWith(t.v.element.over(values, t.Tiles), t.Fill)
		return nil
	}
	end := len(stored) - maskSize
	return failed(t.Pipeline.Decode(values, stored[:end], scratch, binary.LittleEndian.Uint32(stored[end:])), "read %s", t.v)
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
	sizes, largest := make([][]int, len(wanted)), 0
	for rank := 0; rank < len(wanted) && f.isRoot(); rank++ {
		for _, chunk := range wanted[rank] {
			size, err := f.storedSize(chunk)
			f.fail(err)
			sizes[rank], largest = append(sizes[rank], size), max(largest, size)
		}
	}
	sizes, err := group.BroadcastValue(f.g, group.Call{}, f.err, root, sizes)
	if err != nil {
		return nil, err
	}
	total := 0
	for _, size := range sizes[f.g.Rank()] {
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
	var receives []group.Message
	for _, size := range sizes[f.g.Rank()] {
		mine, receives = append(mine, inbox[:size]), append(receives, group.Message{Peer: root, Data: inbox[:size]})
		inbox = inbox[size:]
	}
	if !f.isRoot() {
		return mine, f.g.Exchange(nil, receives)
	}
	for rank := root + 1; rank < len(wanted); rank++ {
		for i, chunk := range wanted[rank] {
			f.fail(f.readStored(chunk, outbox[:sizes[rank][i]]))
			if err := f.send(rank, outbox[:sizes[rank][i]]); err != nil {
				return nil, err
			}
		}
	}
	for i, chunk := range wanted[root] { // last, so that the others can begin
		f.fail(f.readStored(chunk, mine[i]))
	}
	return mine, nil
}
