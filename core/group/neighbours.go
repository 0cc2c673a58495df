package group

import (
	"math/bits"
	"slices"

	"rankwise/core/fault"
	"rankwise/core/mem"
)

// A halo exchange runs too often to afford an agreement, so it is a Step: one
// message each way between neighbours. Steps are numbered from the last
// agreement, and each message starts with a stamp of that number and of a digest
// of all those steps. Data is accepted only under the receiver's own stamp.
//
// A rank that waits in a step counts as waiting in the next agreement, so it
// times out, and hears of abandoned blocks and exits, as it would there. The
// digest of the steps is also part of that agreement's. neighbours_probe.go finds
// the neighbour that will never send.

// StampSize is the number of bytes at the start of a step's messages that are the group's.
const StampSize = 32

// threadOffset is where the sending Thread follows the stamp.
const threadOffset = 24

// A stamp names a step.
type stamp struct {
	Before position // the agreement that follows it
	Number int      // from 1
	Digest uint64   // of the steps since the last agreement, this one included
}

func (s stamp) precedes(other stamp) bool {
	return s.Before.before(other.Before) || s.Before == other.Before && s.Number < other.Number
}

func (s stamp) encode(to []byte) {
	order.PutUint64(to, s.Before.number())
	order.PutUint64(to[8:], uint64(s.Number))
	order.PutUint64(to[16:], s.Digest)
}

func decodeStamp(from []byte) stamp {
	return stamp{positionOf(order.Uint64(from)), int(order.Uint64(from[8:])), order.Uint64(from[16:])}
}

// steps is what a group knows of its steps and its neighbours.
type steps struct {
	last       stamp
	agreed     uint64 // agreements that succeeded
	peers      map[int]*neighbour
	unfinished []*Step
	awaited    *Step // the one that this rank is waiting in
	connecting *Call // the call of the Connect that it is waiting in
}

type neighbour struct {
	longest   int   // of the messages that it may send
	finished  stamp // the latest step finished with it
	drained   Era   // no message from before this era is left
	connected bool
}

// An Era lasts from one failed collective call to the next, alike on all ranks.
type Era position

// Era is the present one. Steps need a Connect in it.
func (g *Group) Era() Era { return Era{g.at.Epoch, g.at.Turn - g.steps.agreed} }

// lastBefore is the stamp of the last step before an agreement, with Number 0 if there was none.
func (s *steps) lastBefore(agreement position) stamp {
	if s.last.Before == agreement {
		return s.last
	}
	return stamp{Before: agreement}
}

func (g *Group) lastStep() stamp { return g.steps.lastBefore(g.next()) }

// InboxSize notes that a peer may send messages of so many bytes in a step, and
// gives the size that an inbox for that peer must have. It covers the messages
// of every kind of step, as MPI cannot safely cut short one that is not expected.
// It is local.
func (g *Group) InboxSize(peer, bytes int) int {
	n := g.steps.peers[peer]
	if n == nil {
		if g.steps.peers == nil {
			g.steps.peers = map[int]*neighbour{}
		}
		n = &neighbour{}
		g.steps.peers[peer] = n
	}
	n.longest = max(n.longest, bytes)
	if piece := g.stepPiece(); n.longest > piece {
		return (n.longest + piece - 1) / piece * piece
	}
	return n.longest
}

func (g *Group) stepPiece() int { return max(g.pieceSize, StampSize) }

// Connect is the agreement that lets steps follow, with the peers of a step's envelopes.
// Each of those must name this rank too. It takes in what failed steps left behind.
//
// The step from then on matches only those that the others brought to this agreement.
// One that was never brought to any matches only others of that kind.
func (g *Group) Connect(call Call, local error, s *Step) error {
	g.steps.connecting = &call
	err := g.Agree(call, local)
	if g.steps.connecting = nil; err != nil {
		return err
	}
	era := g.Era()
	if len(g.steps.unfinished) > 0 && g.steps.unfinished[0].era != era {
		g.giveUpSteps(g.overtaken())
	}
	s.connected = g.at.Turn
	var stale []Message
	for _, e := range s.Envelopes {
		n := g.steps.peers[e.Peer]
		if n.drained != era {
			stale = append(stale, Message{e.Peer, e.Inbox})
		}
		n.connected, n.drained = true, era
	}
	return g.drain(stale)
}

// drain sends each peer a marker, and passes over its messages up to its own.
func (g *Group) drain(inboxes []Message) error {
	end, marker := stamp{Before: g.at}, make([]byte, StampSize)
	end.encode(marker)
	for _, inbox := range inboxes {
		g.post.sending = append(g.post.sending, g.transport.Send(inbox.Peer, stepTag, marker))
	}
	for _, inbox := range inboxes {
		data := inbox.Data[:min(len(inbox.Data), g.stepPiece())]
		for clear(data[:StampSize]); decodeStamp(data) != end; {
			receiving := g.transport.Receive(inbox.Peer, stepTag, data)
			if pending, err := (&wait{g: g}).until(receiving); err != nil {
				if pending && !g.withdraw(receiving) {
					mem.Retain(data)
				}
				return err
			}
		}
	}
	return nil
}

// A Step is one exchange of messages with neighbours. Every rank of the group
// makes it, also one that has none. It can be used again once it has finished.
type Step struct {
	Call      Call
	Envelopes []Envelope

	g         *Group
	connected uint64 // the turn of its Connect
	stamp     stamp
	era       Era
	thread    Thread // that began it
	begun     uint64 // on the clock of the process's blocks
	pending   []stepPiece
	tested    int // pieces at the start of pending that are done
	probe     probeTimer
	err       error
}

