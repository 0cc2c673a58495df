package exchange

import (
	"slices"

	"rankwise/core/group"
)

// The pieces of one round stay in the cache, and need little memory.
const (
	roundBytes    = 8 << 20
	smallestPiece = 32 << 10
	largestPiece  = 1 << 20
)

// PieceBytes is the most that Rounds pass between two ranks at a time.
func PieceBytes(g *group.Group) int {
	return min(max(roundBytes/g.Size(), smallestPiece), largestPiece) &^ 63
}

// Rounds pass a piece between each pair of ranks at a time, within a node through slots. Both ranks
// of such a pair send a token in every round in which either has a piece.
type Rounds struct {
	g     *group.Group
	slots *slots // those of the node, which last as long as the group; nil if all pieces are messages
	round int
}

// NewRounds follows an agreement, which shows that the slots are free. Ranks all pass the same
// share, which is for pieces of at most PieceBytes, and enough of them to be worth setting up.
func NewRounds(g *group.Group, share bool) (*Rounds, error) {
	r := &Rounds{g: g}
	if !share {
		return r, nil
	}
	if r.slots = group.Attached[slots](g); r.slots.pairs != nil {
		return r, nil
	}
	sizes := map[int]int{}
	for _, rank := range g.Node().Ranks {
		sizes[rank] = PieceBytes(g)
	}
	return r, r.slots.open(g, sizes)
}

func (r *Rounds) shares(peer int) bool { return r.slots.has(peer) }

// Outbox is where this round's piece for a peer must be laid, or nil if it may lie anywhere.
func (r *Rounds) Outbox(peer int) []byte { return r.slots.outgoing(peer, r.round) }

// Inbox is where this round's piece from a peer will be, until the next Exchange, or nil if it
// may be received anywhere.
func (r *Rounds) Inbox(peer int) []byte { return r.slots.incoming(peer, r.round) }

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
