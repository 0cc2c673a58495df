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

	"rankwise/core/exchange"
	"rankwise/core/fault"
	"rankwise/core/group"
	"rankwise/core/group/grouptest"
	"rankwise/core/mem"
	"rankwise/core/operator"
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
func rowsOf(result arrow.Record) []string {
	if result == nil {
		return nil
	}
	defer result.Release()
	rows := make([]string, result.NumRows())
	for i := range rows {
		var cells []string
		for _, column := range result.Columns() {
			cells = append(cells, column.ValueStr(i))
		}
		rows[i] = strings.Clone(strings.Join(cells, " "))
	}
	return rows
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
		if isText(s.key) {
			key = strings.Repeat("prefix", n%4) + key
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
		result, err := Reduce(g, s.parts(g.Rank()), Options{[]operator.Op{operator.Sum, operator.Max}, target, compress, 1})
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
	defer func(rows, keys int) { slabRows, fewKeys = rows, keys }(slabRows, fewKeys)
	fewKeys = 100
	for _, slabRows = range []int{slabRows, 1000} {
		scenario{arrow.BinaryTypes.StringView, 6000, 150}.check(t, 2, 1, exchange.ToAll, false)
		scenario{arrow.PrimitiveTypes.Int16, 6000, 150}.check(t, 2, 2, exchange.ToAll, false)
		scenario{arrow.BinaryTypes.String, 30000, 1 << 20}.check(t, 2, 1, exchange.ToAll, false)
		scenario{arrow.PrimitiveTypes.Int64, 30000, 9000}.check(t, 2, 1, exchange.ToOwners, false)
	}
}

func TestWorkersChangeNothing(t *testing.T) {
	defer func(rows int) { stepRows = rows }(stepRows)
	defer func(keys int) { fewKeys = keys }(fewKeys)
	stepRows, fewKeys = 50, 1
	for _, s := range []scenario{{arrow.BinaryTypes.String, 40000, 50000}, {arrow.PrimitiveTypes.Int32, 40000, 50000}, {arrow.BinaryTypes.String, 900, 3}} {
		grouptest.Run(t, 2, func(g *group.Group) error {
			var results [2][]string
			for i, workers := range []int{1, 3 + g.Rank()} {
				result, err := Reduce(g, s.parts(g.Rank()), Options{Ops: []operator.Op{operator.Sum, operator.Max}, Target: exchange.ToAll, Workers: workers})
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
		result, err := Reduce(g, parts, Options{Ops: []operator.Op{operator.Sum}, Target: exchange.ToOwners})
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
			result, err := Reduce(g, []Part{{batch, AnyOwner}}, Options{Ops: []operator.Op{c.op}, Target: exchange.ToAll})
			rows := rowsOf(result)
			if c.want == nil && fault.Is(err, fault.Overflow) && strings.Contains(err.Error(), "key 7") || err == nil && rows[0] == fmt.Sprint("7 ", c.want) {
				return nil
			}
			return fmt.Errorf("%v of %v: got %v, %v", c.op, c.values, rows, err)
		})
	}
}

func TestPatternedKeysSpreadOverOwnersAndSlots(t *testing.T) {
	const n = 1 << 14
	l := newLayout(8, 0)
	for shift := range 50 {
		tags, buckets, slots := make([]uint64, n), make([]uint32, n), map[uint64]bool{}
		for i := range tags {
			tags[i] = uint64(i) << shift
			slots[scramble(tags[i])%(4*n)] = true
		}
		l.assign(buckets, tags, AnyOwner)
		sizes := map[uint32]int{}
		for _, b := range buckets {
			if sizes[b]++; sizes[b] > n/7 || len(slots) < n*8/10 {
				t.Fatalf("multiples of 2^%d crowd bucket %d, or %d slots", shift, b, len(slots))
			}
		}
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
				result, err := Reduce(group.Alone(), parts, Options{Ops: []operator.Op{operator.Sum}, Target: exchange.ToAll})
				if err != nil {
					b.Fatal(err)
				}
				result.Release()
			}
		})
	}
}
