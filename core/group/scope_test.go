package group_test

import (
	"math/rand/v2"
	"slices"
	"testing"

	"rankwise/core/fault"
	"rankwise/core/group"
	"rankwise/core/group/grouptest"
)

// A member is one rank's groups in a job of 2 x 2 ranks.
type member struct {
	process                  group.Process
	world, twin, row, column *group.Group
}

func eachMember(t *testing.T, program func(m *member)) {
	twins := group.InProcess(4)
	rows := [][]group.Transport{group.InProcess(2), group.InProcess(2)}
	columns := [][]group.Transport{group.InProcess(2), group.InProcess(2)}
	grouptest.Each(t, 4, func(world *group.Group) {
		r, c := world.Rank()/2, world.Rank()%2
		m := &member{world: world, twin: group.New(twins[world.Rank()]), row: group.New(rows[r][c]), column: group.New(columns[c][r])}
		m.process.Add(m.world, 1, []int{0, 1, 2, 3})
		m.process.Add(m.twin, 2, []int{0, 1, 2, 3})
		m.process.Add(m.row, uint64(3+r), []int{2 * r, 2*r + 1})
		m.process.Add(m.column, uint64(5+c), []int{c, c + 2})
		program(m)
		for _, g := range []*group.Group{m.twin, m.row, m.column} {
			expectInStep(t, g, 0)
			defer g.Close()
		}
		expectInStep(t, world, 0)
	})
}

// meet fails the test if it is paired with a call of another stamp.
func meet(t *testing.T, g *group.Group, stamp uint64) error {
	return do(g, func() error {
		stamps, err := group.ShareValue(g, group.Call{Name: "meet"}, nil, stamp)
		if slices.ContainsFunc(stamps, func(theirs uint64) bool { return theirs != stamp }) || fault.Is(err, fault.Mismatch) {
			t.Errorf("calls were paired wrongly: %v, %v", stamps, err)
		}
		return err
	})
}

func TestRandomFaultsInBlocksOverSeveralGroups(t *testing.T) {
	for first := range uint64(16) {
		t.Run("", func(t *testing.T) {
			t.Parallel()
			eachMember(t, func(m *member) {
				all := []*group.Group{m.world, m.twin, m.row, m.column}
				var step func(seed uint64, usable []*group.Group, depth int) error
				step = func(seed uint64, usable []*group.Group, depth int) error {
					random := rand.New(rand.NewPCG(seed, uint64(depth))) // the same on all ranks
					for range 4 {
						chosen, choice, inner := random.IntN(4) == m.world.Rank(), random.IntN(8), random.Uint64()
						g, within := usable[random.IntN(len(usable))], usable
						if g.Size() == 2 {
							within = []*group.Group{g}
						}
						var err error
						switch {
						case choice == 0 && chosen:
							err = errOwn
						case choice >= 6 && depth < 2:
							if err = together(g, func() error { return step(inner, within, depth+1) }); choice == 7 {
								err = nil // caught
							}
						case choice > 0:
							err = meet(t, g, inner)
						}
						if err != nil {
							return err
						}
					}
					return nil
				}
				for seed := 5 * first; seed < 5*first+5; seed++ {
					stamp := 2 * int(seed)
					if together(m.world, func() error { return step(seed, all, 0) }) != nil {
						stamp++
					}
					expectInStep(t, all[seed%4], stamp)
				}
			})
		})
	}
}

func TestABlockOfARowEndsACallOfTheWorld(t *testing.T) {
	t.Parallel()
	eachMember(t, func(m *member) {
		err := together(m.row, func() error {
			if m.world.Rank() == 0 {
				return errOwn
			}
			return meet(t, m.world, 1)
		})
		if m.world.Rank() != 0 {
			expectFault(t, err, fault.Peer, 0, "own")
		}
	})
}

func TestAFailedCellEndsOnlyTheCallsOfThatCell(t *testing.T) {
	t.Parallel()
	eachMember(t, func(m *member) {
		rank, messages := m.world.Rank(), 0
		cell := func(engines []int, source string, body func() error) (err error) {
			if i := slices.Index(engines, rank); i >= 0 {
				m.process.BeginCell(group.Caller{}, group.Cell{Source: source, Message: messages + i, Engine: rank, Sent: float64(messages)})
				if err = body(); err == nil {
					m.process.EndCell(nil)
				} else {
					m.process.EndCell(fault.New(fault.Peer, "raised %v", err))
				}
			}
			messages += len(engines)
			return err
		}
		works := func(source string) {
			if err := cell([]int{0, 1, 2, 3}, source, func() error { return meet(t, m.world, uint64(messages)) }); err != nil {
				t.Errorf("rank %d, cell %s: %v", rank, source, err)
			}
		}
		for _, engines := range [][]int{{0}, {3}, {1, 2}, {0, 1, 2, 3}} {
			_ = cell(engines, "again", func() error { return errOwn })
			works("again")
		}
		for _, engines := range [][]int{{0, 1, 2, 3}, {3, 2, 1, 0}} {
			err := cell(engines, "one fails", func() error {
				if rank == 2 {
					return errOwn // and goes on to the next cell at once
				}
				return meet(t, m.world, 0)
			})
			if rank != 2 {
				expectFault(t, err, fault.Peer, 2, "own")
			}
			works("next")
		}
	})
}
