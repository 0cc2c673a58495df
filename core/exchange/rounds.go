package exchange

import (
	"slices"

	"rankwise/core/group"
	"rankwise/core/mem"
)

// The pieces of one round stay in the cache, and need little memory.
const (
	roundBytes    = 8 << 20
	smallestPiece = 32 << 10
	largestPiece  = 256 << 10
)

// PieceBytes is the most that Rounds pass between two ranks at a time.
func PieceBytes(g *group.Group) int {
	return min(max(roundBytes/g.Size(), smallestPiece), largestPiece) &^ 63
}

// Rounds pass a piece between each pair of ranks at a time. Within a node, a piece is laid in
// shared memory, and the receiver takes it from there: MPI would have the kernel copy it, at
// half the speed.
//
// Each pair has two slots, which the rounds use in turn. Both ranks send a token in every round
// in which either has a piece, so a slot is free again once the next round's token has come.
type Rounds struct {
	g     *group.Group
	slots *slots // nil if all pieces are messages
	round int
}

// slots is the shared memory of the ranks of a node. It lasts as long as their group.
type slots struct {
	ready bool
	own   *mem.Shared
	peers map[int]*mem.Shared // those with which it works both ways
}

func (s *slots) Close() {
	s.own.Close()
	for _, peer := range s.peers {
		peer.Close()
	}
}

// NewRounds follows an agreement, which shows that the slots are free. Ranks all pass the same
// share, which is for pieces of at most PieceBytes, and enough of them to be worth setting up.
func NewRounds(g *group.Group, share bool) (*Rounds, error) {
	r := &Rounds{g: g}
	if !share || g.Threads() > 1 || g.Node().Size == 1 {
		return r, nil
	}
	if r.slots = group.Attached[slots](g); r.slots.ready {
		return r, nil
	}
	return r, r.slots.open(g)
}

func (s *slots) open(g *group.Group) error {
	size := 2 * PieceBytes(g) * g.Node().Size
	var name mem.SharedName
	s.own, name, _ = mem.NewShared(size) // without it, messages do the work
	defer s.own.Withdraw()
	s.ready, s.peers = true, map[int]*mem.Shared{}
	ranks := slices.DeleteFunc(slices.Clone(g.Node().Ranks), func(rank int) bool { return rank == g.Rank() })
	swap := func(mine []mem.SharedName) ([]mem.SharedName, error) {
		var sends, receives Messages
		theirs := make([]mem.SharedName, len(ranks))
		for i, rank := range ranks {
			sends.Add(rank, mem.BytesOf(mine[i:i+1]))
			receives.Add(rank, mem.BytesOf(theirs[i:i+1]))
		}
		return theirs, Plain(g).Exchange(sends, receives)
	}
	names, err := swap(slices.Repeat([]mem.SharedName{name}, len(ranks)))
	if err != nil {
		return err
	}
	for i, rank := range ranks {
		if s.peers[rank], err = mem.OpenShared(names[i], size); err != nil {
			names[i] = mem.SharedName{}
		}
	}
	opened, err := swap(names)
	for i, rank := range ranks {
		if s.peers[rank] == nil || opened[i] == (mem.SharedName{}) {
			s.peers[rank].Close()
			delete(s.peers, rank)
		}
	}
	return err
}

func (r *Rounds) shares(peer int) bool { return r.slots != nil && r.slots.peers[peer] != nil }

func (r *Rounds) slot(of *mem.Shared, receiver int) []byte {
	place, _ := slices.BinarySearch(r.g.Node().Ranks, receiver)
	size := PieceBytes(r.g)
	return of.Bytes[(2*place+r.round%2)*size:][:size]
}

// Outbox is where this round's piece for a peer must be laid, or nil if it may lie anywhere.
func (r *Rounds) Outbox(peer int) []byte {
	if !r.shares(peer) {
		return nil
	}
	return r.slot(r.slots.own, peer)
}

// Inbox is where this round's piece from a peer will be, until the next Exchange, or nil if it
// may be received anywhere.
func (r *Rounds) Inbox(peer int) []byte {
	if !r.shares(peer) {
		return nil
	}
	return r.slot(r.slots.peers[peer], r.g.Rank())
}

// Exchange ends a round, which has at most one piece to and from each peer.
func (r *Rounds) Exchange(sends, receives Messages) error {
	r.round++
	var near []int
	isShared := func(m group.Message) bool {
		if r.shares(m.Peer) && !slices.Contains(near, m.Peer) {
			near = append(near, m.Peer)
		}
		return r.shares(m.Peer)
	}
	for _, m := range sends {
		if isShared(m) {
			r.g.CountBytes(m.Peer, len(m.Data))
		}
	}
	sends, receives = slices.DeleteFunc(sends, isShared), slices.DeleteFunc(receives, isShared)
	tokens := make([]byte, 1+len(near))
	for i, peer := range near {
		sends.Add(peer, tokens[:1])
		receives.Add(peer, tokens[1+i:][:1])
	}
	return Plain(r.g).Exchange(sends, receives)
}
