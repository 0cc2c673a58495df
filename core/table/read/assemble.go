package read

import (
	"github.com/apache/arrow/go/v15/arrow"
	"github.com/apache/arrow/go/v15/arrow/array"

	"rankwise/core/fault"
	"rankwise/core/rows"
	"rankwise/core/table/column"
)

// deliver turns proved batches into those of one schema, and moves the rows to where they are wanted.
func (j *job) deliver(parts []part, wanted selection) (*Result, error) {
	err := j.g.Parallel(j.Threads, len(parts), func(worker, task int) error {
		return naming(parts[task].source.Path, j.settle(worker, parts[task]))
	})
	var failed *piece
	for _, p := range parts {
		if failed == nil && p.failure != nil {
			failed = p.piece
		}
	}
	r, kept := &Result{}, []int(nil)
	if err == nil && failed == nil {
		kept, err = j.finishBatches(r, parts, wanted)
	}
	if err = j.raise(failed, err); err == nil {
		err = j.moveRows(r, kept, wanted)
	}
	if err != nil {
		r.Release()
		return nil, err
	}
	r.BytesRead = j.bytesRead.Load()
	return r, nil
}

// describe gives a result the schema of the builders' arrays, in which a factor is its indices.
// It returns the index of each field's plan.
func (j *job) describe(r *Result) (kept []int) {
	fields := make([]arrow.Field, 0, len(j.plans))
	for i, plan := range j.plans {
		if !plan.nameless {
			fields, kept = append(fields, arrow.Field{Name: plan.name, Type: plan.DataType(), Nullable: true}), append(kept, i)
		}
	}
	r.Schema, r.Kernel = arrow.NewSchema(fields, nil), j.kernel.Name()
	if j.BatchBytes == nil {
		for _, file := range j.layout.Files {
			r.Files = append(r.Files, file.Path)
		}
	}
	return kept
}

func (j *job) moveRows(r *Result, kept []int, wanted selection) error {
	want := j.share
	if j.Rows != nil {
		want = func(int64) rows.Run { return rows.Run{Start: wanted.before(j.Rows[0]), Stop: wanted.before(j.Rows[1])} }
	}
	held, err := rows.Move(j.g, r.Schema, r.Batches, want)
	if r.Batches, r.Offset, r.GlobalRows = held.Batches, held.Offset, held.GlobalRows; j.Rows != nil {
		r.Offset, r.GlobalRows = min(j.Rows[0], j.proof.rows), j.proof.rows
	}
	if fault.IsShared(err) {
		return err
	}
	if err == nil && len(r.Batches) == 0 {
		err = r.add(0, func(i int) (arrow.Array, error) {
			empty := column.NewBuilder(j.plans[kept[i]].Rules)
			return empty.Finish()
		})
	}
	if err == nil {
		j.levels.attach(r, kept)
		j.progress.finish()
	}
	return j.g.Agree(j.step("result"), err)
}

// add appends a batch of the arrays that a function gives for each column.
func (r *Result) add(rows int64, columnAt func(i int) (arrow.Array, error)) error {
	arrays := make([]arrow.Array, 0, r.Schema.NumFields())
	defer func() {
		for _, a := range arrays {
			a.Release()
		}
	}()
	for i := range r.Schema.NumFields() {
		a, err := columnAt(i)
		if err != nil {
			return err
		}
		arrays = append(arrays, a)
	}
	r.Batches = append(r.Batches, array.NewRecord(r.Schema, arrays, rows))
	return nil
}

// finishBatches hands the wanted rows of this rank's batches over to the result.
func (j *job) finishBatches(r *Result, parts []part, wanted selection) (kept []int, err error) {
	batches, err := j.joinSmall(parts)
	if err == nil {
		arriving := min(j.g.Size()-1, 1)
		err = checkHeap(arrayCost * len(j.plans) * max(len(batches)+arriving, 1))
	}
	if err != nil {
		return nil, err
	}
	kept = j.describe(r)
	for _, b := range batches {
		if err := r.add(b.rows, func(i int) (arrow.Array, error) { return b.columns[kept[i]].Finish() }); err != nil {
			return nil, err
		}
		b.free()
		whole := r.Batches[len(r.Batches)-1]
		r.Batches = append(r.Batches[:len(r.Batches)-1], wanted.slice(whole, b.firstRow)...)
		whole.Release()
	}
	return kept, nil
}

// joinSmall puts neighbouring small batches together, as each costs every user of the table something for each column.
func (j *job) joinSmall(parts []part) (joined []*batch, err error) {
	const fewRows = 256
	most := min(j.sizes.batch, 4*j.sizes.passing) // text
	var last *batch
	var text int64
	for _, p := range parts {
		for _, b := range p.batches {
			if text += b.text; last == nil || b.text > j.sizes.thread && b.rows > fewRows || text > most || b.firstRow != last.firstRow+last.rows {
				joined, last, text = append(joined, b), b, b.text
				continue
			}
			for i := range b.columns {
				if err := last.columns[i].Absorb(&b.columns[i]); err != nil {
					return nil, err
				}
			}
			last.rows += b.rows
			b.free()
		}
	}
	return joined, nil
}

// attach turns the indices of factors into dictionary arrays, all batches sharing the levels.
func (f *factorLevels) attach(r *Result, kept []int) {
	if len(f.columns) == 0 {
		return
	}
	fields, plain := r.Schema.Fields(), r.Batches
	factorType := &arrow.DictionaryType{IndexType: arrow.PrimitiveTypes.Int32, ValueType: arrow.BinaryTypes.String}
	dictionaries := make([]arrow.Array, len(fields))
	for i, plan := range kept {
		if levels := f.buffers[plan]; levels != nil {
			fields[i].Type, dictionaries[i] = factorType, column.Array(levels)
			defer dictionaries[i].Release()
		}
	}
	r.Schema, r.Batches = arrow.NewSchema(fields, nil), nil
	for _, batch := range plain {
		_ = r.add(batch.NumRows(), func(i int) (arrow.Array, error) { // which cannot fail
			if dictionaries[i] != nil {
				return array.NewDictionaryArray(factorType, batch.Column(i), dictionaries[i]), nil
			}
			batch.Column(i).Retain()
			return batch.Column(i), nil
		})
		batch.Release()
	}
}
