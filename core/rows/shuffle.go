package rows

import (
	"cmp"
	"slices"

	"github.com/apache/arrow/go/v15/arrow"

	"rankwise/core/columns"
	"rankwise/core/fault"
	"rankwise/core/group"
	"rankwise/core/mem"
)

// chunkRows rows are sorted by destination at a time; one column of them fits the cache.
var chunkRows = 64 << 10

// A Table is one rank's rows of a table. The caller keeps its own references to the batches.
type Table struct {
	Schema   *arrow.Schema
	Batches  []arrow.Record
	Compress bool // what travels; the same on all ranks
	Workers  int  // the most threads for this rank's local work; no result depends on it
}

// Shuffle sends each row to the owner of its key, which is the given columns. Rows arrive by
// sender, in their order. Collective.
func Shuffle(g *group.Group, table Table, keys []int) (Held, error) {
	call := callOn("shuffle", table.Schema, group.Ints("key columns", keys...))
	if err := g.Agree(call, checkKeys(table.Schema, keys)); err != nil {
		return Held{}, err
	}
	batches, err := route(g, call, table, func() router {
		var hasher Hasher
		return byDestination(func(c chunk, ranks []uint32) { hasher.owners(c.batches, keys, g.Size(), ranks) })
	})
	return Locate(g, call, err, batches)
}

// ShuffleTo is Shuffle with a rank given for each row.
func ShuffleTo(g *group.Group, table Table, to []int64) (Held, error) {
	var err error
	if count := countRows(table.Batches); int64(len(to)) != count {
		err = fault.New(fault.Value, "to has %d entries for %d rows; it needs a rank for each row", len(to), count)
	} else if row := slices.IndexFunc(to, func(rank int64) bool { return rank < 0 || rank >= int64(g.Size()) }); row >= 0 {
		err = fault.New(fault.Value, "to[%d] is %d, which is not a rank; it must be from 0 to %d", row, to[row], g.Size()-1)
	}
	call := callOn("shuffle", table.Schema, group.Text("to", "given"))
	if err := g.Agree(call, err); err != nil {
		return Held{}, err
	}
	batches, err := route(g, call, table, func() router {
		return byDestination(func(c chunk, ranks []uint32) { columns.Convert(ranks, to[c.first:]) })
	})
	return Locate(g, call, err, batches)
}

// Owners returns a uint32 for each row: the rank, of so many, that Shuffle would send it to. Local.
func Owners(table Table, keys []int, ranks int) (*mem.Block, error) {
	if err := checkKeys(table.Schema, keys); err != nil {
		return nil, err
	}
	block, err := mem.Alloc(4 * int(countRows(table.Batches)))
	if err == nil {
		new(Hasher).owners(table.Batches, keys, ranks, mem.As[uint32](block.Bytes))
	}
	return block, err
}

func (h *Hasher) owners(batches []arrow.Record, keys []int, size int, ranks []uint32) {
	var hashes [BlockRows]uint64
	for _, batch := range batches {
		arrays := each(keys, func(column int) arrow.ArrayData { return batch.Column(column).Data() })
		for from, rows := 0, int(batch.NumRows()); from < rows; from += BlockRows {
			block := hashes[:min(BlockRows, rows-from)]
			h.Hash(arrays, from, block)
			for i, hash := range block {
				ranks[i] = Owner(hash, size)
			}
			ranks = ranks[len(block):]
		}
	}
}

func checkKeys(schema *arrow.Schema, keys []int) (err error) {
	if len(keys) == 0 {
		return fault.New(fault.Value, "a key needs at least one column")
	}
	for _, column := range keys {
		if column < 0 || column >= schema.NumFields() {
			return fault.New(fault.Index, "there is no column %d among %d", column, schema.NumFields())
		}
		err = cmp.Or(err, CheckKey(schema.Field(column)))
	}
	return err
}

// A chunk is consecutive rows, in batches that have the same dictionaries.
type chunk struct {
	batches     []arrow.Record
	first, rows int
	bytes       int // roughly
}

// A router lists a chunk's rows in the order of their destinations, and counts them by destination.
type router func(c chunk, refs []ref, counts []int64)

