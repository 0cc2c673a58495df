package exchange

import (
	"slices"
	"sync"

	"rankwise/core/group"
)

// spareWidth is the bytes for each cell that buffers have to spare, so that a
// call with a few more fields needs no new agreement.
const spareWidth = 64

// A Neighbour is a rank that gets so many cells from this one, and gives it so
// many. It must have this rank as a neighbour too, even if it has no cells for it.
type Neighbour struct{ Rank, Sends, Receives int }

// Neighbours is a pattern of messages that is used many times. Only its first
// use, a much wider one and one after an error begin with an agreement.
type Neighbours struct {
	g     *group.Group
	peers []Neighbour
	width int // bytes for each cell that all ranks have agreed to; 0 for none yet
	era   group.Era

	mutex sync.Mutex // Free may come from any goroutine
	idle  []*Swap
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
	width    int
	underWay bool // begun, and not finished well
}

// Prepare gives a swap with width bytes for each cell. It is collective.
func (n *Neighbours) Prepare(call group.Call, width int) (*Swap, error) {
	var s *Swap
	var err error
	if n.width == 0 || width > n.width || n.era != n.g.Era() {
		n.Free()
		n.width = 0
		s, err = n.allocate(width + spareWidth)
		if err = n.g.Connect(call, err, s.inboxes()); err == nil {
			n.width, n.era = s.width, n.g.Era()
		}
	} else if s = n.take(); s == nil {
		s, err = n.allocate(n.width)
	}
	if err != nil {
		s.discard()
		return nil, err
	}
	s.step.Call = call
	for i, peer := range n.peers {
		e := &s.step.Envelopes[i]
		e.Out, e.Expected = e.Out[:group.StampSize+peer.Sends*width], group.StampSize+peer.Receives*width
	}
	return s, nil
}

// take gives an idle swap that is large enough, or nil.
func (n *Neighbours) take() (s *Swap) {
	n.mutex.Lock()
	if last := len(n.idle) - 1; last >= 0 {
		s, n.idle = n.idle[last], n.idle[:last]
	}
	n.mutex.Unlock()
	tooShort := func(e group.Envelope) bool { return len(e.Inbox) < n.g.InboxSize(e.Peer, 0) }
	if s != nil && (s.width < n.width || slices.ContainsFunc(s.step.Envelopes, tooShort)) {
		s.discard()
		return nil
	}
	return s
}

func (n *Neighbours) allocate(width int) (*Swap, error) {
	s := &Swap{of: n, width: width}
	for _, peer := range n.peers {
		s.step.Envelopes = append(s.step.Envelopes, group.Envelope{
			Peer:  peer.Rank,
			Out:   Make[byte](&s.memory, group.StampSize+peer.Sends*width),
			Inbox: Make[byte](&s.memory, n.g.InboxSize(peer.Rank, group.StampSize+peer.Receives*width)),
		})
	}
	return s, s.memory.Err()
}

// Free releases the buffers that are not in use. It is local.
func (n *Neighbours) Free() {
	n.mutex.Lock()
	defer n.mutex.Unlock()
	for _, s := range n.idle {
		s.discard()
	}
	n.idle = nil
}

func (s *Swap) inboxes() []group.Message {
	inboxes := make([]group.Message, len(s.step.Envelopes))
	for i, e := range s.step.Envelopes {
		inboxes[i] = group.Message{Peer: e.Peer, Data: e.Inbox}
	}
	return inboxes
}

// Outbox is the memory for what goes to neighbour i.
func (s *Swap) Outbox(i int) []byte { return s.step.Envelopes[i].Out[group.StampSize:] }

// Inbox is what came from neighbour i.
func (s *Swap) Inbox(i int) []byte {
	e := &s.step.Envelopes[i]
	return e.Inbox[group.StampSize:e.Expected]
}

// Begin sends the outboxes. Other collective calls may come before Finish.
func (s *Swap) Begin() error {
	err := s.of.g.Begin(&s.step)
	s.underWay = err == nil
	return err
}

// Finish waits for the inboxes. After an error they hold nothing of use.
func (s *Swap) Finish() error {
	err := s.of.g.Finish(&s.step)
	if s.underWay = false; err != nil {
		s.discard()
	}
	return err
}

// Release hands the swap back for another use. It is local. One that was never
// finished keeps its memory for ever, as MPI may still use it.
func (s *Swap) Release() {
	if !s.underWay && s.width > 0 {
		s.of.mutex.Lock()
		defer s.of.mutex.Unlock()
		s.of.idle = append(s.of.idle, s)
	}
}

func (s *Swap) discard() {
	s.memory.Free()
	s.width = 0
}
