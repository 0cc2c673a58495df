package group

import (
	"bytes"
	"slices"
	"strings"
	"time"

	"github.com/goccy/go-json"

	"rankwise/core/fault"
)

// A notice must arrive even if its sender never polls again, so it stays below
// the size at which MPI libraries wait for the receiver.
const noticeSize = 3900

type noticeKind int

const (
	present   noticeKind = iota // the sender waited in an agreement that timed out
	abandoned                   // the sender has given up an agreement that cannot finish
	answering                   // the sender was in the agreement that another abandoned
	retiring                    // the sender broke off a call
	goodbye                     // the sender has left; this is its last message
	relayed                     // the sender failed because of the goodbye that it repeats
	probing                     // the sender has long waited in Step, whose call is Cause's message
	quit                        // the sender has left a scope by an error
	asking                      // the sender has quit a scope, and asks whether an agreement lies outside it
	outside                     // the answer to that
	stalled                     // the sender has waited for Timeout, and asks who else is waiting
	waiting                     // the answer to that
)

// A notice tells other ranks of trouble, outside the order of collective calls.
type notice struct {
	Kind    noticeKind
	From    int
	At      position
	Cause   *fault.Error  `json:",omitempty"`
	Block   blockID       `json:",omitempty"` // the one abandoned
	Step    stamp         `json:",omitzero"`  // of a goodbye: the last that the sender began
	Timeout time.Duration `json:",omitempty"`
	ToAll   bool          `json:",omitempty"` // a goodbye that went to every rank, not to neighbours only
	Scopes  []scope       `json:",omitempty"` // the one quit, or those around an abandoned agreement
	Doubt   bool          `json:",omitempty"` // the agreement was abandoned because threads may have been paired wrongly

	// These do not travel.
	heardAt     time.Duration
	answered    bool
	block       *Block // the one that this rank quit, if all ranks of the group were in it
	usedInBlock bool   // the group is that block's, or was last used by its thread
}

func (n notice) ofExit() bool { return n.Kind == goodbye || n.Kind == relayed }

// A postbox always has a receive posted, so notices arrive during any MPI call.
type postbox struct {
	transport Transport
	inbox     []byte
	receiving Request
	heardAt   time.Duration
	notices   []notice // received and not yet out of date
	sending   []Request
	// troubled means that ranks other than neighbours have sent notices.
	troubled bool
	farewell farewell
}

func (p *postbox) open(transport Transport) {
	p.transport, p.inbox = transport, make([]byte, noticeSize)
	p.receiving = transport.Receive(AnyPeer, noticeTag, p.inbox)
}

// listen takes in the notices that have arrived.
func (p *postbox) listen() {
	// One test may only bring a message in, or bring the one before it.
	const testsUntilQuiet = 3
	for quiet := 0; quiet < testsUntilQuiet && p.receiving != nil; quiet++ {
		done, err := p.receiving.Test()
		if err != nil {
			p.receiving = nil // the next agreement meets the same failure, and reports it
		} else if done {
			var n notice
			if text, _, _ := bytes.Cut(p.inbox, []byte{0}); json.Unmarshal(text, &n) == nil {
				n.heardAt = Now()
				p.notices = append(p.notices, n)
				p.troubled = p.troubled || !n.ofExit() && n.Kind != probing || n.ToAll
			}
			p.receiving, quiet = p.transport.Receive(AnyPeer, noticeTag, p.inbox), -1
		}
	}
	p.sending = slices.DeleteFunc(p.sending, ended)
	p.heardAt = Now()
}

func (p *postbox) send(n notice, peers []int) {
	text := n.encode()
	for _, peer := range peers {
		p.sending = append(p.sending, p.transport.Send(peer, noticeTag, text))
	}
}

// announce sends a notice to every rank, and keeps a copy among those received.
func (g *Group) announce(n notice) {
	n.From = g.rank
	g.post.troubled = true
	g.post.notices = append(g.post.notices, n)
	g.post.send(n, g.others())
	g.flush()
}

// flush gives notices a moment to leave: a first message to a peer may need a connection.
func (g *Group) flush() {
	g.linger(windDown, func() bool {
		g.post.listen()
		return len(g.post.sending) == 0
	})
}

func (g *Group) others() []int {
	peers := make([]int, 0, g.size-1)
	for step := 1; step < g.size; step++ {
		peers = append(peers, (g.rank+step)%g.size)
	}
	return peers
}

// encode shortens the cause's texts until the notice fits.
func (n notice) encode() []byte {
	for {
		text, _ := json.Marshal(n) // plain fields cannot fail
		if len(text) < noticeSize {
			return append(text, 0)
		}
		cause := *n.Cause
		longest := &cause.Traceback
		for _, field := range []*string{&cause.Message, &cause.Path} {
			if len(*field) > len(*longest) {
				longest = field
			}
		}
		*longest, cause.Missing = elide(*longest), nil
		n.Cause = &cause
	}
}

// elide drops about a fifth of a text. The end of a traceback matters most.
func elide(text string) string {
	return strings.ToValidUTF8(text[:len(text)/10]+"\n...\n"+text[len(text)*3/10:], "")
}
