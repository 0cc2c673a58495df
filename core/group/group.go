// Package group lets ranks act together. It keeps the library's promise: a
// collective call gives every rank a consistent result or an error, and never
// hangs in silence.
//
// A collective call runs inside Do. It starts with an agreement (Agree or
// Share), which spreads any rank's error and finds ranks that made different
// calls. Data then moves by Exchange, which has no way to report a local
// failure: allocate first, agree, then transfer, and bring a later error to
// the next agreement.
//
// Everything is built from non-blocking point-to-point messages, so every wait
// can be interrupted, can time out, and hears the notices by which a rank tells
// the others that it has timed out, abandoned a block or left.
package group

import (
	"sync"
	"sync/atomic"
	"time"

	"rankwise/core/fault"
)

// A Group is one rank's end of a channel. Only the goroutine that entered Do
// may use it, except where a method says otherwise.
type Group struct {
	transport  *countedTransport
	rank, size int
	threads    int
	siblings   *siblings // the threads of this process; nil unless made by SplitThreads
	node       Node
	process    *Process
	id         uint64 // among the groups of the process
	jobRanks   []int  // nil if not known
	pieceSize  int
	mailboxes  mailboxes
	counters   counters
	attached   attachments

	inCall  sync.Mutex
	caller  Caller
	arrived bool                        // this call's first agreement is over, so its timeout is too
	stopped atomic.Pointer[fault.Error] // why this call must end now
	evicted atomic.Bool                 // the process is leaving: a call on another thread must end
	asked   time.Duration               // when the caller was last asked about interrupts

	at        position
	completed position // the last agreement that all ranks came to
	pairing   pairing
	agreement agreement
	transfers []*Transfer
	steps     steps
	blocks    []*Block
	post      postbox
	retired   *fault.Error // every call gives this, until Reset
	dead      *fault.Error // every call gives this, for good
	lent      bool         // a transfer was given up with its memory still in use
}

// A position counts a channel's history, alike on all ranks.
type position struct {
	Epoch uint32 // resets so far
	Turn  uint64 // agreements begun since the last reset
}

func (p position) before(q position) bool {
	return p.Epoch < q.Epoch || p.Epoch == q.Epoch && p.Turn < q.Turn
}

// A Caller is what one call brings with it.
type Caller struct {
	Name    string        // of the operation, for a recorder
	Timeout time.Duration // how long to wait for the others to arrive; 0 for no limit
	// Interrupter, if not nil, is asked about 20 times a second, on the calling goroutine.
	Interrupter interface{ Interrupted() bool }
	Thread      Thread
	Host        Host // may be nil where the Thread is 0 on all ranks
}

// A Host is the program that makes a call. Its methods run on the calling goroutine.
type Host interface {
	// OSThread tells the threads of this process apart.
	OSThread() int
	// Stalled reports a long wait, in words that follow the name of the call.
	Stalled(words string)
	// MayCall reports whether that thread, or another task like it, could be about to call on the group.
	MayCall(other Thread) bool
}

func (c Caller) osThread() int {
	if c.Host == nil {
		return 0
	}
	return c.Host.OSThread()
}

func (c Caller) interrupted() bool { return c.Interrupter != nil && c.Interrupter.Interrupted() }

// New makes a group over a transport that it then owns. It is local; Node
// describes this rank alone until Introduce has run.
func New(transport Transport) *Group {
	g := &Group{
		rank:      transport.Rank(),
		size:      transport.Size(),
		threads:   1,
		node:      Node{Size: 1, Ranks: []int{transport.Rank()}, CPUs: [][]int{ownCPUs()}},
		pieceSize: defaultPieceSize,
	}
	g.transport = &countedTransport{transport, g}
	new(Process).Add(g, 0, nil)
	if g.size > 1 {
		g.counters.unplaced = map[int]int{}
		g.post.open(g.transport)
		register(g)
	}
	return g
}

// Alone makes a group of one rank, which needs no MPI and no Close.
func Alone() *Group { return New(InProcess(1)[0]) }

// Rank is this rank's number. Any goroutine may ask.
func (g *Group) Rank() int { return g.rank }

// Size is the number of ranks. Any goroutine may ask.
func (g *Group) Size() int { return g.size }

// Do runs one collective call; calls from several threads take turns. An error
// that body returns and the others do not yet know becomes this rank's next
// agreement, so that they return it too.
func (g *Group) Do(caller Caller, body func() error) (err error) {
	if freed.any.Load() && g.size > 1 {
		CloseFreed()
	}
	if err := g.enter(caller); err != nil {
		return err
	}
	record, before, start := recorder.Load(), Counts{}, g.asked
	if record != nil {
		before = g.Counts()
	}
	defer func() {
		if recovered := recover(); recovered != nil {
			err = g.breakOff(fault.FromPanic(recovered))
		}
		if record != nil {
			(*record)(Record{caller.Name, start, Now(), g.Counts().Minus(before)})
		}
		g.caller = Caller{}
		g.inCall.Unlock()
	}()
	err = body()
	switch {
	case err == nil:
		return nil
	case len(g.transfers) > 0: // the others wait for data, not for an agreement
		return g.breakOff(fault.From(err))
	case fault.IsShared(err):
		return err
	}
	return g.Agree(Call{}, err)
}

func (g *Group) enter(caller Caller) error {
	for !g.inCall.TryLock() {
		if caller.interrupted() {
			return g.settled(fault.New(fault.Interrupted, "interrupted while another thread was using the communicator"))
		}
		time.Sleep(200 * time.Microsecond)
	}
	g.caller, g.arrived, g.lent, g.asked = caller, false, false, Now()
	if g.stopped.Load() != nil {
		g.stopped.Store(nil)
	}
	return nil
}

// Err is the error that any agreement would give at once, without
// communicating: after an interrupt, a timeout or an exit, or inside an
// abandoned block. Clean-up must then be local.
func (g *Group) Err() error {
	if err := g.transport.Usable(); err != nil {
		return g.settled(err)
	}
	if err := g.stopped.Load(); err != nil {
		return err
	}
	if g.dead != nil {
		return g.dead
	}
	if g.retired != nil {
		return g.retired
	}
	for _, b := range g.blocks {
		if err := b.Abandoned(); b.guardsChannel && err != nil {
			return err
		}
	}
	return nil
}

// Settled marks a local error as one that the others need not be told, such as
// a call on a file that is closed on all ranks.
func (g *Group) Settled(err error) error { return g.settled(err) }

func (g *Group) settled(err error) *fault.Error {
	known := fault.From(err)
	if !known.Shared {
		known.Rank, known.Shared = g.rank, true
	}
	return known
}

// Lent reports whether this call gave up a transfer while the transport could
// still touch its memory. The call's arrays must then stay allocated.
func (g *Group) Lent() bool { return g.lent }
