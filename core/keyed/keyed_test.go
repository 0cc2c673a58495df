package keyed

import (
	"fmt"
	"maps"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/apache/arrow/go/v15/arrow"
	"github.com/apache/arrow/go/v15/arrow/array"
	"github.com/apache/arrow/go/v15/arrow/memory"

	"rankwise/core/columns"
	"rankwise/core/exchange"
	"rankwise/core/fault"
	"rankwise/core/group"
	"rankwise/core/group/grouptest"
	"rankwise/core/mem"
	"rankwise/core/operator"
	"rankwise/core/rows"
)

const null = array.NullValueStr

// batchOf builds a batch from rows of text.
func batchOf(types []arrow.DataType, rows [][]string) arrow.Record {
	fields := make([]arrow.Field, len(types))
	for i, t := range types {
		fields[i] = arrow.Field{Name: fmt.Sprint("c", i), Type: t, Nullable: true}
	}
	builder := array.NewRecordBuilder(memory.DefaultAllocator, arrow.NewSchema(fields, nil))
	for _, row := range rows {
		for i, cell := range row {
			if err := builder.Field(i).AppendValueFromString(cell); err != nil {
				panic(err)
			}
		}
	}
	return builder.NewRecord()
}

// rowsOf gives each row of a result as text, and releases the result.
func rowsOf(result rows.Held) (lines []string) {
	defer result.Release()
	for _, batch := range result.Batches {
		for i := range int(batch.NumRows()) {
			var cells []string
			for _, column := range batch.Columns() {
				cells = append(cells, column.ValueStr(i))
			}
			lines = append(lines, strings.Clone(strings.Join(cells, " ")))
		}
	}
	return lines
}

// byFirst reduces the columns after the first with an operator each.
func byFirst(target exchange.Target, ops ...operator.Op) Options {
	options := Options{Keys: 1, Target: target}
	for i, op := range ops {
		options.Measures = append(options.Measures, Measure{Column: i + 1, Op: op.String()})
	}
	return options
}

// setFor changes a limit until the test ends.
func setFor[T any](t *testing.T, limit *T, value T) {
	old := *limit
	t.Cleanup(func() { *limit = old })
	*limit = value
}

// A scenario has a key, a sum of int32 with nulls, and a max of float64.
type scenario struct {
	key        arrow.DataType
	rows, keys int
}

func (s scenario) draw(rank int, visit func(key string, count *int, size float64)) {
	random := rand.New(rand.NewPCG(uint64(rank), 3))
	for range s.rows * ((rank + 1) % 3) / 2 {
		n := random.IntN(s.keys)
		key := fmt.Sprint(n - 5)
		if columns.FamilyOf(s.key) == columns.Text {
			key = strings.Repeat("prefix", n%(4+s.keys%2*4)) + key
		}
		count := new(random.IntN(100) - 50)
		if n == 1 {
			key = null
		}
		if n == 2 || random.IntN(10) == 0 {
			count = nil
		}
		visit(key, count, float64(random.IntN(1000)))
	}
}

func spellCount(count *int) string {
	if count == nil {
		return null
	}
	return fmt.Sprint(*count)
}

func (s scenario) parts(rank int) []Part {
	rows := [][]string{{"99", "9", "9"}} // sliced off, so that the arrays have an offset
	s.draw(rank, func(key string, count *int, size float64) {
		rows = append(rows, []string{key, spellCount(count), fmt.Sprint(size)})
	})
	batch := batchOf([]arrow.DataType{s.key, arrow.PrimitiveTypes.Int32, arrow.PrimitiveTypes.Float64}, rows)
	cut := 1 + (batch.NumRows()-1)/3
	return []Part{{batch.NewSlice(1, cut), AnyOwner}, {batch.NewSlice(cut, batch.NumRows()), AnyOwner}}
}

