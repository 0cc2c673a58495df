package keyed

import "rankwise/core/group"

// slabRows is the least number of rows that are partitioned at a time. Slabs keep the memory of a
// long input small; they grow with the number of keys, so that the time stays linear.
var slabRows = 2 << 20

// reduceLocally sorts this rank's rows into buckets, and merges repeated keys where that pays.
// Whichever way they go, the rows of a key are folded in their order.
func (p *plan) reduceLocally(parts []Part) (run, error) {
	var pending []piece
	for _, part := range parts {
		pending = append(pending, piece{Part: part, rows: int(part.Batch.NumRows())})
	}
	groups, condensed, err := p.condense(pending)
	if err != nil {
		return run{}, err
	}
	earlier := []run{groups}
	if condensed == countRows(pending) || condensed >= 2*groups.size().rows {
		_, pending = takeRows(pending, condensed)
	} else { // that gained little, and without it these rows may need no merging here at all
		groups.free()
		groups, earlier = run{}, nil
	}
	for len(pending) > 0 {
		var pieces []piece
		pieces, pending = takeRows(pending, max(slabRows, 2*groups.size().rows))
		slab, err := p.partition(pieces)
		if err != nil {
			groups.free()
			return run{}, err
		}
		if earlier == nil && len(pending) == 0 && p.g.Size() > 1 && p.hasFewRepeats(slab) {
			return slab, nil
		}
		merged, err := p.merge(append(earlier, slab))
		groups.free()
		slab.free()
		if err != nil {
			return run{}, err
		}
		groups, earlier = merged, []run{merged}
	}
	return groups, nil
}

func countRows(pieces []piece) (rows int) {
	for _, piece := range pieces {
		rows += piece.rows
	}
	return rows
}

// takeRows splits a list of pieces after so many rows.
func takeRows(pieces []piece, rows int) (taken, rest []piece) {
	for i, next := range pieces {
		if next.rows > rows {
			head := next
			head.rows = rows
			pieces[i].from, pieces[i].rows = next.from+rows, next.rows-rows
			return append(pieces[:i:i], head), pieces[i:]
		}
		rows -= next.rows
	}
	return pieces, nil
}

// hasFewRepeats merges the fullest bucket as a sample. A frequent key would be in it, and would
// flood its owner if its rows travelled unmerged.
func (p *plan) hasFewRepeats(r run) bool {
	var fullest run
	for b := range r.span().len() {
		if bucket := r.part(span{b, b + 1}); bucket.size().rows > fullest.size().rows {
			fullest = bucket
		}
	}
	if fullest.size().rows < blockRows {
		return false
	}
	sample, err := p.merge([]run{fullest})
	defer sample.free()
	return err == nil && 8*sample.size().rows >= 7*fullest.size().rows
}

// stepRows is the least work that is worth a thread, and the most between looks for an interrupt.
var stepRows = 64 << 10

// tasksFor is the number of threads to divide so many rows among.
func (p *plan) tasksFor(rows int) int { return max(min(p.Workers, rows/stepRows), 1) }

// A poller lets one worker notice an interrupt.
type poller struct {
	group    *group.Group
	worker   int
	unpolled int
}

func (p *poller) poll(rows int) error {
	if p.unpolled += rows; p.unpolled < stepRows {
		return nil
	}
	p.unpolled = 0
	return p.group.Poll(p.worker)
}
