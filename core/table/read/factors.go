package read

import (
	"cmp"

	"github.com/apache/arrow/go/v15/arrow/memory"

	"rankwise/core/columns"
	"rankwise/core/exchange"
	"rankwise/core/mem"
	"rankwise/core/table/column"
)

// factorLevels holds the levels of each factor, which are the same on all ranks.
type factorLevels struct {
	columns []int
	buffers map[int]*memory.Buffer // each a column.Sorted
}

func (f *factorLevels) of(i int) column.Sorted { return f.buffers[i].Bytes() }

func (f *factorLevels) free() {
	for _, buffer := range f.buffers {
		buffer.Release()
	}
	*f = factorLevels{}
}

// unifyLevels gives each factor one sorted set of levels on all ranks.
func (j *job) unifyLevels() (err error) {
	f := &j.levels
	for i, plan := range j.plans {
		if plan.Kind == column.Factor {
			f.columns = append(f.columns, i)
		}
	}
	if f.buffers = map[int]*memory.Buffer{}; len(f.columns) == 0 {
		return nil
	}
	sets, own := make([]column.LevelSet, len(f.columns)), make([][]byte, len(f.columns))
	var arena exchange.Arena
	defer func() {
		for n := range sets {
			sets[n].Free()
		}
		arena.Free()
	}()
	for n, i := range f.columns {
		err = cmp.Or(err, j.collectLevels(i, &sets[n]))
	}
	// A union can take the same levels twice, so in each round a rank passes on all that it has.
	rank, ranks := j.g.Rank(), j.g.Size()
	for distance := 1; distance < ranks; distance *= 2 {
		for n := 0; n < len(sets) && err == nil; n++ {
			own[n], err = sets[n].Union()
		}
		parts := make([][][]byte, ranks)
		parts[(rank+distance)%ranks] = own
		received, failed := exchange.NewLink(j.g, false, &arena).AllToAll(j.step("levels"), err, parts)
		if failed != nil {
			return failed
		}
		for n, theirs := range received[(rank-distance+ranks)%ranks] {
			err = cmp.Or(err, sets[n].Add(theirs))
		}
	}
	for n := 0; n < len(sets) && err == nil; n++ {
		var block *mem.Block
		if block, err = sets[n].Take(); err == nil {
			f.buffers[f.columns[n]] = columns.Buffer(block, len(block.Bytes))
		}
	}
	return j.g.Agree(j.step("levels"), err)
}

// collectLevels lends a set this rank's levels of one factor.
func (j *job) collectLevels(i int, set *column.LevelSet) error {
	for _, p := range j.pieces {
		for _, b := range p.batches {
			if b.columns != nil {
				if err := set.Add(b.columns[i].Levels()); err != nil {
					return err
				}
			}
		}
		if dropped := p.levels[i]; dropped != nil {
			levels, err := dropped.Union()
			if err = cmp.Or(err, set.Add(levels)); err != nil {
				return err
			}
		}
	}
	if !j.evidence[i].NAIsLevel() {
		return nil
	}
	return set.AddOne("NA")
}