func (s scenario) serial(ranks int) map[string]int {
	counts, sizes := map[string]*int{}, map[string]float64{}
	for rank := range ranks {
		s.draw(rank, func(key string, count *int, size float64) {
			sizes[key] = max(sizes[key], size)
			if counts[key] == nil {
				counts[key] = count
			} else if count != nil {
				*counts[key] += *count
			}
		})
	}
	rows := map[string]int{}
	for key, size := range sizes {
		rows[fmt.Sprint(key, " ", spellCount(counts[key]), " ", size)]++
	}
	return rows
}

func (s scenario) check(t *testing.T, processes, threads int, target exchange.Target, compress bool) {
	t.Helper()
	var mutex sync.Mutex
	got, orders := map[string]int{}, map[string]bool{}
	grouptest.RunThreads(t, processes, threads, func(g *group.Group) error {
		options := byFirst(target, operator.Sum, operator.Max)
		options.Compress, options.OneBatch = compress, compress
		result, err := Reduce(g, s.parts(g.Rank()), options)
		rows := rowsOf(result)
		mutex.Lock()
		defer mutex.Unlock()
		if target == exchange.ToAll {
			if orders[strings.Join(rows, "\n")] = true; g.Rank() > 0 {
				return err
			}
		}
		for _, row := range rows {
			got[row]++
		}
		return err
	})
	if want := s.serial(processes * threads); !maps.Equal(got, want) || len(orders) > 1 {
		t.Errorf("%v on %dx%d to %d: %d rows in %d orders, want %d other rows", s, processes, threads, target, len(got), len(orders), len(want))
	}
}

func TestReduceEqualsSerialMap(t *testing.T) {
	before := mem.InUse()
	keyTypes := []arrow.DataType{arrow.PrimitiveTypes.Int64, arrow.BinaryTypes.String, arrow.PrimitiveTypes.Int16, arrow.BinaryTypes.StringView, arrow.BinaryTypes.LargeString}
	turn := 0
	for _, shape := range [][2]int{{1, 1}, {2, 1}, {3, 1}, {64, 1}, {1, 3}, {2, 3}} {
		for _, target := range []exchange.Target{exchange.ToAll, exchange.ToOwners, exchange.Target(shape[0]*shape[1] - 1)} {
			for _, size := range [][2]int{{0, 1}, {40, 200}, {6000 / shape[0], 7}} {
				turn++
				setFor(t, &fewRows, turn/3%2*10_000)
				s := scenario{keyTypes[turn%len(keyTypes)], size[0], size[1]}
				s.check(t, shape[0], shape[1], target, turn%2 == 0 && shape[0] < 64)
			}
		}
	}
	if leaked := mem.InUse() - before; leaked != 0 {
		t.Errorf("%d bytes were not freed", leaked)
	}
}

func TestManyBucketsAndSlabs(t *testing.T) {
	setFor(t, &fewKeys, 100)
	setFor(t, &fewRows, 0)
	setFor(t, &taskRows, 1000)
	setFor(t, &mostText, 20_000)
	for _, rows := range []int{slabRows, 1000} {
		setFor(t, &slabRows, rows)
		scenario{arrow.BinaryTypes.String, 30000, 20001}.check(t, 2, 1, exchange.ToAll, true)
		scenario{arrow.BinaryTypes.StringView, 6000, 150}.check(t, 2, 1, exchange.ToAll, false)
		scenario{arrow.PrimitiveTypes.Int16, 6000, 150}.check(t, 2, 2, exchange.ToAll, false)
		scenario{arrow.BinaryTypes.String, 30000, 1 << 20}.check(t, 2, 1, exchange.ToAll, false)
		scenario{arrow.PrimitiveTypes.Int64, 30000, 9000}.check(t, 2, 1, exchange.ToOwners, false)
	}
}

func TestWorkersChangeNothing(t *testing.T) {
	setFor(t, &pollRows, 50)
	setFor(t, &taskRows, 50)
	setFor(t, &slabRows, 9000)
	setFor(t, &fewKeys, 1)
	for _, s := range []scenario{{arrow.BinaryTypes.String, 40000, 50000}, {arrow.PrimitiveTypes.Int32, 40000, 50000}, {arrow.BinaryTypes.String, 900, 3}} {
		grouptest.Run(t, 2, func(g *group.Group) error {
			var results [2][]string
			for i, workers := range []int{1, 3 + g.Rank()} {
				options := byFirst(exchange.ToAll, operator.Sum, operator.Max)
				options.Workers = workers
				result, err := Reduce(g, s.parts(g.Rank()), options)
				if err != nil {
					return err
				}
				results[i] = rowsOf(result)
			}
			if !slices.Equal(results[0], results[1]) {
				return fmt.Errorf("%v: the rows differ", s)
			}
			return nil
		})
	}
}

