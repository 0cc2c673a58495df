package operand

import (
	"fmt"
	"math"
	"math/big"
	"math/bits"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"rankwise/core/exchange"
	"rankwise/core/fault"
	"rankwise/core/group"
	"rankwise/core/group/grouptest"
	"rankwise/core/mem"
	"rankwise/core/ndarray"
	"rankwise/core/operator"
)

// onAllGroups runs body on groups of processes and of threads, with and without compression. It
// fails if memory is left allocated.
func onAllGroups(t *testing.T, body func(g *group.Group, compress bool) error) {
	before := mem.InUse()
	for _, shape := range [][2]int{{1, 1}, {2, 1}, {3, 1}, {5, 1}, {64, 1}, {1, 4}, {2, 3}, {3, 2}} {
		t.Run(fmt.Sprintf("%dx%d", shape[0], shape[1]), func(t *testing.T) {
			grouptest.RunThreads(t, shape[0], shape[1], func(g *group.Group) error {
				g.SetPieceSize(1000)
				if err := body(g, false); err != nil || g.Size() == 64 {
					return err
				}
				return body(g, true)
			})
		})
	}
	if leaked := mem.InUse() - before; leaked != 0 {
		t.Errorf("%d bytes were not freed", leaked)
	}
}

// floatsOf is a rank's input: of such different sizes that the order of adding shows.
func floatsOf(rank, n int) []float64 {
	random := rand.New(rand.NewPCG(uint64(rank), 1))
	values := make([]float64, n)
	for i := range values {
		values[i] = math.Ldexp(float64(random.IntN(1000)-500)/3, random.IntN(40))
	}
	return values
}

func view(values []float64) ndarray.View {
	return ndarray.Over(mem.BytesOf(values), ndarray.Float64, []int{len(values)})
}

// spread views a copy of the values at every other place of a longer array.
func spread(values []float64) ndarray.View {
	v := view(make([]float64, 2*len(values)))
	v.Shape, v.Strides = []int{len(values)}, []int{16}
	ndarray.Copy(v, view(values))
	return v
}

func collect(v ndarray.View) []float64 {
	values := make([]float64, v.Len())
	ndarray.Copy(view(values), v)
	return values
}

// expect checks and frees a result; want is nil where there should be none.
func expect(what string, result *Result, err error, want []float64) error {
	if err != nil {
		return err
	}
	if (result == nil) != (want == nil) {
		return fmt.Errorf("%s: got the result %v", what, result)
	}
	if result == nil {
		return nil
	}
	defer result.Block.Free()
	if got := mem.As[float64](result.Block.Bytes); !slices.Equal(got, want) || result.Shape[0] != len(want) {
		return fmt.Errorf("%s: got %v, want %v", what, got, want)
	}
	return nil
}

// treeSum adds the inputs of count ranks from first on, as the fixed tree does.
func treeSum(first, count, n int) []float64 {
	switch count {
	case 0:
		return nil
	case 1:
		return floatsOf(first, n)
	}
	half := 1 << (bits.Len(uint(count-1)) - 1)
	total := treeSum(first, half, n)
	for i, value := range treeSum(first+half, count-half, n) {
		total[i] += value
	}
	return total
}

func onlyAt(g *group.Group, root int, want []float64) []float64 {
	if g.Rank() != root {
		return nil
	}
	return want
}

