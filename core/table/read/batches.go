package read

import (
	"math"
	"slices"

	"rankwise/core/exchange"
	"rankwise/core/group"
	"rankwise/core/table/column"
	"rankwise/core/table/source"
)

// Batches reads a table a part at a time. Each part is a window of the files, shared among the
// ranks as a whole table is, so the parts come in file order.
//
// A compressed file cannot be entered at a window. Then each rank goes through its own share of
// all the files, with one cursor, and the parts hold some rows of every share.
type Batches struct {
	// Count is how many parts there are, at least one.
	Count int
	// InOrder means that the parts follow each other in the table.
	InOrder bool
	// Warnings are those that are known before the first.
	Warnings []string

	j      *job
	window int64
	done   int
	// steps has the batches of each part, if a first pass has found them.
	steps [][]part
}

// Scan prepares to read a table in parts of about options.BatchBytes of text a rank. Unless every
// column's type is declared, it reads the files once to infer them. Collective.
func Scan(g *group.Group, options Options) (*Batches, error) {
	return scanWith(g, options, defaultSizes)
}

func scanWith(g *group.Group, options Options, z sizes) (*Batches, error) {
	size := min(max(valueOr(options.BatchBytes, defaultBatchBytes), 1), math.MaxInt64/2/int64(g.Size()))
	if options.BatchBytes == nil {
		options.BatchBytes = &size
	}
	z.rankShare, z.passing, z.block = min(z.rankShare, size), min(z.passing, max(size/8, 1)), int(min(int64(z.block), max(size/8, 1)))
	j, err := newJob(g, options, z)
	if err != nil {
		return nil, err
	}
	s := &Batches{j: j, window: size * int64(g.Size()), Warnings: j.layout.Warnings}
	compressed := slices.ContainsFunc(j.layout.Files, source.File.Compressed)
	if s.InOrder = !compressed; compressed {
		s.window = j.files.length()
	}
	s.Count = int((j.files.length() + s.window - 1) / s.window)
	if !compressed && !slices.ContainsFunc(j.plans, j.needsFirstPass) {
		j.beginPass()
		j.progress.report = nil
		return s, nil
	}
	j.keepRows = 0
	var counts []int
	if s.Warnings, err = j.readAll(s.window); err == nil {
		s.planSteps(compressed, size)
		j.progress.finish()
		counts, err = exchange.ReduceInts(g, j.step("batches"), nil, []int{len(s.steps)}, exchange.Max)
	}
	if err != nil {
		s.Close()
		return nil, j.explain(err)
	}
	s.Count, j.progress.report = max(counts[0], 1), nil
	s.steps = append(s.steps, make([][]part, s.Count-len(s.steps))...)
	return s, nil
}

const defaultBatchBytes = 64 << 20

func (j *job) needsFirstPass(plan columnPlan) bool {
	hasDecimals := column.Float32 <= plan.Kind && plan.Kind <= column.Decimal
	return !plan.Declared || plan.nameless || plan.Kind == column.Factor || hasDecimals && j.syntax.OpenDec
}

func (s *Batches) planSteps(compressed bool, size int64) {
	var text int64
	for _, p := range s.j.pieces {
		for i, b := range p.batches {
			step := int((s.j.files.starts[p.File] + p.source.From) / s.window)
			if compressed {
				step, text = int(text/size), text+b.text
			}
			s.steps = append(s.steps, make([][]part, max(step+1-len(s.steps), 0))...)
			if parts := s.steps[step]; len(parts) > 0 && parts[len(parts)-1].piece == p {
				parts[len(parts)-1].batches = append(parts[len(parts)-1].batches, b)
			} else {
				s.steps[step] = append(parts, part{p, p.batches[i : i+1 : i+1]})
			}
		}
	}
}

// Next reads the next of the Count parts. After an error there are no more. Collective.
func (s *Batches) Next(g *group.Group) (result *Result, err error) {
	j, step := s.j, s.done
	call := j.step("batch")
	call.Args = []group.Arg{group.Text("file", j.Files[0]), group.Int("batch number", step)}
	if step >= s.Count {
		err = badOption("%s has no more batches", j.Call)
	} else if g != j.g {
		err = badOption("%s must go on with the communicator that it began with", j.Call)
	}
	if err = g.Agree(call, err); err != nil {
		return nil, err
	}
	if s.done++; s.steps != nil {
		result, err = j.deliver(s.steps[step], everyRow)
	} else {
		result, err = s.readDeclared(int64(step) * s.window)
	}
	if err != nil {
		s.Close()
	}
	return result, j.explain(err)
}

// readDeclared reads a window that no first pass has seen.
func (s *Batches) readDeclared(from int64) (*Result, error) {
	j, declared := s.j, slices.Clone(s.j.plans)
	pieces, err := j.readWindow(from, s.window)
	if err != nil {
		return nil, err
	}
	switch {
	case len(j.plans) == 0 || j.plans[0].Settled:
	case slices.ContainsFunc(j.evidence, func(e column.Evidence) bool { return e.NeedsAll() }):
		whole := &job{settings: j.settings, g: j.g, layout: j.layout, files: j.files, plans: j.plans, workers: make([]*worker, j.Threads)}
		defer whole.free()
		if _, err := whole.readAll(s.window); err != nil { // which settles the plans that the two share
			return nil, err
		}
	default:
		j.adopt(j.judge())
		defer copy(j.plans, declared)
	}
	result, err := j.deliver(everyRow.parts(pieces), everyRow)
	if err == nil && s.done == s.Count {
		result.Warnings = j.emptyRowWarnings()
	}
	return result, err
}

// Close frees the files and memory that are held between parts. Local.
func (s *Batches) Close() {
	s.done = s.Count
	s.j.free()
}