func TestPartsGoToTheirOwners(t *testing.T) {
	types := []arrow.DataType{arrow.BinaryTypes.String, arrow.PrimitiveTypes.Int64}
	grouptest.RunThreads(t, 2, 2, func(g *group.Group) error {
		var parts []Part
		for owner := range g.Size() {
			parts = append(parts, Part{batchOf(types, [][]string{{"a", fmt.Sprint(owner)}, {null, "1"}}), owner})
		}
		result, err := Reduce(g, parts, byFirst(exchange.ToOwners, operator.Sum))
		if got, want := fmt.Sprint(rowsOf(result)), fmt.Sprintf("[a %d (null) 4]", 4*g.Rank()); err == nil && got != want {
			return fmt.Errorf("got %s, want %s", got, want)
		}
		return err
	})
}

func TestOnlyTheTotalMustFit(t *testing.T) {
	const most, least = math.MaxInt64, math.MinInt64
	signed, unsigned := arrow.PrimitiveTypes.Int64, arrow.PrimitiveTypes.Uint64
	for _, c := range []struct {
		op     operator.Op
		t      arrow.DataType
		values [3]any
		want   any // nil for overflow
	}{
		{operator.Sum, signed, [3]any{most, 1, -1}, most},
		{operator.Sum, signed, [3]any{most, 1, 0}, nil},
		{operator.Sum, signed, [3]any{least, -1, 0}, nil},
		{operator.Sum, signed, [3]any{least, least, most}, nil},
		{operator.Sum, signed, [3]any{most, most, 2}, nil},
		{operator.Sum, unsigned, [3]any{most, most, 1}, uint64(math.MaxUint64)},
		{operator.Sum, unsigned, [3]any{most, most, 2}, nil},
		{operator.Prod, signed, [3]any{1 << 32, 1 << 31, -1}, least},
		{operator.Prod, signed, [3]any{1 << 32, 1 << 31, 1}, nil},
		{operator.Prod, signed, [3]any{most, most, 0}, 0},
		{operator.Prod, unsigned, [3]any{1 << 32, 1 << 32, 1}, nil},
	} {
		grouptest.Run(t, 3, func(g *group.Group) error {
			batch := batchOf([]arrow.DataType{signed, c.t}, [][]string{{"7", fmt.Sprint(c.values[g.Rank()])}})
			result, err := Reduce(g, []Part{{batch, AnyOwner}}, byFirst(exchange.ToAll, c.op))
			rows := rowsOf(result)
			if c.want == nil && fault.Is(err, fault.Overflow) && strings.Contains(err.Error(), "key 7") || err == nil && rows[0] == fmt.Sprint("7 ", c.want) {
				return nil
			}
			return fmt.Errorf("%v of %v: got %v, %v", c.op, c.values, rows, err)
		})
	}
}

func TestKeysWhoseTagsCollideStayApart(t *testing.T) {
	setFor(t, &tagMask, 7)
	setFor(t, &fewRows, 0)
	scenario{arrow.PrimitiveTypes.Int64, 3000, 100}.check(t, 2, 1, exchange.ToAll, false)
	scenario{arrow.BinaryTypes.String, 3000, 101}.check(t, 2, 1, exchange.ToOwners, false)
}

func TestPatternedKeysSpreadOverOwnersAndSlots(t *testing.T) {
	const n = 1 << 14
	for shift := range 50 {
		sizes, slots := map[uint32]int{}, map[uint64]bool{}
		for i := range uint64(n) {
			slots[spread(i<<shift)%(4*n)] = true
			sizes[rows.Owner(rows.Scramble(i<<shift), 8)]++
		}
		if most := slices.Max(slices.Collect(maps.Values(sizes))); most > n/7 || len(slots) < n*8/10 {
			t.Errorf("multiples of 2^%d give one owner %d keys, or crowd %d slots", shift, most, len(slots))
		}
	}
}

