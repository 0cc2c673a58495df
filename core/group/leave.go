package group

import (
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"rankwise/core/fault"
)

// A rank that closes a channel says goodbye to the ranks that hear from it in
// an agreement, and they pass it on if it makes them fail. After any trouble
// goodbyes go to all ranks. Either way a goodbye is a rank's last message, so
// the transport can be freed once all that are due have come. Freeing it any
// sooner would let MPI deliver them to a later communicator.
type farewell struct {
	notice notice
	told   map[int]bool
}

// channels holds every group of several ranks whose transport is not yet freed.
var channels = struct {
	sync.Mutex
	open   map[*Group]bool
	closed []*Group
}{open: map[*Group]bool{}}

func register(g *Group) {
	channels.Lock()
	defer channels.Unlock()
	channels.open[g] = true
}

// OpenChannels counts this process's groups of several ranks.
func OpenChannels() int {
	CloseFreed()
	channels.Lock()
	defer channels.Unlock()
	return len(channels.open)
}

// heedGoodbyes fails if a rank left before the present agreement.
func (g *Group) heedGoodbyes() error {
	var first *notice
	for _, n := range g.post.notices {
		if n.ofExit() && n.At.before(g.at) && !g.steps.outlives(n) &&
			(first == nil || n.At.before(first.At) || n.At == first.At && n.Cause.Rank < first.Cause.Rank) {
			first = &n
		}
	}
	if first == nil {
		return nil
	}
	g.dead = first.Cause
	listeners, _ := g.neighbours()
	g.post.send(notice{Kind: relayed, From: g.rank, At: first.At, Step: first.Step, Cause: first.Cause}, listeners)
	g.flush()
	return g.stop(g.dead)
}

// tradeGoodbyes sends those not yet sent, and tells whether all that are due have come.
func (g *Group) tradeGoodbyes() bool {
	g.post.listen()
	f := &g.post.farewell
	listeners, speakers := g.neighbours()
	if f.notice.ToAll = g.post.troubled; f.notice.ToAll {
		listeners, speakers = g.others(), g.others()
	}
	listeners = slices.DeleteFunc(listeners, func(rank int) bool { return f.told[rank] })
	if len(listeners) > 0 {
		g.post.send(f.notice, listeners)
	}
	for _, rank := range listeners {
		f.told[rank] = true
	}
	gone := map[int]bool{}
	for _, n := range g.post.notices {
		gone[n.From] = gone[n.From] || n.Kind == goodbye
	}
	return len(g.post.sending) == 0 && !slices.ContainsFunc(speakers, func(rank int) bool { return !gone[rank] })
}

// neighbours are the ranks that hear from this one in an agreement, and those it hears from.
// Its neighbours in steps are both.
func (g *Group) neighbours() (listeners, speakers []int) {
	for distance := 1; distance < g.size; distance *= 2 {
		listeners = append(listeners, (g.rank-distance+g.size)%g.size)
		speakers = append(speakers, (g.rank+distance)%g.size)
	}
	return g.steps.withNeighbours(listeners), g.steps.withNeighbours(speakers)
}

// Close ends this rank's use of the channel, without waiting for the others.
// Any goroutine may call it.
func (g *Group) Close() {
	g.depart(fault.New(fault.Exited, "freed or dropped this communicator, so no collective call on it can finish"))
	if g.size == 1 {
		g.transport.Close()
	}
	freeClosed(false)
}

// freed holds the groups that CloseLater was called on.
var freed struct {
	sync.Mutex
	groups []*Group
	any    atomic.Bool
}

// CloseLater is Close for a caller that must not use the transport. It is put
// off until the next call on another group, CloseFreed or Leave.
func (g *Group) CloseLater() {
	freed.Lock()
	defer freed.Unlock()
	freed.groups = append(freed.groups, g)
	freed.any.Store(true)
}

// CloseFreed does what CloseLater put off, if this thread may use the transport.
func CloseFreed() {
	var groups []*Group
	freed.Lock()
	if len(freed.groups) > 0 && freed.groups[0].transport.Usable() == nil {
		groups, freed.groups = freed.groups, nil
		freed.any.Store(false)
	}
	freed.Unlock()
	for _, g := range groups {
		g.Close()
	}
}

// depart says goodbye. A call in progress on another thread is ended first.
func (g *Group) depart(cause *fault.Error) {
	channels.Lock()
	wasOpen := channels.open[g]
	delete(channels.open, g)
	channels.Unlock()

	g.process.remove(g)
	g.evicted.Store(true)
	for since := Now(); !g.inCall.TryLock(); time.Sleep(longestSleep) {
		if Now()-since > time.Second {
			return
		}
	}
	defer g.inCall.Unlock()
	g.attached.close()
	g.mailboxes.close()
	if cause = g.blame(cause); g.dead == nil {
		g.dead = cause
	}
	g.siblings.depart(cause)
	if !wasOpen || g.transport.Usable() != nil {
		return
	}
	g.post.troubled = g.post.troubled || cause.Traceback != ""
	g.post.farewell = farewell{notice{Kind: goodbye, From: g.rank, At: g.at, Step: g.lastStep(), Cause: cause}, map[int]bool{}}
	g.tradeGoodbyes()
	channels.Lock()
	defer channels.Unlock()
	channels.closed = append(channels.closed, g)
}

// freeClosed frees the closed channels that expect no more messages, and tells
// whether that is all of them. For good, it also stops listening on the rest.
func freeClosed(forGood bool) bool {
	channels.Lock()
	defer channels.Unlock()
	channels.closed = slices.DeleteFunc(channels.closed, func(g *Group) bool {
		if g.transport.Usable() != nil {
			return false
		}
		silent := g.tradeGoodbyes()
		if (silent || forGood) && g.post.receiving != nil {
			g.withdraw(g.post.receiving)
		}
		// After a reset, data that was given up may lie in the transport for ever.
		if silent && g.at.Epoch == 0 && g.retired == nil && !g.mayHaveStaleSteps() {
			g.discardAgreements()
			g.transport.Close()
		}
		return silent || forGood
	})
	return len(channels.closed) == 0
}

// discardAgreements takes in the messages of agreements that never finished.
func (g *Group) discardAgreements() {
	buffer := make([]byte, summarySize+carryBudget)
	_, speakers := g.neighbours()
	for _, peer := range speakers {
		for found := true; found; found = decodeSummary(buffer).at.Turn > 0 {
			clear(buffer[:summarySize])
			if !g.withdraw(g.transport.Receive(peer, agreementTag, buffer)) {
				return
			}
		}
	}
}

// Leave closes every channel because the process is ending. It stays a moment
// for the others' goodbyes, as some MPI libraries warn of messages never received.
func Leave() {
	const moment = 250 * time.Millisecond
	LeaveAfter(fault.New(fault.Exited, "left the program before this collective call; every rank must make the same calls"), moment)
}

// LeaveAfter is Leave with a given cause. It waits at most patience for the
// other ranks to leave too, and tells whether they did.
func LeaveAfter(cause *fault.Error, patience time.Duration) bool {
	channels.Lock()
	open := slices.Collect(maps.Keys(channels.open))
	channels.Unlock()
	for _, g := range open {
		g.depart(cause)
	}
	for since := Now(); !freeClosed(false); time.Sleep(longestSleep) {
		if Now()-since > patience {
			freeClosed(true)
			return false
		}
	}
	return true
}
