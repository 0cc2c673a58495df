package grid

import (
	"math"
	"slices"

	"rankwise/core/exchange"
	"rankwise/core/fault"
	"rankwise/core/group"
)

// indexLimit keeps all arithmetic on indices clear of overflow.
const indexLimit = 1 << 48

// Stack places this rank's count items after those of the lower ranks.
func Stack(g *group.Group, count int) (start int, err error) {
	if count < 0 || count >= indexLimit {
		return 0, fault.New(fault.Value, "the number of items is %d; it must be from 0 to 2**48", count)
	}
	before, _, err := exchange.PrefixSums(g, group.Call{Name: "Slab.stacked"}, nil, count)
	if err != nil {
		return 0, err
	}
	return before[0], nil
}

// A Cut says how a grid is divided into blocks. A nil slice stands for zeros.
type Cut struct {
	Shape    []int  `json:"shape"`
	Ranks    []int  `json:"ranks"` // the process grid; the last axis varies fastest
	Halo     []int  `json:"halo"`
	Periodic []bool `json:"periodic"`
	// Extra counts the points of Shape that are not shared out, but added to the last block.
	Extra []int `json:"extra"`
}

// A Block is one rank's part of a grid.
type Block struct {
	Ranks  []int `json:"ranks"`
	Coords []int `json:"coords"` // the rank's place in the process grid
	Start  []int `json:"start"`
	Count  []int `json:"count"`
}

// Decompose chooses the zeros in the cut's process grid, and makes sure that all ranks have the same cut.
func Decompose(g *group.Group, c Cut) (Block, error) {
	given := c.Ranks
	c, err := c.complete(g.Size())
	call := group.Call{Name: "Decomposition", Args: []group.Arg{
		group.Ints("shape", c.Shape...), group.Ints("ranks", orZeros(given, len(c.Shape))...),
		group.Ints("halo", c.Halo...), group.Text("periodic", flags(c.Periodic)), group.Ints("extra", c.Extra...),
	}}
	if err := g.Agree(call, err); err != nil {
		return Block{}, err
	}
	return c.block(g.Rank()), nil
}

// complete checks a cut, and fills in what it leaves open.
func (c Cut) complete(size int) (_ Cut, err error) {
	n := len(c.Shape)
	c.Halo, c.Periodic, c.Extra = orZeros(c.Halo, n), orZeros(c.Periodic, n), orZeros(c.Extra, n)
	if c.Ranks, err = processGrid(c.Shape, orZeros(c.Ranks, n), size); err != nil {
		return c, err
	}
	switch {
	case slices.Max(c.Shape) >= indexLimit:
		err = fault.New(fault.Value, "shape is %s, but its lengths must be below 2**48", tuple(c.Shape))
	case len(c.Halo) != n || slices.Min(c.Halo) < 0 || slices.Max(c.Halo) >= indexLimit:
		err = fault.New(fault.Value, "halo is %s, but shape %s needs a width from 0 to 2**48 for each axis", tuple(c.Halo), tuple(c.Shape))
	case len(c.Periodic) != n:
		err = fault.New(fault.Value, "periodic is %s, but shape %s needs one flag, or one for each axis", flags(c.Periodic), tuple(c.Shape))
	case !slices.EqualFunc(c.Extra, c.Shape, func(extra, length int) bool { return 0 <= extra && extra <= length }):
		err = fault.New(fault.Value, "extra is %s, which is no part of shape %s", tuple(c.Extra), tuple(c.Shape))
	}
	return c, err
}

func orZeros[T any](values []T, n int) []T {
	if values == nil {
		return make([]T, n)
	}
	return values
}

func flags(values []bool) string {
	words := make([]string, len(values))
	for i, value := range values {
		words[i] = map[bool]string{false: "False", true: "True"}[value]
	}
	return tuple(words)
}

// span is where the blocks with one coordinate lie on an axis.
func (c Cut) span(axis, coord int) (start, count int) {
	start, count = EvenShare(c.Shape[axis]-c.Extra[axis], c.Ranks[axis], coord)
	if coord == c.Ranks[axis]-1 {
		count += c.Extra[axis]
	}
	return start, count
}

func (c Cut) block(rank int) Block {
	n := len(c.Shape)
	b := Block{c.Ranks, make([]int, n), make([]int, n), make([]int, n)}
	for axis, parts := range slices.Backward(c.Ranks) {
		b.Coords[axis], rank = rank%parts, rank/parts
		b.Start[axis], b.Count[axis] = c.span(axis, b.Coords[axis])
	}
	return b
}

// EvenShare is part i of a length, cut as numpy.array_split does: the first parts are one longer.
func EvenShare(length, parts, i int) (start, count int) {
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
