package transfer

import (
	"slices"
	"testing"

	"rankwise/core/ncfile/catalog"
	"rankwise/core/ncfile/libnc"
)

// rowShares cuts rows of one element each among the ranks, as counts says.
func rowShares(counts ...int) (shares []share) {
	start := 0
	for rank, count := range counts {
		if count > 0 {
			shares = append(shares, share{Selection{{Start: start, Count: count}}, rank})
		}
		start += count
	}
	return shares
}

func TestScheduleBoundsEveryRoundAndSharesTheWork(t *testing.T) {
	const chunk, itemSize = 1 << 18, 4
	for name, counts := range map[string][]int{
		"even":          slices.Repeat([]int{100 * chunk}, 4),
		"all on rank 0": append([]int{900 * chunk}, make([]int, 99)...),
		"thin slabs":    slices.Repeat([]int{chunk/3 + 1}, 1000),
	} {
		shares, ranks := rowShares(counts...), len(counts)
		chunks := tiling{chunk}.count(bounds(selectionsOf(shares)...).selection())
		plan := newSchedule(ranks, 1, chunk*itemSize, itemSize, chunks)
		owned, seen := make([]int, ranks), map[int]bool{}
		for r := range plan.rounds(func(yield func(task) bool) {
			for tile, parts := range (tiling{chunk}).overAll(shares) {
				yield(task{box: tile, parts: parts})
			}
		}) {
			sent := make([]int, ranks)
			for owner, tasks := range r {
				if owned[owner] += len(tasks); len(tasks)*chunk*itemSize > roundSize {
					t.Errorf("%s: rank %d has %d chunks in one round", name, owner, len(tasks))
				}
				for _, task := range tasks {
					seen[task.origin[0]] = true
					for _, part := range task.parts {
						if part.rank != owner {
							sent[part.rank] += part.size() * itemSize
						}
					}
				}
			}
			if slices.Max(sent) > roundSize {
				t.Errorf("%s: a rank sends %d bytes in one round", name, slices.Max(sent))
			}
		}
		if len(seen) != chunks || slices.Max(owned) > ceilDiv(chunks, ranks-1) {
			t.Errorf("%s: %d of %d chunks were done, up to %d on one rank", name, len(seen), chunks, slices.Max(owned))
		}
	}
}

func TestDefaultChunksStayBounded(t *testing.T) {
	for _, shape := range [][]int{{7}, {0}, {0, 3}, {1 << 40}, {0, 90, 1021, 2048}, {1 << 20, 1 << 20, 3}, {0, 0}, {999983, 1}} {
		v := &catalog.Variable{Element: catalog.AtomicElement(libnc.Double)}
		for _, n := range shape {
			v.Dims = append(v.Dims, &catalog.Dimension{Dim: libnc.Dim{Len: n, Unlimited: n == 0}})
		}
		for _, ranks := range []int{1, 3, 1000} {
			chunks := DefaultChunks(v, ranks)
			for i, n := range chunks {
				if n < 1 || shape[i] > 0 && n > shape[i] || catalog.Product(chunks)*8 > 2*usualChunk {
					t.Errorf("shape %v on %d ranks gets chunks %v", shape, ranks, chunks)
				}
			}
		}
	}
}
