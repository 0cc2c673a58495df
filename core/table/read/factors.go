package read

import (
	"encoding/binary"

	"rankwise/core/fault"
	"rankwise/core/group"
	"rankwise/core/mem"
	"rankwise/core/table/column"
)

// factors holds the levels of each factor column, in the order of the columns.
type factors struct {
	columns []int
	levels  []column.Levels
}

func (f *factors) free() {
	for i := range f.levels {
		f.levels[i].Free()
	}
}

// unifyFactors gives each factor one sorted set of levels on all ranks, and makes its indices refer to that.
func (j *job) unifyFactors(f *factors, local error) error {
	for i, plan := range j.layout.Columns {
		if plan.Declared == column.Factor {
			f.columns = append(f.columns, i)
			f.levels = append(f.levels, column.Levels{Poll: func() error { return j.g.Poll(0) }})
		}
	}
	if len(f.columns) == 0 {
		return local
	}
	for b := range j.batches() {
		for i, c := range f.columns {
			own := b.columns[c].Levels()
			for n := 0; n < own.Len() && local == nil; n++ {
				_, local = f.levels[i].Add(own.At(n))
			}
		}
	}

	// The levels are merged up a binomial tree, sorted at its root, and handed back down.
	rank, ranks := j.g.Rank(), j.g.Size()
	distance := 1
	for ; distance < ranks; distance *= 2 {
		local = j.passLevels(f, local, rank%(2*distance) == distance, rank%(2*distance) == 0 && rank+distance < ranks, rank^distance)
	}
	for i := 0; i < len(f.levels) && local == nil; i++ {
		if rank == 0 {
			local = f.levels[i].Sort()
		} else {
			f.levels[i].Free()
		}
	}
	for distance /= 2; distance > 0; distance /= 2 {
		local = j.passLevels(f, local, rank%(2*distance) == 0 && rank+distance < ranks, rank%(2*distance) == distance, rank^distance)
	}

	for b := range j.batches() {
		for i := 0; i < len(f.columns) && local == nil; i++ {
			local = b.columns[f.columns[i]].Recode(&f.levels[i])
		}
	}
	return local
}

// passLevels is one collective step in which some ranks send their levels to a peer, which adds them to its own.
func (j *job) passLevels(f *factors, local error, sends, receives bool, peer int) error {
	if fault.IsShared(local) {
		return local
	}
	size := 0
	if sends {
		size = f.packedSize()
	}
	sizes, err := group.ShareValue(j.g, j.step("levels"), local, size)
	if err != nil {
		return err
	}
	if receives {
		size = sizes[peer]
	}
	block, err := mem.Alloc(size)
	defer block.Free()
	if err = j.g.Agree(j.step("levels"), err); err != nil {
		return err
	}
	message := []group.Message{{Peer: peer, Data: block.Bytes}}
	switch {
	case sends:
		f.pack(block.Bytes[:0])
		return j.g.Exchange(message, nil)
	case receives:
		if err := j.g.Exchange(nil, message); err != nil {
			return err
		}
		return f.unpack(block.Bytes)
	}
	return nil
}

func (f *factors) packedSize() (size int) {
	for i := range f.levels {
		size += 4
		for n := range f.levels[i].Len() {
			size += 4 + len(f.levels[i].At(n))
		}
	}
	return size
}

// pack writes each factor's count of levels, and then each level's length and text.
func (f *factors) pack(packed []byte) {
	for i := range f.levels {
		levels := &f.levels[i]
		packed = binary.LittleEndian.AppendUint32(packed, uint32(levels.Len()))
		for n := range levels.Len() {
			packed = append(binary.LittleEndian.AppendUint32(packed, uint32(len(levels.At(n)))), levels.At(n)...)
		}
	}
}

func (f *factors) unpack(packed []byte) error {
	take := func(n uint32) (taken []byte) {
		taken, packed = packed[:n], packed[n:]
		return taken
	}
	for i := range f.levels {
		for range binary.LittleEndian.Uint32(take(4)) {
			if _, err := f.levels[i].Add(take(binary.LittleEndian.Uint32(take(4)))); err != nil {
				return err
			}
		}
	}
	return nil
}
