package read

import (
	"cmp"

	"rankwise/core/exchange"
	"rankwise/core/fault"
	"rankwise/core/mem"
	"rankwise/core/table/column"
)

// mergeEvidence adds to the job's evidence that of all ranks' pieces of one window.
func (j *job) mergeEvidence(pieces []*piece) error {
	evidence := make([]column.Evidence, len(j.plans))
	mixed := j.layout.mixesDecimalMarks()
	for _, p := range pieces {
		foreign := mixed && j.layout.shapeOf(p.File).Choice.Dec != j.syntax.Dec
		add := func(i int, e column.Evidence) {
			if foreign {
				e.FromOtherDec()
			}
			e.Stray.Piece = int32(p.number)
			evidence[i].Then(&e)
		}
		for _, b := range p.batches {
			for i := range b.columns {
				add(i, b.columns[i].Evidence)
			}
		}
		for i, e := range p.dropped {
			add(i, e)
		}
		p.dropped = nil
	}
	join := func(lower, higher []byte) ([]byte, error) {
		earlier, later := mem.As[column.Evidence](lower), mem.As[column.Evidence](higher)
		for i := range earlier {
			earlier[i].Then(&later[i])
		}
		return lower, nil
	}
	merged, err := exchange.Merge(j.g, j.step("types"), nil, mem.BytesOf(evidence), join)
	if err == nil {
		_, err = join(mem.BytesOf(j.evidence), merged)
	}
	return err
}

func (j *job) judge() []column.Verdict {
	given := make([]*column.Rules, len(j.plans))
	for i, plan := range j.plans {
		given[i] = plan.Rules
	}
	return j.syntax.Judge(given, j.evidence)
}

// adopt gives the plans their settled rules, and marks for dropping only the nameless columns that end the table and have no values.
func (j *job) adopt(verdicts []column.Verdict) {
	filled := j.proof.rows == 0 && !j.Header
	for i := len(j.plans) - 1; i >= 0; i-- {
		plan := &j.plans[i]
		plan.Rules = verdicts[i].Rules
		filled = filled || plan.nameless && j.evidence[i].Filled()
		plan.nameless = plan.nameless && !filled
	}
}

// part is some consecutive batches of a piece.
type part struct {
	*piece
	batches []*batch
}

// settle gives some batches their final form, and reads again the columns that need their text for it.
// A value that turns out not to fit becomes the piece's failure.
func (j *job) settle(worker int, p part) error {
	for _, b := range p.batches {
		stale, err := b.conform(j.plans)
		if err == nil && len(stale) > 0 {
			err = j.readAgain(worker, p.piece, b, stale)
		}
		if err != nil || p.failure != nil {
			return err
		}
		for _, i := range j.levels.columns {
			if known, err := b.columns[i].Recode(j.levels.of(i)); err != nil || !known {
				return cmp.Or(err, changed(p.source.Path))
			}
		}
	}
	if p.batches[len(p.batches)-1] == p.piece.batches[len(p.piece.batches)-1] {
		j.release(p.piece)
	}
	return nil
}

func (j *job) readAgain(worker int, p *piece, b *batch, stale []int) (err error) {
	if p.worker = worker; p.cursor == nil {
		if p.cursor, err = j.openFor(&p.worker, p.source); err != nil {
			return err
		}
	}
	if err := p.cursor.SkipTo(b.start); err != nil {
		return err
	}
	again := &batch{start: b.start, columns: b.columns, reading: stale}
	if p.failure, err = j.worker(worker).fill(again, p, p.cursor, b.rows, b.text); err != nil {
		return err
	}
	if p.failure != nil && !p.failure.inValue || p.failure == nil && again.rows != b.rows {
		return changed(p.source.Path)
	}
	return nil
}

// release closes the cursor with which a piece is read again.
func (j *job) release(p *piece) {
	if p.cursor != nil {
		j.close(p.cursor)
		p.cursor = nil
	}
}

func changed(path string) error {
	err := fault.New(fault.OS, "%s changed while it was being read; read it when nothing writes to it", path)
	err.Path = path
	return err
}
