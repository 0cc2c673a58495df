package group_test

import (
	"testing"

	"rankwise/core/fault"
	"rankwise/core/group"
	"rankwise/core/group/grouptest"
)

// An abandoned block skips agreements, so some messages go by the mailboxes and some by the transport.
func TestMailboxesKeepRanksInStepThroughAbandonedBlocks(t *testing.T) {
	forEachCount(t, []int{2, 3, 5}, func(t *testing.T, ranks int) {
		grouptest.Each(t, ranks, func(g *group.Group) {
			if err := do(g, g.Introduce); err != nil {
				t.Error(err)
			}
			for turn := range 60 {
				var block *group.Block
				_ = do(g, func() (err error) { block, err = g.EnterTogether(); return err })
				for i := range turn % 3 {
					expectInStep(t, g, turn+i)
				}
				var cause *fault.Error
				if g.Rank() == turn%ranks {
					cause = fault.New(fault.Value, "on purpose")
				} else {
					expectFault(t, barrier(g, group.Caller{}), fault.Value, turn%ranks, "on purpose")
				}
				_ = do(g, func() error { return g.LeaveBlock(block, cause) })
				expectInStep(t, g, turn)
			}
			if !g.UsesMailboxes() {
				t.Errorf("rank %d has no mailboxes", g.Rank())
			}
		})
	})
}
