package rows

import (
	"github.com/apache/arrow/go/v15/arrow"

	"rankwise/core/group"
)

// roundBytes is about how much of its batches a rank sends from before it frees them.
var roundBytes = 64 << 20

// Held is one rank's run of a table.
type Held struct {
	Batches    []arrow.Record // none is empty
	Offset     int64          // the global index of the first row
	GlobalRows int64
}

// Release gives up the batches.
func (h Held) Release() { release(h.Batches) }

// Move gives each rank the run of rows that it wants. Collective.
//
// The table is all ranks' batches in rank order, and all must have the given schema. Runs may
// overlap, and are cut to the table. Rows that a rank already has are slices of its batches; only
// the others travel. Move takes the batches over, even if it fails, and releases them as they leave.
func Move(g *group.Group, schema *arrow.Schema, batches []arrow.Record, want func(total int64) Run) (Held, error) {
	m := mover{g: g, schema: schema, unsent: batches, arrived: make([][]arrow.Record, g.Size())}
	defer m.close()
	has, err := currentRuns(g, batches)
	if err != nil {
		return Held{}, err
	}
	total := has[len(has)-1].Stop
	m.wants, err = group.ShareValue(g, group.Call{Name: "balance: runs"}, nil, want(total).within(Run{0, total}))
	if err != nil {
		return Held{}, err
	}

	m.first = has[g.Rank()].Start
	for more := anyRowMoves(has, m.wants); more; {
		if more, err = m.round(); err != nil {
			return Held{}, err
		}
	}
	m.retire(len(m.unsent))

	held := Held{Offset: m.wants[g.Rank()].Start, GlobalRows: total}
	for _, batches := range m.arrived {
		held.Batches = append(held.Batches, batches...)
	}
	m.arrived = nil
	return held, nil
}

// currentRuns finds which rows each rank has now.
func currentRuns(g *group.Group, batches []arrow.Record) ([]Run, error) {
	counts, err := group.ShareValue(g, group.Call{Name: "balance: rows"}, nil, countRows(batches))
	if err != nil {
		return nil, err
	}
	runs := make([]Run, len(counts))
	var start int64
	for rank, count := range counts {
		runs[rank] = Run{start, start + count}
		start += count
	}
	return runs, nil
}

func anyRowMoves(has, wants []Run) bool {
	for rank, want := range wants {
		if want.within(has[rank]).Len() < want.Len() {
			return true
		}
	}
	return false
}

type mover struct {
	g       *group.Group
	schema  *arrow.Schema
	wants   []Run
	unsent  []arrow.Record
	first   int64            // the global row at which unsent begins
	arrived [][]arrow.Record // the result so far, by the rank that had it
}

// round sends from the next few batches, and reports whether any rank has batches left.
func (m *mover) round() (more bool, err error) {
	count := m.batchesInRound()
	var post post
	defer post.close()
	if more, err = post.exchange(m.g, m.unsent[:count], m.first, m.wants, count < len(m.unsent)); err != nil {
		return false, err
	}
	for sender, parcel := range post.received {
		m.arrived[sender] = append(m.arrived[sender], parcel.unpack(m.schema)...)
	}
	m.retire(count)
	return more, nil
}

func (m *mover) batchesInRound() int {
	first, size := m.first, 0
	for count, batch := range m.unsent {
		if size >= roundBytes {
			return count
		}
		if m.othersWant(Run{first, first + batch.NumRows()}) {
			size += bufferBytes(batch)
		}
		first += batch.NumRows()
	}
	return len(m.unsent)
}

func (m *mover) othersWant(rows Run) bool {
	for rank, want := range m.wants {
		if rank != m.g.Rank() && want.within(rows).Len() > 0 {
			return true
		}
	}
	return false
}

// retire keeps what this rank wants of its next batches, and lets the rest go.
func (m *mover) retire(count int) {
	me := m.g.Rank()
	for _, batch := range m.unsent[:count] {
		rows := Run{m.first, m.first + batch.NumRows()}
		switch kept := m.wants[me].within(rows); {
		case kept.Len() == 0:
			batch.Release()
		case kept == rows:
			m.arrived[me] = append(m.arrived[me], batch)
		default:
			m.arrived[me] = append(m.arrived[me], batch.NewSlice(kept.Start-rows.Start, kept.Stop-rows.Start))
			batch.Release()
		}
		m.first = rows.Stop
	}
	m.unsent = m.unsent[count:]
}

func (m *mover) close() {
	release(m.unsent)
	for _, batches := range m.arrived {
		release(batches)
	}
}

// bufferBytes is a rough size, good enough to pace the rounds.
func bufferBytes(batch arrow.Record) (size int) {
	for _, column := range batch.Columns() {
		for _, buffer := range column.Data().Buffers() {
			if buffer != nil {
				size += buffer.Len()
			}
		}
	}
	return size
}

func countRows(batches []arrow.Record) (rows int64) {
	for _, batch := range batches {
		rows += batch.NumRows()
	}
	return rows
}

func release(batches []arrow.Record) {
	for _, batch := range batches {
		batch.Release()
	}
}
