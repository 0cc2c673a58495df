package exchange

import (
	"encoding/binary"
	"slices"

	"rankwise/core/group"
	"rankwise/core/mem"
)

const (
	// longestShared is the longest chunk that goes through a window, which bounds its memory.
	longestShared = 2 << 20
	// In one chunk a rank passes on at most twice the chunk, and a short part at each distance.
	halfWindow = 2*longestShared + 1<<20
)

// shareFrom is the shortest part that a window moves faster than a message does.
var shareFrom = 4 << 10

// A window is memory in which a rank lays out parts for its partners on the node. A short message
// says where, and the partner combines straight from there. MPI would copy the part twice or have
// the kernel do it, after a handshake.
//
// Chunks use its two halves in turn. A rank's result depends on every rank's input, so once it has
// finished a chunk, all have finished with the one before, whose half is then free.
type window struct {
	uses       int // long reductions so far
	own        *mem.Shared
	names      map[int]mem.SharedName
	partners   map[int]*mem.Shared // those with which it works both ways
	half, used int
}

func (w *window) Close() {
	w.own.Close()
	for _, partner := range w.partners {
		partner.Close()
	}
}

// setUp begins a long reduction. In the first, partners swap names, and in the second they tell
// each other whether they could open them. So no call sends many more messages than usual.
func (w *window) setUp(g *group.Group) error {
	if w.uses++; w.uses > 2 {
		return nil
	}
	var partners []int
	for distance := 1; distance < g.Size(); distance *= 2 {
		if _, here := slices.BinarySearch(g.Node().Ranks, g.Rank()^distance); here {
			partners = append(partners, g.Rank()^distance)
		}
	}
	mine, theirs := make([]mem.SharedName, len(partners)), make([]mem.SharedName, len(partners))
	if w.uses == 1 && len(partners) > 0 {
		var name mem.SharedName
		w.own, name, _ = mem.NewShared(2 * halfWindow) // without it, messages do the work
		mine = slices.Repeat([]mem.SharedName{name}, len(partners))
		w.names, w.partners = map[int]mem.SharedName{}, map[int]*mem.Shared{}
	}
	var sends, receives Messages
	for i, partner := range partners {
		if w.uses == 2 {
			if opened, err := mem.OpenShared(w.names[partner], 2*halfWindow); err == nil {
				w.partners[partner], mine[i] = opened, w.names[partner]
			}
		}
		sends.Add(partner, mem.BytesOf(mine[i:i+1]))
		receives.Add(partner, mem.BytesOf(theirs[i:i+1]))
	}
	if err := g.Exchange(sends, receives); err != nil {
		return err
	}
	for i, partner := range partners {
		if w.uses == 1 {
			w.names[partner] = theirs[i]
		} else if theirs[i] == (mem.SharedName{}) {
			w.partners[partner].Close()
			delete(w.partners, partner)
		}
	}
	if w.uses == 2 {
		w.own.Withdraw()
	}
	return nil
}

// nextChunk turns to the other half.
func (w *window) nextChunk() { w.half, w.used = halfWindow-w.half, 0 }

// lay puts a part where partner can read it, and returns the message that says so.
func (w *window) lay(g *group.Group, partner int, part []byte) []byte {
	start := w.half + w.used
	w.used += (copy(w.own.Bytes[start:][:len(part):halfWindow-w.used], part) + 63) &^ 63
	g.CountBytes(partner, len(part))
	return binary.LittleEndian.AppendUint64(nil, uint64(start))
}

// find is the part of that length of which partner's message tells.
func (w *window) find(partner int, message []byte, length int) []byte {
	return w.partners[partner].Bytes[binary.LittleEndian.Uint64(message):][:length]
}
