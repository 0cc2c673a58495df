package exchange

import (
	"sync/atomic"

	"rankwise/core/group"
	"rankwise/core/mem"
)

// longestShared is the longest chunk that goes through a window, which bounds its memory.
const longestShared = 2 << 20

// shareFrom is the shortest part that a window moves faster than a message does.
var shareFrom = 4 << 10

// A window is the slots that a rank has with its partners in a reduction, who combine straight from
// there. Each is done with one part before it lays the next, so they need only the even turns, and a
// result goes back in the very memory that its operand came in.
type window struct {
	slots
	uses  int         // long reductions so far
	turns map[int]int // the last with each partner
}

// setUp begins a long reduction. The slots take two of those to open, so that no call sends many
// more messages than usual.
func (w *window) setUp(g *group.Group) error {
	switch w.uses++; w.uses {
	case 1:
		w.turns = map[int]int{}
		sizes := map[int]int{}
		for distance := 1; distance < g.Size(); distance *= 2 {
			sizes[g.Rank()^distance] = longestShared
		}
		return w.offer(g, sizes)
	case 2:
		return w.accept(g)
	}
	return nil
}

// outbox is where the next part for a partner must be laid.
func (w *window) outbox(partner int) []byte { return w.outgoing(partner, w.turns[partner]+2) }

// post tells a partner that its outbox holds so many bytes.
func (w *window) post(g *group.Group, partner, bytes int) {
	w.turns[partner] += 2
	w.lastLaid(partner, 0).Store(int64(w.turns[partner]))
	g.CountMessage(partner, bytes)
}

// await follows post, and gives the partner's part of that turn.
func (w *window) await(g *group.Group, partner int) ([]byte, error) {
	theirs, turn := w.lastLaid(partner, 1), w.turns[partner]
	return w.incoming(partner, turn), g.Await(func() bool { return theirs.Load() >= int64(turn) })
}

// lastLaid is the turn in the header of this rank's side, or of the partner's.
func (w *window) lastLaid(partner, side int) *atomic.Int64 {
	return &mem.As[atomic.Int64](w.pairs[partner].sides[side])[0]
}
