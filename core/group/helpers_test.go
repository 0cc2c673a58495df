package group_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"rankwise/core/fault"
	"rankwise/core/group"
)

var rankCounts = []int{1, 2, 3, 5, 8, 13}

func forEachCount(t *testing.T, counts []int, test func(t *testing.T, ranks int)) {
	for _, ranks := range counts {
		t.Run(fmt.Sprint(ranks, "ranks"), func(t *testing.T) {
			t.Parallel()
			test(t, ranks)
		})
	}
}

func do(g *group.Group, body func() error) error { return g.Do(group.Caller{}, body) }

func barrier(g *group.Group, caller group.Caller) error {
	return g.Do(caller, func() error { return g.Agree(group.Call{Name: "barrier"}, nil) })
}

// expectInStep checks that all ranks are in the same call, by trading a stamp.
func expectInStep(t *testing.T, g *group.Group, stamp int) {
	t.Helper()
	err := do(g, func() error {
		stamps, err := group.ShareValue(g, group.Call{Name: "stamp"}, nil, [2]int{stamp, g.Rank()})
		for rank, got := range stamps {
			if got != [2]int{stamp, rank} {
				t.Errorf("rank %d: stamp %d met %v from rank %d", g.Rank(), stamp, got, rank)
			}
		}
		return err
	})
	if err != nil {
		t.Errorf("rank %d: the channel does not work: %v", g.Rank(), err)
	}
}

func expectFault(t *testing.T, err error, kind fault.Kind, rank int, words string) *fault.Error {
	t.Helper()
	got, ok := errors.AsType[*fault.Error](err)
	if !ok {
		t.Errorf("wanted a %s fault, got %v", kind, err)
		return &fault.Error{}
	}
	if got.Kind != kind || got.Rank != rank || !got.Shared || !strings.Contains(got.Message, words) {
		t.Errorf("wanted a shared %s fault of rank %d with %q, got %+v", kind, rank, words, *got)
	}
	return got
}

type interruptIf bool

func (i interruptIf) Interrupted() bool { return bool(i) }
