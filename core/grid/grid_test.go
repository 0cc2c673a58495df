package grid

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"rankwise/core/fault"
	"rankwise/core/group"
	"rankwise/core/group/grouptest"
	"rankwise/core/mem"
	"rankwise/core/ndarray"
)

const untouched = -1

// A field is a local array with the number of each cell of the grid, plus offset.
type field struct {
	values []int
	view   ndarray.View
}

// eachCell gives every place of a local array with its cell's number, or untouched
// beyond an edge, and the number of axes on which it is in the halo.
func eachCell(d *Grid, visit func(place, cell, haloAxes int)) {
	for place := range ndarray.Size(d.local) {
		cell, haloAxes, rest, stride := 0, 0, place, 1
		for axis, n := range slices.Backward(d.local) {
			i, length := rest%n-d.cut.Halo[axis], d.cut.Shape[axis]
			if rest /= n; i < 0 || i >= d.Count[axis] {
				haloAxes++
			}
			if i += d.Start[axis]; d.cut.Periodic[axis] && length > 0 {
				i = (i%length + length) % length
			}
			if i < 0 || i >= length || cell == untouched {
				cell = untouched
			} else {
				cell, stride = cell+i*stride, stride*length
			}
		}
		visit(place, cell, haloAxes)
	}
}

func newField(d *Grid, offset int) field {
	values := make([]int, ndarray.Size(d.local))
	eachCell(d, func(place, cell, haloAxes int) {
		if values[place] = untouched; haloAxes == 0 {
			values[place] = cell + offset
		}
	})
	return field{values, ndarray.Over(mem.BytesOf(values), ndarray.Int64, d.local)}
}

func (f field) fields() Fields { return Fields{Arrays: []ndarray.View{f.view}} }

// check compares with the grid, in which the halo is filled on up to so many axes at once.
func (f field) check(d *Grid, offset, mostAxes int) (err error) {
	eachCell(d, func(place, cell, haloAxes int) {
		want := cell + offset
		if cell == untouched || haloAxes > mostAxes {
			want = untouched
		}
		if f.values[place] != want && err == nil {
			err = fmt.Errorf("%s: place %d has %d, not %d", d.name, place, f.values[place], want)
		}
	})
	return err
}

func randomCut(random *rand.Rand, shape []int) Cut {
	c := Cut{Shape: shape, Ranks: make([]int, len(shape))}
	for axis := range shape {
		c.Halo, c.Periodic = append(c.Halo, random.IntN(4)), append(c.Periodic, random.IntN(2) == 0)
		if axis > 0 && random.IntN(3) == 0 {
			c.Ranks[axis] = 1
		}
	}
	return c
}

func TestHalosAndMovesInSmallPieces(t *testing.T) {
	for _, ranks := range []int{1, 2, 3, 8, 12} {
		grouptest.Run(t, ranks, func(g *group.Group) error {
			g.SetPieceSize(200)
			g.SetNodeSize(3)
			random := rand.New(rand.NewPCG(1, uint64(ranks)))
			for range 25 {
				shape := make([]int, 1+random.IntN(3))
				for axis := range shape {
					shape[axis] = random.IntN(9)
				}
				d, _ := New(g, randomCut(random, shape))
				other, _ := New(g, randomCut(random, shape))
				u, v, w := newField(d, 0), newField(d, 1000), newField(other, 7)
				for _, err := range []error{
					d.Halo(true).Exchange(u.fields()), u.check(d, 0, len(shape)),
					d.Halo(false).Exchange(v.fields()), v.check(d, 1000, 1),
					d.Redistribute(other, u.view, w.view, ""), w.check(other, 0, 0),
				} {
					if err != nil {
						return err
					}
				}
				d.Free()
			}
			return nil
		})
	}
}

