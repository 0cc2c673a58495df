package write

import (
	"github.com/apache/arrow/go/v15/arrow"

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
	before, total, err := exchange.PrefixSums(g, t.step("sections"), local, len(p.own))
	if err != nil {
		return nil, err
	}
	p.first, p.total = before[0], total[0]
	return p, nil
}

func (p *plan) rounds() int { return (p.total + p.g.Size() - 1) / p.g.Size() }

// take gives this rank's chunks of a round, and the rows of others that they are made of.
// Collective. After the first round it includes an agreement, which carries local.
func (p *plan) take(round int, local error) (chunks []chunk, received rows.Held, err error) {
	size, me := p.g.Size(), p.g.Rank()
	if size == 1 || p.total == size {
		return p.own[round], received, local
	}
	counts := make([]int, size) // of the rows that each rank receives
	var leaving []arrow.Record
	for rank := range size {
		switch i := round*size + rank - p.first; {
		case i < 0 || i >= len(p.own):
		case rank == me:
			chunks = p.own[i]
		default:
			for _, batch := range p.own[i].slices() {
				leaving, counts[rank] = append(leaving, batch), counts[rank]+int(batch.NumRows())
			}
		}
	}
	if counts, err = exchange.ReduceInts(p.g, p.text.step("round"), local, counts, exchange.Sum); err != nil {
		rows.Held{Batches: leaving}.Release()
		return nil, received, err
	}
	var wanted rows.Run
	for _, count := range counts[:me+1] {
		wanted = rows.Run{Start: wanted.Stop, Stop: wanted.Stop + int64(count)}
	}
	received, err = rows.Move(p.g, p.text.schema, leaving, func(int64) rows.Run { return wanted })
	if err == nil && len(received.Batches) > 0 {
		err = fault.Guard(func() error {
			chunks = p.text.rows(received.Batches)
			return nil
		})
	}
	return chunks, received, err
}

// slices gives the section's rows, one slice for each batch that they are in.
func (s section) slices() (batches []arrow.Record) {
	from := 0
	for i, c := range s {
		if i+1 == len(s) || s[i+1].from != c.to {
			batches, from = append(batches, c.batch.NewSlice(int64(s[from].from), int64(c.to))), i+1
		}
	}
	return batches
}
