package ncfile

import (
	"bytes"
	"slices"
	"unsafe"

	"rankwise/core/fault"
	"rankwise/core/group"
	"rankwise/core/mem"
	"rankwise/core/ncfile/libnc"
	"rankwise/core/ndarray"
)

// Strings travel in C order, each ended by a null, in batches that follow one
// another in that order. To libnetcdf they are an array of pointers.
const stringsInBatch = 4096

const stringOverhead = 48 // the bytes that HDF5 adds to each

func stringBatches(s Selection, most int) tiling { return blocksOf(bounds(s), ones(len(s)), most) }

func checkStrings(data ndarray.View, count int) error {
	text, packed := data.Bytes()
	if !packed || bytes.Count(text, []byte{0}) != count || len(text) > 0 && text[len(text)-1] != 0 {
		return fault.New(fault.Value, "a string has a null character, which NetCDF cannot store")
	}
	return nil
}

// A consignment describes how one rank's strings will come.
type consignment struct {
	Batches tiling
	Sizes   []int
}

func (t *transfer) consign() (c consignment) {
	if t.mine == nil {
		return c
	}
	text, _ := t.mine.data.Bytes()
	c.Batches = stringBatches(t.mine.Selection, min(stringsInBatch, ceilDiv(blockSize, len(text)/t.mine.size())))
	for batch := range c.Batches.over(t.mine.Selection) {
		part, _ := t.mine.Selection.within(batch)
		size := 0
		for range part.size() {
			size += bytes.IndexByte(text[size:], 0) + 1
		}
		c.Sizes, text = append(c.Sizes, size), text[size:]
	}
	return c
}

// writeStrings has rank 0 write each rank's strings in turn.
func (t *transfer) writeStrings() error {
	consignments, err := group.ShareValue(t.g, group.Call{}, nil, t.consign())
	if err != nil {
		return err
	}
	var landing, pointers, staging []byte
	if t.isRoot() {
		largest := 0
		for _, s := range t.shares {
			largest = max(largest, slices.Max(consignments[s.rank].Sizes))
		}
		landing, pointers, staging = t.allocate(largest), t.allocate(t.bytes(stringsInBatch)), t.allocate(t.bytes(stringsInBatch))
	}
	if err := t.agree(); err != nil {
		return err
	}
	var sends []group.Message
	if t.mine != nil {
		text, _ := t.mine.data.Bytes()
		for _, size := range consignments[t.g.Rank()].Sizes {
			sends, text = append(sends, group.Message{Peer: root, Data: text[:size]}), text[size:]
		}
	}
	sending := t.g.Start(sends, nil)
	for i := 0; i < len(t.shares) && t.isRoot(); i++ {
		s, c := t.shares[i], consignments[t.shares[i].rank]
		for batch := range c.Batches.over(s.Selection) {
			text := landing[:c.Sizes[0]]
			if err := t.g.Poll(0); err != nil {
				return err
			}
			if err := t.receive(s.rank, text); err != nil {
				return err
			}
			part, _ := s.within(batch)
			t.fail(failed(t.room.reserve(len(text)+stringOverhead*part.size()), "write %s", t.v))
			for j := range part.size() {
				mem.As[uintptr](pointers)[j], text = uintptr(address(text)), text[bytes.IndexByte(text, 0)+1:]
			}
			t.putRuns(portion{part, t.v.element.over(pointers, part.shape())}, staging)
			c.Sizes = c.Sizes[1:]
		}
	}
	return sending.Wait()
}

// readStrings has rank 0 read for each rank in turn, and appends this rank's to out.
func (t *transfer) readStrings(out *mem.Block) error {
	var pointers, staging []byte
	var outbox growing
	defer outbox.free()
	if t.isRoot() {
		pointers, staging = t.allocate(t.bytes(stringsInBatch)), t.allocate(t.bytes(stringsInBatch))
	}
	for _, s := range t.shares {
		for batch := range stringBatches(s.Selection, stringsInBatch).over(s.Selection) {
			var text []byte
			if t.fail(t.g.Poll(0)); t.isRoot() && t.err == nil {
				part, _ := s.within(batch)
				text = t.loadStrings(part, pointers, staging, &outbox)
			}
			size, err := group.BroadcastValue(t.g, group.Call{}, t.err, root, len(text))
			if err != nil {
				return err
			}
			var sends, receives []group.Message
			if t.isRoot() {
				sends = []group.Message{{Peer: s.rank, Data: text}}
			}
			if used := len(out.Bytes); s.rank == t.g.Rank() {
				t.fail(out.Resize(used + size))
				receives = []group.Message{{Peer: root, Data: out.Bytes[used:]}}
			}
			if err := t.agree(); err != nil {
				return err
			}
			if err := t.g.Exchange(sends, receives); err != nil {
				return err
			}
		}
	}
	return nil
}

func (t *transfer) loadStrings(part Selection, pointers, staging []byte, outbox *growing) []byte {
	clear(pointers)
	t.getRuns(portion{part, t.v.element.over(pointers, part.shape())}, staging)
	strings := mem.As[unsafe.Pointer](pointers)[:part.size()]
	defer libnc.FreeStrings(strings)
	var fill []byte
	if att, ok := t.v.atts.get(fillName); ok && len(att.Strings) == 1 {
		fill = att.Strings[0]
	}
	values, size := make([][]byte, len(strings)), 0
	for i, pointer := range strings {
		if values[i] = libnc.StringBytes(pointer); pointer == nil {
			values[i] = fill
		}
		size += len(values[i]) + 1
	}
	text, err := outbox.reserve(size)
	if t.fail(err); err != nil {
		return nil
	}
	text = text[:0]
	for _, value := range values {
		text = append(append(text, value...), 0)
	}
	return text
}