func TestLargeMovesWithinAndBetweenNodes(t *testing.T) {
	grouptest.Run(t, 5, func(g *group.Group) error {
		g.SetNodeSize(3)
		shape := []int{41, 330, 280}
		d, _ := New(g, Cut{Shape: shape, Ranks: []int{0, 1, 1}})
		other, _ := New(g, Cut{Shape: shape, Ranks: []int{1, 0, 1}, Halo: []int{0, 0, 1}})
		whole, _ := New(group.Alone(), Cut{Shape: shape})
		u, v, all := newField(d, 0), newField(other, 1), newField(whole, 2)
		err := cmp.Or(d.Redistribute(other, u.view, v.view, ""), v.check(other, 0, 0), other.Gather(1, v.view, all.view, ""))
		if err == nil && g.Rank() == 1 {
			err = all.check(whole, 0, 0)
		}
		return err
	})
}

// A lineOfRanks is a rank's view of a long grid on which rank r has only r-1 and r+1 as neighbours.
type lineOfRanks struct {
	*Grid
	steps int
	twin  *lineOfRanks
}

// newLine has messages too long to be sent without their receiver, and pairs of ranks that share memory.
func newLine(g *group.Group) *lineOfRanks {
	g.SetNodeSize(2)
	d, _ := New(g, Cut{Shape: []int{2 * g.Size(), 600}, Ranks: []int{0, 1}, Halo: []int{1, 0}})
	return &lineOfRanks{Grid: d}
}

// step exchanges values that no other step has, and checks them.
func (l *lineOfRanks) step(caller group.Caller) error {
	l.steps++
	u := newField(l.Grid, l.steps<<20)
	if err := l.g.Do(caller, func() error { return l.Halo(true).Exchange(u.fields()) }); err != nil {
		return err
	}
	if err := u.check(l.Grid, l.steps<<20, 2); err != nil {
		panic(err)
	}
	return nil
}

// run makes steps and then a barrier, with odd in place of step 3 on one rank, until the first error.
func (l *lineOfRanks) run(caller group.Caller, oddRank, steps int, odd func() error) error {
	for i := range steps {
		step := func() error { return l.step(caller) }
		if i == 3 && l.g.Rank() == oddRank {
			step = odd
		}
		if err := step(); err != nil {
			return err
		}
	}
	return barrier(l.g, caller)
}

func barrier(g *group.Group, caller group.Caller) error {
	return g.Do(caller, func() error { return g.Agree(group.Call{Name: "barrier"}, nil) })
}

func TestAFaultReachesAllRanksOnceAndTheHalosWorkAfterwards(t *testing.T) {
	do := func(l *lineOfRanks, body func() error) error { return l.g.Do(group.Caller{}, body) }
	exchange := func(l *lineOfRanks, cut Cut, copies int) error {
		d, _ := New(l.g, cut)
		return do(l, func() error {
			return d.Halo(true).Exchange(Fields{Arrays: slices.Repeat([]ndarray.View{newField(d, 0).view}, copies)})
		})
	}
	cases := map[string]struct {
		odd   func(l, other *lineOfRanks) error
		words string
	}{
		"an error":     {func(l, _ *lineOfRanks) error { return do(l, func() error { return fault.New(fault.Value, "bad") }) }, "bad"},
		"another call": {func(l, _ *lineOfRanks) error { return barrier(l.g, group.Caller{}) }, "while rank"},
		"a new grid":   {func(l, _ *lineOfRanks) error { return exchange(l, Cut{Shape: []int{50}, Halo: []int{1}}, 1) }, "(50,)"},
		"more fields": {func(l, _ *lineOfRanks) error {
			u := newField(l.Grid, 0).view
			return do(l, func() error { return l.Halo(true).Exchange(Fields{Arrays: []ndarray.View{u, u}}) })
		}, "int64, int64"},
		"an equal grid":             {func(_, other *lineOfRanks) error { return other.twin.step(group.Caller{}) }, "while rank"},
		"a grid without neighbours": {func(_, other *lineOfRanks) error { return other.step(group.Caller{}) }, "while rank"},
		"a step left out":           {func(*lineOfRanks, *lineOfRanks) error { return nil }, ""},
	}
	for name, c := range cases {
		for _, setting := range [][3]int{{2, 1, 4}, {6, 0, 4}, {6, 2, 20}} {
			ranks, oddRank, steps := setting[0], setting[1], setting[2]
			if name == "a step left out" {
				steps = 4 // later steps would rightly pair up with the neighbours' earlier ones
			}
			t.Run(fmt.Sprint(name, setting), func(t *testing.T) {
				grouptest.Each(t, ranks, func(g *group.Group) {
					l, other := newLine(g), &lineOfRanks{twin: newLine(g)}
					other.Grid, _ = New(g, Cut{Shape: []int{9}})
					if err := cmp.Or(other.step(group.Caller{}), other.twin.step(group.Caller{})); err != nil {
						t.Error(err)
					}
					err := l.run(group.Caller{}, oddRank, steps, func() error { return c.odd(l, other) })
					if err == nil || !strings.Contains(err.Error(), c.words) || !fault.IsShared(err) {
						t.Errorf("rank %d: got %v", g.Rank(), err)
					}
					l.steps = 100
					if err := l.run(group.Caller{}, -1, 5, nil); err != nil {
						t.Errorf("rank %d afterwards: %v", g.Rank(), err)
					}
				})
			})
		}
	}
}

