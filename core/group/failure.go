package group

import (
	"fmt"
	"slices"
	"time"

	"rankwise/core/fault"
)

const (
	// rollCallTime is how long the ranks that wait have to make themselves known.
	rollCallTime = 500 * time.Millisecond
	resetName    = "reset"
	resetRemedy  = "call comm.reset() on all ranks before using this communicator again"
)

// leastResetTimeout lets a reset outwait the rank that was too late for the call before it.
var leastResetTimeout = time.Minute

// heed acts on the notices that bear on this wait. A rank is late if it finds
// them before it has begun to wait.
func (g *Group) heed(w *wait, late bool) error {
	g.post.notices = slices.DeleteFunc(g.post.notices, g.outdated)
	if err := g.heedRetirement(); err != nil {
		return err
	}
	for _, n := range g.post.notices {
		// A rank that timed out in a later turn has done its part in this one.
		if n.Kind == present && (n.At.Epoch > g.at.Epoch || n.At.Turn <= g.at.Turn) {
			return g.callRoll(n, w.agreeing && !late && n.At == g.at)
		}
	}
	g.answerProbes(w)
	if w.agreeing {
		if err := g.heedScopes(w); err != nil {
			return err
		}
	}
	return g.heedGoodbyes()
}

func (g *Group) outdated(n notice) bool {
	switch n.Kind {
	case abandoned, answering, asking, outside:
		return n.At.before(g.at)
	case quit:
		return n.At.before(g.completed)
	case stalled, waiting:
		return g.post.heardAt-n.heardAt > 2*rollCallTime
	case present, retiring:
		return n.At.Epoch < g.at.Epoch
	}
	return false
}

func (g *Group) heedRetirement() error {
	for _, n := range g.post.notices {
		if n.Kind == retiring && !g.outdated(n) {
			return g.retire(n.At.Epoch, n.Cause)
		}
	}
	return nil
}

// retire fails this call and all later ones until Reset. It takes up the epoch
// of the failure, so that ranks which missed a reset catch up.
func (g *Group) retire(epoch uint32, cause *fault.Error) error {
	g.at.Epoch, g.retired = epoch, cause
	g.stopped.Store(cause)
	return cause
}

// rollCall collects the ranks that send a certain notice, until all have or the
// time is up. It needs no coordinator.
func (g *Group) rollCall(counts func(notice) bool) map[int]bool {
	heard := map[int]bool{}
	g.linger(rollCallTime, func() bool {
		g.post.listen()
		for _, n := range g.post.notices {
			if counts(n) {
				heard[n.From] = true
			}
		}
		return len(heard) == g.size
	})
	return heard
}

// callRoll finds out who was missing from an agreement that timed out.
func (g *Group) callRoll(expired notice, wasWaiting bool) error {
	if wasWaiting {
		g.announce(notice{Kind: present, At: expired.At, Timeout: expired.Timeout})
	}
	heard := g.rollCall(func(n notice) bool {
		return n.At == expired.At && (n.Kind == present || n.Kind == retiring || n.Kind == abandoned || n.Kind == answering)
	})
	err := &fault.Error{Kind: fault.Timeout, Rank: expired.From, Shared: true}
	for rank := range g.size {
		if !heard[rank] {
			err.Missing = append(err.Missing, rank)
		}
	}
	who := "the last rank came too late"
	if len(err.Missing) > 0 {
		err.Rank, who = err.Missing[0], nameRanks(err.Missing)+" did not arrive"
	}
	err.Message = fmt.Sprintf("timed out after %g s waiting for a collective call: %s; %s", expired.Timeout.Seconds(), who, resetRemedy)
	return g.retire(expired.At.Epoch, err)
}

func nameRanks(ranks []int) string {
	const most = 16
	if len(ranks) == 1 {
		return fmt.Sprintf("rank %d", ranks[0])
	}
	text := fmt.Sprintf("ranks %d", ranks[0])
	for _, rank := range ranks[1:min(len(ranks), most)] {
		text += fmt.Sprintf(", %d", rank)
	}
	if len(ranks) > most {
		text += fmt.Sprintf(" and %d more", len(ranks)-most)
	}
	return text
}

