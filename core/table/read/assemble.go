package read

import (
	"github.com/apache/arrow/go/v15/arrow"
	"github.com/apache/arrow/go/v15/arrow/array"

	"rankwise/core/table/column"
)

// plainSchema is the schema of the builders' arrays, in which a factor is its indices.
func (j *job) plainSchema(kinds []column.Kind) *arrow.Schema {
	fields := make([]arrow.Field, len(kinds))
	for i, kind := range kinds {
		fields[i] = arrow.Field{Name: j.layout.Columns[i].Name, Type: kind.DataType(), Nullable: true}
	}
	return arrow.NewSchema(fields, nil)
}

// newRecord makes a record batch of the arrays that a function gives for each column.
func newRecord(schema *arrow.Schema, rows int64, columnAt func(i int) (arrow.Array, error)) (arrow.Record, error) {
	arrays := make([]arrow.Array, 0, schema.NumFields())
	defer func() {
		for _, a := range arrays {
			a.Release()
		}
	}()
	for i := range schema.NumFields() {
		a, err := columnAt(i)
		if err != nil {
			return nil, err
		}
		arrays = append(arrays, a)
	}
	return array.NewRecord(schema, arrays, rows), nil
}

// finishBatches hands this rank's rows over to the result.
func (j *job) finishBatches(r *Result) error {
	for b := range j.batches() {
		record, err := newRecord(r.Schema, b.rows, func(i int) (arrow.Array, error) { return b.columns[i].Finish() })
		if err != nil {
			return err
		}
		r.Batches = append(r.Batches, record)
	}
	return nil
}

// ensureBatch gives a rank with no rows an empty batch.
func ensureBatch(r *Result, kinds []column.Kind) error {
	if len(r.Batches) > 0 {
		return nil
	}
	record, err := newRecord(r.Schema, 0, func(i int) (arrow.Array, error) { return column.Empty(kinds[i]) })
	if err == nil {
		r.Batches = []arrow.Record{record}
	}
	return err
}

// attach turns the indices of factors into dictionary arrays, all batches sharing the levels.
func (f *factors) attach(r *Result) error {
	if len(f.columns) == 0 {
		return nil
	}
	fields := r.Schema.Fields()
	factorType := &arrow.DictionaryType{IndexType: arrow.PrimitiveTypes.Int32, ValueType: arrow.BinaryTypes.String}
	dictionaries := make([]arrow.Array, len(fields))
	for i, c := range f.columns {
		levels, err := f.levels[i].Finish()
		if err != nil {
			return err
		}
		defer levels.Release()
		fields[c].Type, dictionaries[c] = factorType, levels
	}
	r.Schema = arrow.NewSchema(fields, nil)
	for n, plain := range r.Batches {
		record, err := newRecord(r.Schema, plain.NumRows(), func(i int) (arrow.Array, error) {
			if dictionaries[i] != nil {
				return array.NewDictionaryArray(factorType, plain.Column(i), dictionaries[i]), nil
			}
			plain.Column(i).Retain()
			return plain.Column(i), nil
		})
		if err != nil {
			return err
		}
		plain.Release()
		r.Batches[n] = record
	}
	return nil
}
