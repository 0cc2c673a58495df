package transfer

import (
	"iter"
	"slices"

	"rankwise/core/exchange"
	"rankwise/core/grid"
	"rankwise/core/group"
	"rankwise/core/ncfile/catalog"
	"rankwise/core/ncfile/libnc"
)

// With libnetcdf's own parallel I/O every rank holds the file, and each call of
// libnetcdf is collective. A polled agreement comes before each, because inside
// one a rank can neither time out nor learn that another has failed.

// parallelStep is the most that a rank passes to one call: well below what MPI-IO can count.
const parallelStep = 128 << 20

func ErrParallelStrings(v *catalog.Variable) error {
	return libnc.Refusal(libnc.EBadType, "%s holds strings, which parallel HDF5 cannot handle; open the file without parallel=True", v)
}

// checkParallelWrite refuses the variables that would be damaged without a word.
func (t *transfer) checkParallelWrite() error {
	var problem string
	switch d := t.dataset; {
	case d != nil && len(d.Filters) == 0 && !d.Early: // each rank would give out the same space (HDF5 2.1)
		problem = "has uncompressed chunks and was defined without parallel I/O"
	case t.nc.BigEndian(t.v.Ref()): // see mustSwap; compressed, even single bytes hang
		problem = "is big-endian"
	default:
		return nil
	}
	return libnc.Refusal(libnc.EInval, "%s %s, so parallel HDF5 cannot write it; open the file without parallel=True", t.v, problem)
}

// fillNewRecords fills what a write adds to each record variable, and does not cover
// itself. PnetCDF, which writes the classic formats in parallel, never fills a record.
func (s *Store) fillNewRecords(t *transfer) error {
	if s.nc.Format.IsHDF5() || !t.v.Grows() {
		return nil
	}
	records := t.v.Dims[0]
	added := t.region().ends()[0] - records.Len
	for _, v := range t.v.Group.Vars.All() {
		if added <= 0 || !v.StartsWith(records) || v.Unfilled {
			continue
		}
		fresh := box{make([]int, len(v.Dims)), v.Shape()}
		fresh.origin[0], fresh.shape[0] = records.Len, added
		if v == t.v && t.covers(fresh) {
			continue
		}
		axis := slices.Index(fresh.shape, slices.Max(fresh.shape))
		start, count := grid.EvenShare(fresh.shape[axis], t.g.Size(), t.g.Rank())
		fresh.origin[axis], fresh.shape[axis] = fresh.origin[axis]+start, count
		filling := &transfer{g: t.g, counter: t.counter, nc: t.nc, v: v, err: t.err}
		if count > 0 {
			values := v.Element.Over(v.Fill(), nil)
			values.Shape, values.Strides = fresh.shape, make([]int, len(v.Dims))
			filling.mine = &portion{fresh.selection(), values}
		}
		err := filling.writeInParallel(false)
		if filling.end(); err != nil {
			return err
		}
		t.fail(libnc.Failed(t.nc.Sync(), "write %s", v))
	}
	return nil
}

func (t *transfer) covers(b box) bool {
	parts := make([]share, len(t.shares))
	for i, s := range t.shares {
		parts[i].Selection, _ = s.within(b)
	}
	return cover(parts, b.size(), t.overlapping)
}

func (t *transfer) writeInParallel(overlapping bool) error {
	if len(t.v.Dims) == 0 {
		return t.writeScalarInParallel()
	}
	put := func(run portion, buffer []byte) error {
		return libnc.Failed(t.nc.Put(t.v.Ref(), run.firsts(), run.shape(), run.steps(), address(t.packed(run.data, buffer))), "write %s", t.v)
	}
	buffer, nothing := t.parallelBuffer(), make(Selection, len(t.v.Dims))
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
		t.fail(libnc.Failed(t.nc.Sync(), "write %s", t.v))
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
		t.fail(libnc.Failed(t.nc.Put(t.v.Ref(), nil, nil, nil, address(value)), "write %s", t.v))
	}
	return err
}

func (t *transfer) readInParallel() error {
	// MPI-IO shows one rank's writes to another only after a sync.
	t.fail(libnc.Failed(t.nc.Sync(), "read %s", t.v))
	var mine *portion
	if t.mine != nil {
		mine = new(t.storedPart(*t.mine))
	}
	// HDF5 answers for a variable without data at once, but only to the ranks
	// that ask for some, and the others would wait for those.
	firstValue := Slab(make([]int, len(t.v.Dims)), ones(len(t.v.Dims)))
	return t.inSteps(mine, firstValue, t.parallelBuffer(), func(run portion, buffer []byte) error {
		return t.unpacking(run.data, buffer, func(values []byte) error {
			return libnc.Failed(t.nc.Get(t.v.Ref(), run.firsts(), run.shape(), run.steps(), address(values)), "read %s", t.v)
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
		if mine == nil || mine.IsEmpty() {
			return
		}
		for tile := range blocksOf(bounds(mine.Selection), ones(len(t.v.Dims)), parallelStep/t.bytes(1)).over(mine.Selection) {
			if !mine.within(tile).yieldRuns(yield) {
				return
			}
		}
	})
	defer stop()
	for {
		run, has := next()
		busy := []int{0}
		if has {
			busy[0] = 1
		}
		busy, err := exchange.ReduceInts(t.g, group.Call{}, t.err, busy, exchange.Sum)
		if err != nil || busy[0] == 0 {
			return err
		}
		if !has {
			run = portion{idle, t.v.Element.Over(buffer, idle.shape())}
		}
		t.fail(call(run, buffer))
		t.count(t.bytes(run.size()))
	}
}
