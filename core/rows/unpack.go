package rows

import (
	"github.com/apache/arrow/go/v15/arrow"
	"github.com/apache/arrow/go/v15/arrow/array"
	"github.com/apache/arrow/go/v15/arrow/memory"

	"rankwise/core/columns"
	"rankwise/core/mem"
)

// incoming is the room for one parcel, whose layout pack.go describes.
type incoming struct {
	extent       extent
	memory       *memory.Buffer
	words        []int64 // what is still unread of the description
	dictionaries []*array.Data
}

func newIncoming(e extent) (*incoming, error) {
	size := e.front() + e.Direct
	block, err := mem.Alloc(size)
	if err != nil {
		return nil, err
	}
	in := &incoming{extent: e, memory: columns.Buffer(block, size)}
	in.words = mem.As[int64](in.front()[e.Staged:])
	return in, nil
}

func (in *incoming) front() []byte { return in.memory.Bytes()[:in.extent.front()] }

func (in *incoming) next() int {
	word := in.words[0]
	in.words = in.words[1:]
	return int(word)
}

// directRoom says where each direct buffer goes. The front must have arrived.
func (in *incoming) directRoom() [][]byte {
	room := make([][]byte, in.next())
	place := in.extent.front()
	for i := range room {
		size := in.next()
		room[i] = in.memory.Bytes()[place : place+size]
		place += aligned(size)
	}
	return room
}

// unpack makes batches over the parcel's memory, once all of it has arrived.
func (in *incoming) unpack(schema *arrow.Schema) []arrow.Record {
	fields := schema.Fields()
	batches := make([]arrow.Record, in.next())
	for i := range batches {
		rows := in.next()
		arrays := make([]arrow.Array, len(fields))
		for column, field := range fields {
			data := in.array(field.Type)
			arrays[column] = array.MakeFromData(data)
			data.Release()
		}
		batches[i] = array.NewRecord(schema, arrays, int64(rows))
		for _, values := range arrays {
			values.Release()
		}
	}
	for _, dictionary := range in.dictionaries {
		dictionary.Release()
	}
	return batches
}

func (in *incoming) array(kind arrow.DataType) *array.Data {
	length, offset, nulls := in.next(), in.next(), in.next()
	buffers := make([]*memory.Buffer, in.next())
	for i := range buffers {
		buffers[i] = in.buffer()
	}
	defer memory.ReleaseBuffers(buffers)

	layout := storage(kind)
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
		place = in.extent.front() + ^place
	}
	return memory.SliceBuffer(in.memory, place, size)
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
