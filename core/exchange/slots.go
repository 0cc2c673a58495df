package exchange

import (
	"maps"
	"slices"

	"rankwise/core/group"
	"rankwise/core/mem"
)

// Slots are shared memory in which a rank lays out data for a peer on its node, who takes it from
// there once it is told. MPI would have the kernel copy it, at half the speed.
//
// A pair has two slots for even turns and two for odd ones. In each turn a rank writes to the slot
// that it read two turns before. That one is certainly free, and is in this rank's cache: writing
// over what the peer has read takes twice as long, between cores that share no cache.
type slots struct {
	own     *mem.Shared
	pairs   map[int]*slotPair // with the peers for which it works both ways
	offered map[int]*slotPair // between offer and accept; nil for a peer whose memory did not open
}

type slotPair struct {
	theirs *mem.Shared
	sides  [2][]byte // this rank's memory and the peer's: a header and two slots each
}

const slotHeader = 128 // two cache lines, which processors fetch together

// A slotOffer tells a peer where its slots are.
type slotOffer struct {
	name                mem.SharedName
	total, start, bytes int
}

// open follows an agreement. sizes has the bytes of a slot for each peer, who must give the same for
// this rank. Peers on other nodes are left out, as are those with which memory cannot be shared.
func (s *slots) open(g *group.Group, sizes map[int]int) error {
	if err := s.offer(g, sizes); err != nil {
		return err
	}
	return s.accept(g)
}

// offer is the first half of open, in which peers open each other's memory.
func (s *slots) offer(g *group.Group, sizes map[int]int) error {
	s.pairs, s.offered = map[int]*slotPair{}, map[int]*slotPair{}
	peers := slices.DeleteFunc(slices.Sorted(maps.Keys(sizes)), func(peer int) bool {
		_, here := slices.BinarySearch(g.Node().Ranks, peer)
		return !here || peer == g.Rank() || g.Threads() > 1
	})
	if len(peers) == 0 {
		return nil
	}
	mine, total := make([]slotOffer, len(peers)), 0
	for i, peer := range peers {
		mine[i].start, mine[i].bytes = total, slotHeader+2*(sizes[peer]/64*64+64)
		total += mine[i].bytes
	}
	var name mem.SharedName
	s.own, name, _ = mem.NewShared(total) // without it, messages do the work
	for i := range mine {
		mine[i].name, mine[i].total = name, total
	}
	theirs, err := swapWith(g, peers, mine)
	if err != nil {
		return err
	}
	for i, offer := range theirs {
		if s.offered[peers[i]] = nil; s.own == nil {
			continue
		}
		if memory, err := mem.OpenShared(offer.name, offer.total); err == nil {
			s.offered[peers[i]] = &slotPair{memory, [2][]byte{s.own.Bytes[mine[i].start:][:mine[i].bytes], memory.Bytes[offer.start:][:offer.bytes]}}
		}
	}
	return nil
}

// accept is the second half, in which they tell each other whether that worked.
func (s *slots) accept(g *group.Group) error {
	defer s.own.Withdraw()
	peers := slices.Sorted(maps.Keys(s.offered))
	opened := make([]bool, len(peers))
	for i, peer := range peers {
		opened[i] = s.offered[peer] != nil
	}
	answers, err := swapWith(g, peers, opened)
	for i, peer := range peers {
		if err == nil && opened[i] && answers[i] {
			s.pairs[peer] = s.offered[peer]
		} else if opened[i] {
			s.offered[peer].theirs.Close()
		}
	}
	s.offered = nil
	return err
}

// swapWith gives each peer a value that holds no pointers, and gets one back.
func swapWith[T any](g *group.Group, peers []int, mine []T) ([]T, error) {
	if len(peers) == 0 {
		return nil, nil
	}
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
	for _, pairs := range []map[int]*slotPair{s.pairs, s.offered} {
		for _, pair := range pairs {
			if pair != nil {
				pair.theirs.Close()
			}
		}
	}
	*s = slots{}
}

func (s *slots) has(peer int) bool { return s != nil && s.pairs[peer] != nil }

// outgoing is the slot for a peer in one turn, or nil if there is none.
func (s *slots) outgoing(peer, turn int) []byte {
	if !s.has(peer) {
		return nil
	}
	both := s.pairs[peer].sides[turn/2%2][slotHeader:]
	return both[turn%2*len(both)/2:][:len(both)/2]
}

// incoming is the peer's slot for this rank.
func (s *slots) incoming(peer, turn int) []byte { return s.outgoing(peer, turn+2) }
