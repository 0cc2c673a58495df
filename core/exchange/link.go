// Package exchange moves bytes between ranks, for every subject above it.
//
// A function that takes a group.Call begins with an agreement: it spreads the local error that it
// is given, and finds ranks that made another call. Any other must follow an agreement that
// succeeded, cannot fail locally, and needs sizes that both sides know.
//
// A buffer longer than group.SmallMessage must lie off the Go heap, unless a function says that it
// is for descriptions of data, which it copies.
package exchange

import (
	"unsafe"

	"rankwise/core/group"
)

// mostPeers bounds the ranks that one rank sends to, and receives from, at a time. MPI libraries
// slow down with the number of messages that wait to be matched.
const mostPeers = 32

// A Link carries messages, compressed if asked. It allocates when it is made, before the
// agreement, so that nothing can fail during a transfer.
type Link struct {
	g       *group.Group
	arena   *Arena
	frame   int    // bytes compressed at a time; 0 without compression
	frames  []byte // one outgoing and one incoming for each peer in flight
	lengths []int64
}

// NewLink returns a link whose memory, and any failure to get it, is the arena's. So is the memory
// of what arrives with a size that the receiver did not know.
func NewLink(g *group.Group, compress bool, arena *Arena) Link {
	if !compress || g.Size() == g.Threads() {
		return Link{g: g, arena: arena}
	}
	slots := 2 * min(g.Size(), mostPeers)
	frame := min(stagingBytes/slots, maxFrame)
	return Link{g, arena, frame, Make[byte](arena, slots*frame), Make[int64](arena, slots)}
}

// Plain is a link without compression or an arena, for transfers whose sizes both sides know.
func Plain(g *group.Group) Link { return Link{g: g} }

// Messages is a list that leaves out empty messages, as both sides must.
type Messages []group.Message

// Add appends a message.
func (m *Messages) Add(peer int, data []byte) {
	if len(data) > 0 {
		*m = append(*m, group.Message{Peer: peer, Data: data})
	}
}

// Exchange is the all-to-all whose sizes both sides know. Only the ranks named take part, so it
// also serves for a transfer between two. The messages between two ranks are matched in order, and
// those from a rank to itself are copies.
func (l Link) Exchange(sends, receives []group.Message) error {
	if l.frame == 0 && max(len(sends), len(receives)) <= mostPeers && !l.includesSelf(sends) {
		return l.g.Exchange(sends, receives)
	}
	// A step has the peers within a range of distances, so a send and its receive fall in the same one.
	rank, size := l.g.Rank(), l.g.Size()
	steps := make([]struct{ sends, receives Messages }, 1+(size+mostPeers-2)/mostPeers)
	stepOf := func(from, to int) int { return ((to-from+size)%size + mostPeers - 1) / mostPeers }
	for _, m := range sends {
		steps[stepOf(rank, m.Peer)].sends.Add(m.Peer, m.Data)
	}
	for _, m := range receives {
		steps[stepOf(m.Peer, rank)].receives.Add(m.Peer, m.Data)
	}
	transfer := l.exchangeCompressed
	if l.frame == 0 {
		transfer = l.g.Exchange
	}
	for _, step := range steps[1:] {
		if len(step.sends)+len(step.receives) == 0 {
			continue
		}
		if err := transfer(step.sends, step.receives); err != nil {
			return err
		}
	}
	for i, m := range steps[0].sends {
		Copy(steps[0].receives[i].Data, m.Data)
	}
	return nil
}

func (l Link) includesSelf(messages Messages) bool {
	for _, m := range messages {
		if m.Peer == l.g.Rank() {
			return true
		}
	}
	return false
}

// Move gives rank to the data of rank from, in data of the same length. On other ranks it does nothing.
func (l Link) Move(from, to int, data []byte) error {
	switch rank := l.g.Rank(); {
	case from == to:
	case rank == from:
		return l.Exchange(Messages{{Peer: to, Data: data}}, nil)
	case rank == to:
		return l.Exchange(nil, Messages{{Peer: from, Data: data}})
	}
	return nil
}

// Copy is the built-in copy, which it skips if the bytes are already in place.
func Copy(to, from []byte) {
	if !SameMemory(to, from) {
		copy(to, from)
	}
}

// SameMemory reports whether a and b are the same bytes.
func SameMemory(a, b []byte) bool {
	return len(a) == len(b) && unsafe.SliceData(a) == unsafe.SliceData(b)
}

// Blocks are consecutive runs of bytes: block i is from element i up to element i+1.
type Blocks []int

// BlocksOf lays out blocks of so many units each.
func BlocksOf(counts []int, unit int) Blocks {
	bounds := make(Blocks, len(counts)+1)
	for i, count := range counts {
		bounds[i+1] = bounds[i] + count*unit
	}
	return bounds
}

// Of is block i of bytes.
func (b Blocks) Of(bytes []byte, i int) []byte { return bytes[b[i]:b[i+1]:b[i+1]] }

// Total is the length of all blocks together.
func (b Blocks) Total() int { return b[len(b)-1] }

// EvenCounts splits a count as numpy.array_split does.
func EvenCounts(count, parts int) []int {
	counts := make([]int, parts)
	for i := range counts {
		if counts[i] = count / parts; i < count%parts {
			counts[i]++
		}
	}
	return counts
}
