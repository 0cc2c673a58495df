package grid

import (
	"bytes"
	"cmp"
	"math"
	"slices"

	"rankwise/core/exchange"
	"rankwise/core/fault"
	"rankwise/core/group"
	"rankwise/core/mem"
	"rankwise/core/ndarray"
)

// denseFactor is how much longer than the number of its indices a range may be
// and still be held whole. Sparser indices are held in a sorted list.
const denseFactor = 16

// An Order is the plan that takes values with any global indices to the order of
// those indices, and back. The range of all indices is cut evenly, and each
// index has its home on the rank of that cut.
type Order struct {
	// Start and Count are the indices that this rank is home to, from the lowest in use to the highest.
	Start, Count int
	// Used lists those in use, in order, if they are too few for the range to be held whole.
	// An array in order then has one value for each of them, and otherwise Count.
	Used []int
	// Gaps tells whether any rank's array in order has places that no index names.
	Gaps bool

	g      *group.Group
	homes  homes
	move   move // to the order
	name   string
	memory exchange.Arena
}

// homes cuts the range of indices from first.
type homes struct{ first, each int }

func (h homes) of(index int) int { return (index - h.first) / h.each }

// NewOrder is collective. Indices, which are not negative, may repeat.
func NewOrder(g *group.Group, call group.Call, local error, indices []int) (*Order, error) {
	o := &Order{g: g}
	if err := o.plan(call, local, indices); err != nil {
		o.Free()
		return nil, err
	}
	o.move.ordered = true
	return o, nil
}

// Free is local.
func (o *Order) Free() { o.memory.Free() }

func (o *Order) plan(call group.Call, local error, indices []int) error {
	g, low, high := o.g, math.MaxInt, -1
	if len(indices) > 0 {
		low, high = slices.Min(indices), slices.Max(indices)
	}
	if local == nil && (low < 0 || high >= indexLimit) {
		local = fault.New(fault.Index, "indices must be from 0 to 2**48, but those given are from %d to %d", low, high)
	}
	facts, err := exchange.ReduceInts(g, call, local, []int{low, high, digest(g.Rank(), indices), len(indices)}, exchange.Min, exchange.Max, xor, exchange.Sum)
	if err != nil {
		return err
	}
	o.homes = homes{facts[0], max(1, ceilDiv(facts[1]+1-min(facts[0], facts[1]), g.Size()))}
	o.name = hex(facts[2])

	var scratch exchange.Arena
	defer scratch.Free()
	places := groupByRank(g.Size(), len(indices), func(i int) int { return o.homes.of(indices[i]) }, &o.memory)
	sent := mapLists(places, &scratch, func(_, place int) int { return indices[place] })
	asked, err := swapLists(g, call, o.memory.Err(), sent, &scratch)
	if err != nil {
		return err
	}
	slots, gaps := o.place(asked, &scratch)
	o.move = move{axes: 1, total: facts[3], from: sideOf(len(indices), "the number of its indices", places), to: sideOf(o.Len(), "the length of its range", slots)}
	facts, err = exchange.ReduceInts(g, call, cmp.Or(o.memory.Err(), scratch.Err()), []int{gaps}, exchange.Max)
	o.Gaps = err == nil && facts[0] > 0
	return err
}

// Len is the length of an array in order.
func (o *Order) Len() int {
	if o.Used != nil {
		return len(o.Used)
	}
	return o.Count
}

