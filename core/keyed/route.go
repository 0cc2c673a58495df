package keyed

import (
	"slices"

	"rankwise/core/exchange"
	"rankwise/core/mem"
)

// A leg is a range of buckets on its way to or from a peer.
type leg struct {
	peer    int
	buckets span
}

// legs has one leg for each member of the team.
func legs(team exchange.Team, buckets func(rank int) span) []leg {
	list := make([]leg, team.Size)
	for i := range list {
		list[i] = leg{team.Rank(i), buckets(team.Rank(i))}
	}
	return list
}

// A hop is what one rank sends and receives in one step of the reduction.
type hop struct{ sends, receives []leg }

// A delivery is what came of a hop: a run for each leg, and all of them end to end.
type delivery struct {
	runs  []run
	whole run
}

// route sends the buckets of r. It is collective, and reports a failure of an earlier local step.
// With borrow, the rank's own leg stays in r, and the delivery's whole is only good for freeing.
func (p *plan) route(r run, failure error, h hop, borrow bool) (delivery, error) {
	isBorrowed := func(l leg) bool { return borrow && l.peer == p.g.Rank() }
	var scratch exchange.Arena
	defer scratch.Free()
	link := exchange.NewLink(p.g, p.Compress, &scratch)

	// First the bounds of the buckets, as they are in the sender's columns.
	count := len(r.bounds)
	for _, l := range h.receives {
		count += l.buckets.len() + 1
	}
	bounds := exchange.Make[extent](&scratch, count)
	if err := p.agree(failure, scratch.Err()); err != nil {
		return delivery{}, err
	}
	n := copy(bounds, r.bounds)
	r.bounds, bounds = bounds[:n], bounds[n:]
	var sends, receives exchange.Messages
	for _, l := range h.sends {
		sends.Add(l.peer, mem.BytesOf(r.part(l.buckets).bounds))
	}
	runs := make([]run, len(h.receives))
	for i, l := range h.receives {
		runs[i], bounds = run{first: l.buckets.from, bounds: bounds[:l.buckets.len()+1]}, bounds[l.buckets.len()+1:]
		receives.Add(l.peer, mem.BytesOf(runs[i].bounds))
	}
	if err := p.g.Exchange(sends, receives); err != nil {
		return delivery{}, err
	}

	// Then the rows.
	joined := []extent{{}}
	for i, l := range h.receives {
		if !isBorrowed(l) {
			shift := joined[len(joined)-1].minus(runs[i].bounds[0])
			for _, bound := range runs[i].bounds[1:] {
				joined = append(joined, bound.plus(shift))
			}
		}
	}
	whole, err := newRun(p.form, joined[len(joined)-1])
	if err := p.agree(err); err != nil {
		whole.free()
		return delivery{}, err
	}
	whole.bounds = joined
	sends, receives = sends[:0], receives[:0]
	for _, l := range h.sends {
		if !isBorrowed(l) {
			p.addColumns(&sends, l.peer, r.part(l.buckets))
		}
	}
	next := 0
	for i, l := range h.receives {
		if isBorrowed(l) {
			runs[i] = r.part(l.buckets)
			runs[i].bounds = slices.Clone(runs[i].bounds) // out of the scratch memory
			continue
		}
		runs[i] = whole.part(span{next, next + l.buckets.len()})
		runs[i].first, next = l.buckets.from, next+l.buckets.len()
		p.addColumns(&receives, l.peer, runs[i])
	}
	if err := link.Exchange(sends, receives); err != nil {
		whole.free()
		return delivery{}, err
	}
	return delivery{runs, whole}, nil
}

func (p *plan) addColumns(messages *exchange.Messages, peer int, r run) {
	from, to := r.bounds[0], r.bounds[len(r.bounds)-1]
	if p.form.tags {
		messages.Add(peer, mem.BytesOf(r.tags[from.rows:to.rows]))
	}
	if p.form.text {
		messages.Add(peer, mem.BytesOf(r.lengths[from.rows:to.rows]))
		messages.Add(peer, r.text[from.bytes:to.bytes])
	}
	for _, words := range r.lanes[:p.form.lanes] {
		messages.Add(peer, mem.BytesOf(words[from.rows:to.rows]))
	}
}
