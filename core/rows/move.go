package rows

import (
	"encoding/binary"
	"slices"

	"github.com/apache/arrow/go/v15/arrow"

	"rankwise/core/columns"
	"rankwise/core/exchange"
	"rankwise/core/fault"
	"rankwise/core/group"
)

// roundBytes is about how much a rank sends before it frees what it sent from.
var roundBytes = 64 << 20

// Held is one rank's run of a table.
type Held struct {
	Batches    []arrow.Record // Move and Shuffle give no empty ones
	Offset     int64          // the global index of the first row
	GlobalRows int64
}

// Release gives up the batches.
func (h Held) Release() { columns.Release(h.Batches) }

// Locate finds where this rank's batches lie in the table of all ranks', and spreads local, the
// error of an earlier step. Collective. It takes the batches over, even if it fails.
func Locate(g *group.Group, call group.Call, local error, batches []arrow.Record) (Held, error) {
	var before, total []int
	err := local
	if !fault.IsShared(local) {
		before, total, err = exchange.PrefixSums(g, call, local, int(countRows(batches)))
	}
	if err != nil {
		columns.Release(batches)
		return Held{}, err
	}
	return Held{batches, int64(before[0]), int64(total[0])}, nil
}

// Whole is Locate for ranks that hold all of a table, or none of it.
func Whole(g *group.Group, call group.Call, local error, batches []arrow.Record) (Held, error) {
	err := local
	if !fault.IsShared(local) {
		err = g.Agree(call, local)
	}
	if err != nil {
		columns.Release(batches)
		return Held{}, err
	}
	return Held{Batches: batches, GlobalRows: countRows(batches)}, nil
}

// Move gives each rank the run of rows that it wants. Collective.
//
// The table is all ranks' batches in rank order, and all must have the given schema. Runs may
// overlap, and are cut to the table. Rows that a rank already has are slices of its batches; only
// the others travel. Move takes the batches over, even if it fails, and releases them as they leave.
func Move(g *group.Group, schema *arrow.Schema, batches []arrow.Record, want func(total int64) Run) (Held, error) {
	defer func() { columns.Release(batches) }()
	has, wants, err := shareRuns(g, countRows(batches), want)
	if err != nil {
		return Held{}, err
	}
	me := g.Rank()
	held := Held{Offset: wants[me].Start, GlobalRows: has[len(has)-1].Stop}
	first := has[me].Start
	if !anyRowMoves(has, wants) {
		held.Batches = slice(batches, first, wants[me])
		return held, nil
	}

	sizes, start := make([]int, len(batches)), first
	for i, batch := range batches {
		rows := Run{start, start + batch.NumRows()}
		wanted := func(want Run) bool { return want.within(rows).Len() > 0 }
		if slices.ContainsFunc(wants[:me], wanted) || slices.ContainsFunc(wants[me+1:], wanted) {
			sizes[i] = bufferBytes(batch)
		}
		start = rows.Stop
	}
	call := group.Call{Name: "balance: rows"}
	held.Batches, err = inRounds(g, call, schema, false, sizes, func(count int) ([][]arrow.Record, error) {
		parts := make([][]arrow.Record, len(wants))
		for rank, want := range wants {
			if rank > 0 && want == wants[rank-1] { // they then share a message
				parts[rank] = retained(slices.Clone(parts[rank-1]))
			} else {
				parts[rank] = slice(batches[:count], first, want)
			}
		}
		first += countRows(batches[:count])
		columns.Release(batches[:count])
		batches = batches[count:]
		return parts, nil
	})
	if err = g.Agree(call, err); err != nil {
		held.Release()
		return Held{}, err
	}
	return held, nil
}

// inRounds sends a rank's data about roundBytes at a time, and returns what arrives, by sender and
// in order. The data is items of the given sizes, and next gives up the parts for so many more of
// them. Errors are as in Exchange.
func inRounds(g *group.Group, call group.Call, schema *arrow.Schema, compress bool, sizes []int, next func(count int) ([][]arrow.Record, error)) ([]arrow.Record, error) {
	var counts []int
	filled := roundBytes
	for _, size := range sizes {
		if filled >= roundBytes {
			counts, filled = append(counts, 0), 0
		}
		counts[len(counts)-1]++
		filled += size
	}
	rounds, err := exchange.ReduceInts(g, call, nil, []int{len(counts)}, exchange.Max)
	if err != nil {
		return nil, err
	}
	arrived := make([][]arrow.Record, g.Size())
	for round := range rounds[0] {
		var parts, received [][]arrow.Record
		if round < len(counts) && err == nil {
			parts, err = next(counts[round])
		}
		received, err = Exchange(g, call, err, schema, parts, compress)
		columns.Release(slices.Concat(parts...))
		for sender, batches := range received {
			arrived[sender] = append(arrived[sender], batches...)
		}
	}
	return slices.Concat(arrived...), err
}

// shareRuns finds which rows each rank has, and which it wants.
func shareRuns(g *group.Group, count int64, want func(total int64) Run) (has, wants []Run, err error) {
	counts, err := exchange.AllgatherInt(g, group.Call{Name: "balance: counts"}, nil, int(count))
	if err != nil {
		return nil, nil, err
	}
	var total int64
	for _, count := range counts {
		has = append(has, Run{total, total + int64(count)})
		total += int64(count)
	}
	mine := want(total).within(Run{0, total})
	payloads, err := g.Share(group.Call{Name: "balance: runs"}, nil, binary.AppendVarint(binary.AppendVarint(nil, mine.Start), mine.Stop))
	for _, payload := range payloads {
		start, n := binary.Varint(payload)
		stop, _ := binary.Varint(payload[n:])
		wants = append(wants, Run{start, stop})
	}
	return has, wants, err
}

func anyRowMoves(has, wants []Run) bool {
	for rank, want := range wants {
		if want.within(has[rank]).Len() < want.Len() {
			return true
		}
	}
	return false
}

// slice returns new references to a run of the rows of batches that begin at row first.
func slice(batches []arrow.Record, first int64, run Run) (parts []arrow.Record) {
	for _, batch := range batches {
		rows := Run{first, first + batch.NumRows()}
		switch part := run.within(rows); {
		case part.Len() == 0:
		case part == rows:
			batch.Retain()
			parts = append(parts, batch)
		default:
			parts = append(parts, batch.NewSlice(part.Start-first, part.Stop-first))
		}
		first = rows.Stop
	}
	return parts
}

// bufferBytes is a rough size, good enough to pace the rounds.
func bufferBytes(batch arrow.Record) (size int) {
	var add func(data arrow.ArrayData)
	add = func(data arrow.ArrayData) {
		for i := range data.Buffers() {
			size += len(columns.Bytes(data, i))
		}
		for _, child := range data.Children() {
			add(child)
		}
	}
	for _, column := range batch.Columns() {
		add(column.Data())
	}
	return size
}

func countRows(batches []arrow.Record) (rows int64) {
	for _, batch := range batches {
		rows += batch.NumRows()
	}
	return rows
}
