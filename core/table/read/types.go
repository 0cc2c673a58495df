package read

import (
	"rankwise/core/fault"
	"rankwise/core/mem"
	"rankwise/core/table/column"
)

// agreeKinds decides each column's type from the evidence of all ranks.
func (j *job) agreeKinds() ([]column.Kind, error) {
	evidence := make([]column.Evidence, len(j.layout.Columns))
	for b := range j.batches() {
		for i := range evidence {
			evidence[i] = evidence[i].With(b.columns[i].Evidence)
		}
	}
	byRank, err := j.g.Share(j.step("types"), nil, mem.BytesOf(evidence))
	if err != nil {
		return nil, err
	}
	for _, theirs := range byRank {
		for i, e := range mem.As[column.Evidence](theirs) {
			evidence[i] = evidence[i].With(e)
		}
	}
	kinds := make([]column.Kind, len(evidence))
	for i, plan := range j.layout.Columns {
		if kinds[i] = plan.Declared; kinds[i] == column.Unknown {
			kinds[i] = evidence[i].Verdict()
		}
	}
	return kinds, nil
}

// settle gives a piece's columns their final types, and reads again those that need their text for it.
func (j *job) settle(worker int, p *piece, kinds []column.Kind) error {
	anyStale := false
	for _, b := range p.batches {
		for i, kind := range kinds {
			if err := b.columns[i].Widen(kind); err != nil {
				return err
			}
			anyStale = anyStale || b.columns[i].Stale
		}
	}
	if !anyStale {
		return nil
	}
	cursor, err := j.open(worker, p.source)
	if err != nil {
		return err
	}
	defer j.close(cursor)
	for _, b := range p.batches {
		var stale []int
		var plans []columnPlan
		for i, plan := range b.plans {
			if b.columns[i].Stale {
				b.columns[i].Free()
				plan.Declared = kinds[i]
				stale, plans = append(stale, i), append(plans, plan)
			}
		}
		if len(stale) == 0 {
			continue
		}
		if err := cursor.SkipTo(b.start); err != nil {
			return err
		}
		again := newBatch(plans, b.start)
		failed, err := j.worker(worker).fill(again, cursor, b.rows, b.text)
		for i, fresh := range again.columns {
			b.columns[stale[i]] = fresh
		}
		if err != nil {
			return err
		}
		if failed != nil || again.rows != b.rows {
			changed := fault.New(fault.OS, "%s changed while it was being read; read it when nothing writes to it", p.source.Path)
			changed.Path = p.source.Path
			return changed
		}
	}
	return nil
}
