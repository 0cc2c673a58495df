package group_test

import (
	"math/rand/v2"
	"strings"
	"testing"

	"rankwise/core/fault"
	"rankwise/core/group"
	"rankwise/core/group/grouptest"
)

// together behaves as Python's `with comm.together()`.
func together(g *group.Group, body func() error) error {
	var block *group.Block
	if err := do(g, func() (err error) { block, err = g.EnterTogether(); return err }); err != nil {
		return err
	}
	return leave(g, block, body())
}

func leave(g *group.Group, block *group.Block, raised error) error {
	if raised == nil {
		return do(g, func() error { return g.LeaveBlock(block, nil) })
	}
	cause := fault.New(fault.Peer, "raised %v", raised)
	cause.Traceback = strings.Repeat("a long traceback\n", 1000)
	_ = do(g, func() error { return g.LeaveBlock(block, cause) })
	return raised
}

var errOwn = fault.New(fault.Value, "own")

func TestCatchingInsideTogetherKeepsRanksInStep(t *testing.T) {
	forEachCount(t, rankCounts[1:], func(t *testing.T, ranks int) {
		grouptest.Each(t, ranks, func(g *group.Group) {
			for failing := range ranks {
				err := together(g, func() error {
					if g.Rank() == failing {
						return errOwn
					}
					for range g.Rank() % 3 {
						expectFault(t, barrier(g, group.Caller{}), fault.Peer, failing, "own")
					}
					return nil
				})
				if g.Rank() != failing {
					expectFault(t, err, fault.Peer, failing, "own")
				}
				expectInStep(t, g, failing)
			}
		})
	})
}

func TestAbandoningDoesNotWaitForTheOthers(t *testing.T) {
	const depth = 40
	left := make(chan struct{})
	grouptest.Each(t, 2, func(g *group.Group) {
		closed := 0
		var blocks []*group.Block
		for range depth {
			expectInStep(t, g, 0)
			blocks = append(blocks, g.EnterBlock(func() { closed++ }))
		}
		var raised error = errOwn
		if g.Rank() == 1 {
			<-left
			raised = expectFault(t, barrier(g, group.Caller{}), fault.Peer, 0, "own")
		}
		for i := range depth {
			raised = leave(g, blocks[depth-1-i], raised)
		}
		if g.Rank() == 0 {
			close(left)
		}
		if closed != depth {
			t.Errorf("rank %d closed %d blocks", g.Rank(), closed)
		}
		expectInStep(t, g, 0)
	})
}

func TestARankMayLingerInAnAbandonedBlock(t *testing.T) {
	grouptest.Each(t, 2, func(g *group.Group) {
		expectInStep(t, g, 0)
		file := g.EnterBlock(func() {})
		if g.Rank() == 1 {
			_ = leave(g, file, errOwn)
		} else {
			expectFault(t, barrier(g, group.Caller{}), fault.Peer, 1, "own")
		}
		err := together(g, func() error {
			if g.Rank() == 0 {
				return errOwn
			}
			return barrier(g, group.Caller{})
		})
		if err == nil {
			t.Errorf("rank %d: the block did not fail", g.Rank())
		}
		expectInStep(t, g, 1)
	})
}

// Whatever mix of own errors, bad arguments and stray calls happens in nested
// blocks, a block fails on all ranks or on none, and the next call works.
func TestRandomFaultsInNestedBlocks(t *testing.T) {
	forEachCount(t, []int{2, 3, 6}, func(t *testing.T, ranks int) {
		grouptest.Each(t, ranks, func(g *group.Group) {
			var step func(seed uint64, depth int) error
			step = func(seed uint64, depth int) error {
				random := rand.New(rand.NewPCG(seed, uint64(depth))) // the same on all ranks
				for range 3 {
					chosen, choice, inner := random.IntN(ranks) == g.Rank(), random.IntN(9), random.Uint64()
					var err error
					switch {
					case choice == 0 && chosen:
						err = errOwn
					case choice == 1 && chosen:
						err = do(g, func() error { return errOwn })
					case choice == 2 && chosen:
						err = do(g, func() error { return g.Agree(group.Call{Name: "stray"}, nil) })
					case choice >= 7 && depth < 3:
						err = together(g, func() error { return step(inner, depth+1) })
					case choice >= 3:
						err = do(g, func() error { return allToAll(g) })
					}
					if err != nil {
						return err
					}
				}
				return nil
			}
			for seed := range 60 {
				stamp := 2 * seed
				if together(g, func() error { return step(uint64(seed), 0) }) != nil {
					stamp++
				}
				expectInStep(t, g, stamp)
			}
		})
	})
}
