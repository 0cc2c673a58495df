package transfer

import (
	"slices"

	"github.com/zeebo/xxh3"

	"rankwise/core/mem"
	"rankwise/core/ncfile/cast"
	"rankwise/core/ncfile/catalog"
	"rankwise/core/ncfile/chunk"
	"rankwise/core/ncfile/libnc"
	"rankwise/core/ndarray"
)

// These are the steps of a transfer that touch the file, on the rank that holds it.

// prepare readies the dataset and the disk for a write.
func (t *transfer) prepare() error {
	bytes := t.bytes(catalog.Product(t.v.Shape()))
	if t.v.Element.Atomic == libnc.String {
		bytes = catalog.Product(append(t.v.Shape(), storedString))
	}
	switch {
	case t.Direct && t.dataset.Early && !slices.Equal(t.Extent, t.before): // growing it stores the new chunks
		added := t.Tiles.count(box{make([]int, len(t.Extent)), t.Extent}.selection())
		if !slices.Contains(t.before, 0) {
			added -= t.Tiles.count(box{make([]int, len(t.Extent)), t.before}.selection())
		}
		if err := t.nc.Reserve(libnc.Need{Now: catalog.Product([]int{added, t.chunkBytes()})}); err != nil {
			return err
		}
		fallthrough
	case t.Direct:
		return t.dataset.Grow(t.Extent)
	case !t.nc.Format.IsHDF5():
		return t.nc.Reserve(t.classicNeed())
	case t.v.Storage.Chunks != nil || t.v.Written:
		return nil
	case t.v.Unfilled: // the first write gives all of it its place
		return t.nc.Reserve(libnc.Need{Sparse: bytes})
	case t.postponed:
		return t.nc.ReserveDefinition(t.v.Path()+"/", true, libnc.Need{Later: bytes}, nil)
	}
	return t.nc.Reserve(libnc.Need{Now: bytes}) // and fills it
}

// classicNeed is what a write adds to a classic file, whose record variables grow together.
func (t *transfer) classicNeed() (need libnc.Need) {
	if !t.v.Grows() || t.region().ends()[0] <= t.v.Dims[0].Len {
		return need
	}
	added := t.region().ends()[0] - t.v.Dims[0].Len
	for _, v := range t.v.Group.Vars.All() {
		bytes := &need.Now
		if v.Unfilled {
			bytes = &need.Sparse
		} else if t.postponed {
			bytes = &need.Later
		}
		if v.StartsWith(t.v.Dims[0]) {
			*bytes = min(*bytes+catalog.Product([]int{added, v.RecordBytes()}), 1<<58)
		}
	}
	return need
}

// protect flushes a file that has no journal, so that it is whole between calls.
func (t *transfer) protect() error {
	if t.nc == nil || t.err != nil || t.postponed || !t.nc.Unprotected() {
		return nil
	}
	return libnc.Failed(t.nc.Sync(), "write %s", t.v)
}

// storeChunk writes a chunk past libnetcdf, unless this rank has failed.
func (t *transfer) storeChunk(chunk box, stored []byte) {
	if t.err != nil {
		return
	}
	if t.keep != nil {
		t.keep(chunk, stored)
		return
	}
	mayExist := true
	for i, length := range t.before {
		mayExist = mayExist && chunk.origin[i] < length
	}
	err := t.nc.Reserve(libnc.Need{Now: len(stored), Moves: t.filtered()})
	if err == nil && mayExist && t.filtered() && t.v.Inherited {
		err = t.dataset.ResetFilters(chunk.origin, stored)
	}
	if err == nil {
		err = t.dataset.WriteChunk(chunk.origin, stored)
		t.count(len(stored))
	}
	t.fail(libnc.Failed(err, "write %s", t.v))
}

