package rows

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/apache/arrow/go/v15/arrow"
	"github.com/apache/arrow/go/v15/arrow/array"
	"github.com/apache/arrow/go/v15/arrow/memory"

	"rankwise/core/columns"
	"rankwise/core/fault"
	"rankwise/core/group"
	"rankwise/core/group/grouptest"
	"rankwise/core/mem"
)

// setFor changes a limit until the test ends.
func setFor[T any](t *testing.T, limit *T, value T) {
	old := *limit
	t.Cleanup(func() { *limit = old })
	*limit = value
}

// linesOf spells each row.
func linesOf(batches ...arrow.Record) (lines []string) {
	for _, batch := range batches {
		for row := range int(batch.NumRows()) {
			cells := each(batch.Columns(), func(column arrow.Array) string { return column.ValueStr(row) })
			lines = append(lines, strings.Clone(strings.Join(cells, "|")))
		}
	}
	return lines
}

// deal cuts a table into short batches, and gives the ranks unequal runs of them.
func deal(whole arrow.Record, ranks int, random *rand.Rand) (tables []Table, starts []int) {
	bounds := []int{0, int(whole.NumRows())}
	for range ranks - 1 {
		bounds = append(bounds, random.IntN(4)*int(whole.NumRows())/3)
	}
	slices.Sort(bounds)
	for rank := range ranks {
		table := Table{Schema: whole.Schema(), Workers: 1 + rank}
		for start, end := bounds[rank], bounds[rank+1]; start < end; {
			stop := min(start+random.IntN(end/8+2), end)
			table.Batches, start = append(table.Batches, whole.NewSlice(int64(start), int64(stop))), stop
		}
		tables = append(tables, table)
	}
	return tables, bounds
}

func TestAnyLayoutIsShuffledAndSorted(t *testing.T) {
	whole, random, before := everyLayout(t, memory.DefaultAllocator, 3), rand.New(rand.NewPCG(3, 4)), mem.InUse()
	lines := linesOf(whole)
	const doubles, views = 2, 6
	for trial := range 20 {
		ranks := 1 + trial%5
		setFor(t, &roundBytes, []int{1, 64 << 20}[trial%2])
		setFor(t, &chunkRows, []int{64, 64, 1000}[trial%3])
		setFor(t, &mostOffset, []int64{100, 1 << 30}[trial/2%2])
		tables, starts := deal(whole, ranks, random)
		to, order := make([]int64, len(lines)), make([]int, len(lines))
		for row := range to {
			to[row], order[row] = random.Int64N(int64(ranks)), row
		}
		numbers, texts := whole.Column(doubles).(*array.Float64), whole.Column(views)
		slices.SortStableFunc(order, func(a, b int) int {
			last := func(row int) string {
				return map[bool]string{true: "\xff", false: texts.ValueStr(row)}[texts.IsNull(row)]
			}
			return cmp.Or(cmp.Compare(last(a), last(b)), cmp.Compare(numbers.Value(b), numbers.Value(a)))
		})
		grouptest.Run(t, ranks, func(g *group.Group) error {
			me := g.Rank()
			var want []string
			for row, line := range lines {
				if to[row] == int64(me) {
					want = append(want, line)
				}
			}
			shuffled, err := ShuffleTo(g, tables[me], to[starts[me]:starts[me+1]])
			defer shuffled.Release()
			if got := linesOf(shuffled.Batches...); err != nil || !slices.Equal(got, want) {
				return fmt.Errorf("trial %d: shuffled %d rows, want %d others: %v", trial, len(got), len(want), err)
			}
			sorted, err := Sort(g, tables[me], []SortKey{{views, false}, {doubles, true}})
			defer sorted.Release()
			run := Block.Run(whole.NumRows(), me, ranks)
			want = each(order[run.Start:run.Stop], func(row int) string { return lines[row] })
			if got := linesOf(sorted.Batches...); err != nil || !slices.Equal(got, want) || sorted.Offset != run.Start {
				return fmt.Errorf("trial %d: sorted %d rows, want %d others: %v", trial, len(got), len(want), err)
			}
			return nil
		})
	}
	if leaked := mem.InUse() - before; leaked != 0 {
		t.Errorf("%d bytes were not freed", leaked)
	}
}

func integers(count int, value func(row int) int) arrow.Record {
	builder := array.NewInt64Builder(memory.DefaultAllocator)
	for row := range count {
		builder.Append(int64(value(row)))
	}
	schema := arrow.NewSchema([]arrow.Field{{Type: arrow.PrimitiveTypes.Int64}}, nil)
	return columns.Batch(schema, count, []arrow.ArrayData{builder.NewArray().Data()})
}

func TestSortingFloodsNoRank(t *testing.T) {
	const count, ranks = 40_000, 8
	for name, value := range map[string]func(row int) int{
		"equal":    func(int) int { return 7 },
		"reversed": func(row int) int { return -row },
		"periodic": func(row int) int { return row % (count / samplesPerRank) },
		"skewed":   func(row int) int { return row % 2 * row },
	} {
		grouptest.Run(t, ranks, func(g *group.Group) error {
			batch := integers(count, func(row int) int { return value(g.Rank()*count + row) })
			held, err := Sort(g, Table{Schema: batch.Schema(), Batches: []arrow.Record{batch}}, []SortKey{{}})
			held.Release()
			// A rank that got too many rows would have to send them on.
			if sent := g.Counts().Bytes; sent > 8*count*3/2 {
				return fmt.Errorf("%s keys: it sent %d bytes", name, sent)
			}
			return err
		})
	}
}

func TestRunningOutOfMemoryReachesAllRanksAndLeaksNothing(t *testing.T) {
	whole := everyLayout(t, memory.DefaultAllocator, 3)
	tables := []Table{{Schema: whole.Schema(), Batches: []arrow.Record{whole}}, {Schema: whole.Schema()}}
	before, failures := mem.InUse(), 0
	for limit := int64(0); limit < 600_000; limit += 5000 {
		lift := mem.Restrict(before + limit)
		errs := grouptest.Errors(t, 2, func(g *group.Group) error {
			held, err := Shuffle(g, tables[g.Rank()], []int{2, 4})
			if held.Release(); err == nil {
				held, err = Sort(g, tables[g.Rank()], []SortKey{{Column: 4}})
				held.Release()
			}
			return err
		})
		if lift(); errs[0] != nil {
			failures++
		}
		if (errs[0] != nil || errs[1] != nil) && !(fault.Is(errs[0], fault.Memory) && fault.Is(errs[1], fault.Memory)) || mem.InUse() != before {
			t.Fatalf("with %d bytes: %v, and %d bytes left", limit, errs, mem.InUse()-before)
		}
	}
	if failures == 0 {
		t.Error("memory never ran out")
	}
}
