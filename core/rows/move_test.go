package rows

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/apache/arrow/go/v15/arrow"
	"github.com/apache/arrow/go/v15/arrow/array"
	"github.com/apache/arrow/go/v15/arrow/memory"

	"rankwise/core/exchange"
	"rankwise/core/group"
	"rankwise/core/group/grouptest"
)

var (
	text      = arrow.BinaryTypes.String
	integer   = arrow.PrimitiveTypes.Int32
	unionOf   = []arrow.Field{{Name: "n", Type: integer, Nullable: true}, {Name: "s", Type: text, Nullable: true}}
	unionTags = []arrow.UnionTypeCode{0, 1}
	words     = `"", "a", null, "longer than the twelve inline bytes", "é"`
	lists     = `[1, null], [], null, [2], [3, 4, 5]`
)

// layouts has one column of each Arrow layout, with the JSON values that it cycles through.
var layouts = []struct {
	kind   arrow.DataType
	values string
}{
	{arrow.Null, `null`},
	{arrow.FixedWidthTypes.Boolean, `true, null, false`},
	{arrow.PrimitiveTypes.Float64, `1, 2, 3, 4, 5, 6, 7`},
	{&arrow.Decimal128Type{Precision: 20, Scale: 2}, `"1.25", null, "-3.50"`},
	{text, words},
	{arrow.BinaryTypes.LargeString, words},
	{arrow.BinaryTypes.StringView, words},
	{&arrow.DictionaryType{IndexType: arrow.PrimitiveTypes.Int8, ValueType: text}, words},
	{arrow.ListOf(integer), lists},
	{arrow.LargeListOf(text), `["a", null], [], null`},
	{arrow.ListViewOf(integer), lists},
	{arrow.FixedSizeListOf(2, integer), `[1, 2], [null, 3], [4, 5]`},
	{arrow.MapOf(text, integer), `[{"key": "a", "value": 1}], null, []`},
	{arrow.StructOf(unionOf...), `{"n": 1, "s": "x"}, null, {"n": null, "s": "yy"}`},
	{arrow.SparseUnionOf(unionOf, unionTags), `[0, 1], [1, "x"], [0, 2]`},
	{arrow.DenseUnionOf(unionOf, unionTags), `[0, 1], [1, "x"], [0, 2]`},
	{arrow.RunEndEncodedOf(integer, text), `"a", "a", "b"`},
}

// rowsInCycle is a multiple of every cycle's length.
const rowsInCycle = 105

func everyLayout(t *testing.T, pool memory.Allocator, cycles int) arrow.Record {
	var fields []arrow.Field
	var arrays []arrow.Array
	for i, layout := range layouts {
		parse := func(times int) arrow.Array {
			list := "[" + strings.Repeat(layout.values+",", times-1) + layout.values + "]"
			values, _, err := array.FromJSON(pool, layout.kind, strings.NewReader(list))
			if err != nil {
				t.Fatal(layout.kind, err)
			}
			return values
		}
		once := parse(1)
		values := parse(cycles * rowsInCycle / once.Len())
		once.Release()
		defer values.Release()
		fields = append(fields, arrow.Field{Name: fmt.Sprint("c", i), Type: values.DataType(), Nullable: true})
		arrays = append(arrays, values)
	}
	return array.NewRecord(arrow.NewSchema(fields, nil), arrays, -1)
}

func checkRows(whole arrow.Record, held Held, want Run) error {
	if held.Offset != want.Start || held.GlobalRows != whole.NumRows() || countRows(held.Batches) != want.Len() {
		return fmt.Errorf("got %d rows from %d of %d, want %v", countRows(held.Batches), held.Offset, held.GlobalRows, want)
	}
	first := int(want.Start)
	for _, batch := range held.Batches {
		for i, column := range batch.Columns() {
			for row := range column.Len() {
				if got, want := column.ValueStr(row), whole.Column(i).ValueStr(first+row); got != want {
					return fmt.Errorf("%s, row %d: got %s, want %s", column.DataType(), first+row, got, want)
				}
			}
		}
		first += int(batch.NumRows())
	}
	return nil
}

func TestAnyLayoutMovesToAnyRuns(t *testing.T) {
	defer func(old int) { roundBytes = old }(roundBytes)
	pool := memory.NewCheckedAllocator(memory.DefaultAllocator)
	whole := everyLayout(t, pool, 1)
	random := rand.New(rand.NewPCG(1, 2))
	for trial := range 60 {
		ranks := 1 + trial%5
		roundBytes = []int{1, 64 << 20}[trial%2]
		batches, wants := make([][]arrow.Record, ranks), make([]Run, ranks)
		for start, rank := int64(0), 0; start < rowsInCycle; rank = min(ranks-1, rank+random.IntN(2)) {
			stop := min(start+random.Int64N(30), rowsInCycle)
			batches[rank] = append(batches[rank], whole.NewSlice(start, stop))
			start = stop
		}
		for rank := range wants {
			start := random.Int64N(rowsInCycle)
			wants[rank] = []Run{Block.Run(rowsInCycle, rank, ranks), {0, rowsInCycle}, {start, start + random.Int64N(50)}}[trial%3]
		}
		grouptest.Run(t, ranks, func(g *group.Group) error {
			want := wants[g.Rank()]
			held, err := Move(g, whole.Schema(), batches[g.Rank()], func(int64) Run { return want })
			if err != nil {
				return err
			}
			defer held.Release()
			return checkRows(whole, held, Run{want.Start, min(want.Stop, rowsInCycle)})
		})
	}
	before := pool.CurrentAlloc()
	whole.Release()
	if after := pool.CurrentAlloc(); after > before/10 {
		t.Errorf("%d of %d bytes are still held, so Move kept a batch", after, before)
	}
}

func TestLargeBuffersTravelAndKeptRowsAreNotCopied(t *testing.T) {
	whole := everyLayout(t, memory.DefaultAllocator, 400)
	grouptest.Run(t, 2, func(g *group.Group) error {
		g.SetPieceSize(10_000)
		var batches []arrow.Record
		if g.Rank() == 0 {
			whole.Retain()
			batches = append(batches, whole)
		}
		held, err := Move(g, whole.Schema(), batches, func(total int64) Run { return Block.Run(total, g.Rank(), 2) })
		if err != nil {
			return err
		}
		defer held.Release()
		const doubles = 2
		shared := held.Batches[0].Column(doubles).Data().Buffers()[1] == whole.Column(doubles).Data().Buffers()[1]
		if shared != (g.Rank() == 0) {
			return fmt.Errorf("rank %d: shares the original's memory: %v", g.Rank(), shared)
		}
		return checkRows(whole, held, Block.Run(whole.NumRows(), g.Rank(), 2))
	})
}

func TestOnlyTheTextOfMovedViewsTravels(t *testing.T) {
	builder := array.NewStringViewBuilder(memory.DefaultAllocator)
	for i := range 10_000 {
		builder.Append(fmt.Sprintf("%0100d", i))
	}
	values := builder.NewArray()
	batch := array.NewRecord(arrow.NewSchema([]arrow.Field{{Type: values.DataType()}}, nil), []arrow.Array{values}, -1)
	var arena exchange.Arena
	defer arena.Free()
	if message := pack([]arrow.Record{batch.NewSlice(5000, 5003)}, largeBytes, &arena); len(message) > 1 || len(message[0]) > 1000 {
		t.Errorf("three rows of 100 bytes made %d buffers, the first of %d bytes", len(message), len(message[0]))
	}
}
