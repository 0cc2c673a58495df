package rows

import (
	"fmt"
	"slices"
	"strings"

	"github.com/apache/arrow/go/v15/arrow"
	"github.com/apache/arrow/go/v15/arrow/array"

	"rankwise/core/columns"
)

// identity is the same for arrays over the same memory, as the dictionaries of a column's batches
// mostly are.
func identity(data arrow.ArrayData) string {
	var text strings.Builder
	fmt.Fprintln(&text, data.DataType(), data.Offset(), data.Len())
	for i := range data.Buffers() {
		fmt.Fprintln(&text, address(columns.Bytes(data, i)))
	}
	for _, child := range slices.Concat(data.Children(), dictionaryOf(data)) {
		text.WriteString(identity(child))
	}
	return text.String()
}

// dictionaryOf lists the array's dictionary, if it has one.
func dictionaryOf(data arrow.ArrayData) []arrow.ArrayData {
	if columns.Storage(data.DataType()).ID() == arrow.DICTIONARY {
		return []arrow.ArrayData{data.Dictionary()}
	}
	return nil
}

// otherDictionary finds a column in which an index means something else in b than in a; else -1.
func otherDictionary(a, b arrow.Record) int {
	for i := range a.Columns() {
		if !sameDictionaries(a.Column(i).Data(), b.Column(i).Data()) {
			return i
		}
	}
	return -1
}

func sameDictionaries(a, b arrow.ArrayData) bool {
	return slices.EqualFunc(a.Children(), b.Children(), sameDictionaries) && slices.EqualFunc(dictionaryOf(a), dictionaryOf(b), sameValues)
}

func sameValues(a, b arrow.ArrayData) bool {
	if a.Len() != b.Len() || identity(a) == identity(b) {
		return a.Len() == b.Len()
	}
	x, y := array.MakeFromData(a), array.MakeFromData(b)
	defer x.Release()
	defer y.Release()
	for i := range x.Len() {
		if x.IsNull(i) != y.IsNull(i) || x.ValueStr(i) != y.ValueStr(i) {
			return false
		}
	}
	return true
}
