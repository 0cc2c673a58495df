package group_test

import (
	"slices"
	"sync"
	"testing"
	"time"

	"rankwise/core/fault"
	"rankwise/core/group"
	"rankwise/core/group/grouptest"
)

func reset(t *testing.T, g *group.Group) {
	t.Helper()
	if err := do(g, g.Reset); err != nil {
		t.Errorf("rank %d: reset: %v", g.Rank(), err)
	}
	expectInStep(t, g, 0)
}

func TestTimeoutListsTheMissingAndReachesThemToo(t *testing.T) {
	for _, missing := range [][]int{{0}, {4}, {0, 2, 3}, {1, 2, 3, 4}} {
		t.Run("", func(t *testing.T) {
			t.Parallel()
			var ready, gaveUp sync.WaitGroup
			ready.Add(5)
			gaveUp.Add(5 - len(missing))
			grouptest.Each(t, 5, func(g *group.Group) {
				ready.Done()
				ready.Wait()
				late, caller := slices.Contains(missing, g.Rank()), group.Caller{}
				if late {
					gaveUp.Wait()
				} else if g.Rank() <= 1 { // the others wait without a limit of their own
					caller.Timeout = 500 * time.Millisecond
				}
				err := expectFault(t, barrier(g, caller), fault.Timeout, missing[0], "comm.reset()")
				if !slices.Equal(err.Missing, missing) {
					t.Errorf("rank %d: missing %v, not %v", g.Rank(), err.Missing, missing)
				}
				if !late {
					gaveUp.Done()
				}
				expectFault(t, barrier(g, group.Caller{}), fault.Timeout, missing[0], "comm.reset()")
				reset(t, g)
			})
		})
	}
}

func TestTimeoutCoversArrivalOnly(t *testing.T) {
	t.Parallel()
	grouptest.Each(t, 2, func(g *group.Group) {
		expectInStep(t, g, 0)
		err := g.Do(group.Caller{Timeout: 500 * time.Millisecond}, func() error {
			if err := g.Agree(group.Call{Name: "begin"}, nil); err != nil {
				return err
			}
			time.Sleep(time.Duration(g.Rank()) * 800 * time.Millisecond)
			return g.Agree(group.Call{Name: "end"}, nil)
		})
		if err != nil {
			t.Error(err)
		}
	})
}

func TestResetCatchesUpWithResetsThatTimedOut(t *testing.T) {
	t.Parallel()
	tried := make(chan struct{})
	grouptest.Each(t, 2, func(g *group.Group) {
		if g.Rank() == 0 {
			for range 3 {
				expectFault(t, g.Do(group.Caller{Timeout: time.Millisecond}, g.Reset), fault.Timeout, 1, "")
			}
			close(tried)
		}
		<-tried
		reset(t, g)
	})
}

func TestResetOnOneRankIsAMismatch(t *testing.T) {
	grouptest.Each(t, 2, func(g *group.Group) {
		if g.Rank() == 0 {
			expectFault(t, do(g, g.Reset), fault.Mismatch, 1, "reset")
		} else {
			expectFault(t, barrier(g, group.Caller{}), fault.Mismatch, 1, "reset")
		}
		expectInStep(t, g, 0)
	})
}

func TestResetOutwaitsARankThatHasYetToNoticeItsInterrupt(t *testing.T) {
	forEachCount(t, []int{2, 3}, func(t *testing.T, ranks int) {
		grouptest.Each(t, ranks, func(g *group.Group) {
			for waiting := range ranks {
				if g.Rank() == waiting {
					expectFault(t, barrier(g, group.Caller{Interrupter: interruptIf(true)}), fault.Interrupted, waiting, "")
				}
				reset(t, g)
			}
		})
	})
}

func TestInterruptStopsWaitsWorkAndTransfers(t *testing.T) {
	forEachCount(t, []int{1, 2, 4}, func(t *testing.T, ranks int) {
		grouptest.Each(t, ranks, func(g *group.Group) {
			err := g.Do(group.Caller{Interrupter: interruptIf(g.Rank() == 0)}, func() error {
				if err := g.Agree(group.Call{Name: "begin"}, nil); err != nil {
					return err
				}
				switch g.Rank() {
				case 2:
					return g.Agree(group.Call{Name: "end"}, nil)
				case 3:
					return g.Exchange([]group.Message{{Peer: 0, Data: make([]byte, 1<<16)}}, []group.Message{{Peer: 0, Data: make([]byte, 8)}})
				}
				return g.Parallel(3, 3, func(worker, _ int) error {
					for ; g.Poll(worker) == nil; time.Sleep(time.Millisecond) {
					}
					return nil
				})
			})
			if g.Rank() == 0 {
				expectFault(t, err, fault.Interrupted, 0, "interrupted")
			} else {
				expectFault(t, err, fault.Peer, 0, "comm.reset()")
			}
			reset(t, g)
			if err := do(g, func() error { return allToAll(g) }); err != nil {
				t.Errorf("after the reset: %v", err)
			}
		})
	})
}

func TestAPanicReachesRanksThatWaitForData(t *testing.T) {
	grouptest.Each(t, 3, func(g *group.Group) {
		err := do(g, func() error {
			if err := g.Agree(group.Call{Name: "begin"}, nil); err != nil {
				return err
			}
			if g.Rank() == 1 {
				panic("a bug")
			}
			return g.PassDown(1, make([]byte, 8), g.Exchange)
		})
		expectFault(t, err, fault.Internal, 1, "a bug")
		reset(t, g)
	})
}

func TestARankThatLeftIsNamedOnAllTheOthers(t *testing.T) {
	forEachCount(t, []int{2, 3, 16}, func(t *testing.T, ranks int) {
		var raised sync.WaitGroup // keeps the others from helping by leaving too
		raised.Add(ranks - 1)
		grouptest.Each(t, ranks, func(g *group.Group) {
			expectInStep(t, g, 0)
			if g.Rank() == ranks/2 {
				return
			}
			expectFault(t, barrier(g, group.Caller{}), fault.Exited, ranks/2, "")
			expectFault(t, do(g, g.Reset), fault.Exited, ranks/2, "")
			raised.Done()
			raised.Wait()
		})
	})
}

func TestLeavingAfterTheLastCallDisturbsNobody(t *testing.T) {
	grouptest.Run(t, 2, func(g *group.Group) error {
		if err := g.Agree(group.Call{Name: "begin"}, nil); err != nil {
			return err
		}
		time.Sleep(time.Duration(g.Rank()) * 20 * time.Millisecond)
		return g.PassDown(0, make([]byte, 8), g.Exchange)
	})
}