func TestTrafficGrowsNeitherWithRanksNorWithSkew(t *testing.T) {
	const count, rowBytes = 60_000, 16
	for _, ranks := range []int{2, 16} {
		for _, hotRows := range []int{0, count / 2} {
			grouptest.Run(t, ranks, func(g *group.Group) error {
				builder := array.NewInt64Builder(memory.DefaultAllocator)
				for row := range count {
					builder.Append(int64((g.Rank()*count + row) * min(max(row-hotRows, 0), 1)))
				}
				keys, field := builder.NewArray(), arrow.Field{Type: arrow.PrimitiveTypes.Int64}
				batch := array.NewRecord(arrow.NewSchema([]arrow.Field{field, field}, nil), []arrow.Array{keys, keys}, count)
				result, err := Reduce(g, []Part{{batch, AnyOwner}}, byFirst(exchange.ToOwners, operator.Max))
				result.Release()
				if sent := g.Counts().Bytes; int(sent) > (count-hotRows)*rowBytes*5/4 {
					return fmt.Errorf("with %d rows of one key, it sent %d bytes", hotRows, sent)
				}
				return err
			})
		}
	}
}

func TestRunningOutOfMemoryReachesAllRanksAndLeaksNothing(t *testing.T) {
	setFor(t, &fewRows, 0)
	s, failures := scenario{arrow.BinaryTypes.String, 3000, 5001}, 0
	parts := [][]Part{s.parts(0), s.parts(1)}
	before := mem.InUse()
	for limit := int64(0); limit < 3<<20; limit += 40_000 {
		lift := mem.Restrict(before + limit)
		errs := grouptest.Errors(t, 2, func(g *group.Group) error {
			result, err := Reduce(g, parts[g.Rank()], byFirst(exchange.ToAll, operator.Sum, operator.Max))
			result.Release()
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

// BenchmarkReduce times one rank's partitioning and merging of two million rows.
func BenchmarkReduce(b *testing.B) {
	for _, key := range []arrow.DataType{arrow.PrimitiveTypes.Int64, arrow.BinaryTypes.StringView} {
		rows := make([][]string, 2_000_000)
		for i, n := range rand.Perm(len(rows)) {
			rows[i] = []string{fmt.Sprint(int64(1e15) + int64(n%1_500_000)), "1"}
		}
		parts := []Part{{batchOf([]arrow.DataType{key, arrow.PrimitiveTypes.Float64}, rows), AnyOwner}}
		b.Run(key.Name(), func(b *testing.B) {
			for b.Loop() {
				result, err := Reduce(group.Alone(), parts, byFirst(exchange.ToAll, operator.Sum))
				if err != nil {
					b.Fatal(err)
				}
				result.Release()
			}
		})
	}
}

func TestADenseIndexFindsJustTheKeysThatItHolds(t *testing.T) {
	for _, first := range []uint64{0, 1, 1 << 40, math.MaxUint64 - 2000} {
		d, keys, groups := denseIndex{groups: make([]uint32, 0, 4096)}, []uint64{}, make([]uint32, 600)
		for _, step := range rand.New(rand.NewPCG(first, 0)).Perm(len(groups)) {
			keys = append(keys, first+3*uint64(step))
			d.covers(keys)
		}
		if !d.covers(keys) || !d.find(keys, groups) || !slices.IsSorted(groups) || groups[599] != 599 {
			t.Errorf("from %d: got the groups %v", first, groups)
		}
		for _, absent := range []uint64{first + 1, first - 1, first + 1<<20} {
			if d.find([]uint64{absent}, groups) {
				t.Errorf("from %d: found %d", first, absent)
			}
		}
		if d.covers(append(keys, first+1<<20)) {
			t.Errorf("from %d: a far key is covered", first)
		}
	}
}
