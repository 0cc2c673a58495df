package rows

import (
	"github.com/apache/arrow/go/v15/arrow"
	"github.com/apache/arrow/go/v15/arrow/bitutil"
	"github.com/apache/arrow/go/v15/arrow/memory"

	"rankwise/core/columns"
	"rankwise/core/fault"
)

// TrimDictionaries returns a batch of the same values in which no column's dictionary is longer than
// the column. It is for small slices that travel, when their unused categories do not matter.
func TrimDictionaries(batch arrow.Record) (trimmed arrow.Record, err error) {
	var builder columns.Builder
	defer builder.Close()
	err = fault.Guard(func() error {
		arrays := each(batch.Columns(), arrow.Array.Data)
		for i, data := range arrays {
			if data.DataType().ID() == arrow.DICTIONARY && data.Dictionary().Len() > data.Len() && data.Len() > 0 {
				arrays[i] = trim(&taker{Builder: &builder}, data)
			}
		}
		trimmed = builder.Batch(batch.Schema(), int(batch.NumRows()), arrays)
		return nil
	})
	return trimmed, err
}

// trim gives each row that is not null an entry of its own.
func trim(t *taker, data arrow.ArrayData) arrow.ArrayData {
	nulls := columns.Validity(data)
	isValid := func(row int) bool { return nulls == nil || bitutil.BitIsSet(nulls, data.Offset()+row) }
	indices := make([]uint64, data.Len())
	var used []ref
	for row, index := range columns.Widen(data, 0, indices) {
		if indices[row] = 0; isValid(row) {
			indices[row], used = uint64(len(used)), append(used, refTo(0, int(index)))
		}
	}
	kind := data.DataType().(*arrow.DictionaryType)
	trimmed := t.Data(kind, data.Len(), []*memory.Buffer{t.Bitmap(data.Len(), isValid), t.Narrow(kind.IndexType, indices)})
	trimmed.SetDictionary(t.array([]arrow.ArrayData{data.Dictionary()}, used))
	return trimmed
}