func byDestination(destinations func(c chunk, ranks []uint32)) router {
	var ranks []uint32
	return func(c chunk, refs []ref, counts []int64) {
		ranks = slices.Grow(ranks[:0], c.rows)[:c.rows]
		destinations(c, ranks)
		if len(counts) <= fewRanks {
			listByRank(c, ranks, refs, counts)
			return
		}
		for _, rank := range ranks {
			counts[rank]++
		}
		next := make([]int64, len(counts))
		for rank := 1; rank < len(next); rank++ {
			next[rank] = next[rank-1] + counts[rank-1]
		}
		rest := ranks
		for source, batch := range c.batches {
			first := refTo(source, 0)
			for row, rank := range rest[:batch.NumRows()] {
				refs[next[rank]] = first + ref(row)
				next[rank]++
			}
			rest = rest[batch.NumRows():]
		}
	}
}

// With up to fewRanks, a pass for each is faster than counters, whose updates wait for each other.
const fewRanks = 3

func listByRank(c chunk, ranks []uint32, refs []ref, counts []int64) {
	n := 0
	for wanted := range uint32(len(counts)) {
		start, rest := n, ranks
		for source, batch := range c.batches {
			first := refTo(source, 0)
			for row, rank := range rest[:batch.NumRows()] {
				if n == len(refs) {
					break
				}
				refs[n] = first + ref(row)
				n += int((uint64(rank^wanted) - 1) >> 63) // no branch, which would be a coin toss
			}
			rest = rest[batch.NumRows():]
		}
		counts[wanted] = int64(n - start)
	}
}

// cut slices and groups batches into chunks of at most so many rows.
func cut(batches []arrow.Record, most int) (chunks []chunk) {
	first := 0
	for _, batch := range batches {
		rows, bytes := int(batch.NumRows()), bufferBytes(batch)
		for from := 0; from < rows; {
			n := len(chunks)
			if n == 0 || chunks[n-1].rows == most || from == 0 && otherDictionary(chunks[n-1].batches[0], batch) >= 0 {
				chunks = append(chunks, chunk{first: first})
			}
			last := &chunks[len(chunks)-1]
			count := min(rows-from, most-last.rows)
			last.batches = append(last.batches, batch.NewSlice(int64(from), int64(from+count)))
			last.rows, last.bytes = last.rows+count, last.bytes+bytes/rows*count
			from, first = from+count, first+count
		}
	}
	return chunks
}

// A sender is one worker's means to make the parts of chunks.
type sender struct {
	router     router
	refs       []ref
	kept, sent columns.Builder // apart, so that the rows that leave are freed
}

// route sends every row where a router says, and returns the rows that arrive. Errors are as in
// Exchange. newRouter is called once for each worker.
func route(g *group.Group, call group.Call, table Table, newRouter func() router) ([]arrow.Record, error) {
	if g.Size() == 1 {
		return slice(table.Batches, 0, Run{0, countRows(table.Batches)}), nil
	}
	all := cut(table.Batches, max(chunkRows, chunkRows/64*g.Size())) // with many ranks, parts must not be tiny
	senders := make([]sender, max(min(table.Workers, len(all)), 1))
	defer func() {
		for _, c := range all {
			columns.Release(c.batches)
		}
		for i := range senders {
			senders[i].kept.Close()
			senders[i].sent.Close()
		}
	}()
	chunks := all
	return inRounds(g, call, table.Schema, table.Compress, each(chunks, func(c chunk) int { return c.bytes }), func(count int) ([][]arrow.Record, error) {
		made := make([][][]arrow.Record, count)
		err := g.Parallel(len(senders), count, func(worker, task int) (err error) {
			s := &senders[worker]
			if s.router == nil {
				s.router = newRouter()
			}
			made[task], err = s.split(chunks[task], g.Rank(), g.Size())
			return err
		})
		chunks = chunks[count:]
		parts := make([][]arrow.Record, g.Size())
		for _, ofChunk := range made {
			for rank, batches := range ofChunk {
				parts[rank] = append(parts[rank], batches...)
			}
		}
		return parts, err
	})
}

// split makes a chunk's part for each rank.
func (s *sender) split(c chunk, me, size int) ([][]arrow.Record, error) {
	s.refs = slices.Grow(s.refs[:0], c.rows)[:c.rows]
	counts, parts := make([]int64, size), make([][]arrow.Record, size)
	s.router(c, s.refs, counts)
	var start int64
	for _, count := range counts[:me] {
		start += count
	}
	var err error
	if parts[me], err = take(&s.kept, c.batches, s.refs[start:start+counts[me]]); err != nil {
		return nil, err
	}
	leaving, err := take(&s.sent, c.batches, slices.Delete(s.refs, int(start), int(start+counts[me])))
	defer columns.Release(leaving)
	start = 0
	for rank, count := range counts {
		if rank != me {
			parts[rank], start = slice(leaving, 0, Run{start, start + count}), start+count
		}
	}
	return parts, err
}
