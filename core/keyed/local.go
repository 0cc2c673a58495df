package keyed

import (
	"slices"

	"rankwise/core/columns"
	"rankwise/core/exchange"
)

var (
	// The input is worked on in slabs of up to this many rows, whatever the number of workers.
	slabRows = 4 << 20
	// With up to this many keys, one table is faster than sorting the rows into buckets.
	fewKeys = 256 << 10
	// If hardly any of this many rows repeat a key, the keys will not turn out to be few.
	trialRows = 16 << 10
)

// fewKeysText is the most text that such a table holds.
const fewKeysText = 16 << 20

// reduceLocally sorts this rank's rows into buckets, and merges repeated keys where that pays.
// Whichever way they go, the rows of a key are folded in their order.
func (p *plan) reduceLocally(parts []Part) (runs []run, err error) {
	if p.Keys == 0 && p.globalRows == 0 && p.g.Rank() == 0 {
		return p.noValues()
	}
	slabs := slabsOf(parts)
	folded := make([]run, len(slabs))
	defer func() {
		if free(folded); err != nil {
			free(runs)
			runs = nil
		}
	}()
	err = p.g.Parallel(p.Workers, len(slabs), func(worker, i int) (err error) {
		folded[i], slabs[i], err = p.newReader(worker).foldFewKeys(slabs[i])
		return err
	})

	// Merging as the runs pile up keeps the memory of a long input small. The pile may grow with the
	// number of keys, so that the time stays linear.
	all, limit := span{0, p.buckets()}, slabRows
	for i := 0; i < len(slabs) && err == nil; i++ {
		runs, folded[i] = append(runs, folded[i]), run{}
		count := countRows(slabs[i])
		stripes := divide(slabs[i], min(p.Workers, (count+pollRows-1)/pollRows))
		made := make([]run, len(stripes))
		err = p.g.Parallel(len(stripes), len(stripes), func(worker, j int) (err error) {
			made[j], err = p.newReader(worker).partition(stripes[j])
			return err
		})
		if runs = append(runs, made...); err != nil {
			break
		}
		rows, _ := sizeOf(runs, all)
		isLast := i == len(slabs)-1
		if isLast && p.g.Size() == 1 || !isLast && rows < limit || len(runs) == 1 {
			continue
		}
		if limit = 2 * rows; p.mergingPays(runs) {
			unmerged := runs
			runs, err = p.merge(unmerged)
			free(unmerged)
			rows, _ = sizeOf(runs, all)
			limit = max(slabRows, 3*rows)
		}
	}
	return runs, err
}

// slabsOf cuts the input into slabs, each for one owner.
func slabsOf(parts []Part) (slabs [][]piece) {
	var pieces []piece
	for i, part := range parts {
		next := piece{owner: part.Owner, rows: int(part.Batch.NumRows())}
		for _, column := range part.Batch.Columns() {
			next.arrays = append(next.arrays, column.Data())
		}
		if pieces = append(pieces, next); i == len(parts)-1 || parts[i+1].Owner != part.Owner {
			slabs, pieces = append(slabs, divide(pieces, (countRows(pieces)+slabRows-1)/slabRows)...), nil
		}
	}
	return slabs
}

// foldFewKeys folds rows from the front of a slab into one table, for as long as the keys are few.
// It returns the groups in their buckets, and the rest of the slab.
func (r *reader) foldFewKeys(slab []piece) (run, []piece, error) {
	total, longest := countRows(slab), 0
	for _, column := range r.long {
		longest += r.keys[column].longest + 10 // and its length
	}
	most := min(total, fewKeys+blockRows)
	groups, err := r.newRun(most, min(most*longest, fewKeysText))
	if err != nil {
		return run{}, nil, err
	}
	defer groups.free()
	t := r.newTable(most, groups.arena)
	if r.keyWords == 1 {
		t.dense.groups = exchange.Make[uint32](groups.arena, 4*most)[:0]
	}
	if err := groups.arena.Err(); err != nil {
		return run{}, nil, err
	}
	t.reset(&groups, 0, min(most, blockRows))

	done := 0
	for from := range blocks(slab) {
		if t.size > fewKeys || done >= trialRows && t.size > done-done/40 {
			break
		}
		b := r.read(from)
		if r.hasText() && groups.ends[t.size]+textBytes(b) > len(groups.text) {
			break
		}
		if 4*t.size > len(t.slots) || 2*(t.size+b.rows) > len(t.slots) {
			t.resize(min(t.size+b.rows, most))
		}
		t.add(b)
		if err := r.poll(b.rows); err != nil {
			return run{}, nil, err
		}
		done += b.rows
	}

	// An owner depends on the keys' values, so the groups' keys become Arrow arrays again.
	var builder columns.Builder
	defer builder.Close()
	keys := r.keyArrays(&builder, &groups, 0, t.size, true)
	sorted, err := r.partition([]piece{{arrays: keys, folded: &groups, owner: slab[0].owner, rows: t.size}})
	_, rest := split(slab, done)
	return sorted, rest, err
}

func textBytes(b *block) (bytes int) {
	for _, text := range b.text[:b.rows] {
		bytes += len(text)
	}
	return bytes
}

// mergingPays merges the fullest bucket as a sample. A frequent key would be in it, and would flood
// its owner if its rows travelled unmerged.
func (p *plan) mergingPays(runs []run) bool {
	sizes := make([]int, p.buckets())
	for b := range sizes {
		sizes[b], _ = sizeOf(runs, span{b, b + 1})
	}
	rows := slices.Max(sizes)
	if rows < blockRows {
		return true
	}
	fullest := slices.Index(sizes, rows)
	sample, err := p.mergeBuckets(runs, span{fullest, fullest + 1}, 0)
	defer sample.free()
	return err != nil || 8*sample.bounds[1] < 7*rows // the merge will meet the error again
}

// noValues is the one group of a table without keys or rows.
func (p *plan) noValues() ([]run, error) {
	r, err := p.newRun(1, 0)
	if err != nil {
		return nil, err
	}
	r.bounds, r.words[0][0] = []int{0, 1}, 0
	for _, s := range p.states {
		for w, identity := range s.identity {
			r.words[s.first+w][0] = identity
		}
	}
	return []run{r}, nil
}