// askCaller ends the call if the caller has been interrupted.
func (g *Group) askCaller(t time.Duration) error {
	if t-g.asked < askEvery {
		return nil
	}
	g.asked = t
	if g.evicted.Load() || g.caller.interrupted() {
		return g.Interrupt()
	}
	return nil
}

// Interrupt breaks off the call in progress, on all ranks. It is local, and
// for a caller that is interrupted between the steps of one collective call.
func (g *Group) Interrupt() error {
	err := fault.New(fault.Interrupted, "interrupted")
	if g.size > 1 {
		err.Message += " in a collective call; " + resetRemedy
		g.tellRetirement(fault.New(fault.Peer, "rank %d was %s", g.rank, err.Message))
	}
	return g.stop(g.settled(err))
}

// Desert retires the channel because this rank will not make the calls that
// the others expect, and gives them cause. It is local.
func (g *Group) Desert(cause *fault.Error) error { return g.retireBroken(cause) }

// retireBroken ends a call that cannot reach its next agreement in step with the others.
func (g *Group) retireBroken(cause *fault.Error) error {
	err := g.blame(cause)
	if g.size > 1 {
		err.Message += "; " + resetRemedy
		g.tellRetirement(err)
	}
	return g.stop(err)
}

// breakOff is retireBroken for a call that will not wait for its transfers.
func (g *Group) breakOff(cause *fault.Error) error {
	err := g.Err()
	if err == nil {
		err = g.retireBroken(cause)
	}
	g.giveUpTransfers(err)
	return err
}

func (g *Group) tellRetirement(cause *fault.Error) {
	if g.retired == nil && g.dead == nil && g.transport.Usable() == nil {
		g.retired = g.settled(cause)
		g.announce(notice{Kind: retiring, At: g.at, Cause: g.retired})
	}
}

func (g *Group) stop(err *fault.Error) error {
	g.stopped.Store(err)
	return err
}

// Reset makes a retired channel usable again. It is collective, and on a
// healthy channel only a barrier.
func (g *Group) Reset() error {
	call := Call{Name: resetName}
	g.pairing = pairing{}
	if g.retired == nil {
		// This rank may not have heard yet; if the agreement tells it, it goes on.
		if err := g.Agree(call, nil); g.retired == nil || fault.Is(err, fault.Interrupted) || g.gaveUp() {
			return err
		}
	}
	if g.dead != nil || g.transport.Usable() != nil {
		return g.Err()
	}
	g.post.listen()
	epoch := g.at.Epoch
	for _, n := range g.post.notices {
		if n.Kind == present || n.Kind == retiring {
			epoch = max(epoch, n.At.Epoch)
		}
	}
	if firstDataTag+int(epoch)+1 >= g.transport.Tags() {
		return g.settled(fault.New(fault.Runtime, "this communicator has been reset %d times, which is the limit; wrap a duplicate of it", epoch))
	}
	g.at, g.retired, g.arrived = position{Epoch: epoch + 1}, nil, false
	g.stopped.Store(nil)
	if g.caller.Timeout > 0 {
		g.caller.Timeout = max(g.caller.Timeout, leastResetTimeout)
	}
	return g.Agree(call, nil)
}

// awaitRetirement is for a reset that met another call. When Ctrl-C reaches all
// ranks, one in its own code gets to its reset before one in a wait has noticed.
func (g *Group) awaitRetirement() (err error) {
	g.linger(rollCallTime, func() bool {
		g.post.listen()
		err = g.heedRetirement()
		return err != nil
	})
	return err
}

// gaveUp reports whether this rank was among those that timed out in this turn.
func (g *Group) gaveUp() bool {
	return slices.ContainsFunc(g.post.notices, func(n notice) bool {
		return n.Kind == present && n.From == g.rank && n.At == g.at
	})
}
