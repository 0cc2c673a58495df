package execctx

import "testing"

func TestSeedsShareNoStreamsAcrossIterations(t *testing.T) {
	seen := map[uint64]bool{}
	for seed := range int64(50) {
		for iteration := range int64(1000) {
			seen[Context{Seed: seed - 3, SeedPerIteration: true}.IterationSeed(iteration-3)] = true
		}
	}
	if len(seen) != 50_000 {
		t.Errorf("50000 pairs have %d seeds", len(seen))
	}
	if got := (Context{Seed: 3}).IterationSeed(5); got != 3 {
		t.Errorf("without seed_per_iteration the seed became %d", got)
	}
}

func TestEstimatedShares(t *testing.T) {
	for _, c := range []struct{ ranks, launchers, own, want int }{
		{1, 16, 16, 16}, {3, 16, 16, 5}, {4, 16, 4, 4}, {4, 16, 8, 4}, {2, 16, 1, 1}, {4, 0, 8, 2},
	} {
		own := make([]int, c.own)
		for cpu := range own {
			own[cpu] = cpu
		}
		place := Node{Rank: c.ranks - 1, Size: c.ranks}.spreadOver(c.launchers, own)
		if got := (Context{}).Threads(own, OpenMP{}, place); got != c.want {
			t.Errorf("%+v: %d threads", c, got)
		}
	}
}