func TestAnExchangeThatNobodyWaitsForIsFoundByTheNextAgreement(t *testing.T) {
	grouptest.Each(t, 3, func(g *group.Group) {
		d, _ := New(g, Cut{Shape: []int{9}})
		err := (&lineOfRanks{Grid: d}).run(group.Caller{}, 1, 4, func() error { return nil })
		if !fault.Is(err, fault.Mismatch) || !strings.Contains(err.Error(), "rank 1: made other halo exchanges") {
			t.Errorf("rank %d: got %v", g.Rank(), err)
		}
	})
}

func TestARankThatLeavesFailsOnlyTheStepsThatItMissed(t *testing.T) {
	grouptest.Each(t, 6, func(g *group.Group) {
		l := newLine(g)
		for range 4 {
			if g.Rank() == 3 {
				time.Sleep(5 * time.Millisecond) // so that rank 4 hears the goodbye while it waits
			}
			if err := l.step(group.Caller{}); err != nil && g.Rank() == 4 {
				t.Errorf("rank 4 lost a step that its neighbour made: %v", err)
			} else if err != nil {
				return
			}
		}
		if g.Rank() < 5 {
			if err := l.run(group.Caller{}, -1, 20, nil); !fault.Is(err, fault.Exited) {
				t.Errorf("rank %d: got %v", g.Rank(), err)
			}
		}
	})
}

func TestAnAbandonedBlockEndsTheSteps(t *testing.T) {
	grouptest.Each(t, 5, func(g *group.Group) {
		l, leave := newLine(g), fault.New(fault.Peer, "raised")
		var block *group.Block
		_ = g.Do(group.Caller{}, func() (err error) { block, err = g.EnterTogether(); return err })
		err := l.run(group.Caller{}, 0, 20, func() error { return leave })
		if !fault.Is(err, fault.Peer) {
			t.Errorf("rank %d: got %v", g.Rank(), err)
		}
		_ = g.Do(group.Caller{}, func() error { return g.LeaveBlock(block, fault.From(err)) })
		l.steps = 100
		if err := l.run(group.Caller{}, -1, 5, nil); err != nil {
			t.Errorf("rank %d afterwards: %v", g.Rank(), err)
		}
	})
}

func TestAStepTimesOutAndAResetMendsIt(t *testing.T) {
	timedOut := make(chan struct{}, 3)
	grouptest.Each(t, 4, func(g *group.Group) {
		l, hasty := newLine(g), group.Caller{}
		if err := l.step(hasty); err != nil {
			t.Error(err)
		}
		if hasty.Timeout = 100 * time.Millisecond; g.Rank() == 3 {
			<-timedOut
		}
		err := l.run(hasty, -1, 20, nil)
		if g.Rank() < 3 {
			timedOut <- struct{}{}
		}
		if !fault.Is(err, fault.Timeout) || !slices.Contains(fault.From(err).Missing, 3) {
			t.Errorf("rank %d: got %v", g.Rank(), err)
		}
		l.steps = 100
		if err := g.Do(group.Caller{}, g.Reset); err != nil {
			t.Error(err)
		}
		if err := l.run(group.Caller{}, -1, 5, nil); err != nil {
			t.Errorf("rank %d afterwards: %v", g.Rank(), err)
		}
	})
}