func TestReductionsFollowTheFixedTree(t *testing.T) {
	onAllGroups(t, func(g *group.Group, compress bool) error {
		for _, n := range []int{0, 3, 20, 701} {
			x, want, root := floatsOf(g.Rank(), n), treeSum(0, g.Size(), n), g.Size()-1
			r := Reduction{Op: operator.Sum, Target: exchange.ToAll, Compress: compress}
			result, err := Reduce(g, r, spread(x))
			if err := expect("allreduce", result, err, want); err != nil {
				return err
			}
			r.Target = exchange.Target(root)
			result, err = Reduce(g, r, view(x))
			if err := expect("reduce", result, err, onlyAt(g, root, want)); err != nil {
				return err
			}
			r.Target, r.Counts = exchange.ToOwners, make([]int, g.Size())
			r.Counts[0] += n / 3
			r.Counts[root] += n - n/3
			rows := exchange.BlocksOf(r.Counts, 1)
			result, err = Reduce(g, r, view(x))
			if err := expect("reduce_scatter", result, err, want[rows[g.Rank()]:rows[g.Rank()+1]]); err != nil {
				return err
			}
			for target, count := range []int{g.Rank(), g.Rank() + 1} {
				r.Target, r.Counts = exchange.ToExclusivePrefixes+exchange.Target(target), nil
				result, err = Reduce(g, r, view(x))
				if err := expect("scan", result, err, treeSum(0, count, n)); err != nil {
					return err
				}
			}
			if !slices.Equal(x, floatsOf(g.Rank(), n)) {
				return fmt.Errorf("the input changed")
			}
		}
		return nil
	})
}

func TestSmallAllreduceAllocatesNothing(t *testing.T) {
	g, x := group.Alone(), view([]float64{1, 2})
	out := view(make([]float64, 2))
	allocations := testing.AllocsPerRun(10, func() {
		if _, err := Allreduce(g, operator.Sum, x, out, false); err != nil {
			t.Fatal(err)
		}
	})
	if got := collect(out); allocations != 0 || !slices.Equal(got, []float64{1, 2}) {
		t.Errorf("got %v with %v allocations", got, allocations)
	}
}

func TestOutMayOverlapTheInput(t *testing.T) {
	const n = 600
	onAllGroups(t, func(g *group.Group, compress bool) error {
		same, strided := view(floatsOf(g.Rank(), n)), spread(floatsOf(g.Rank(), n))
		shifted := append(floatsOf(g.Rank(), n), 0, 0, 0)
		want := treeSum(0, g.Size(), n)
		for i, pair := range [][2]ndarray.View{{same, same}, {strided, strided}, {view(shifted[:n]), view(shifted[3:])}} {
			if _, err := Reduce(g, Reduction{Target: exchange.ToAll, Compress: compress, Out: &pair[1]}, pair[0]); err != nil {
				return err
			}
			if !slices.Equal(collect(pair[1]), want) {
				return fmt.Errorf("overlap %d gave a wrong sum", i)
			}
		}
		return nil
	})
}

func TestMoves(t *testing.T) {
	onAllGroups(t, func(g *group.Group, compress bool) error {
		m, root := Move{Call: group.Call{Name: "move"}, Compress: compress}, g.Size()/2
		for _, scale := range []int{1, 5000 / g.Size()} {
			partOf := func(rank int) []float64 { return floatsOf(rank, (rank+1)%3*scale) }
			joined, counts := []float64{}, []int{}
			for rank := range g.Size() {
				joined, counts = append(joined, partOf(rank)...), append(counts, len(partOf(rank)))
			}
			result, err := Gather(g, m, spread(partOf(g.Rank())), exchange.ToAll)
			if err := expect("allgather", result, err, joined); err != nil {
				return err
			}
			result, err = Gather(g, m, view(partOf(g.Rank())), exchange.Target(root))
			if err := expect("gather", result, err, onlyAt(g, root, joined)); err != nil {
				return err
			}
			result, err = Broadcast(g, m, view(onlyAt(g, root, joined)), root)
			if err := expect("bcast", result, err, joined); err != nil {
				return err
			}
			result, err = Scatter(g, m, spread(onlyAt(g, root, joined)), root, counts)
			if err := expect("scatter", result, err, partOf(g.Rank())); err != nil {
				return err
			}
			result, err = AllToAll(g, m, view(joined), counts)
			if err := expect("alltoall", result, err, append([]float64{}, slices.Repeat(partOf(g.Rank()), g.Size())...)); err != nil {
				return err
			}
		}
		return nil
	})
}

