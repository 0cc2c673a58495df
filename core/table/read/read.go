package read

import (
	"fmt"
	"iter"
	"sync/atomic"

	"rankwise/core/fault"
	"rankwise/core/group"
	"rankwise/core/rows"
	"rankwise/core/table/scan"
	"rankwise/core/table/source"
)

// Table reads a table, and gives each rank its rows. Collective.
func Table(g *group.Group, options Options) (*Result, error) {
	return readWith(g, options, defaultSizes)
}

// job is one rank's state during a read.
type job struct {
	*settings
	g         *group.Group
	layout    layout
	pieces    []*piece
	workers   []*worker
	vacancies scan.Vacancies // on all ranks
	bytesRead atomic.Int64
	progress  progress
}

func readWith(g *group.Group, options Options, z sizes) (*Result, error) {
	s, err := newSettings(options, z)
	if err := g.Agree(options.call(), err); err != nil {
		return nil, err
	}
	j := &job{settings: s, g: g, workers: make([]*worker, s.Threads), progress: progress{report: s.Progress}}
	defer func() {
		for _, p := range j.pieces {
			p.discard()
		}
	}()
	result, err := j.run()
	return result, naming(j.Files[0], err)
}

func (j *job) run() (*Result, error) {
	if err := j.agreeLayout(); err != nil {
		return nil, err
	}
	j.planPieces()
	if err := j.readPieces(); err != nil {
		return nil, err
	}
	result := &Result{Kernel: j.kernel.Name(), Warnings: j.warnings()}
	for _, file := range j.layout.Files {
		result.Files = append(result.Files, file.Path)
	}
	if err := j.deliver(result); err != nil {
		result.Release()
		return nil, err
	}
	result.BytesRead = j.bytesRead.Load()
	return result, nil
}

func (j *job) agreeLayout() (err error) {
	if j.g.Rank() == 0 {
		if j.layout, err = j.survey(); err == nil {
			err = j.limitExtent()
		}
	}
	if j.g.Size() == 1 {
		return j.g.Agree(j.step("head"), err)
	}
	j.layout, err = group.BroadcastValue(j.g, j.step("head"), err, 0, j.layout)
	return err
}

// deliver turns the proved pieces into one schema's batches, and moves the rows to where they are wanted.
func (j *job) deliver(r *Result) error {
	kinds, err := j.agreeKinds()
	if err != nil {
		return err
	}
	err = j.g.Parallel(j.Threads, len(j.pieces), func(worker, task int) error {
		return naming(j.pieces[task].source.Path, j.settle(worker, j.pieces[task], kinds))
	})
	var f factors
	defer f.free()
	if err = j.unifyFactors(&f, err); fault.IsShared(err) {
		return err
	}
	if r.Schema = j.plainSchema(kinds); err == nil {
		err = j.finishBatches(r)
	}
	if err := j.g.Agree(j.step("columns"), err); err != nil {
		return err
	}

	held, err := rows.Move(j.g, r.Schema, r.Batches, j.wantedRows)
	r.Batches, r.Offset, r.GlobalRows = held.Batches, held.Offset, held.GlobalRows
	if fault.IsShared(err) {
		return err
	}
	if err == nil {
		err = ensureBatch(r, kinds)
	}
	if err == nil {
		err = f.attach(r)
	}
	if err == nil {
		err = j.progress.finish()
	}
	return j.g.Agree(j.step("result"), err)
}

func (j *job) wantedRows(total int64) rows.Run {
	switch {
	case j.Rows != nil:
		return rows.Run{Start: j.Rows[0], Stop: j.Rows[1]}
	case j.ReadMethod == "common":
		return rows.Run{Stop: total}
	}
	return j.method.Run(total, j.g.Rank(), j.g.Size())
}

func (j *job) batches() iter.Seq[*batch] {
	return func(yield func(*batch) bool) {
		for _, p := range j.pieces {
			for _, b := range p.batches {
				if !yield(b) {
					return
				}
			}
		}
	}
}

// open returns a cursor that counts towards the progress, and stops when the job must.
func (j *job) open(worker int, r source.Range) (*source.Cursor, error) {
	return source.Open(r, j.encoding, func(advanced int64) error {
		if len(j.pieces) > 0 {
			j.progress.done.Add(advanced)
		}
		if worker == 0 {
			if err := j.progress.update(); err != nil {
				return err
			}
		}
		return j.g.Poll(worker)
	})
}

func (j *job) close(cursor *source.Cursor) {
	j.bytesRead.Add(cursor.BytesRead())
	cursor.Close()
}

// naming says which file was being read when memory ran out.
func naming(path string, err error) error {
	if !fault.Is(err, fault.Memory) {
		return err
	}
	named := fault.From(err)
	if named.Path == "" {
		named.Path, named.Message = path, fmt.Sprintf("%s (reading %s; columns and nrows read less)", named.Message, path)
	}
	return named
}
