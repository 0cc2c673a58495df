package write

import (
	"slices"

	"github.com/apache/arrow/go/v15/arrow"

	"rankwise/core/columns"
	"rankwise/core/exchange"
	"rankwise/core/fault"
	"rankwise/core/group"
	"rankwise/core/rows"
)

// A section is the chunks that one rank formats in one round.
type section []chunk

// A plan numbers the sections of all ranks in the file's order. Of P ranks, rank n mod P formats
// section n, in round n / P. Every rank has at least one, so the rows of a small table stay put.
type plan struct {
	g     *group.Group
	text  *text
	own   []section
	first int // the number of own[0]
	total int
	// measured means that the sections stay where they are instead: see writeMeasured.
	measured bool
}

// newPlan is collective.
func newPlan(g *group.Group, t *text, chunks []chunk, local error) (*plan, error) {
	p := &plan{g: g, text: t}
	most, start, bound := chunkBytes*max(8, 4*t.Threads), 0, 0
	for i, c := range chunks {
		if bound += c.bound; bound > most && i > start {
			p.own, start, bound = append(p.own, chunks[start:i]), i, c.bound
		}
	}
	p.own = append(p.own, chunks[start:])
	before, total, err := exchange.PrefixSums(g, t.step("sections"), local, len(p.own), savedByMeasuring(chunks))
	if err != nil {
		return nil, err
	}
	p.first, p.total = before[0], total[0]
	p.measured = total[1] > 0 && g.Size() > 1 && p.total > g.Size() && codecOf(t.File) == plain
	return p, nil
}

func (p *plan) rounds() int { return (p.total + p.g.Size() - 1) / p.g.Size() }

// sends reports whether this rank holds its own section of a round, and a neighbour's too.
func (p *plan) sends(round int) bool {
	i := round*p.g.Size() + p.g.Rank() - p.first
	return p.g.Size() > 1 && len(p.own) > 1 && 0 <= i && i < len(p.own)
}

// take gives this rank's chunks of a round, and the rows of others that they are made of.
// Collective. After the first round it includes an agreement, which carries local.
func (p *plan) take(round int, local error) (chunks []chunk, received []arrow.Record, err error) {
	size, me := p.g.Size(), p.g.Rank()
	if size == 1 || p.total == size {
		return p.own[round], nil, local
	}
	leaving := make([][]arrow.Record, size)
	defer func() { columns.Release(slices.Concat(leaving...)) }()
	for rank := range size {
		switch i := round*size + rank - p.first; {
		case i < 0 || i >= len(p.own) || local != nil:
		case rank == me:
			chunks = p.own[i]
		default:
			leaving[rank], local = p.own[i].rows()
		}
	}
	bySender, err := rows.Exchange(p.g, p.text.step("round"), local, p.text.schema, leaving, false)
	if received = slices.Concat(bySender...); len(received) > 0 {
		err = fault.Guard(func() error {
			chunks = p.text.rows(received)
			return nil
		})
	}
	return chunks, received, err
}

// rows gives the section's part of each batch that it is in.
func (s section) rows() (batches []arrow.Record, err error) {
	from := 0
	for i, c := range s {
		if i+1 < len(s) && s[i+1].from == c.to {
			continue
		}
		slice := c.batch.NewSlice(int64(s[from].from), int64(c.to))
		trimmed, err := rows.TrimDictionaries(slice)
		if slice.Release(); err != nil {
			return batches, err
		}
		batches, from = append(batches, trimmed), i+1
	}
	return batches, nil
}
