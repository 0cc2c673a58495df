package group_test

import (
	"bytes"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"testing"

	"rankwise/core/fault"
	"rankwise/core/group"
	"rankwise/core/group/grouptest"
)

func TestLowestErrorOutranksAMismatch(t *testing.T) {
	forEachCount(t, rankCounts, func(t *testing.T, ranks int) {
		grouptest.Each(t, ranks, func(g *group.Group) {
			for lowest := range ranks {
				err := do(g, func() error {
					var local error
					if g.Rank() >= lowest {
						local = fault.New(fault.Key, "no key %d", g.Rank())
					}
					return g.Agree(group.Call{Name: fmt.Sprint("call", g.Rank())}, local)
				})
				expectFault(t, err, fault.Key, lowest, fmt.Sprint("no key ", lowest))
				expectInStep(t, g, lowest)
			}
		})
	})
}

func TestAnErrorThatBodyReturnsReachesAllRanks(t *testing.T) {
	for _, err := range grouptest.Errors(t, 3, func(g *group.Group) error {
		if g.Rank() == 2 {
			return errors.New("plain")
		}
		return g.Agree(group.Call{Name: "work"}, nil)
	}) {
		expectFault(t, err, fault.Runtime, 2, "rank 2: plain")
	}
}

func TestMismatchNamesTheDifference(t *testing.T) {
	long := strings.Repeat("x", 5000)
	usual := group.Call{Name: "sum", Args: []group.Arg{group.Int("root", 0), group.Ints("shape", 2, 3), group.Text("file", long+"a")}}
	with := func(i int, arg group.Arg) group.Call {
		call := group.Call{Name: "sum", Args: append([]group.Arg{}, usual.Args...)}
		call.Args[i] = arg
		return call
	}
	odd := []struct {
		call  group.Call
		words string
	}{
		{group.Call{Name: "gather"}, "called gather while rank 0 called sum"},
		{with(0, group.Int("root", 1)), "root 1, but 0 on rank 0"},
		{with(1, group.Ints("shape", 6)), "shape (6), but (2, 3) on rank 0"},
		{with(2, group.Text("file", long+"b")), "xb, but ...x"},
		{group.Call{Name: "sum"}, "the same kind of arguments"},
	}
	forEachCount(t, rankCounts[1:], func(t *testing.T, ranks int) {
		grouptest.Each(t, ranks, func(g *group.Group) {
			for first := 1; first < ranks; first++ {
				call, o := usual, odd[first%len(odd)]
				if g.Rank() == first || g.Rank() == ranks-1 {
					call = o.call
				}
				err := expectFault(t, do(g, func() error { return g.Agree(call, nil) }), fault.Mismatch, first, o.words)
				if len(err.Message) > 500 {
					t.Errorf("the message has %d bytes", len(err.Message))
				}
			}
			expectInStep(t, g, 0)
		})
	})
}

func pattern(seed, length int) []byte {
	data := make([]byte, length)
	random := rand.New(rand.NewPCG(uint64(seed), 1))
	for i := range data {
		data[i] = byte(random.Uint32())
	}
	return data
}

func TestShareCarriesPayloadsOfAnySize(t *testing.T) {
	forEachCount(t, append([]int{64}, rankCounts...), func(t *testing.T, ranks int) {
		grouptest.Run(t, ranks, func(g *group.Group) error {
			for _, longest := range []int{0, 1, g.CarryLimit(), g.CarryLimit() + 1, 3000} {
				length := func(rank int) int { return longest * ((rank + 2) % 3) / 2 }
				all, err := g.Share(group.Call{Name: "share"}, nil, pattern(g.Rank(), length(g.Rank())))
				if err != nil {
					return err
				}
				for rank := range ranks {
					if !bytes.Equal(all[rank], pattern(rank, length(rank))) {
						return fmt.Errorf("with up to %d bytes, rank %d's payload is wrong", longest, rank)
					}
				}
			}
			return nil
		})
	})
}

type smallMessagesOnly struct {
	group.Transport
	t *testing.T
}