// An Envelope is what a step sends to one neighbour and gets from it. The memory lies off
// the Go heap, and starts with StampSize bytes that are not the caller's.
type Envelope struct {
	Peer     int
	Out      []byte
	Inbox    []byte // at least InboxSize bytes
	Expected int    // the length of the peer's Out
}

type stepPiece struct {
	piece
	stamped bool
}

// Begin starts a step. Other calls may come before its Finish. After an error
// from either, the step's memory may only be freed.
func (g *Group) Begin(s *Step) error {
	if err := g.Err(); err != nil {
		return err
	}
	last := g.lastStep()
	digest := (bits.RotateLeft64(last.Digest, 27)+s.connected)*0x9E3779B97F4A7C15 + s.Call.digest(&g.agreement.scratch)
	g.steps.last = stamp{last.Before, last.Number + 1, digest}
	s.g, s.stamp, s.era, s.err = g, g.steps.last, g.Era(), nil
	s.thread, s.begun = g.caller.Thread, g.process.clock.Load()
	s.pending, s.tested, s.probe = s.pending[:0], 0, probeTimer{}
	size := g.stepPiece()
	for _, e := range s.Envelopes {
		s.stamp.encode(e.Out)
		order.PutUint64(e.Out[threadOffset:], uint64(s.thread))
		for data := range slices.Chunk(e.Out, size) {
			s.pending = append(s.pending, stepPiece{piece: piece{g.transport.Send(e.Peer, stepTag, data), data, false}})
		}
	}
	for _, e := range s.Envelopes {
		for at := 0; at < e.Expected; at += size {
			data := e.Inbox[at:min(at+size, len(e.Inbox))]
			s.pending = append(s.pending, stepPiece{piece{g.transport.Receive(e.Peer, stepTag, data), data, true}, at == 0})
		}
	}
	g.steps.unfinished = append(g.steps.unfinished, s)
	return nil
}

// Finish returns once every neighbour's message of this very step is in its inbox.
func (g *Group) Finish(s *Step) error {
	if s.err != nil {
		return s.err
	}
	if err := g.await(s); err != nil {
		g.giveUpSteps(err)
		return err
	}
	for _, e := range s.Envelopes {
		if n := g.steps.peers[e.Peer]; n.finished.precedes(s.stamp) {
			n.finished = s.stamp
		}
	}
	g.steps.unfinished = slices.DeleteFunc(g.steps.unfinished, func(other *Step) bool { return other == s })
	return nil
}

func (g *Group) await(s *Step) error {
	if err := g.Err(); err != nil || g.size == 1 {
		return err
	}
	if s.era != g.Era() {
		return g.overtaken()
	}
	// An error uses up the agreement's turn, as it does on the ranks that are really in it.
	g.at.Turn++
	g.steps.awaited = s
	defer func() { g.steps.awaited = nil }()
	w := wait{g: g, agreeing: true, leaving: noBlock}
	err := w.lookBeforeWaiting()
	if err == nil {
		_, err = w.until((*stepRequest)(s))
	}
	if err == nil {
		err = g.checkStepThreads(s)
	}
	if err == nil {
		g.at.Turn--
	}
	return err
}

// overtaken is the error of a step that was unfinished when another call failed.
// Some ranks may never have begun it.
func (g *Group) overtaken() error {
	return g.settled(fault.New(fault.Runtime, "the halos were not filled, because a collective call failed while they were on their way; exchange them again"))
}

// A stepRequest is done when all of a step's messages are, with the right stamps.
type stepRequest Step

func (r *stepRequest) Cancel() {}
func (r *stepRequest) Drop()   {}

func (r *stepRequest) Test() (bool, error) {
	for ; r.tested < len(r.pending); r.tested++ {
		p := &r.pending[r.tested]
		if p.request != nil {
			done, err := p.request.Test()
			if done || err != nil {
				p.request = nil
			}
			if err != nil {
				return true, err
			}
		}
		// Under a wrong stamp the wait goes on, until the probe has made an error of it for all ranks.
		if p.request != nil || p.stamped && decodeStamp(p.data) != r.stamp {
			(*Step)(r).probeIfLate()
			return false, nil
		}
	}
	return true, nil
}

// giveUpSteps fails all unfinished steps. What they have sent stays with the
// transport until the next Connect with those peers.
func (g *Group) giveUpSteps(cause error) {
	for _, s := range g.steps.unfinished {
		for _, p := range s.pending {
			switch {
			case p.request == nil:
			case g.transport.Usable() != nil:
				mem.Retain(p.data)
			case p.incoming:
				if !g.withdraw(p.request) {
					mem.Retain(p.data)
				}
			case !ended(p.request):
				mem.Retain(p.data)
				p.request.Drop()
			}
		}
		s.pending, s.err = nil, cause
	}
	g.steps.unfinished = nil
	g.post.troubled = true
}

// withNeighbours adds the ranks that this one has made steps with, which must hear its goodbye too.
func (s *steps) withNeighbours(ranks []int) []int {
	for rank, n := range s.peers {
		if n.connected && !slices.Contains(ranks, rank) {
			ranks = append(ranks, rank)
		}
	}
	return ranks
}

// outlives reports whether the rank that left had done its part in the step that this one waits in.
func (s *steps) outlives(goodbye notice) bool {
	return s.awaited != nil && !goodbye.Step.precedes(s.awaited.stamp)
}

// mayHaveStaleSteps reports whether messages of a failed step may lie in the transport.
func (g *Group) mayHaveStaleSteps() bool {
	return len(g.steps.peers) > 0 && (g.post.troubled || len(g.steps.unfinished) > 0)
}
