// Package grouptest runs collective code on ranks that are goroutines.
package grouptest

import (
	"runtime"
	"sync"
	"testing"
	"time"

	"rankwise/core/group"
)

const deadline = 2 * time.Minute

// Run makes body one collective call on each of so many ranks, and fails the
// test if any returns an error or they do not all finish in time.
func Run(t testing.TB, ranks int, body func(g *group.Group) error) {
	t.Helper()
	for rank, err := range Errors(t, ranks, body) {
		if err != nil {
			t.Fatalf("rank %d of %d: %v", rank, ranks, err)
		}
	}
}

// Errors is Run that returns each rank's error instead.
func Errors(t testing.TB, ranks int, body func(g *group.Group) error) []error {
	t.Helper()
	errs := make([]error, ranks)
	Each(t, ranks, func(g *group.Group) {
		errs[g.Rank()] = g.Do(group.Caller{}, func() error { return body(g) })
	})
	return errs
}

// RunThreads is Run on processes*threads ranks, as SplitThreads makes them.
func RunThreads(t testing.TB, processes, threads int, body func(g *group.Group) error) {
	t.Helper()
	Run(t, processes, func(g *group.Group) error {
		members, err := g.SplitThreads(threads)
		var running sync.WaitGroup
		for _, member := range members {
			running.Go(func() {
				defer member.Close()
				if err := member.Do(group.Caller{}, func() error { return body(member) }); err != nil {
					t.Errorf("rank %d of %d x %d: %v", member.Rank(), processes, threads, err)
				}
			})
		}
		running.Wait()
		return err
	})
}

// Each runs program on every rank, outside any call, and then closes its group.
func Each(t testing.TB, ranks int, program func(g *group.Group)) {
	t.Helper()
	var running sync.WaitGroup
	for _, transport := range group.InProcess(ranks) {
		running.Go(func() {
			g := group.New(transport)
			defer g.Close()
			program(g)
		})
	}
	finished := make(chan struct{})
	go func() {
		running.Wait()
		close(finished)
	}()
	select {
	case <-finished:
	case <-time.After(deadline):
		stacks := make([]byte, 1<<20)
		t.Fatalf("%d ranks did not finish in %v:\n%s", ranks, deadline, stacks[:runtime.Stack(stacks, true)])
	}
}
