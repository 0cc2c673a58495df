package read

import (
	"cmp"
	"math"
	"slices"

	"github.com/apache/arrow/go/v15/arrow"

	"rankwise/core/mem"
	"rankwise/core/rows"
)

// selection is the rows that any rank wants, as runs that are in order and apart.
type selection []rows.Run

var everyRow = selection{{Stop: math.MaxInt64}}

// agreeSelection finds what the ranks' rows options add up to, and has the job keep little else.
func (j *job) agreeSelection() (selection, error) {
	if j.Rows == nil {
		return everyRow, nil
	}
	byRank, err := j.g.Share(j.step("rows"), nil, mem.BytesOf(j.Rows[:]))
	if err != nil {
		return nil, err
	}
	runs := mem.As[rows.Run](slices.Concat(byRank...))
	slices.SortFunc(runs, func(a, b rows.Run) int { return cmp.Compare(a.Start, b.Start) })
	var wanted selection
	for _, run := range runs {
		if last := len(wanted) - 1; last >= 0 && run.Start <= wanted[last].Stop {
			wanted[last].Stop = max(wanted[last].Stop, run.Stop)
		} else {
			wanted = append(wanted, run)
		}
	}
	// Ranks that want most of the table between them should not have to read it twice.
	share := wanted.before(math.MaxInt64)/int64(j.g.Size()) + 1
	j.keepRows = 2 * min(share, math.MaxInt64/2)
	return wanted, nil
}

// before counts the selected rows that precede a row of the table.
func (s selection) before(row int64) (count int64) {
	for _, run := range s {
		count += max(min(run.Stop, row)-run.Start, 0)
	}
	return count
}

// parts returns the batches that hold selected rows, and frees the others.
func (s selection) parts(pieces []*piece) (parts []part) {
	for _, p := range pieces {
		p.batches = slices.DeleteFunc(p.batches, func(b *batch) bool {
			unwanted := s.before(b.firstRow) == s.before(b.firstRow+b.rows)
			if unwanted {
				b.free()
			}
			return unwanted
		})
		if len(p.batches) > 0 {
			parts = append(parts, part{p, p.batches})
		}
	}
	return parts
}

// slice returns the selected rows of a record that begins at a row of the table.
func (s selection) slice(record arrow.Record, first int64) (selected []arrow.Record) {
	for _, run := range s {
		switch start, stop := max(run.Start-first, 0), min(run.Stop-first, record.NumRows()); {
		case stop-start == record.NumRows():
			record.Retain()
			selected = append(selected, record)
		case start < stop:
			selected = append(selected, record.NewSlice(start, stop))
		}
	}
	return selected
}
