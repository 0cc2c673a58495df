package columns

import (
	"strings"
	"testing"
	"unsafe"

	"github.com/apache/arrow/go/v15/arrow"
	"github.com/apache/arrow/go/v15/arrow/array"
	"github.com/apache/arrow/go/v15/arrow/cdata"
	"github.com/apache/arrow/go/v15/arrow/memory"
	"github.com/apache/arrow/go/v15/arrow/memory/mallocator"

	"rankwise/core/fault"
	"rankwise/core/mem"
)

var offHeap = mallocator.NewMallocator()

// checkFreed fails a test that ends with more memory in use than it began with.
func checkFreed(t *testing.T) {
	inUse := func() int64 { return mem.InUse() + offHeap.AllocatedBytes() }
	before := inUse()
	t.Cleanup(func() {
		if left := inUse() - before; left != 0 {
			t.Errorf("%d bytes were never freed", left)
		}
	})
}

// exported is the two structs of the C data interface, in C memory.
type exported struct {
	schema *cdata.CArrowSchema
	array  *cdata.CArrowArray
}

// export takes the record over. What is not imported is released when the test ends.
func export(t *testing.T, record arrow.Record) exported {
	const space = 128 // for either struct
	block, err := mem.Zeroed(2 * space)
	if err != nil {
		t.Fatal(err)
	}
	e := exported{(*cdata.CArrowSchema)(unsafe.Pointer(&block.Bytes[0])), (*cdata.CArrowArray)(unsafe.Pointer(&block.Bytes[space]))}
	Export(record, unsafe.Pointer(e.schema), unsafe.Pointer(e.array))
	record.Release()
	t.Cleanup(func() {
		cdata.ReleaseCArrowSchema(e.schema)
		cdata.ReleaseCArrowArray(e.array)
		block.Free()
	})
	return e
}

func (e exported) take() (arrow.Record, error) {
	return Import(unsafe.Pointer(e.schema), unsafe.Pointer(e.array))
}

// recordOf has one column, "c", of the values in a JSON list from the given row on.
func recordOf(t *testing.T, dataType arrow.DataType, values string, from int) arrow.Record {
	whole, _, err := array.FromJSON(offHeap, dataType, strings.NewReader(values))
	if err != nil {
		t.Fatal(err)
	}
	defer whole.Release()
	column := array.NewSlice(whole, int64(from), int64(whole.Len()))
	defer column.Release()
	return array.NewRecord(arrow.NewSchema([]arrow.Field{field("c", dataType)}, nil), []arrow.Array{column}, -1)
}

func field(name string, dataType arrow.DataType) arrow.Field {
	return arrow.Field{Name: name, Type: dataType, Nullable: true}
}

func zoned(zone string) arrow.DataType {
	return &arrow.TimestampType{Unit: arrow.Second, TimeZone: zone}
}

// Each type but the first is one that cdata alone would change.
func TestColumnsCrossUnchanged(t *testing.T) {
	number, word := arrow.PrimitiveTypes.Int32, arrow.BinaryTypes.String
	for name, c := range map[string]struct {
		dataType arrow.DataType
		values   string
	}{
		"strings": {word, `["a", null, "é"]`},
		"ordered": {&arrow.DictionaryType{IndexType: number, ValueType: word, Ordered: true}, `["b", null, "a"]`},
		"zones": {
			arrow.StructOf(field("x", zoned("+05:30")), field("y", arrow.ListOf(zoned("-03:30")))),
			`[{"x": 1, "y": []}, {"x": 2, "y": [3]}, {"x": null, "y": [4, 5]}]`,
		},
		"structs": {
			arrow.StructOf(field("n", number), field("in", arrow.StructOf(field("w", word)))),
			`[{"n": null, "in": {"w": "a"}}, {"n": 2, "in": {"w": null}}, {"n": 3, "in": {"w": "c"}}]`,
		},
	} {
		t.Run(name, func(t *testing.T) {
			checkFreed(t)
			for from := range 3 {
				want := recordOf(t, c.dataType, c.values, from)
				got, err := export(t, recordOf(t, c.dataType, c.values, from)).take()
				if err != nil {
					t.Fatal(err)
				}
				if !arrow.TypeEqual(got.Column(0).DataType(), c.dataType) || !array.RecordEqual(got, want) {
					t.Errorf("from row %d: got %v, want %v", from, got, want)
				}
				got.Release()
				want.Release()
			}
		})
	}
}

func TestRowsWithoutColumnsCross(t *testing.T) {
	got, err := export(t, array.NewRecord(arrow.NewSchema(nil, nil), nil, 7)).take()
	if err != nil {
		t.Fatal(err)
	}
	defer got.Release()
	if got.NumRows() != 7 || got.NumCols() != 0 {
		t.Errorf("got %v", got)
	}
}

func TestABufferCrossesInPlaceAndIsFreedByItsLastHolder(t *testing.T) {
	checkFreed(t)
	block, err := mem.Alloc(4)
	if err != nil {
		t.Fatal(err)
	}
	values := mem.As[int32](block.Bytes)
	buffer := Buffer(block, 4)
	data := array.NewData(arrow.PrimitiveTypes.Int32, 1, []*memory.Buffer{nil, buffer}, nil, 0, 0)
	column := array.MakeFromData(data)
	e := export(t, array.NewRecord(arrow.NewSchema([]arrow.Field{field("c", data.DataType())}, nil), []arrow.Array{column}, 1))
	buffer.Release()
	data.Release()
	column.Release()

	got, err := e.take()
	if err != nil || block.Bytes == nil {
		t.Fatalf("the import gave %v, and the block has %v", err, block.Bytes)
	}
	if values[0] = 42; got.Column(0).(*array.Int32).Value(0) != 42 {
		t.Error("the values were copied")
	}
	if got.Release(); block.Bytes != nil {
		t.Error("the block outlives the import")
	}
}

func TestImportRefusesWhatIsAbsentOrAlreadyTaken(t *testing.T) {
	checkFreed(t)
	taken := export(t, recordOf(t, arrow.PrimitiveTypes.Int32, "[1]", 0))
	first, err := taken.take()
	if err != nil {
		t.Fatal(err)
	}
	first.Release()
	for _, e := range []exported{{}, taken} {
		if _, err := e.take(); !fault.Is(err, fault.Type) {
			t.Errorf("got %v", err)
		}
	}
}
