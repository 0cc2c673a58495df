package transfer

import (
	"container/heap"
	"iter"
	"slices"

	"rankwise/core/ncfile/catalog"
)

// Data moves tile by tile, so memory does not grow with the variable. A tiling
// is the shape of the tiles, which are laid from index 0: a variable's chunks,
// or blocks of a convenient size.
type tiling []int

// blocksOf tiles the region with blocks of about limit elements, which are
// made of whole units and are as contiguous in the file as can be.
func blocksOf(region box, unit []int, limit int) tiling {
	t := tiling(slices.Clone(unit))
	ends := region.ends()
	for i := len(t) - 1; i >= 0; i-- {
		fitting := limit / t.largest(region)
		needed := ceilDiv(ends[i], unit[i]) - region.origin[i]/unit[i]
		if needed > fitting {
			t[i] *= max(fitting, 1)
			break
		}
		t[i] *= ceilDiv(ends[i], unit[i])
	}
	return t
}

func ones(n int) []int { return slices.Repeat([]int{1}, n) }

// largest is the most elements that one tile has in common with the region.
func (t tiling) largest(region box) int {
	shape := make([]int, len(t))
	for i := range t {
		shape[i] = min(t[i], region.shape[i])
	}
	return catalog.Product(shape)
}

// count is the most tiles that s can touch.
func (t tiling) count(s Selection) int {
	counts := make([]int, len(t))
	for i, a := range s {
		counts[i] = min(a.Count, (a.end()-1)/t[i]-a.first()/t[i]+1)
	}
	return catalog.Product(counts)
}

// A cursor walks, in C order, the tiles that a selection touches.
type cursor struct {
	share
	tiling tiling
	origin []int // of the present tile; never changed in place
	done   bool
}

func (t tiling) cursor(s share) *cursor {
	origin := s.firsts()
	for i := range origin {
		origin[i] -= origin[i] % t[i]
	}
	return &cursor{share: s, tiling: t, origin: origin}
}

// next returns the present tile and moves on.
func (c *cursor) next() box {
	tile := box{c.origin, c.tiling}
	c.origin = slices.Clone(c.origin)
	for i, a := range slices.Backward(c.Selection) {
		passed := a.below(c.origin[i] + c.tiling[i])
		c.origin[i] = a.index(passed%a.Count) / c.tiling[i] * c.tiling[i]
		if passed < a.Count {
			return tile
		}
	}
	c.done = true
	return tile
}

// take returns the next tiles, n at most.
func (c *cursor) take(n int) (tiles []box) {
	for !c.done && len(tiles) < n {
		tiles = append(tiles, c.next())
	}
	return tiles
}

// over walks the tiles that s touches, which must not be empty.
func (t tiling) over(s Selection) iter.Seq[box] {
	return func(yield func(box) bool) {
		for c := t.cursor(share{Selection: s}); !c.done && yield(c.next()); {
		}
	}
}

// A share is one rank's selection, and is never empty.
type share struct {
	Selection
	rank int
}

func selectionsOf(shares []share) []Selection {
	selections := make([]Selection, len(shares))
	for i, s := range shares {
		selections[i] = s.Selection
	}
	return selections
}

// overAll walks, in C order, the tiles that any share touches. With each come
// the parts of the shares inside it, in rank order.
func (t tiling) overAll(shares []share) iter.Seq2[box, []share] {
	return func(yield func(box, []share) bool) {
		queue := make(cursorQueue, len(shares))
		for i, s := range shares {
			queue[i] = t.cursor(s)
		}
		heap.Init(&queue)
		for len(queue) > 0 {
			tile := box{queue[0].origin, t}
			var parts []share
			for len(queue) > 0 && slices.Equal(queue[0].origin, tile.origin) {
				c := queue[0]
				part, _ := c.within(c.next())
				parts = append(parts, share{part, c.rank})
				if c.done {
					heap.Pop(&queue)
				} else {
					heap.Fix(&queue, 0)
				}
			}
			if !yield(tile, parts) {
				return
			}
		}
	}
}

// cursorQueue is a heap of cursors, by tile and then by rank.
type cursorQueue []*cursor

func (q cursorQueue) Len() int      { return len(q) }
func (q cursorQueue) Swap(i, j int) { q[i], q[j] = q[j], q[i] }
func (q *cursorQueue) Push(c any)   { *q = append(*q, c.(*cursor)) }

func (q cursorQueue) Less(i, j int) bool {
	order := slices.Compare(q[i].origin, q[j].origin)
	return order < 0 || order == 0 && q[i].rank < q[j].rank
}

func (q *cursorQueue) Pop() any {
	last := (*q)[len(*q)-1]
	*q = (*q)[:len(*q)-1]
	return last
}

// cover reports whether parts that lie in a block of so many elements are
// certain to fill it. If they may overlap, their sizes prove nothing.
func cover(parts []share, elements int, overlapping bool) bool {
	total := 0
	for _, part := range parts {
		if part.size() == elements {
			return true
		}
		total += part.size()
	}
	return total == elements && !overlapping
}
