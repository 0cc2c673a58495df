package rows

import (
	"github.com/apache/arrow/go/v15/arrow"
	"github.com/apache/arrow/go/v15/arrow/array"
	"github.com/apache/arrow/go/v15/arrow/memory"

	"rankwise/core/columns"
	"rankwise/core/mem"
)

// incoming is a message that is being read. pack.go describes its layout.
type incoming struct {
	front        *memory.Buffer
	large        []*memory.Buffer
	described    int
	words        []int64 // what is still unread of the description
	dictionaries []*array.Data
}

// unpack makes batches over the buffers of a message.
func unpack(schema *arrow.Schema, message []*memory.Buffer) []arrow.Record {
	in := incoming{front: message[0], large: message[1:], words: mem.As[int64](message[0].Bytes())}
	in.described = in.next()
	fields := schema.Fields()
	batches, arrays := make([]arrow.Record, in.next()), make([]arrow.ArrayData, len(fields))
	for i := range batches {
		rows := in.next()
		for column, field := range fields {
			arrays[column] = in.array(field.Type)
		}
		batches[i] = columns.Batch(schema, rows, arrays)
		for _, data := range arrays {
			data.Release()
		}
	}
	for _, dictionary := range in.dictionaries {
		dictionary.Release()
	}
	return batches
}

func (in *incoming) next() int {
	word := in.words[0]
	in.words = in.words[1:]
	return int(word)
}

func (in *incoming) array(kind arrow.DataType) *array.Data {
	length, offset, nulls := in.next(), in.next(), in.next()
	buffers := make([]*memory.Buffer, in.next())
	for i := range buffers {
		buffers[i] = in.buffer()
	}
	defer memory.ReleaseBuffers(buffers)

	layout := columns.Storage(kind)
	children := make([]arrow.ArrayData, in.next())
	for i := range children {
		children[i] = in.array(layout.(arrow.NestedType).Fields()[i].Type)
		defer children[i].Release()
	}

	switch layout.ID() {
	case arrow.DICTIONARY:
		values := in.dictionary(layout.(*arrow.DictionaryType).ValueType)
		return array.NewDataWithDictionary(kind, length, buffers, nulls, offset, values)
	case arrow.STRING, arrow.BINARY, arrow.LIST, arrow.MAP:
		rebase(mem.As[int32](buffers[1].Bytes()))
	case arrow.LARGE_STRING, arrow.LARGE_BINARY, arrow.LARGE_LIST:
		rebase(mem.As[int64](buffers[1].Bytes()))
	}
	return array.NewData(kind, length, buffers, children, nulls, offset)
}

func (in *incoming) buffer() *memory.Buffer {
	place, size := in.next(), in.next()
	if size == absent {
		return nil
	}
	if place < 0 {
		return memory.SliceBuffer(in.large[^place], 0, size)
	}
	return memory.SliceBuffer(in.front, in.described+place, size)
}

func (in *incoming) dictionary(kind arrow.DataType) *array.Data {
	number := in.next()
	if number == len(in.dictionaries) {
		// Take the number first: the values may hold dictionaries of their own.
		in.dictionaries = append(in.dictionaries, nil)
		values := in.array(kind)
		in.dictionaries[number] = values
	}
	return in.dictionaries[number]
}

// rebase makes offsets start at zero, as the values that came with them do.
func rebase[T int32 | int64](offsets []T) {
	if first := offsets[0]; first != 0 {
		for i := range offsets {
			offsets[i] -= first
		}
	}
}
