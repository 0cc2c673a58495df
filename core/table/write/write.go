// Package write puts all ranks' rows into one delimited text file, in rank order.
//
// Where text goes is known only once all the text before it has been made. So the table is written
// from the front, in rounds: each rank takes the next few megabytes of rows, from whichever rank
// holds them, and formats them; a prefix sum of the sizes then gives it its place. Nothing is
// formatted or compressed twice, and no rank holds more than one round of text. A table of long
// strings takes a shorter way, in measure.go.
package write

import (
	"cmp"

	"github.com/apache/arrow/go/v15/arrow"

	"rankwise/core/columns"
	"rankwise/core/exchange"
	"rankwise/core/fault"
	"rankwise/core/files"
	"rankwise/core/group"
)

// Table writes each rank's batches, which have one schema on all ranks, to options.File.
// Collective. If it fails, the file is as it was.
func Table(g *group.Group, schema *arrow.Schema, batches []arrow.Record, options Options) error {
	if err := g.Agree(options.call(schema), options.check(schema)); err != nil {
		return err
	}
	file := &target{Options: options, g: g}
	defer file.close()
	w := &writer{g: g, file: file, workers: newWorkers(g, options.Threads, file)}
	defer w.workers.release()

	err := w.writeRows(schema, batches)
	if err == nil {
		// Only rank 0 can tell from here on whether there is anything to undo.
		if w.written = false; g.Rank() == 0 {
			if err = file.publish(w.end); err == nil {
				return g.Agree(options.step("done"), nil)
			}
		}
		if err = g.Agree(options.step("done"), err); err == nil {
			return nil
		}
	}
	file.undo(w.written)
	// No rank may look at the file before it is restored. On a broken channel this returns at once.
	_ = g.Agree(options.step("undo"), nil)
	return err
}

type writer struct {
	g       *group.Group
	file    *target
	workers *workers
	text    *text
	end     int64 // of the text that has a place, on all ranks
	written bool  // this rank may have written what is not published
}

// writeRows does all but publish the file.
func (w *writer) writeRows(schema *arrow.Schema, batches []arrow.Record) error {
	if err := w.file.open(schema); err != nil {
		return err
	}
	w.text, w.end = newText(schema, w.file.Options, w.file.Before), w.file.Start
	bareName, err := w.text.bareName(w.g, batches)
	if err != nil {
		return err
	}
	var opening, own []chunk
	// Invalid Arrow data can panic, and must still end in the agreement that the others wait in.
	err = fault.Guard(func() error {
		if own = w.text.rows(batches); w.g.Rank() == 0 {
			opening = w.text.opening(bareName)
		}
		return cmp.Or(w.workers.check(opening), w.workers.check(own))
	})
	plan, err := newPlan(w.g, w.text, own, err)
	if err != nil {
		return err
	}
	if plan.measured {
		err = w.writeMeasured(opening, plan.own)
	} else {
		err = w.writeInRounds(opening, plan)
	}
	if fault.IsShared(err) {
		return err
	}
	if err == nil {
		w.written = true
		err = cmp.Or(w.workers.advance(nil), w.file.flush())
	}
	// From here on rank 0 may publish, so it alone may undo; unless it has already done so.
	if err == nil && w.file.Append && files.Unfinished(w.file.file) {
		w.written = false
	}
	return w.g.Agree(w.file.step("written"), err)
}

// writeInRounds leaves the last outputs placed but unwritten. Its error is for the next agreement
// unless it is shared.
func (w *writer) writeInRounds(opening []chunk, plan *plan) (err error) {
	for round := range plan.rounds() {
		// A rank that keeps its section has only to wait while others fetch theirs, so it writes
		// meanwhile. An append may not until an agreement has shown the space to be reserved.
		wait := func() error { return nil }
		if plan.sends(round) && !w.file.Append {
			wait = w.workers.writeInBackground()
		}
		chunks, received, failure := plan.take(round, err)
		if err = w.format(opening, chunks, received, cmp.Or(failure, wait())); fault.IsShared(err) {
			return err
		}
		opening = nil
	}
	if w.file.Append {
		return w.g.Agree(w.file.step("reserved"), err)
	}
	return err
}

// format makes this rank's text of one round, and gives it its place. Its error is for the next
// agreement unless it is shared.
func (w *writer) format(opening, chunks []chunk, received []arrow.Record, err error) error {
	defer columns.Release(received)
	if fault.IsShared(err) {
		return err
	}
	if err == nil {
		w.written = w.end > w.file.Start
		err = w.workers.advance(append(opening, chunks...))
	}
	before, total, err := exchange.PrefixSums(w.g, w.file.step("sizes"), err, w.workers.size())
	if err != nil {
		return err
	}
	w.workers.place(w.end + int64(before[0]))
	w.end += int64(total[0])
	return w.file.reserve(w.end)
}
