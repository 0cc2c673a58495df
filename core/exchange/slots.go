package exchange

import (
	"maps"
	"slices"

	"rankwise/core/group"
	"rankwise/core/mem"
)

// Slots are shared memory in which a rank lays out data for a peer on its node, who takes it from
// there once a short message has come. MPI would have the kernel copy it, at half the speed.
//
// A pair has two slots each way, and uses them in turn. Both send their message in every turn,
// and only when done with the turn before. So a slot is free again once the next turn is over.
type slots struct {
	own   *mem.Shared
	pairs map[int]slotPair // with the peers for which it works both ways
}

type slotPair struct {
	theirs  *mem.Shared
	out, in []byte // two slots each
}

// A slotOffer tells a peer where its slots are.
type slotOffer struct {
	name                mem.SharedName
	total, start, bytes int
}

// open follows an agreement. sizes has the bytes of a slot for each peer, who must name this rank
// too. Peers on other nodes are left out, as are those with which memory cannot be shared.
func (s *slots) open(g *group.Group, sizes map[int]int) error {
	s.pairs = map[int]slotPair{}
	peers := slices.DeleteFunc(slices.Sorted(maps.Keys(sizes)), func(peer int) bool {
		_, here := slices.BinarySearch(g.Node().Ranks, peer)
		return !here || peer == g.Rank() || g.Threads() > 1
	})
	if len(peers) == 0 {
		return nil
	}
	mine, total := make([]slotOffer, len(peers)), 0
	for i, peer := range peers {
		mine[i].start, mine[i].bytes = total, 2*(sizes[peer]/64*64+64)
		total += mine[i].bytes
	}
	var name mem.SharedName
	s.own, name, _ = mem.NewShared(total) // without it, messages do the work
	defer s.own.Withdraw()
	for i := range mine {
		mine[i].name, mine[i].total = name, total
	}
	theirs, err := swapWith(g, peers, mine)
	if err != nil {
		return err
	}
	opened := make([]bool, len(peers))
	for i, offer := range theirs {
		if memory, err := mem.OpenShared(offer.name, offer.total); err == nil {
			opened[i], s.pairs[peers[i]] = true, slotPair{theirs: memory, in: memory.Bytes[offer.start:][:offer.bytes]}
		}
	}
	answers, err := swapWith(g, peers, opened)
	for i, peer := range peers {
		if pair := s.pairs[peer]; err == nil && opened[i] && answers[i] {
			pair.out = s.own.Bytes[mine[i].start:][:mine[i].bytes]
			s.pairs[peer] = pair
		} else {
			pair.theirs.Close()
			delete(s.pairs, peer)
		}
	}
	return err
}

// swapWith gives each peer a value that holds no pointers, and gets one back.
func swapWith[T any](g *group.Group, peers []int, mine []T) ([]T, error) {
	var sends, receives Messages
	theirs := make([]T, len(peers))
	for i, peer := range peers {
		sends.Add(peer, mem.BytesOf(mine[i:i+1]))
		receives.Add(peer, mem.BytesOf(theirs[i:i+1]))
	}
	return theirs, Plain(g).Exchange(sends, receives)
}

func (s *slots) Close() {
	s.own.Close()
	for _, pair := range s.pairs {
		pair.theirs.Close()
	}
	*s = slots{}
}

func (s *slots) has(peer int) bool { return s != nil && s.pairs[peer].theirs != nil }

// outgoing is the slot for a peer in one turn, or nil if there is none.
func (s *slots) outgoing(peer, turn int) []byte {
	if s == nil {
		return nil
	}
	return half(s.pairs[peer].out, turn)
}

// incoming is the peer's slot for this rank.
func (s *slots) incoming(peer, turn int) []byte {
	if s == nil {
		return nil
	}
	return half(s.pairs[peer].in, turn)
}

func half(both []byte, turn int) []byte { return both[turn%2*len(both)/2:][:len(both)/2] }