func (s smallMessagesOnly) Send(peer, tag int, data []byte) group.Request {
	if len(data) > group.SmallMessage {
		s.t.Errorf("a message of %d bytes", len(data))
	}
	return s.Transport.Send(peer, tag, data)
}

func TestValuesOnTheGoHeapTravelInSmallMessages(t *testing.T) {
	long := strings.Repeat("x", 3*group.SmallMessage)
	var running sync.WaitGroup
	for _, transport := range group.InProcess(3) {
		running.Go(func() {
			g := group.New(smallMessagesOnly{transport, t})
			defer g.Close()
			err := do(g, func() error {
				all, _ := group.ShareValue(g, group.Call{}, nil, long)
				one, _ := group.BroadcastValue(g, group.Call{}, nil, 1, long)
				if one != long || !slices.Equal(all, []string{long, long, long}) {
					t.Errorf("rank %d got other values", g.Rank())
				}
				return fault.New(fault.Value, "%s", long)
			})
			expectFault(t, err, fault.Value, 0, long)
		})
	}
	running.Wait()
}

func TestBroadcastValueFromEveryRoot(t *testing.T) {
	forEachCount(t, rankCounts, func(t *testing.T, ranks int) {
		grouptest.Run(t, ranks, func(g *group.Group) error {
			for root := range ranks {
				for _, repeats := range []int{1, 5000} {
					text := func(rank int) string { return strings.Repeat(fmt.Sprint(rank, "é"), repeats) }
					got, err := group.BroadcastValue(g, group.Call{Name: "value"}, nil, root, text(g.Rank()))
					if err != nil || got != text(root) {
						return fmt.Errorf("root %d gave %.20q, %v", root, got, err)
					}
				}
			}
			return nil
		})
	})
}

func allToAll(g *group.Group) error {
	g.SetPieceSize(5000)
	message := func(from, to int) []byte { return pattern(from*100+to, (from+to)%4*4500) }
	var sends, receives []group.Message
	for peer := range g.Size() {
		sends = append(sends, group.Message{Peer: peer, Data: message(g.Rank(), peer)})
		receives = append(receives, group.Message{Peer: peer, Data: make([]byte, len(message(peer, g.Rank())))})
	}
	if err := g.Agree(group.Call{Name: "all to all"}, nil); err != nil {
		return err
	}
	if err := g.Exchange(sends, receives); err != nil {
		return err
	}
	for peer, got := range receives {
		if !bytes.Equal(got.Data, message(peer, g.Rank())) {
			return fmt.Errorf("wrong data from rank %d", peer)
		}
	}
	return nil
}

func TestExchangeInPieces(t *testing.T) {
	forEachCount(t, rankCounts, func(t *testing.T, ranks int) { grouptest.Run(t, ranks, allToAll) })
}

func TestThreadsAreRanks(t *testing.T) {
	for _, shape := range [][2]int{{1, 1}, {1, 4}, {3, 1}, {2, 3}} {
		grouptest.RunThreads(t, shape[0], shape[1], func(g *group.Group) error {
			if g.Size() != shape[0]*shape[1] || g.Threads() != shape[1] {
				return fmt.Errorf("size %d with %d threads", g.Size(), g.Threads())
			}
			return allToAll(g)
		})
	}
}

func TestIntroduceFindsTheRanksOfThisMachine(t *testing.T) {
	grouptest.Run(t, 3, func(g *group.Group) error {
		if err := g.Introduce(); err != nil {
			return err
		}
		if node := g.Node(); node.Rank != g.Rank() || node.Size != 3 || len(node.CPUs[2]) == 0 {
			return fmt.Errorf("node %+v", node)
		}
		return nil
	})
}

func TestParallelReturnsTheErrorOfTheLowestTask(t *testing.T) {
	g := group.Alone()
	ran := make([]bool, 40)
	err := g.Parallel(4, len(ran), func(_, task int) error {
		if ran[task] = true; task > 20 {
			return fmt.Errorf("task %d", task)
		} else if task == 20 {
			panic("twenty")
		}
		return nil
	})
	if !fault.Is(err, fault.Internal) || !strings.Contains(err.Error(), "twenty") || !ran[19] {
		t.Errorf("got %v after tasks %v", err, ran)
	}
}
