package rows

import (
	"cmp"
	"slices"

	"github.com/apache/arrow/go/v15/arrow"

	"rankwise/core/columns"
	"rankwise/core/exchange"
	"rankwise/core/fault"
	"rankwise/core/group"
)

// A SortKey is a column to sort by.
type SortKey struct {
	Column     int  `json:"column"`
	Descending bool `json:"descending"`
}

const (
	samplesPerRank = 1 << 10
	mostSamples    = 1 << 17
)

// Sort puts the whole table in order over the ranks, spread as Block. It is stable, NaN is the
// largest float, and nulls come last. A dictionary column must have the same dictionary in all
// batches on all ranks, and sorts by its indices. Collective.
//
// The ranks sort a sample to choose splitters, and each row goes to the rank between two of them.
// Equal keys compare by their rows' positions, so they divide as evenly as any others.
func Sort(g *group.Group, table Table, keys []SortKey) (Held, error) {
	call := callOn("sort", table.Schema, group.Any("keys", keys))
	own := slice(table.Batches, 0, Run{0, countRows(table.Batches)})
	held, err := Locate(g, call, checkKeys(table.Schema, each(keys, func(key SortKey) int { return key.Column })), own)
	if err != nil || held.GlobalRows == 0 {
		return held, err
	}
	defer held.Release()
	s := sorting{g: g, call: call, keys: keys, Held: held}
	defer func() { columns.Release(s.samples) }()
	if err := g.Agree(call, s.chooseSplitters(table.Schema)); err != nil {
		return Held{}, err
	}
	arrived, err := route(g, call, table, s.newRouter)
	var sorted []arrow.Record
	if err == nil {
		sorted, err = s.sortLocally(arrived, table.Workers)
	}
	columns.Release(arrived)
	if _, err = Whole(g, call, err, sorted); err != nil {
		return Held{}, err
	}
	return Move(g, table.Schema, sorted, func(total int64) Run { return Block.Run(total, g.Rank(), g.Size()) })
}

type sorting struct {
	Held
	g         *group.Group
	call      group.Call
	keys      []SortKey
	samples   []arrow.Record // of the key columns, from all ranks
	splitters []splitter     // by position
}

// A splitter is the sample at which a rank's rows begin.
type splitter struct {
	ref      ref   // in the samples
	position int64 // in the whole table
}

func (s *sorting) keyArrays(batch arrow.Record) []arrow.ArrayData {
	return each(s.keys, func(key SortKey) arrow.ArrayData { return batch.Column(key.Column).Data() })
}

func arraysOf(batch arrow.Record) []arrow.ArrayData { return each(batch.Columns(), arrow.Array.Data) }

// chooseSplitters takes one row from each of many equal parts of the table, at a position that any
// rank can work out.
func (s *sorting) chooseSplitters(schema *arrow.Schema) error {
	size := s.g.Size()
	if size == 1 {
		return nil
	}
	count := int(min(s.GlobalRows, int64(max(min(samplesPerRank*size, mostSamples), 16*size))))
	position := func(sample int) int64 {
		part := Block.Run(s.GlobalRows, sample, count)
		return part.Start + int64(Scramble(uint64(sample))%uint64(part.Len()))
	}
	keySchema := arrow.NewSchema(each(s.keys, func(key SortKey) arrow.Field { return schema.Field(key.Column) }), nil)
	own := each(s.Batches, func(batch arrow.Record) arrow.Record {
		return columns.Batch(keySchema, int(batch.NumRows()), s.keyArrays(batch))
	})
	defer columns.Release(own)
	var refs []ref
	source, first := 0, s.Offset
	for sample := range count {
		at := position(sample)
		for ; source < len(own) && at >= first+own[source].NumRows(); source++ {
			first += own[source].NumRows()
		}
		if source < len(own) && at >= first {
			refs = append(refs, refTo(source, int(at-first)))
		}
	}
	var builder columns.Builder
	defer builder.Close()
	mine, err := take(&builder, own, refs)
	defer columns.Release(mine)
	if s.samples, err = Gather(s.g, s.call, err, keySchema, mine, exchange.ToAll, false); err != nil {
		return err
	}

	all, sorted := itemsIn(s.samples, nil), itemsIn(s.samples, nil)
	sorter := newSorter(each(s.samples, arraysOf), s.keys, func() error { return s.g.Poll(0) })
	sorter.scratch = make([]item, count)
	sorter.sort(sorted, 0, 0)
	for rank := 1; rank < size; rank++ {
		chosen := sorted[rank*count/size].ref
		sample, _ := slices.BinarySearchFunc(all, chosen, func(it item, r ref) int { return cmp.Compare(it.ref, r) })
		s.splitters = append(s.splitters, splitter{chosen, position(sample)})
	}
	slices.SortFunc(s.splitters, func(a, b splitter) int { return cmp.Compare(a.position, b.position) })
	return cmp.Or(sorter.err, checkDictionaries(slices.Concat(s.samples, own)))
}