// place finds the range that this rank is home to, and the slot in it of each index that it
// was sent. It counts the slots that are left over.
func (o *Order) place(asked [][]int, scratch *exchange.Arena) (slots [][]int, gaps int) {
	low, high, total := math.MaxInt, -1, 0
	for _, list := range asked {
		if total += len(list); len(list) > 0 {
			low, high = min(low, slices.Min(list)), max(high, slices.Max(list))
		}
	}
	if total == 0 {
		return nil, 0
	}
	o.Start, o.Count = low, high+1-low
	if o.Count/denseFactor > total {
		used := exchange.Make[int](&o.memory, total)[:0]
		if used == nil {
			return nil, 0
		}
		for _, list := range asked {
			used = append(used, list...)
		}
		slices.Sort(used)
		o.Used = slices.Compact(used)
	}
	slots = mapLists(asked, &o.memory, func(_, index int) int { return o.slotOf(index) })
	if named := exchange.Make[bool](scratch, o.Len()); named != nil {
		clear(named)
		for _, list := range slots {
			for _, slot := range list {
				named[slot] = true
			}
		}
		gaps = bytes.Count(mem.BytesOf(named), []byte{0})
	}
	return slots, gaps
}

// slotOf is the place of an index in an array in order, or -1 if that has none for it.
func (o *Order) slotOf(index int) int {
	if o.Used != nil {
		if slot, found := slices.BinarySearch(o.Used, index); found {
			return slot
		}
	} else if o.Start <= index && index < o.Start+o.Count {
		return index - o.Start
	}
	return -1
}

func (o *Order) indexAt(slot int) int {
	if o.Used != nil {
		return o.Used[slot]
	}
	return o.Start + slot
}

func (o *Order) call(name string) group.Call {
	return group.Call{Name: name, Args: []group.Arg{group.Text("the indices with digest", o.name)}}
}

// Sort puts every rank's values in their places in ordered, whose gaps are left
// alone. Of equal indices, the last of the highest rank wins. It is collective.
func (o *Order) Sort(values, ordered ndarray.View, label string) error {
	return o.move.run(o.g, o.call("put_var"), values, ordered, label)
}

// Unsort is the reverse.
func (o *Order) Unsort(ordered, values ndarray.View, label string) error {
	return o.move.reversed().run(o.g, o.call("get_var"), ordered, values, label)
}

func sideOf(length int, wanted string, points [][]int) side {
	s := side{shape: []int{length}, wanted: wanted}
	for rank, list := range points {
		if len(list) > 0 {
			s.shares = append(s.shares, share{rank, pointsOf(list)})
		}
	}
	return s
}

// groupByRank lists the numbers below n that belong to each rank, in order. Like the
// other functions on lists, it gives nil if the arena fails.
func groupByRank(ranks, n int, rankOf func(i int) int, arena *exchange.Arena) [][]int {
	all, counts, lists := exchange.Make[int](arena, n), make([]int, ranks), make([][]int, ranks)
	if arena.Err() != nil {
		return nil
	}
	for i := range n {
		counts[rankOf(i)]++
	}
	for rank, count := range counts {
		lists[rank], all = all[:0:count], all[count:]
	}
	for i := range n {
		rank := rankOf(i)
		lists[rank] = append(lists[rank], i)
	}
	return lists
}

// mapLists gives lists of the same lengths, with f of each number and its list's rank.
func mapLists(lists [][]int, arena *exchange.Arena, f func(rank, value int) int) [][]int {
	total := 0
	for _, list := range lists {
		total += len(list)
	}
	all, mapped := exchange.Make[int](arena, total), make([][]int, len(lists))
	if arena.Err() != nil {
		return nil
	}
	for rank, list := range lists {
		mapped[rank], all = all[:len(list):len(list)], all[len(list):]
		for i, value := range list {
			mapped[rank][i] = f(rank, value)
		}
	}
	return mapped
}

// swapLists sends each rank its list, and gives those that came. It begins with an agreement.
func swapLists(g *group.Group, call group.Call, local error, lists [][]int, arena *exchange.Arena) ([][]int, error) {
	parts := make([][][]byte, g.Size())
	for rank, list := range lists {
		if len(list) > 0 {
			parts[rank] = [][]byte{mem.BytesOf(list)}
		}
	}
	parts, err := exchange.NewLink(g, false, arena).AllToAll(call, local, parts)
	received := make([][]int, g.Size())
	for rank, buffers := range parts {
		if len(buffers) > 0 {
			received[rank] = mem.As[int](buffers[0])
		}
	}
	return received, err
}
