// Package keyed reduces Arrow columns by key, across ranks.
//
// A row becomes 64-bit words: those of its key, and then the states of the measures. While keys are
// few, a rank folds its rows straight into one hash table. Otherwise it sorts them into buckets that
// fit the cache, and merges those only if that makes them fewer. The buckets go to the keys' owners,
// which merge them one at a time. The owners' results are then gathered, or stay where they are.
// No step depends on timing or on the number of workers, so the order of the keys and the bits of
// the totals are the same on every rank and in every run.
package keyed

import (
	"slices"

	"github.com/apache/arrow/go/v15/arrow"

	"rankwise/core/columns"
	"rankwise/core/exchange"
	"rankwise/core/group"
	"rankwise/core/rows"
)

// AnyOwner lets the hash of each key pick the rank that reduces it.
const AnyOwner = -1

// A Part is rows whose first columns are the key.
type Part struct {
	Batch arrow.Record
	Owner int // the rank that reduces these rows, or AnyOwner
}

// A Measure is a column of the result.
type Measure struct {
	Name   string `json:"name"`
	Column int    `json:"column"` // of the input; "size" has none
	// Op is the name of an operator, or "size", "count", "mean", "var" or "std".
	Op string `json:"op"`
}

// Options must be the same on all ranks, but for Workers.
type Options struct {
	Call     string // the name that users know the call by
	Keys     int    // the number of key columns; with none, the result has one row
	Measures []Measure
	Target   exchange.Target
	Compress bool
	OneBatch bool // the result is joined, as far as 32-bit offsets allow
	Workers  int  // the most threads for this rank's local work
}

// Up to this many rows on all ranks, the receivers merge them all, which saves an all-to-all.
var fewRows = 16 << 10

// Reduce returns the key columns and the measures, with a row for each key: at least one batch, or
// none on a rank that is not a target. Nulls among the values are skipped, and a null key is a key.
// Integer and decimal totals are exact, or an error. Every rank passes at least one part, and all
// parts have one schema. It is collective.
func Reduce(g *group.Group, parts []Part, options Options) (rows.Held, error) {
	p, err := newPlan(g, parts, options)
	if err != nil {
		return rows.Held{}, err
	}
	var result []arrow.Record
	runs, err := p.reduceLocally(parts)
	if p.isSmall() {
		result, err = p.reduceAtTarget(runs, err)
	} else {
		result, err = p.reduceAtOwners(runs, err)
	}
	if err == nil && len(result) == 0 && (p.Target == exchange.ToOwners || p.Target.Receivers(g).Has(g.Rank())) {
		result, err = p.emptyResult()
	}
	if err == nil && p.OneBatch && len(result) > 1 {
		several := result
		result, err = rows.Concat(several)
		columns.Release(several)
	}
	if p.Target == exchange.ToOwners {
		return rows.Locate(g, p.step(), err, result)
	}
	return rows.Whole(g, p.step(), err, result)
}

// isSmall reports whether the rows go straight to the target. They then make one bucket, so the keys
// come in the order in which they first appear.
func (p *plan) isSmall() bool { return p.Target != exchange.ToOwners && p.globalRows <= fewRows }

// The steps below take their runs over. Each is given the error of the step before, and spreads it.

func (p *plan) reduceAtTarget(runs []run, err error) ([]arrow.Record, error) {
	defer free(runs)
	mine := p.toBatches(runs, span{0, p.buckets()})
	defer columns.Release(mine)
	all, err := rows.Gather(p.g, p.step(), err, p.runSchema, mine, p.Target, p.Compress)
	defer columns.Release(all)
	if err != nil {
		return nil, err
	}
	return p.finish(p.fromBatches(all))
}

func (p *plan) reduceAtOwners(runs []run, err error) ([]arrow.Record, error) {
	// The threads of a process first combine in memory, each for some of the owners.
	if siblings := exchange.Siblings(p.g); 1 < siblings.Size && siblings.Size < p.g.Size() {
		var combined []run
		err = p.send(runs, err, func(owner int) int { return siblings.First + owner%siblings.Size }, func(arrived []run) (err error) {
			combined, err = p.merge(arrived)
			return err
		})
		runs = combined
	}
	var own []arrow.Record
	err = p.send(runs, err, func(owner int) int { return owner }, func(arrived []run) (err error) {
		own, err = p.finish(arrived)
		return err
	})
	if p.Target == exchange.ToOwners {
		return own, err
	}
	defer columns.Release(own)
	return rows.Gather(p.g, p.step(), err, p.result, own, p.Target, p.Compress)
}

// send sends each owner's buckets to a rank, and lends the runs that arrive to use, in rank order.
func (p *plan) send(runs []run, err error, rankFor func(owner int) int, use func(arrived []run) error) error {
	defer free(runs)
	parts := make([][]arrow.Record, p.g.Size())
	for owner := range parts {
		batches := p.toBatches(runs, span{owner * p.perOwner, (owner + 1) * p.perOwner})
		parts[rankFor(owner)] = append(parts[rankFor(owner)], batches...)
	}
	defer columns.Release(slices.Concat(parts...))
	bySender, err := rows.Exchange(p.g, p.step(), err, p.runSchema, parts, p.Compress)
	if err != nil {
		return err
	}
	arrived := slices.Concat(bySender...)
	defer columns.Release(arrived)
	return use(p.fromBatches(arrived))
}