func TestPiecesCoverAPartInOrder(t *testing.T) {
	values := make([]int, 3*5*7)
	for i := range values {
		values[i] = i
	}
	view := ndarray.Over(mem.BytesOf(values), ndarray.Int64, []int{3, 5, 7})
	for _, c := range []cells{{start: []int{1, 2}, count: []int{4, 3}}, pointsOf([]int{6, 0, 3, 3, 1})} {
		pack := func(p part) []int {
			packed := make([]int, p.Len())
			copyPart(p.packed(mem.BytesOf(packed), &layout{}), p)
			return packed
		}
		whole := c.of(view, &layout{})
		for _, limit := range []int{1, 16, 24, 50, 100, 500, 5000} {
			var joined []int
			count, piece := whole.pieces(limit)
			for i := range count {
				if joined = append(joined, pack(piece(i))...); piece(i).bytes() > max(limit, 8) {
					t.Errorf("piece %d is over %d bytes", i, limit)
				}
			}
			if !slices.Equal(joined, pack(whole)) {
				t.Errorf("%v in pieces of %d bytes: %v", c, limit, joined)
			}
		}
	}
}

func TestStreamingEqualsCopying(t *testing.T) {
	source := make([]byte, 3*4*1500)
	for i := range source {
		source[i] = byte(i % 251)
	}
	shape := []int{3, 4, 1500}
	for _, c := range []cells{{start: []int{1, 0}, count: []int{2, 1500}}, {start: []int{0, 7}, count: []int{4, 1101}}, {start: []int{0, 1}, count: []int{4, 9}}} {
		var results [2][]byte
		for i, deliver := range []func(to, from part){copyPart, streamPart} {
			results[i] = make([]byte, len(source))
			deliver(c.of(ndarray.Over(results[i], ndarray.Uint8, shape), &layout{}), c.of(ndarray.Over(source, ndarray.Uint8, shape), &layout{}))
		}
		if !slices.Equal(results[0], results[1]) {
			t.Errorf("%v differs", c)
		}
	}
}

func TestRunningOutOfMemoryIsAnErrorOnAllRanks(t *testing.T) {
	for limit, failed := 0, true; failed; limit += 1500 {
		before := mem.InUse()
		lift := mem.Restrict(before + int64(limit))
		errs := grouptest.Errors(t, 3, func(g *group.Group) error {
			var owned []int
			for i := g.Rank(); i < 90; i += 3 {
				owned = append(owned, i)
			}
			m, err := NewIndexMap(g, 90, owned, []int{0, 1, 89})
			if err != nil {
				return err
			}
			defer m.Free()
			values := append(owned, 0, 0, 0)
			err = m.Halo().Exchange(Fields{Arrays: []ndarray.View{ndarray.Over(mem.BytesOf(values), ndarray.Int64, []int{33})}})
			if err == nil && !slices.Equal(values[30:], []int{0, 1, 89}) {
				t.Errorf("the ghosts are %v", values[30:])
			}
			return err
		})
		lift()
		failed = errs[0] != nil
		for rank, err := range errs {
			if fault.Is(err, fault.Memory) != failed || mem.InUse() != before {
				t.Fatalf("rank %d with %d bytes: %v; %d bytes are not freed", rank, limit, err, mem.InUse()-before)
			}
		}
	}
}

func TestProcessGrids(t *testing.T) {
	for _, c := range []struct {
		shape, given []int
		size         int
		want         []int
	}{
		{[]int{512, 512, 512}, []int{0, 0, 0}, 4096, []int{16, 16, 16}},
		{[]int{100, 100}, []int{0, 0}, 7, []int{7, 1}},
		{[]int{1, 600}, []int{0, 0}, 6, []int{1, 6}},
		{[]int{90, 90}, []int{2, 0}, 6, []int{2, 3}},
		{[]int{90, 90}, []int{4, 0}, 6, nil},
	} {
		if got, _ := processGrid(c.shape, c.given, c.size); !slices.Equal(got, c.want) {
			t.Errorf("%v on %d ranks as %v: got %v, want %v", c.shape, c.size, c.given, got, c.want)
		}
	}
}
