package keyed

import (
	"rankwise/core/exchange"
	"rankwise/core/group"
)

// taskRows is about how many rows one thread merges into one run.
var taskRows = 128 << 10

// merge reduces runs to ones with a row for each key, folding in the order of the runs.
func (p *plan) merge(runs []run) ([]run, error) {
	tasks := p.tasksFor(runs)
	merged := make([]run, len(tasks))
	err := p.g.Parallel(p.Workers, len(tasks), func(worker, task int) (err error) {
		merged[task], err = p.mergeBuckets(runs, tasks[task], worker)
		return err
	})
	if err != nil {
		free(merged)
		return nil, err
	}
	return merged, nil
}

// tasksFor divides the buckets in which the runs have rows.
func (p *plan) tasksFor(runs []run) (tasks []span) {
	all := span{p.buckets(), 0}
	for _, r := range runs {
		all = span{min(all.from, r.first), max(all.to, r.first+len(r.bounds)-1)}
	}
	filled := taskRows
	for b := all.from; b < all.to; b++ {
		if rows, _ := sizeOf(runs, span{b, b + 1}); rows > 0 {
			if filled >= taskRows {
				tasks, filled = append(tasks, span{from: b}), 0
			}
			tasks[len(tasks)-1].to, filled = b+1, filled+rows
		}
	}
	return tasks
}

func (p *plan) mergeBuckets(runs []run, buckets span, worker int) (run, error) {
	sizes, largest := make([]int, buckets.len()), 0
	for i := range sizes {
		sizes[i], _ = sizeOf(runs, span{buckets.from + i, buckets.from + i + 1})
		largest = max(largest, sizes[i])
	}
	var scratch exchange.Arena
	defer scratch.Free()
	t := p.newTable(largest, &scratch)
	if err := scratch.Err(); err != nil {
		return run{}, err
	}
	out, err := p.newRun(sizeOf(runs, buckets))
	if err != nil {
		return run{}, err
	}
	out.first, out.bounds = buckets.from, make([]int, buckets.len()+1)
	b, poller := &block{words: make([][]uint64, p.words)}, poller{group: p.g, worker: worker}
	for i, size := range sizes {
		t.reset(&out, out.bounds[i], size)
		for j := range runs {
			rows := runs[j].rowsIn(span{out.first + i, out.first + i + 1})
			for from := rows.from; from < rows.to; from += blockRows {
				runs[j].view(b, from, min(blockRows, rows.to-from))
				t.add(b)
				if err := poller.poll(b.rows); err != nil {
					out.free()
					return run{}, err
				}
			}
		}
		out.bounds[i+1] = out.bounds[i] + t.size
	}
	return out, nil
}

// view points a block at n of the run's rows.
func (r *run) view(b *block, from, n int) {
	b.rows = n
	for w, words := range r.words {
		b.words[w] = words[from:][:n]
	}
	for i := 0; i < n && r.ends != nil; i++ {
		b.text[i] = r.textOf(from + i)
	}
}

// pollRows is the most work between looks for an interrupt.
var pollRows = 64 << 10

// A poller lets one worker notice an interrupt.
type poller struct {
	group    *group.Group
	worker   int
	unpolled int
}

func (p *poller) poll(rows int) error {
	if p.unpolled += rows; p.unpolled < pollRows {
		return nil
	}
	p.unpolled = 0
	return p.group.Poll(p.worker)
}
