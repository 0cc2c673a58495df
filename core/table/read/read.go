package read

import (
	"fmt"
	"math"
	"sync/atomic"

	"rankwise/core/fault"
	"rankwise/core/group"
	"rankwise/core/rows"
	"rankwise/core/table/column"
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
	g       *group.Group
	layout  layout
	files   concatenation
	plans   []columnPlan
	workers []*worker

	pass
	// keepRows is about how many rows this rank holds on to. Of the others it keeps only the evidence.
	keepRows int64
	levels   factorLevels

	bytesRead atomic.Int64
	progress  progress
}

// pass is how far a job has gone through the files.
type pass struct {
	pieces    []*piece // this rank's so far, in order
	proof     proof
	kept      *atomic.Int64     // rows
	evidence  []column.Evidence // of all ranks' pieces
	emptyRows scan.EmptyRows    // likewise
}

func readWith(g *group.Group, options Options, z sizes) (*Result, error) {
	j, err := newJob(g, options, z)
	if err != nil {
		return nil, err
	}
	defer j.free()
	result, err := j.run()
	return result, j.explain(err)
}

// newJob checks the options, and has rank 0 tell all what the files begin with.
func newJob(g *group.Group, options Options, z sizes) (*job, error) {
	s, err := newSettings(options, z)
	if err := g.Agree(options.call(), err); err != nil {
		return nil, err
	}
	j := &job{settings: s, g: g, workers: make([]*worker, s.Threads), keepRows: math.MaxInt64, progress: progress{report: s.Progress}}
	if g.Rank() == 0 {
		if j.layout, err = j.survey(); err == nil {
			j.adoptLayout()
			err = j.limitExtent()
		}
	}
	var received layout
	if g.Size() == 1 {
		err = g.Agree(j.step("head"), err)
	} else if received, err = group.BroadcastValue(g, j.step("head"), err, 0, j.layout); err == nil && g.Rank() > 0 {
		j.layout = received
		j.adoptLayout()
	}
	if err == nil {
		j.files = concatenate(&j.layout)
		if err = checkHeap(len(j.layout.Names) * builderCost); err == nil {
			j.plans, err = j.planColumns(&j.layout)
		}
		err = g.Agree(j.step("names"), withHint(err, j.layout.Hint))
	}
	return j, j.explain(err)
}

func (j *job) adoptLayout() {
	for _, sh := range j.layout.Shapes {
		sh.prepare(j.settings, len(j.layout.Names))
	}
	j.settings = j.layout.Shapes[0].settings
}

func (j *job) run() (*Result, error) {
	wanted, err := j.agreeSelection()
	if err != nil {
		return nil, err
	}
	warnings, err := j.readAll(j.files.length())
	if err != nil {
		return nil, err
	}
	result, err := j.deliver(wanted.parts(j.pieces), wanted)
	if err == nil {
		result.Warnings = warnings
	}
	return result, err
}

// readAll goes through the files a window at a time, and settles how each column is read.
func (j *job) readAll(window int64) (warnings []string, err error) {
	j.progress.start(j.files.length(), j.g.Size())
	j.beginPass()
	for from := int64(0); from < j.files.length(); from += window {
		if _, err := j.readWindow(from, window); err != nil {
			return nil, err
		}
	}
	if j.syntax.FavourOtherDec(j.evidence) {
		c := j.choice
		c.Dec, c.OpenDec = column.OtherDec(c.Dec), false
		j.settings = j.with(c)
		clear(j.workers)
		return j.readAll(window)
	}
	if err := j.unifyLevels(); err != nil {
		return nil, err
	}
	verdicts := j.judge()
	if warnings, err = j.warnings(verdicts); err == nil {
		j.adopt(verdicts)
	}
	return warnings, err
}

func (j *job) beginPass() {
	j.discardPieces()
	j.pass = pass{proof: newProof(j.NRows), kept: new(atomic.Int64), evidence: make([]column.Evidence, len(j.plans))}
}

// readWindow reads this rank's share of some bytes of the files, and adds what all ranks found to the evidence.
func (j *job) readWindow(from, length int64) ([]*piece, error) {
	pieces := j.planPieces(from, min(from+length, j.files.length()))
	j.pieces = append(j.pieces, pieces...)
	if err := j.readPrepared(pieces); err != nil {
		return nil, err
	}
	return pieces, j.mergeEvidence(pieces)
}

func (j *job) discardPieces() {
	for _, p := range j.pieces {
		j.release(p)
		p.discard()
	}
}

func (j *job) free() {
	j.discardPieces()
	j.levels.free()
}

// share is the run of a table's rows that this rank gets, unless it has named its own.
func (j *job) share(total int64) rows.Run {
	if j.ReadMethod == "common" {
		return rows.Run{Stop: total}
	}
	return j.method.Run(total, j.g.Rank(), j.g.Size())
}

// open returns a cursor that counts towards the progress, and stops when the job must.
func (j *job) open(worker int, r source.Range) (*source.Cursor, error) {
	return j.openFor(&worker, r)
}

// openFor is open for a cursor that may pass from one worker to another.
func (j *job) openFor(worker *int, r source.Range) (*source.Cursor, error) {
	return source.Open(r, j.encoding, func(advanced int64) error {
		j.progress.done.Add(advanced)
		if *worker == 0 {
			j.progress.update()
		}
		return j.g.Poll(*worker)
	})
}

func (j *job) close(cursor *source.Cursor) {
	j.bytesRead.Add(cursor.BytesRead())
	j.g.CountFileBytes(cursor.BytesRead())
	cursor.Close()
}

// explain completes the error that ends a call. It is collective, so it is not for that of the
// call's first agreement, to which a rank may have brought an error of its caller's.
func (j *job) explain(err error) error {
	return source.BlameDamage(j.g, j.Files, naming(j.Files[0], err))
}

// naming says which file was being read when memory ran out.
func naming(path string, err error) error {
	if !fault.Is(err, fault.Memory) {
		return err
	}
	named := fault.From(err)
	if named.Path == "" {
		named.Path, named.Message = path, fmt.Sprintf("%s (reading %s; columns, nrows and scan_csv hold less)", named.Message, path)
	}
	return named
}
