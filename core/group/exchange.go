package group

import (
	"math"
	"slices"

	"rankwise/core/mem"
)

const defaultPieceSize = 64 << 20

// A Message is data to send to a peer, or a buffer for exactly what a peer sends.
// Messages between two ranks are matched in order; empty ones are passed over.
// One longer than SmallMessage must lie off the Go heap.
type Message struct {
	Peer int
	Data []byte
}

// SetPieceSize bounds what is handed to the transport at once. Tests lower it,
// alike on all ranks, to do with little data what otherwise takes gigabytes.
func (g *Group) SetPieceSize(bytes int) { g.pieceSize = bytes }

// Exchange sends and receives messages of any size, to and from any ranks,
// this one included. It must follow an agreement that succeeded.
func (g *Group) Exchange(sends, receives []Message) error {
	return g.Start(sends, receives).Wait()
}

// ExchangeUpTo is Exchange for messages whose length only the sender knows. None is cut into
// pieces, so a receive's Data may be longer than what arrives in it.
func (g *Group) ExchangeUpTo(sends, receives []Message) error {
	return g.start(sends, receives, math.MaxInt32).Wait()
}

// exchangeOnHeap is Exchange for data that may lie on the Go heap.
func (g *Group) exchangeOnHeap(sends, receives []Message) error {
	return g.start(sends, receives, SmallMessage).Wait()
}

// A Transfer is an Exchange in progress.
type Transfer struct {
	g      *Group
	pieces []piece // those not yet seen to be done
	err    error
}

type piece struct {
	request  Request
	data     []byte
	incoming bool
}

// Start begins an Exchange. Its memory must be left alone until Wait returns.
func (g *Group) Start(sends, receives []Message) *Transfer {
	return g.start(sends, receives, g.pieceSize)
}

func (g *Group) start(sends, receives []Message, pieceSize int) *Transfer {
	t := &Transfer{g: g, err: g.Err()}
	if t.err == nil && g.size > 1 {
		t.err = (&wait{g: g}).lookBeforeWaiting()
	}
	if t.err != nil {
		return t
	}
	tag := firstDataTag + int(g.at.Epoch)
	t.pieces = make([]piece, 0, len(sends)+len(receives))
	// Sends go first: a receive whose message is already there may copy it at
	// once, and the peer could be copying ours meanwhile.
	for _, m := range sends {
		for data := range slices.Chunk(m.Data, pieceSize) {
			t.pieces = append(t.pieces, piece{g.transport.Send(m.Peer, tag, data), data, false})
		}
	}
	for _, m := range receives {
		for data := range slices.Chunk(m.Data, pieceSize) {
			t.pieces = append(t.pieces, piece{g.transport.Receive(m.Peer, tag, data), data, true})
		}
	}
	g.transfers = append(g.transfers, t)
	return t
}

// Wait returns when the transfer is done or the channel has failed.
func (t *Transfer) Wait() error {
	g := t.g
	for t.err == nil && len(t.pieces) > 0 {
		w := wait{g: g}
		pending, err := w.until(t.pieces[0].request)
		if !pending {
			t.pieces = t.pieces[1:]
		}
		if err != nil {
			g.giveUpTransfers(err)
		}
	}
	g.transfers = slices.DeleteFunc(g.transfers, func(other *Transfer) bool { return other == t })
	return t.err
}

// Await is Wait for what a peer does in shared memory, and returns once ready sees it.
func (g *Group) Await(ready func() bool) error {
	_, err := (&wait{g: g}).until(condition(ready))
	if err != nil {
		g.giveUpTransfers(err)
	}
	return err
}

type condition func() bool

func (ready condition) Test() (bool, error) {
	const looks = 64 // about as long as a test of the transport, by which waits count
	for range looks {
		if ready() {
			return true, nil
		}
	}
	return false, nil
}

func (condition) Cancel() {}
func (condition) Drop()   {}

// giveUpTransfers ends all transfers as far as the transport allows. A send,
// or a receive that has begun, cannot be cancelled: if it does not finish soon
// its memory is never reused.
func (g *Group) giveUpTransfers(cause error) {
	var pieces []piece
	for _, t := range g.transfers {
		pieces = append(pieces, t.pieces...)
		t.pieces, t.err = nil, cause
	}
	g.transfers = nil
	for _, p := range pieces {
		if p.incoming {
			p.request.Cancel()
		}
	}
	g.linger(windDown, func() bool {
		pieces = slices.DeleteFunc(pieces, func(p piece) bool { return ended(p.request) })
		return len(pieces) == 0
	})
	for _, p := range pieces {
		mem.Retain(p.data)
		p.request.Drop()
		g.lent = true
	}
}
