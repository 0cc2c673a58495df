package ncfile

import (
	"math"
	"slices"

	"rankwise/core/fault"
	"rankwise/core/group"
)

// Stack places this rank's count items after those of the lower ranks.
func Stack(g *group.Group, count int) (start int, err error) {
	start, _, err = stack(g, group.Call{Name: "Slab.stacked"}, count)
	return start, err
}

func stack(g *group.Group, call group.Call, count int) (start, total int, err error) {
	if count < 0 || count >= indexLimit {
		return 0, 0, fault.New(fault.Value, "the number of items is %d; it must be from 0 to 2**48", count)
	}
	counts, err := group.ShareValue(g, call, nil, count)
	for rank, n := range counts {
		if rank == g.Rank() {
			start = total
		}
		total += n
	}
	return start, total, err
}

// A Block is one rank's part of a grid.
type Block struct {
	Ranks  []int `json:"ranks"`  // the process grid
	Coords []int `json:"coords"` // this rank's place in it; the last varies fastest
	Start  []int `json:"start"`
	Count  []int `json:"count"`
}

// Decompose cuts a grid into a block for each rank. The zeros in ranks, the
// process grid, are chosen; nil is all zeros.
func Decompose(g *group.Group, shape, ranks []int) (Block, error) {
	if ranks == nil {
		ranks = make([]int, len(shape))
	}
	grid, err := processGrid(shape, ranks, g.Size())
	call := group.Call{Name: "Decomposition", Args: []group.Arg{group.Ints("shape", shape...), group.Ints("ranks", ranks...)}}
	if err := g.Agree(call, err); err != nil {
		return Block{}, err
	}
	n := len(shape)
	b := Block{grid, make([]int, n), make([]int, n), make([]int, n)}
	rest := g.Rank()
	for i, parts := range slices.Backward(grid) {
		b.Coords[i], rest = rest%parts, rest/parts
		b.Start[i], b.Count[i] = evenShare(shape[i], parts, b.Coords[i])
	}
	return b, nil
}

// evenShare is part i of a length, cut as numpy.array_split does: the first parts are one longer.
func evenShare(length, parts, i int) (start, count int) {
	short, longer := length/parts, length%parts
	if count = short; i < longer {
		count++
	}
	return i*short + min(i, longer), count
}

// processGrid finds the grid whose largest block costs least, counting its
// cells and those on its cut faces. Ties go to cuts of the slower dimensions.
func processGrid(shape, given []int, size int) ([]int, error) {
	switch {
	case len(shape) == 0 || slices.Min(shape) < 0:
		return nil, fault.New(fault.Value, "shape is %s; it needs at least one length, and none negative", tuple(shape))
	case len(given) != len(shape) || slices.Min(given) < 0:
		return nil, fault.New(fault.Value, "ranks is %s; it needs a count, or 0 to have it chosen, for each of the %d dimensions", tuple(given), len(shape))
	}
	var best []int
	least, grid := math.Inf(1), make([]int, len(shape))
	var search func(axis, left int)
	search = func(axis, left int) {
		if axis == len(shape) {
			if cost := blockCost(shape, grid); cost < least {
				best, least = slices.Clone(grid), cost
			}
			return
		}
		fewest := 1
		if axis == len(shape)-1 {
			fewest = left
		}
		for parts := left; parts >= fewest; parts-- {
			if left%parts == 0 && (given[axis] == 0 || given[axis] == parts) {
				grid[axis] = parts
				search(axis+1, left/parts)
			}
		}
	}
	if search(0, size); best == nil {
		return nil, fault.New(fault.Value, "ranks is %s, but its product must be the number of ranks, %d", tuple(given), size)
	}
	return best, nil
}

func blockCost(shape, grid []int) float64 {
	cells, faces := 1.0, 0.0
	for i, parts := range grid {
		length := float64(max(1, ceilDiv(shape[i], parts)))
		cells *= length
		faces += float64(min(parts-1, 2)) / length
	}
	return cells * (1 + faces)
}