// itemsIn appends an item for each row.
func itemsIn(batches []arrow.Record, items []item) []item {
	for source, batch := range batches {
		first := refTo(source, 0)
		for row := range ref(batch.NumRows()) {
			items = append(items, item{ref: first + row})
		}
	}
	return items
}

func checkDictionaries(batches []arrow.Record) error {
	for _, batch := range batches {
		if column := otherDictionary(batches[0], batch); column >= 0 {
			return fault.New(fault.Type, "sort needs one dictionary for all rows of the column %q; decode it first", batch.ColumnName(column))
		}
	}
	return nil
}

// newRouter sorts the splitters in among a chunk's rows. The rows leave in order, so that their
// receiver reads each batch from front to back, which saves more than sorting twice costs.
func (s *sorting) newRouter() router {
	var rows, items, scratch []item
	samples := each(s.samples, arraysOf)
	return func(c chunk, refs []ref, counts []int64) {
		rows, items = itemsIn(c.batches, rows[:0]), items[:0]
		done := 0
		for _, splitter := range s.splitters {
			before := int(min(max(splitter.position-s.Offset-int64(c.first), 0), int64(c.rows)))
			items = append(append(items, rows[done:before]...), item{ref: splitter.ref + refTo(len(c.batches), 0)})
			done = before
		}
		items = append(items, rows[done:]...)
		scratch = slices.Grow(scratch[:0], len(items))

		sorter := newSorter(append(each(c.batches, s.keyArrays), samples...), s.keys, func() error { return nil })
		sorter.scratch = scratch[:len(items)]
		sorter.sort(items, 0, 0)
		rank := 0
		refs = refs[:0]
		for _, it := range items {
			if it.ref.source() >= len(c.batches) {
				rank++
			} else {
				refs = append(refs, it.ref)
				counts[rank]++
			}
		}
	}
}

func (s *sorting) sortLocally(batches []arrow.Record, workers int) ([]arrow.Record, error) {
	rows := int(countRows(batches))
	var arena exchange.Arena
	defer arena.Free()
	items, scratch := exchange.Make[item](&arena, rows), exchange.Make[item](&arena, rows)
	if err := cmp.Or(arena.Err(), checkDictionaries(batches)); err != nil || rows == 0 {
		return nil, err
	}
	sorter := newSorter(each(batches, s.keyArrays), s.keys, func() error { return s.g.Poll(0) })
	sorter.scratch = scratch
	if sorter.sort(itemsIn(batches, items[:0]), 0, 0); sorter.err != nil {
		return nil, sorter.err
	}

	chunks := slices.Collect(slices.Chunk(items, chunkRows/2))
	sorted, senders := make([][]arrow.Record, len(chunks)), make([]sender, max(min(workers, len(chunks)), 1))
	err := s.g.Parallel(len(senders), len(chunks), func(worker, task int) (err error) {
		w := &senders[worker]
		w.refs = w.refs[:0]
		for _, it := range chunks[task] {
			w.refs = append(w.refs, it.ref)
		}
		sorted[task], err = take(&w.kept, batches, w.refs)
		return err
	})
	for i := range senders {
		senders[i].kept.Close()
	}
	return slices.Concat(sorted...), err
}
