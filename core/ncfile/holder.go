package ncfile

import (
	"slices"

	"rankwise/core/ncfile/chunk"
	"rankwise/core/ncfile/libnc"
	"rankwise/core/ndarray"
)

// These are the steps of a transfer that touch the file, on the rank that holds it.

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
	if d := t.dataset; d != nil && t.err == nil && t.v.element.atomic != libnc.String {
		bytes := tiling(d.Chunk).count(p.Selection) * chunk.Bound(t.bytes(product(d.Chunk)))
		t.fail(failed(t.room.reserveCached(bytes), "write %s", t.v))
	}
	for run := range p.runs() {
		if t.err == nil {
			values := t.packed(run.data, buffer)
			if t.mustSwap(run.firsts()) {
				values = buffer[:copy(buffer, values)]
				for item := range slices.Chunk(values, t.bytes(1)) {
					slices.Reverse(item)
				}
			}
			t.fail(failed(t.nc.Put(t.v.ref(), run.firsts(), run.shape(), run.steps(), address(values)), "write %s", t.v))
		}
	}
}

// mustSwap reports whether libnetcdf fails to swap the bytes of a big-endian
// variable, as 4.9 does in a file that it did not create. It tries the element
// at index, which is about to be written.
func (t *transfer) mustSwap(index []int) bool {
	if !t.orderKnown && t.bytes(1) > 1 && t.v.element.atomic != libnc.String && t.nc.BigEndian(t.v.ref()) {
		one, back, count := make([]byte, t.bytes(1)), make([]byte, t.bytes(1)), ones(len(index))
		convert(t.v.element.over(one, nil), ndarray.Over([]byte{1}, ndarray.Uint8, nil))
		t.fail(failed(t.nc.Put(t.v.ref(), index, count, count, address(one)), "write %s", t.v))
		t.fail(failed(t.nc.Get(t.v.ref(), index, count, count, address(back)), "write %s", t.v))
		slices.Reverse(back)
		t.unswapped = slices.Equal(one, back)
	}
	t.orderKnown = true
	return t.unswapped
}

// getRuns reads a portion of one tile through libnetcdf. The buffer has room
// for the box around it.
func (t *transfer) getRuns(p portion, buffer []byte) {
	if t.err != nil {
		return
	}
	if p = t.storedPart(p); p.isEmpty() {
		return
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

// storedPart gives p the fill value beyond the dataset's end, and returns the
// part before it. libnetcdf misplaces those fill values in several cases.
func (t *transfer) storedPart(p portion) portion {
	if t.isStored(p.Selection) {
		return p
	}
	t.fail(deliverFill(p.data, t.v.element, t.v.fill()))
	return p.within(box{make([]int, len(t.v.dims)), t.dataset.Extent})
}

// deliverFill sets all of out to a fill value of the type e.
func deliverFill(out ndarray.View, e element, fill []byte) error {
	value := make([]byte, out.ItemSize)
	err := deliver(ndarray.Over(value, out.Type, nil), e.over(fill, nil))
	fillWith(out, value)
	return err
}
