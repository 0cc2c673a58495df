package exchange

import (
	"slices"
	"sync"

	"rankwise/core/group"
)

// spareWidth is the bytes for each cell that buffers have to spare, so that a
// call with a few more fields needs no new agreement.
const spareWidth = 64

// fewestSharedCells, both ways together, are worth slots. Fewer travel faster in the message.
const fewestSharedCells = 64

// A Neighbour is a rank that gets so many cells from this one, and gives it so
// many. It must have this rank as a neighbour too, even if it has no cells for it.
type Neighbour struct{ Rank, Sends, Receives int }

// Neighbours is a pattern of messages that is used many times. Only its first
// use, a much wider one and one after an error begin with an agreement.
type Neighbours struct {
	g     *group.Group
	peers []Neighbour
	width int // bytes for each cell that all ranks have agreed to
	era   group.Era

	mutex sync.Mutex // Free may come from any goroutine
	swap  *Swap      // made with that agreement; nil if there is to be another
}

// NewNeighbours is local. The peers do not include this rank.
func NewNeighbours(g *group.Group, peers []Neighbour) *Neighbours {
	return &Neighbours{g: g, peers: peers}
}

// A Swap is one use of a pattern: fill its outboxes, Begin, Finish, read its inboxes, Release.
type Swap struct {
	of       *Neighbours
	step     group.Step
	memory   Arena
	slots    slots
	turn     int
	reserved int // bytes for each cell
	width    int // of this use
	inUse    bool
	underWay bool // begun and not finished
}

// Prepare gives a swap with width bytes for each cell. It is collective.
func (n *Neighbours) Prepare(call group.Call, width int) (s *Swap, err error) {
	switch s = n.swap; {
	case s == nil || width > n.width || n.era != n.g.Era() || n.g.NeedsConnect():
		s, err = n.connect(call, width+spareWidth)
	case s.inUse: // one exchange within another has buffers of its own, and no slots
		s = &Swap{of: n, reserved: width}
		err = s.allocate()
	case slices.ContainsFunc(s.step.Envelopes, n.isTooShort):
		err = s.allocate()
	}
	if err != nil {
		s.Release()
		return nil, err
	}
	s.step.Call, s.width, s.inUse = call, width, true
	s.turn++
	for i, peer := range n.peers {
		e := &s.step.Envelopes[i]
		if s.slots.has(peer.Rank) {
			peer = Neighbour{}
		}
		e.Out, e.Expected = e.Out[:group.StampSize+peer.Sends*width], group.StampSize+peer.Receives*width
	}
	return s, nil
}

// isTooShort finds an inbox that has not grown with the other patterns of the group, or is missing.
func (n *Neighbours) isTooShort(e group.Envelope) bool {
	return len(e.Inbox) < n.g.InboxSize(e.Peer, 0)
}

func (n *Neighbours) connect(call group.Call, width int) (*Swap, error) {
	n.Free()
	s := &Swap{of: n, reserved: width}
	err := s.allocate()
	if err := n.g.Connect(call, err, &s.step); err != nil {
		return s, err
	}
	sizes := map[int]int{}
	for _, peer := range n.peers {
		if peer.Sends+peer.Receives >= fewestSharedCells {
			sizes[peer.Rank] = max(peer.Sends, peer.Receives) * width
		}
	}
	if err := s.slots.open(n.g, sizes); err != nil {
		return s, err
	}
	n.swap, n.width, n.era = s, width, n.g.Era()
	return s, nil
}

func (s *Swap) allocate() error {
	s.memory.Free()
	s.memory, s.step.Envelopes = Arena{}, nil
	for _, peer := range s.of.peers {
		s.step.Envelopes = append(s.step.Envelopes, group.Envelope{
			Peer:  peer.Rank,
			Out:   Make[byte](&s.memory, group.StampSize+peer.Sends*s.reserved),
			Inbox: Make[byte](&s.memory, s.of.g.InboxSize(peer.Rank, group.StampSize+peer.Receives*s.reserved)),
		})
	}
	return s.memory.Err()
}

// Free releases the buffers, or has a swap that is in use do so later. It is local.
func (n *Neighbours) Free() {
	n.mutex.Lock()
	defer n.mutex.Unlock()
	if n.swap != nil && !n.swap.inUse {
		n.swap.free()
	}
	n.swap = nil
}

// Outbox is the memory for what goes to neighbour i.
func (s *Swap) Outbox(i int) []byte {
	if peer := s.of.peers[i]; s.slots.has(peer.Rank) {
		return s.slots.outgoing(peer.Rank, s.turn)[:peer.Sends*s.width]
	}
	return s.step.Envelopes[i].Out[group.StampSize:]
}

// Inbox is what came from neighbour i.
func (s *Swap) Inbox(i int) []byte {
	if peer := s.of.peers[i]; s.slots.has(peer.Rank) {
		return s.slots.incoming(peer.Rank, s.turn)[:peer.Receives*s.width]
	}
	e := &s.step.Envelopes[i]
	return e.Inbox[group.StampSize:e.Expected]
}

// Begin sends the outboxes. Other collective calls may come before Finish.
func (s *Swap) Begin() error {
	if err := s.of.g.Begin(&s.step); err != nil {
		return err
	}
	for _, peer := range s.of.peers {
		if s.slots.has(peer.Rank) {
			s.of.g.CountBytes(peer.Rank, peer.Sends*s.width)
		}
	}
	s.underWay = true
	return nil
}

// Finish waits for the inboxes. After an error they hold nothing of use.
func (s *Swap) Finish() error {
	err := s.of.g.Finish(&s.step)
	if s.underWay = false; err != nil {
		s.of.Free() // the transport may still have some of the memory
	}
	return err
}

// Release ends the use. It is local. A swap that never finished keeps its memory
// for ever, as MPI may still touch it.
func (s *Swap) Release() {
	s.of.mutex.Lock()
	defer s.of.mutex.Unlock()
	if s.inUse = s.underWay; !s.inUse && s != s.of.swap {
		s.free()
	}
}

func (s *Swap) free() {
	s.memory.Free()
	s.slots.Close()
}
