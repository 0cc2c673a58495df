package group

import "time"

// AnyPeer receives from whichever rank sends.
const AnyPeer = -1

// SmallMessage is the most that MPI libraries send without a handshake, and the
// longest message that may lie on the Go heap. An RDMA network may keep using
// the pages of a longer one, which Go's runtime replaces without telling MPI.
const SmallMessage = 4040

// A Transport carries messages between ranks, and never blocks. Messages from
// one rank to another with one tag are received in the order they were sent.
// One goroutine at a time uses it.
type Transport interface {
	Rank() int
	Size() int
	// Tags is the number of tags, which count from 0.
	Tags() int
	// Usable says why the calling thread cannot use the transport now, if so.
	Usable() error
	Send(peer, tag int, data []byte) Request
	// Receive takes a message of at most len(into) bytes.
	Receive(peer, tag int, into []byte) Request
	// Pause gives the core to others, and sleeps if d is not zero.
	Pause(d time.Duration)
	// ForThreads says why threads cannot take turns at the transport, if so.
	ForThreads() error
	// Duplicate starts making another transport over the same ranks. It is
	// collective; the result is ready when the request is done.
	Duplicate() (Transport, Request)
	// Close frees the transport. No message may be on its way to this rank.
	Close()
}

// A Request is an operation in progress. It must not be used again once Test
// has returned true or an error, or once it is dropped.
type Request interface {
	Test() (done bool, err error)
	// Cancel asks a receive to stop. Test still tells when it has.
	Cancel()
	// Drop gives up waiting. The transport may use the memory for ever.
	Drop()
}

const (
	noticeTag = iota
	agreementTag
	stepTag
	firstDataTag // each reset takes the next, so that old data is never received
)
