// Package keyed reduces Arrow columns by key, across ranks.
//
// Each rank hashes its keys once and sorts its rows into buckets that fit the cache. The buckets go
// to their owners, which merge them one at a time, so a rank merges only its share of the keys.
// The owners' results are then gathered, or stay where they are. No step depends on timing, so the
// order of the keys and the bits of the totals are the same on every rank and in every run.
package keyed

import (
	"github.com/apache/arrow/go/v15/arrow"

	"rankwise/core/exchange"
	"rankwise/core/group"
	"rankwise/core/operator"
)

// AnyOwner lets the hash of each key pick the rank that reduces it.
const AnyOwner = -1

// A Part is rows whose first column is the key, a string or an integer, and whose other columns are
// values: bools, integers or floats.
type Part struct {
	Batch arrow.Record
	Owner int // the rank that reduces these rows, or AnyOwner
}

// Options must be the same on all ranks, but for Workers.
type Options struct {
	Ops      []operator.Op // one for each value column
	Target   exchange.Target
	Compress bool
	Workers  int // the most threads for this rank's local work; the result does not depend on it
}

// Reduce returns a row for each key, or nil on a rank that is not a target. Nulls among the values
// are skipped, and a null key is a key. Integer sums and products are 64 bits wide, and an error
// beyond that. Every rank passes at least one part, and all parts have one schema. It is collective.
func Reduce(g *group.Group, parts []Part, options Options) (arrow.Record, error) {
	p, err := newPlan(g, parts, options)
	if err != nil {
		return nil, err
	}
	r := &reduction{plan: p}
	defer func() { r.rows.free() }()

	r.rows, r.failure = p.reduceLocally(parts)
	if err := r.reduceAcrossRanks(); err != nil {
		return nil, err
	}
	if r.failure == nil {
		r.failure = p.checkOverflow(r.rows)
	}
	p.dropWorkingColumns()
	if err := r.deliver(); err != nil {
		return nil, err
	}

	var result arrow.Record
	if r.failure == nil && (p.Target == exchange.ToOwners || p.Target.Receivers(g).Has(g.Rank())) {
		result, r.failure = p.record(r.rows)
	}
	if err := p.agree(r.failure); err != nil {
		if result != nil {
			result.Release()
		}
		return nil, err
	}
	return result, nil
}

// A reduction is the rows that a rank holds between steps.
type reduction struct {
	*plan
	rows    run
	failure error // of a local step, on its way to the next agreement
}

// reduceAcrossRanks leaves the leader of each process with the merged buckets of its threads.
func (r *reduction) reduceAcrossRanks() error {
	siblings, leaders := exchange.Siblings(r.g), exchange.Leaders(r.g)
	if siblings.Size > 1 {
		all := r.allBuckets
		if err := r.mergeHop(r.hop(siblings, exchange.Only(siblings.First), all, all)); err != nil {
			return err
		}
	}
	if leaders.Size == 1 {
		return nil
	}
	mine := func(int) span { return r.ofProcess(siblings.First) }
	return r.mergeHop(r.hop(leaders, leaders, r.ofProcess, mine))
}

// deliver takes the merged buckets from the leaders to the targets.
func (r *reduction) deliver() error {
	siblings, leaders, all := exchange.Siblings(r.g), exchange.Leaders(r.g), r.allBuckets
	leader := exchange.Only(siblings.First)
	mine := func(int) span { return r.ofProcess(siblings.First) }
	var hops []hop
	switch {
	case r.g.Size() == 1:
	case r.Target == exchange.ToAll:
		if leaders.Size > 1 {
			hops = append(hops, r.hop(leaders, leaders, mine, r.ofProcess))
		}
		if siblings.Size > 1 {
			hops = append(hops, r.hop(leader, siblings, all, all))
		}
	case r.Target != exchange.ToOwners:
		hops = append(hops, r.hop(leaders, r.Target.Receivers(r.g), mine, r.ofProcess))
	case siblings.Size > 1:
		ofRank := func(rank int) span { return r.layout.owned(rank, 1) }
		hops = append(hops, r.hop(leader, siblings, ofRank, func(int) span { return ofRank(r.g.Rank()) }))
	}
	for _, h := range hops {
		delivered, err := r.route(r.rows, r.failure, h, false)
		if err != nil {
			return err
		}
		r.rows.free()
		r.rows = delivered.whole
	}
	return nil
}

func (r *reduction) allBuckets(int) span       { return span{0, r.layout.buckets()} }
func (r *reduction) ofProcess(leader int) span { return r.layout.owned(leader, r.g.Threads()) }

// hop is this rank's part when every sender sends to every receiver. The functions give the buckets
// that it sends to a peer, and those that it receives from one.
func (r *reduction) hop(senders, receivers exchange.Team, sent, received func(peer int) span) (h hop) {
	if senders.Has(r.g.Rank()) {
		h.sends = legs(receivers, sent)
	}
	if receivers.Has(r.g.Rank()) {
		h.receives = legs(senders, received)
	}
	return h
}

// mergeHop replaces the rank's rows by the merge of those it receives.
func (r *reduction) mergeHop(h hop) error {
	delivered, err := r.route(r.rows, r.failure, h, true)
	if err != nil {
		return err
	}
	defer delivered.whole.free()
	defer r.rows.free()
	if r.rows = (run{}); len(delivered.runs) > 0 {
		r.rows, r.failure = r.merge(delivered.runs)
	}
	return nil
}
