package keyed

import (
	"fmt"
	"slices"
	"strings"

	"github.com/apache/arrow/go/v15/arrow"
	"github.com/apache/arrow/go/v15/arrow/array"

	"rankwise/core/columns"
	"rankwise/core/fault"
)

// finish merges all the rows of some keys, and makes the result's batches of them.
func (p *plan) finish(runs []run) ([]arrow.Record, error) {
	tasks := p.tasksFor(runs)
	made, builders := make([][]arrow.Record, len(tasks)), make([]columns.Builder, min(p.Workers, len(tasks)))
	err := p.g.Parallel(len(builders), len(tasks), func(worker, task int) error {
		merged, err := p.mergeBuckets(runs, tasks[task], worker)
		if err != nil {
			return err
		}
		defer merged.free()
		b, rows := &builders[worker], merged.bounds[len(merged.bounds)-1]
		if err := p.checkTotals(b, &merged, rows); err != nil {
			return err
		}
		p.addBatches(b, &merged, 0, rows, &made[task])
		return nil
	})
	for i := range builders {
		builders[i].Close()
	}
	batches := slices.Concat(made...)
	if err != nil {
		columns.Release(batches)
		return nil, err
	}
	return batches, nil
}

// addBatches makes one batch of n rows, or as few as 32-bit offsets allow.
func (p *plan) addBatches(b *columns.Builder, r *run, from, n int, batches *[]arrow.Record) {
	if n > 1 && (n*shortText > mostText || p.hasText() && r.ends[from+n]-r.ends[from] > mostText) {
		p.addBatches(b, r, from, n/2, batches)
		p.addBatches(b, r, from+n/2, n-n/2, batches)
		return
	}
	arrays := p.keyArrays(b, r, from, n, false)
	for _, out := range p.outputs {
		arrays = append(arrays, p.array(b, out, r, from, n))
	}
	*batches = append(*batches, b.Batch(p.result, n, arrays))
}

func (p *plan) emptyResult() (batches []arrow.Record, err error) {
	var b columns.Builder
	defer b.Close()
	err = fault.Guard(func() error {
		p.addBatches(&b, &run{words: make([][]uint64, p.words)}, 0, 0, &batches)
		return nil
	})
	return batches, err
}

func (p *plan) checkTotals(b *columns.Builder, r *run, rows int) error {
	for i, out := range p.outputs {
		for row := 0; row < rows && out.fits != nil; row++ {
			if out.fits(r, row) {
				continue
			}
			limit := "64 bits"
			if decimal, ok := out.kind.(arrow.DecimalType); ok {
				limit = fmt.Sprint(decimal.GetPrecision(), " digits")
			}
			return fault.New(fault.Overflow, "the %s of %q%s does not fit in %s; convert the values to floats",
				p.Measures[i].Op, p.input.Field(p.Measures[i].Column).Name, p.spellKey(b, r, row), limit)
		}
	}
	return nil
}

func (p *plan) spellKey(b *columns.Builder, r *run, row int) string {
	var values []string
	for _, data := range p.keyArrays(b, r, row, 1, true) {
		column := array.MakeFromData(data)
		defer column.Release()
		switch {
		case column.IsNull(0):
			values = append(values, "null")
		case columns.FamilyOf(data.DataType()) == columns.Text:
			values = append(values, fmt.Sprintf("%.80q", column.ValueStr(0)))
		default:
			values = append(values, column.ValueStr(0))
		}
	}
	switch len(values) {
	case 0:
		return ""
	case 1:
		return " for key " + values[0]
	}
	return " for key (" + strings.Join(values, ", ") + ")"
}
