package ncfile

import (
	"iter"
	"slices"

	"rankwise/core/grid"
	"rankwise/core/group"
	"rankwise/core/ncfile/libnc"
)

// With libnetcdf's own parallel I/O every rank holds the file, and each call of
// libnetcdf is collective. A polled agreement comes before each, because inside
// one a rank can neither time out nor learn that another has failed.

// parallelStep is the most that a rank passes to one call: well below what MPI-IO can count.
const parallelStep = 128 << 20

func errParallelStrings(v *variable) error {
	return refusal(libnc.EBadType, "%s holds strings, which parallel HDF5 cannot handle; open the file without parallel=True", v)
}

// checkParallelWrite refuses the variables that would be damaged without a word.
func (t *transfer) checkParallelWrite() error {
	var problem string
	switch d := t.dataset; {
	case d != nil && len(d.Filters) == 0 && !d.Early: // each rank would give out the same space (HDF5 2.1)
		problem = "has uncompressed chunks and was defined without parallel I/O"
	case t.nc.BigEndian(t.v.ref()): // see mustSwap; compressed, even single bytes hang
		problem = "is big-endian"
	default:
		return nil
	}
	return refusal(libnc.EInval, "%s %s, so parallel HDF5 cannot write it; open the file without parallel=True", t.v, problem)
}

// usesPnetCDF reports whether libnetcdf has handed the file to PnetCDF, which
// fills only the variables it is asked to, never a record, and leaves the file
// short of what was not written.
func (f *File) usesPnetCDF() bool { return f.parallel() && !f.format.IsHDF5() }

// fillNewRecords fills what a write adds to each record variable, and does not cover itself.
func (f *File) fillNewRecords(t *transfer, overlapping bool) error {
	if !f.usesPnetCDF() || !t.v.grows() {
		return nil
	}
	records := t.v.dims[0]
	added := t.region().ends()[0] - records.Len
	for _, v := range f.top.vars.all() {
		if added <= 0 || !v.startsWith(records) || v.unfilled {
			continue
		}
		fresh := box{make([]int, len(v.dims)), v.shape()}
		fresh.origin[0], fresh.shape[0] = records.Len, added
		if v == t.v && t.covers(fresh, overlapping) {
			continue
		}
		axis := slices.Index(fresh.shape, slices.Max(fresh.shape))
		start, count := grid.EvenShare(fresh.shape[axis], t.g.Size(), t.g.Rank())
		fresh.origin[axis], fresh.shape[axis] = fresh.origin[axis]+start, count
		filling := &transfer{g: t.g, nc: t.nc, v: v, err: t.err}
		if count > 0 {
			values := v.element.over(v.fill(), nil)
			values.Shape, values.Strides = fresh.shape, make([]int, len(v.dims))
			filling.mine = &portion{fresh.selection(), values}
		}
		err := filling.writeInParallel(false)
		if filling.end(); err != nil {
			return err
		}
		t.fail(failed(t.nc.Sync(), "write %s", v))
	}
	return nil
}

func (t *transfer) covers(b box, overlapping bool) bool {
	parts := make([]share, len(t.shares))
	for i, s := range t.shares {
		parts[i].Selection, _ = s.within(b)
	}
	return cover(parts, b.size(), overlapping)
}

func (t *transfer) writeInParallel(overlapping bool) error {
	if len(t.v.dims) == 0 {
		return t.writeScalarInParallel()
	}
	put := func(run portion, buffer []byte) error {
		return failed(t.nc.Put(t.v.ref(), run.firsts(), run.shape(), run.steps(), address(t.packed(run.data, buffer))), "write %s", t.v)
	}
	buffer, nothing := t.parallelBuffer(), make(Selection, len(t.v.dims))
	if !overlapping {
		return t.inSteps(t.mine, nothing, buffer, put)
	}
	for _, s := range t.shares { // one rank after another, so that the highest wins
		var mine *portion
		if s.rank == t.g.Rank() {
			mine = t.mine
		}
		if err := t.inSteps(mine, nothing, buffer, put); err != nil {
			return err
		}
		t.fail(failed(t.nc.Sync(), "write %s", t.v))
	}
	return nil
}

// writeScalarInParallel has all ranks write the winning value, since none can write less.
func (t *transfer) writeScalarInParallel() error {
	value := make([]byte, t.bytes(1))
	if t.mine != nil {
		value = t.packed(t.mine.data, value)
	}
	value, err := group.BroadcastValue(t.g, group.Call{}, nil, t.shares[len(t.shares)-1].rank, value)
	if err == nil {
		t.fail(failed(t.nc.Put(t.v.ref(), nil, nil, nil, address(value)), "write %s", t.v))
	}
	return err
}

func (t *transfer) readInParallel() error {
	// MPI-IO shows one rank's writes to another only after a sync.
	t.fail(failed(t.nc.Sync(), "read %s", t.v))
	var mine *portion
	if t.mine != nil {
		mine = new(t.storedPart(*t.mine))
	}
	// HDF5 answers for a variable without data at once, but only to the ranks
	// that ask for some, and the others would wait for those.
	firstValue := Slab(make([]int, len(t.v.dims)), ones(len(t.v.dims)))
	return t.inSteps(mine, firstValue, t.parallelBuffer(), func(run portion, buffer []byte) error {
		return t.unpacking(run.data, buffer, func(values []byte) error {
			return failed(t.nc.Get(t.v.ref(), run.firsts(), run.shape(), run.steps(), address(values)), "read %s", t.v)
		})
	})
}

func (t *transfer) parallelBuffer() []byte {
	if t.mine == nil {
		return t.allocate(t.bytes(1))
	}
	return t.allocate(min(parallelStep, t.bytes(t.mine.size())))
}

// inSteps makes the same number of calls on all ranks: one for each run of
// mine, and then for the selection idle.
func (t *transfer) inSteps(mine *portion, idle Selection, buffer []byte, call func(run portion, buffer []byte) error) error {
	next, stop := iter.Pull(func(yield func(portion) bool) {
		if mine == nil || mine.isEmpty() {
			return
		}
		for tile := range blocksOf(bounds(mine.Selection), ones(len(t.v.dims)), parallelStep/t.bytes(1)).over(mine.Selection) {
			if !mine.within(tile).yieldRuns(yield) {
				return
			}
		}
	})
	defer stop()
	for {
		run, has := next()
		have, err := group.ShareValue(t.g, group.Call{}, t.err, has)
		if err != nil || !slices.Contains(have, true) {
			return err
		}
		if !has {
			run = portion{idle, t.v.element.over(buffer, idle.shape())}
		}
		t.fail(call(run, buffer))
	}
}
