package transfer

import (
	"bytes"
	"unsafe"

	"rankwise/core/exchange"
	"rankwise/core/fault"
	"rankwise/core/group"
	"rankwise/core/mem"
	"rankwise/core/ncfile/catalog"
	"rankwise/core/ncfile/libnc"
	"rankwise/core/ndarray"
)

// Strings travel in C order, each ended by a null, in batches that follow one
// another in that order. To libnetcdf they are an array of pointers.
const stringsInBatch = 4096

const storedString = 16 // the bytes of the reference that a dataset holds to one

func stringBatches(s Selection, most int) tiling { return blocksOf(bounds(s), ones(len(s)), most) }

func checkStrings(data ndarray.View, count int) error {
	text, packed := data.Bytes()
	if !packed || bytes.Count(text, []byte{0}) != count || len(text) > 0 && text[len(text)-1] != 0 {
		return fault.New(fault.Value, "a string has a null character, which NetCDF cannot store")
	}
	return nil
}

// cutStrings gives the most strings in one of this rank's batches, and the batches' text.
func (t *transfer) cutStrings() (most int, texts [][]byte) {
	if t.mine == nil {
		return 0, nil
	}
	text, _ := t.mine.data.Bytes()
	most = min(stringsInBatch, ceilDiv(blockSize, len(text)/t.mine.size()))
	for batch := range stringBatches(t.mine.Selection, most).over(t.mine.Selection) {
		part, _ := t.mine.Selection.within(batch)
		size := 0
		for range part.size() {
			size += bytes.IndexByte(text[size:], 0) + 1
		}
		texts, text = append(texts, text[:size]), text[size:]
	}
	return most, texts
}

// writeStrings has rank 0 write each rank's strings in turn.
func (t *transfer) writeStrings() error {
	most, texts := t.cutStrings()
	largest := []int{0}
	for _, text := range texts {
		largest[0] = max(largest[0], len(text))
	}
	largest, err := exchange.ReduceInts(t.g, group.Call{}, t.err, largest, exchange.Max)
	if err != nil {
		return err
	}
	var landing, pointers, staging []byte
	if t.isRoot() {
		landing, pointers, staging = t.allocate(largest[0]), t.allocate(t.bytes(stringsInBatch)), t.allocate(t.bytes(stringsInBatch))
	}
	if err := t.agree(); err != nil {
		return err
	}
	for _, s := range t.shares {
		if !t.isRoot() && s.rank != t.g.Rank() {
			continue
		}
		number := []int{most}
		if err := t.link().Move(s.rank, Root, mem.BytesOf(number)); err != nil {
			return err
		}
		for batch := range stringBatches(s.Selection, number[0]).over(s.Selection) {
			text := landing
			if s.rank == t.g.Rank() {
				text, texts = texts[0], texts[1:]
			}
			if text, err = t.moveText(s.rank, text); err != nil {
				return err
			}
			if part, _ := s.within(batch); t.isRoot() && t.err == nil {
				t.storeStrings(part, text, pointers, staging)
			}
		}
	}
	return nil
}

// moveText brings a rank's text to rank 0, which passes the memory for it.
func (t *transfer) moveText(from int, text []byte) ([]byte, error) {
	size := []int{len(text)}
	if err := t.g.Poll(0); err != nil {
		return nil, err
	}
	if err := t.link().Move(from, Root, mem.BytesOf(size)); err != nil {
		return nil, err
	}
	return text[:size[0]], t.link().Move(from, Root, text[:size[0]])
}

func (t *transfer) storeStrings(part Selection, text, pointers, staging []byte) {
	need := libnc.Need{Now: 2 * (len(text) + libnc.StringOverhead*part.size()), Moves: true} // heaps grow by doubling
	if chunks := tiling(t.v.Storage.Chunks); chunks != nil {
		need.Later = catalog.Product([]int{storedString, catalog.Product(chunks), chunks.count(part)})
	}
	t.fail(libnc.Failed(t.nc.Reserve(need), "write %s", t.v))
	t.count(len(text))
	for i := range part.size() {
		mem.As[uintptr](pointers)[i], text = uintptr(address(text)), text[bytes.IndexByte(text, 0)+1:]
	}
	t.putRuns(portion{part, t.v.Element.Over(pointers, part.shape())}, staging)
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
			size, err := group.BroadcastValue(t.g, group.Call{}, t.err, Root, len(text))
			if err != nil {
				return err
			}
			var sends, receives exchange.Messages
			if t.isRoot() {
				sends.Add(s.rank, text)
			}
			if used := len(out.Bytes); s.rank == t.g.Rank() {
				t.fail(out.Resize(used + size))
				receives.Add(Root, out.Bytes[used:])
			}
			if err := t.agree(); err != nil {
				return err
			}
			if err := t.link().Exchange(sends, receives); err != nil {
				return err
			}
		}
	}
	return nil
}

func (t *transfer) loadStrings(part Selection, pointers, staging []byte, outbox *growing) []byte {
	clear(pointers)
	t.getRuns(portion{part, t.v.Element.Over(pointers, part.shape())}, staging)
	strings := mem.As[unsafe.Pointer](pointers)[:part.size()]
	defer libnc.FreeStrings(strings)
	var fill []byte
	if att, ok := t.v.Atts.Get(catalog.FillName); ok && len(att.Strings) == 1 {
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
