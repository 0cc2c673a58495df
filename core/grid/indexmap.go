package grid

import (
	"cmp"
	"fmt"

	"github.com/zeebo/xxh3"

	"rankwise/core/exchange"
	"rankwise/core/fault"
	"rankwise/core/group"
	"rankwise/core/mem"
)

// An IndexMap is one rank's part of a mesh. Its local arrays hold the values
// that it owns, and then its ghosts: copies of values that any rank owns.
type IndexMap struct {
	*Order // of the owned values
	halo   *Halo
}

// An owner is the rank that has an index, and its place among that rank's.
type owner struct{ rank, place int }

// NewIndexMap is collective. No rank needs more memory than for its own indices
// and those that it is home to. Indices that nobody owns are allowed.
func NewIndexMap(g *group.Group, size int, owned, ghosts []int) (*IndexMap, error) {
	m := &IndexMap{Order: &Order{g: g}}
	call := group.Call{Name: "IndexMap", Args: []group.Arg{group.Int("size", size)}}
	err := m.plan(call, cmp.Or(checkRange("owned", owned, size), checkRange("ghosts", ghosts, size)), owned)
	if err == nil {
		err = m.findGhosts(call, ghosts)
	}
	if err != nil {
		m.Order.Free()
		return nil, err
	}
	return m, nil
}

// Halo is the plan that fills the ghosts.
func (m *IndexMap) Halo() *Halo { return m.halo }

// Free is local.
func (m *IndexMap) Free() {
	m.halo.Free()
	m.Order.Free()
}

func checkRange(name string, indices []int, size int) error {
	if size < 0 || size >= indexLimit {
		return fault.New(fault.Value, "size is %d; it must be from 0 to 2**48", size)
	}
	for i, index := range indices {
		if index < 0 || index >= size {
			return fault.New(fault.Value, "%s[%d] is the index %d, which is outside a mesh of size %d; indices count from 0", name, i, index, size)
		}
	}
	return nil
}

// findGhosts asks the homes who owns each ghost, and tells the owners.
func (m *IndexMap) findGhosts(call group.Call, ghosts []int) error {
	var scratch exchange.Arena
	defer scratch.Free()
	g, owned := m.g, m.move.from.shape[0]
	owners, err := m.listOwners(call, &scratch)
	if err != nil {
		return err
	}
	homeOf := func(i int) int { return min(max(m.homes.of(ghosts[i]), 0), g.Size()-1) }
	byHome := groupByRank(g.Size(), len(ghosts), homeOf, &scratch)
	asked, err := swapLists(g, call, nil, mapLists(byHome, &scratch, func(_, i int) int { return ghosts[i] }), &scratch)
	if err != nil {
		return err
	}
	var unowned error
	ownerOf := func(asker, index int) owner {
		if slot := m.slotOf(index); slot >= 0 && owners[slot].rank >= 0 {
			return owners[slot]
		}
		if unowned == nil {
			unowned = blame(asker, "rank %d has the index %d among its ghosts, but no rank owns it", asker, index)
		}
		return owner{}
	}
	ranks := mapLists(asked, &scratch, func(asker, index int) int { return ownerOf(asker, index).rank })
	places := mapLists(asked, &scratch, func(asker, index int) int { return ownerOf(asker, index).place })
	if ranks, err = swapLists(g, call, unowned, ranks, &scratch); err != nil {
		return err
	}
	found := exchange.Make[owner](&scratch, len(ghosts))
	if places, err = swapLists(g, call, nil, places, &scratch); err != nil {
		return err
	}
	for home, list := range byHome {
		for i, ghost := range list {
			found[ghost] = owner{ranks[home][i], places[home][i]}
		}
	}

	byOwner := groupByRank(g.Size(), len(ghosts), func(i int) int { return found[i].rank }, &scratch)
	wanted, err := swapLists(g, call, nil, mapLists(byOwner, &scratch, func(_, i int) int { return found[i].place }), &scratch)
	if err != nil {
		return err
	}
	sends := mapLists(wanted, &m.memory, func(_, place int) int { return place })
	receives := mapLists(byOwner, &m.memory, func(_, i int) int { return owned + i })
	all, err := exchange.ReduceInts(g, call, m.memory.Err(), []int{digest(g.Rank(), ghosts)}, xor)
	if err != nil {
		return err
	}
	routes := map[int]route{}
	for rank := range g.Size() {
		if len(sends[rank])+len(receives[rank]) > 0 {
			routes[rank] = route{[]cells{pointsOf(sends[rank])}, []cells{pointsOf(receives[rank])}}
		}
	}
	plan := group.Text("the IndexMap with digest", m.name+"-"+hex(all[0]))
	m.halo = newHalo(g, []int{owned + len(ghosts)}, "the owned values and then the ghosts", plan, routes)
	return nil
}

// listOwners gives the owner of each slot that this rank is home to, with rank -1 for a gap.
func (m *IndexMap) listOwners(call group.Call, scratch *exchange.Arena) ([]owner, error) {
	mine := make([][]int, m.g.Size())
	for _, s := range m.move.from.shares {
		mine[s.rank] = s.points
	}
	owners := exchange.Make[owner](scratch, m.Len())
	places, err := swapLists(m.g, call, nil, mine, scratch)
	if err != nil {
		return nil, err
	}
	for slot := range owners {
		owners[slot].rank = -1
	}
	var twice error
	for _, s := range m.move.to.shares {
		for i, slot := range s.points {
			if first := owners[slot].rank; first >= 0 && twice == nil {
				who := fmt.Sprintf("by rank %d and by rank %d", first, s.rank)
				if first == s.rank {
					who = fmt.Sprintf("both times by rank %d", first)
				}
				twice = blame(first, "the index %d is owned twice, %s; one rank owns an index, and others list it among their ghosts", m.indexAt(slot), who)
			}
			owners[slot] = owner{s.rank, places[s.rank][i]}
		}
	}
	return owners, m.g.Agree(call, twice)
}

// blame is an error that this rank found in another's indices. It is for an agreement, which leaves it as it is.
func blame(rank int, format string, args ...any) error {
	err := fault.New(fault.Value, format, args...)
	err.Rank, err.Shared = rank, true
	return err
}

func digest(rank int, indices []int) int {
	return int(xxh3.HashSeed(mem.BytesOf(indices), uint64(rank)))
}

func xor(a, b int) int { return a ^ b }

func hex(digest int) string { return fmt.Sprintf("%016x", uint64(digest)) }