func TestLongMessagesAreCompressedInFrames(t *testing.T) {
	x := append(floatsOf(0, 40000), make([]float64, 70000)...)
	for i := range 35000 { // a frame that does not shrink
		x[i] = math.Float64frombits(rand.Uint64() >> 2)
	}
	grouptest.Run(t, 3, func(g *group.Group) error {
		result, err := Broadcast(g, Move{Compress: true}, view(x), 1)
		return expect("bcast", result, err, x)
	})
}

func TestRangesLeaveGapsAlone(t *testing.T) {
	onAllGroups(t, func(g *group.Group, compress bool) error {
		n, ranges := 5*g.Size(), make([]Range, g.Size())
		gathered, scattered := floatsOf(g.Rank(), n), floatsOf(g.Rank(), n)
		for rank := range ranges {
			from, to := 5*rank+1, 5*rank+1+(rank+2)%4
			ranges[rank] = Range{from, to}
			copy(gathered[from:to], floatsOf(rank, n)[from:to])
		}
		mine := ranges[g.Rank()]
		copy(scattered[mine[0]:mine[1]], floatsOf(0, n)[mine[0]:])

		a, b := spread(floatsOf(g.Rank(), n)), view(floatsOf(g.Rank(), n))
		if err := GatherRanges(g, Move{Compress: compress, Out: &a}, a, ranges, exchange.ToAll); err != nil {
			return err
		}
		if err := ScatterRanges(g, Move{Compress: compress, Out: &b}, b, ranges, 0); err != nil {
			return err
		}
		if !slices.Equal(collect(a), gathered) || !slices.Equal(collect(b), scattered) {
			return fmt.Errorf("got %v and %v, want %v and %v", collect(a), collect(b), gathered, scattered)
		}
		return nil
	})
}

func TestFsumIsExactOnAnyGroup(t *testing.T) {
	onAllGroups(t, func(g *group.Group, _ bool) error {
		x := []float64{1e300, 1, -1e300}
		if g.Rank() == 0 {
			x = append(x, slices.Repeat([]float64{0.25, 1e-300, -1e-300}, fsumStep)...)
		}
		result, err := Fsum(g, spread(x), 0, false, nil)
		if err == nil {
			result.Shape = []int{1}
		}
		return expect("fsum", result, err, []float64{float64(g.Size() + fsumStep/4)})
	})
}

func TestNumbersFallBackUnlessAlikeAndInRange(t *testing.T) {
	grouptest.Run(t, 3, func(g *group.Group) error {
		mixed := Number{[]ndarray.Type{ndarray.Int64, ndarray.Float64, ndarray.Int64}[g.Rank()], 0}
		for _, c := range []struct {
			op      operator.Op
			x, want Number
		}{
			{operator.Sum, Number{ndarray.Int64, 5}, Number{ndarray.Int64, 15}},
			{operator.Prod, Number{ndarray.Float64, math.Float64bits(-2)}, Number{ndarray.Float64, math.Float64bits(-8)}},
			{operator.Sum, Number{ndarray.Int64, 1 << 62}, Number{}},
			{operator.Prod, Number{ndarray.Int64, 1 << 21}, Number{}},
			{operator.BitOr, Number{ndarray.Float64, 0}, Number{}},
			{operator.Sum, mixed, Number{}},
		} {
			if got, err := ReduceNumber(g, c.op, exchange.ToAll, c.x); err != nil || got != c.want {
				return fmt.Errorf("%v of %v: got %v, %v", c.op, c.x, got, err)
			}
		}
		return nil
	})
}

