package group

import (
	"math/bits"
	"sync/atomic"
	"unsafe"

	"rankwise/core/mem"
)

// Between ranks of one node, an agreement's message goes through the sender's shared memory, which
// takes a fraction of an MPI library's time. A rank has a mailbox there for each round.
//
// Nobody acknowledges a message. But a rank that has finished an agreement knows that all have begun
// it, and need no earlier one's message. Where it cannot be sure, as after a failure, it uses the
// transport and says so in the mailbox.
type mailbox struct {
	diverted atomic.Uint64 // the last agreement whose message went by the transport
	_        [120]byte     // keeps it off the cache lines that change
	slots    [2]slot       // for even and odd turns
}

type slot struct {
	agreement atomic.Uint64
	length    uint64
	data      [4096 - 16]byte
}

// mailboxes is a rank's own, and those that it reads. The zero value has none.
type mailboxes struct {
	own      *mem.Shared
	name     mem.SharedName
	speakers []*mem.Shared // by round; nil where the speaker is on another node
	reading  bool          // this rank has opened those of all its speakers on the node
	allRead  bool          // so have all ranks
	finished uint64        // the last agreement that this rank saw through
	awaited  awaitedSlot
}

// number keeps the order of positions.
func (p position) number() uint64 { return uint64(p.Epoch)<<turnBits | p.Turn }

const turnBits = 44

func positionOf(number uint64) position {
	return position{Epoch: uint32(number >> turnBits), Turn: number & (1<<turnBits - 1)}
}

func (g *Group) mailboxBytes() int {
	return int(unsafe.Sizeof(mailbox{})) * bits.Len(uint(g.size-1))
}

// makeMailboxes gives the name for this rank's listeners. If it finds nothing, the transport serves.
func (g *Group) makeMailboxes() []byte {
	if m := &g.mailboxes; m.own == nil && g.size > 1 {
		m.own, m.name, _ = mem.NewShared(g.mailboxBytes())
	}
	return mem.BytesOf([]mem.SharedName{g.mailboxes.name})
}

// openMailboxes takes the names that makeMailboxes gave the ranks of this node.
func (g *Group) openMailboxes(names map[int][]byte) {
	m := &g.mailboxes
	if m.speakers != nil {
		return
	}
	m.reading = true
	for distance := 1; distance < g.size; distance *= 2 {
		var speaker *mem.Shared
		if bytes, here := names[(g.rank+distance)%g.size]; here {
			var name [1]mem.SharedName
			copy(mem.BytesOf(name[:]), bytes)
			speaker, _ = mem.OpenShared(name[0], g.mailboxBytes())
			m.reading = m.reading && speaker != nil
		}
		m.speakers = append(m.speakers, speaker)
	}
}

// finish notes an agreement that this rank has seen through.
func (m *mailboxes) finish(all *summary) {
	if m.finished = all.at.number(); !m.allRead && !all.unread {
		m.allRead = true
		m.own.Withdraw()
	}
}

func (m *mailboxes) close() {
	for _, shared := range append(m.speakers, m.own) {
		shared.Close()
	}
	*m = mailboxes{}
}

func mailboxAt(shared *mem.Shared, distance int) *mailbox {
	return &mem.As[mailbox](shared.Bytes)[bits.TrailingZeros(uint(distance))]
}

// deposit leaves this agreement's message for a listener, or tells that the transport must carry it.
func (g *Group) deposit(distance, listener int, message []byte) bool {
	m := &g.mailboxes
	if m.own == nil {
		return false
	}
	box := mailboxAt(m.own, distance)
	s := &box.slots[g.at.Turn%2]
	if !m.allRead || !g.node.has(listener) || s.agreement.Load() >= m.finished {
		box.diverted.Store(g.at.number())
		return false
	}
	s.length = uint64(copy(s.data[:], message))
	s.agreement.Store(g.at.number())
	g.CountMessage(listener, len(message))
	return true
}

// collect waits for this agreement's message from a speaker, and copies it to g.agreement.in, or
// tells that the transport carries it.
func (g *Group) collect(w *wait, distance int) (found bool, err error) {
	m, round := &g.mailboxes, bits.TrailingZeros(uint(distance))
	if round >= len(m.speakers) || m.speakers[round] == nil {
		return false, nil
	}
	box := mailboxAt(m.speakers[round], distance)
	s := &box.slots[g.at.Turn%2]
	m.awaited = awaitedSlot{box, s, g.at.number()}
	if _, err := w.until(&m.awaited); err != nil || s.agreement.Load() != g.at.number() {
		return false, err
	}
	copy(g.agreement.in, s.data[:s.length])
	return true, nil
}

// An awaitedSlot is a Request that is done once the speaker has sent, in either way.
type awaitedSlot struct {
	box       *mailbox
	slot      *slot
	agreement uint64
}

func (a *awaitedSlot) Test() (bool, error) {
	const looks = 128 // about as long as a test of the transport, by which waits count
	for range looks {
		if a.slot.agreement.Load() == a.agreement {
			return true, nil
		}
	}
	return a.box.diverted.Load() >= a.agreement, nil
}

func (a *awaitedSlot) Cancel() {}
func (a *awaitedSlot) Drop()   {}