// needOf is the space that libnetcdf takes for a portion of numbers or characters.
func (t *transfer) needOf(p portion) libnc.Need {
	chunks := tiling(t.v.Storage.Chunks)
	if chunks == nil && t.v.Unfilled {
		return libnc.Need{Now: t.bytes(p.size())}
	}
	if chunks == nil {
		return libnc.Need{}
	}
	around := bounds(p.Selection)
	identity := append(around.ends(), around.origin...)
	for i, length := range chunks {
		identity[i], identity[len(chunks)+i] = (identity[i]-1)/length, around.origin[i]/length
	}
	need := libnc.Need{
		Later: catalog.Product([]int{chunks.count(p.Selection), chunk.Bound(t.bytes(catalog.Product(chunks)))}),
		Moves: t.dataset == nil || len(t.dataset.Filters) > 0,
	}
	if around.size() == p.size() {
		need.Chunks = xxh3.Hash(mem.BytesOf(append(identity, t.v.Group.ID, t.v.ID)))
	}
	return need
}

// putRuns writes a portion of one tile through libnetcdf.
func (t *transfer) putRuns(p portion, buffer []byte) {
	isStrings := t.v.Element.Atomic == libnc.String
	if t.err == nil && !isStrings {
		t.fail(libnc.Failed(t.nc.Reserve(t.needOf(p)), "write %s", t.v))
		t.count(t.bytes(p.size()))
	}
	for run := range p.runs() {
		if t.err != nil {
			return
		}
		values := t.packed(run.data, buffer)
		if t.mustSwap(run.firsts()) {
			values = buffer[:copy(buffer, values)]
			for item := range slices.Chunk(values, t.bytes(1)) {
				slices.Reverse(item)
			}
		}
		if t.postponed {
			t.fail(libnc.Failed(t.nc.PutOnCommit(t.v.Ref(), run.firsts(), run.shape(), run.steps(), values), "write %s", t.v))
		} else {
			t.fail(libnc.Failed(t.nc.Put(t.v.Ref(), run.firsts(), run.shape(), run.steps(), address(values)), "write %s", t.v))
		}
	}
}

// mustSwap reports whether libnetcdf fails to swap the bytes of a big-endian
// variable, as 4.9 does in a file that it did not create. It tries the element
// at index, which is about to be written.
func (t *transfer) mustSwap(index []int) bool {
	if !t.orderKnown && t.v.Inherited && t.bytes(1) > 1 && t.v.Element.Atomic != libnc.String && t.nc.BigEndian(t.v.Ref()) {
		one, back, count := make([]byte, t.bytes(1)), make([]byte, t.bytes(1)), ones(len(index))
		cast.Copy(t.v.Element.Over(one, nil), ndarray.Over([]byte{1}, ndarray.Uint8, nil))
		t.fail(libnc.Failed(t.nc.Put(t.v.Ref(), index, count, count, address(one)), "write %s", t.v))
		t.fail(libnc.Failed(t.nc.Get(t.v.Ref(), index, count, count, address(back)), "write %s", t.v))
		slices.Reverse(back)
		t.unswapped = slices.Equal(one, back)
	}
	t.orderKnown = true
	return t.unswapped
}

// getRuns reads a portion of one tile through libnetcdf. The buffer is as large
// as the box around it.
func (t *transfer) getRuns(p portion, buffer []byte) {
	if t.err != nil {
		return
	}
	if p = t.storedPart(p); p.IsEmpty() {
		return
	}
	get := func(s Selection, values []byte) error {
		t.count(t.bytes(s.size()))
		return libnc.Failed(t.nc.Get(t.v.Ref(), s.firsts(), s.shape(), s.steps(), address(values)), "read %s", t.v)
	}
	// libnetcdf takes far longer over a step than over the values stepped over.
	const sparse = 256
	if around := bounds(p.Selection); around.size() > p.size() && around.size() < sparse*p.size() && t.v.Element.Atomic != libnc.String {
		if t.fail(get(around.selection(), buffer)); t.err == nil {
			t.fail(p.copyFrom(t.v.Element.Over(buffer, around.shape), around.origin))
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
	t.fail(deliverFill(p.data, t.v.Element, t.v.Fill()))
	return p.within(box{make([]int, len(t.v.Dims)), t.Extent})
}

// deliverFill sets all of out to a fill value of the type e.
func deliverFill(out ndarray.View, e catalog.Element, fill []byte) error {
	value := make([]byte, out.ItemSize)
	err := deliver(ndarray.Over(value, out.Type, nil), e.Over(fill, nil))
	cast.Fill(out, value)
	return err
}
