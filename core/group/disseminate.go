package group

import (
	"encoding/binary"
	"math"
	"slices"

	"rankwise/core/fault"
)

// An agreement takes ceil(log2 P) rounds. In the round of distance d a rank
// sends all it knows to rank-d and hears from rank+d, so its knowledge covers
// twice as many ranks each time. A message is a summary, then the payloads of
// the ranks covered, each after its 16-bit length.
const (
	summarySize = 40
	carryBudget = SmallMessage - summarySize // all payloads together
	none        = math.MaxUint32
)

var order = binary.LittleEndian

// CarryLimit is the largest payload of Share that costs no extra message.
func (g *Group) CarryLimit() int { return carryBudget/g.size - 2 }

// A summary is what is known of a run of ranks. Merging overlapping runs is harmless.
type summary struct {
	at      position
	digest  uint64  // the sender's own
	failed  uint32  // the lowest rank with an error
	leaving blockID // the outermost block that a rank is leaving
	flags   uint32  // of Offer
	differs bool
	unread  bool // some rank does not read its mailboxes
	dropped bool // some rank has no payload to carry, so none follow
}

func (s *summary) merge(other summary) {
	s.failed = min(s.failed, other.failed)
	s.leaving = min(s.leaving, other.leaving)
	s.differs = s.differs || other.differs || s.digest != other.digest
	s.flags |= other.flags
	s.unread = s.unread || other.unread
	s.dropped = s.dropped || other.dropped
}

func (s *summary) encode(to []byte) {
	order.PutUint64(to, s.at.Turn)
	order.PutUint32(to[8:], s.at.Epoch)
	order.PutUint64(to[12:], s.digest)
	order.PutUint32(to[20:], s.failed)
	order.PutUint64(to[24:], uint64(s.leaving))
	order.PutUint32(to[36:], s.flags)
	to[32], to[33], to[34] = flag(s.differs), flag(s.dropped), flag(s.unread)
}

func decodeSummary(from []byte) summary {
	return summary{
		at:      position{Turn: order.Uint64(from), Epoch: order.Uint32(from[8:])},
		digest:  order.Uint64(from[12:]),
		failed:  order.Uint32(from[20:]),
		leaving: blockID(order.Uint64(from[24:])),
		flags:   order.Uint32(from[36:]),
		differs: from[32] != 0,
		dropped: from[33] != 0,
		unread:  from[34] != 0,
	}
}

func flag(set bool) byte {
	if set {
		return 1
	}
	return 0
}

// agreement holds the memory that one agreement after another reuses.
type agreement struct {
	out, in  []byte
	ends     []int // where each known payload ends in out
	payloads [][]byte
	scratch  []byte
	flags    uint32 // of all ranks, in the last agreement
	// early holds messages of agreements that this rank has not reached, from
	// ranks that abandoned or gave up the ones between.
	early map[int][]byte
}

func (g *Group) disseminate(all *summary, payload []byte, own *fault.Error) ([][]byte, error) {
	w := wait{g: g, agreeing: true, own: own, leaving: all.leaving}
	if len(g.post.notices) > 0 && slices.ContainsFunc(g.post.notices, g.isOwnQuitting) {
		if err := g.awaitOutside(&w); err != nil {
			return nil, err
		}
	} else if err := w.lookBeforeWaiting(); err != nil {
		return nil, err
	}
	all.unread = !g.mailboxes.reading
	a := &g.agreement
	if a.out == nil {
		a.out, a.in = make([]byte, summarySize+carryBudget), make([]byte, summarySize+carryBudget)
	}
	a.ends = append(a.ends[:0], summarySize)
	if !all.dropped {
		order.PutUint16(a.out[summarySize:], uint16(len(payload)))
		a.ends = append(a.ends, summarySize+2+copy(a.out[summarySize+2:], payload))
	}
	for distance := 1; distance < g.size; distance *= 2 {
		fresh := min(distance, g.size-distance) // payloads that the receiver lacks
		length := summarySize
		if !all.dropped {
			length = a.ends[fresh]
		}
		all.encode(a.out)
		if err := g.round(&w, distance, a.out[:length]); err != nil {
			a.out, a.in = nil, nil // a dropped request may still use them
			return nil, err
		}
		if all.merge(decodeSummary(a.in)); !all.dropped {
			a.takePayloads(fresh)
		}
	}
	g.mailboxes.finish(all)
	if g.completed = g.at; all.dropped {
		return nil, nil
	}
	a.payloads = slices.Grow(a.payloads[:0], g.size)[:g.size]
	for i := range g.size {
		a.payloads[(g.rank+i)%g.size] = a.out[a.ends[i]+2 : a.ends[i+1] : a.ends[i+1]]
	}
	return a.payloads, nil
}

func (a *agreement) takePayloads(count int) {
	rest := a.in[summarySize:]
	for range count {
		end := a.ends[len(a.ends)-1]
		length := copy(a.out[end:], rest[:2+int(order.Uint16(rest))])
		a.ends, rest = append(a.ends, end+length), rest[length:]
	}
}

// round sends a message and leaves the answering one in g.agreement.in.
func (g *Group) round(w *wait, distance int, message []byte) error {
	listener := (g.rank - distance + g.size) % g.size
	if g.deposit(distance, listener, message) {
		return g.hear(w, distance)
	}
	sending := g.transport.Send(listener, agreementTag, message)
	// It has nearly always left by now, and this look is free while the answer travels.
	sent, err := sending.Test()
	if err != nil {
		return g.retireBroken(fault.From(err))
	}
	err = g.hear(w, distance)
	pending := !sent
	if pending && err == nil {
		pending, err = w.until(sending)
	}
	if pending {
		sending.Drop()
	}
	return err
}

// hear receives a round's message of this agreement, passing over those of
// agreements that were abandoned or given up.
func (g *Group) hear(w *wait, distance int) error {
	if found, err := g.collect(w, distance); found || err != nil {
		return err
	}
	a, peer := &g.agreement, (g.rank+distance)%g.size
	if message, ok := a.early[peer]; ok && decodeSummary(message).at == g.at {
		delete(a.early, peer)
		copy(a.in, message)
		return nil
	}
	for {
		clear(a.in[:summarySize]) // so that a cancelled receive reads as an old message
		receiving := g.transport.Receive(peer, agreementTag, a.in)
		pending, err := w.until(receiving)
		if pending && !g.withdraw(receiving) {
			return err
		}
		sent := decodeSummary(a.in).at
		if g.at.before(sent) {
			if a.early == nil {
				a.early = map[int][]byte{}
			}
			a.early[peer] = slices.Clone(a.in)
		}
		if err != nil || sent == g.at {
			return err
		}
	}
}