func TestOneRanksFaultReachesAll(t *testing.T) {
	short := view(make([]float64, 1))
	for _, c := range []struct {
		word   string
		kind   fault.Kind
		change func(r *Reduction, x *ndarray.View)
	}{
		{"op max", fault.Mismatch, func(r *Reduction, _ *ndarray.View) { r.Op = operator.Max }},
		{"shape (1)", fault.Mismatch, func(_ *Reduction, x *ndarray.View) { *x = short }},
		{"dtype int64", fault.Mismatch, func(_ *Reduction, x *ndarray.View) { x.Type = ndarray.Int64 }},
		{"called reduce ", fault.Mismatch, func(r *Reduction, _ *ndarray.View) { r.Target = 0 }},
		{"root=7", fault.Value, func(r *Reduction, _ *ndarray.View) { r.Target = 7 }},
		{"out has shape", fault.Value, func(r *Reduction, _ *ndarray.View) { r.Out = &short }},
		{"not defined for float64", fault.Type, func(r *Reduction, _ *ndarray.View) { r.Op = operator.BitOr }},
	} {
		errs := grouptest.Errors(t, 3, func(g *group.Group) error {
			r, x := Reduction{Target: exchange.ToAll}, view(floatsOf(g.Rank(), 1000))
			if g.Rank() == 1 {
				c.change(&r, &x)
			}
			_, err := Reduce(g, r, x)
			return err
		})
		for rank, err := range errs {
			if !fault.Is(err, c.kind) || !strings.Contains(err.Error(), c.word) || fault.From(err).Rank != 1 {
				t.Errorf("rank %d got %v, want a %s fault of rank 1 with %q", rank, err, c.kind, c.word)
			}
		}
	}
}

// Whether a result fits must not depend on partial results, so exact arithmetic is the judge.
func TestIntegersOverflowExactlyWhenTheResultDoesNotFit(t *testing.T) {
	const ranks = 3
	random := rand.New(rand.NewPCG(3, 4))
	for typ := ndarray.Int8; typ <= ndarray.Uint64; typ++ {
		width, least := uint(8*typ.Size()), new(big.Int)
		if typ.IsSigned() {
			least.Lsh(big.NewInt(-1), width-1)
		}
		most := new(big.Int).Lsh(big.NewInt(1), width)
		most.Add(most, least).Sub(most, big.NewInt(1))
		values := []*big.Int{least, most, new(big.Int).Rsh(most, 1), new(big.Int).Rsh(most, 2), new(big.Int).Rsh(least, 2), new(big.Int), big.NewInt(1), big.NewInt(2)}
		if typ.IsSigned() {
			values = append(values, big.NewInt(-1))
		}
		bytesOf := func(value *big.Int) []byte {
			return mem.BytesOf([]uint64{new(big.Int).And(value, new(big.Int).SetUint64(math.MaxUint64)).Uint64()})[:typ.Size()]
		}
		for trial := range 120 {
			op, exact := operator.Sum, (*big.Int).Add
			if trial%2 == 1 {
				op, exact = operator.Prod, (*big.Int).Mul
			}
			var inputs [ranks]*big.Int
			for rank := range inputs {
				inputs[rank] = values[random.IntN(len(values))]
			}
			want := exact(new(big.Int), exact(new(big.Int), inputs[0], inputs[1]), inputs[2])
			fits, at := want.Cmp(least) >= 0 && want.Cmp(most) <= 0, random.IntN(40)*typ.Size()
			grouptest.Run(t, ranks, func(g *group.Group) error {
				data, expected := make([]byte, 41*typ.Size()), bytesOf(inputs[g.Rank()])
				copy(data[at:], expected)
				if fits {
					expected = bytesOf(want)
				}
				x := ndarray.Over(data, typ, []int{41})
				_, err := Allreduce(g, op, x, x, false)
				if fault.Is(err, fault.Overflow) == fits || !slices.Equal(data[at:][:typ.Size()], expected) {
					return fmt.Errorf("the %v of %v as %v gave %v and %v", op, inputs, typ, data[at:][:typ.Size()], fmt.Sprint(err))
				}
				return nil
			})
		}
	}
}
