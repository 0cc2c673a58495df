package group

import (
	"slices"

	"rankwise/core/fault"
	"rankwise/core/mem"
)

// Threads that share a group take turns in an order that may differ between
// ranks, so a call could meet another thread's. The calling thread is therefore
// part of a call's digest. Where only that differs, the call stands if no rank
// has another of those threads that could call on the group.

// A Thread names a thread of the host program alike on all ranks. 0 is the main one.
type Thread uint64

const (
	// pooled marks a pool's task. Others may look the same, so its first call is always checked.
	pooled Thread = 1
	// serial tells tasks that look the same apart, on one rank.
	serial Thread = 0xffff << 48
)

type pairing struct {
	previous Thread // made the last agreement or step
	checking bool
	// After a doubt, calls of equal threads may be out of step too. Only main threads that
	// have failed equally often can end that.
	inDoubt      bool
	mainFailures uint64
}

// threadDigest is the calling thread's part of a call's digest.
func (g *Group) threadDigest() uint64 {
	p, thread := &g.pairing, g.caller.Thread
	switch {
	case thread == 0 && !p.inDoubt, p.checking, g.siblings != nil:
		return 0
	case thread == 0:
		return p.mainFailures
	case p.inDoubt, p.isNewTask(thread):
		return uint64(thread&^serial) + uint64(g.rank) + 1 // differs between ranks, which forces a check
	}
	return uint64(thread &^ serial)
}

func (p *pairing) isNewTask(thread Thread) bool { return thread&pooled != 0 && thread != p.previous }

// checkThreads follows an agreement whose digests differed. It tells whether the
// calls differ too, and if not, whether they may be taken for one call.
func (g *Group) checkThreads(name string, callDigest uint64) (callsDiffer bool, err error) {
	p := &g.pairing
	p.checking = true
	defer func() { p.checking = false }()
	type caller struct {
		digest, mainFailures uint64
		thread               Thread
	}
	mine := caller{callDigest, p.mainFailures, g.caller.Thread}
	shared, err := g.Share(Call{}, nil, mem.BytesOf([]caller{mine}))
	if err != nil {
		return false, err
	}
	var others []Thread
	allMain := true
	for _, bytes := range shared {
		theirs := make([]caller, 1)
		copy(mem.BytesOf(theirs), bytes)
		callsDiffer = callsDiffer || theirs[0].digest != callDigest
		allMain = allMain && theirs[0].thread == 0 && theirs[0].mainFailures == p.mainFailures
		others = append(others, theirs[0].thread&^serial)
	}
	if allMain || g.siblings != nil {
		return true, nil
	}
	slices.Sort(others)
	running := func(other Thread) bool {
		return (other != mine.thread || other&pooled != 0) && g.caller.Host.MayCall(other)
	}
	var doubt error
	if p.inDoubt || slices.ContainsFunc(slices.Compact(others), running) {
		doubt = threadsInDoubt(name)
	}
	if err = g.Agree(Call{}, doubt); fault.Is(err, fault.Mismatch) {
		p.refuse(mine.thread)
	}
	return callsDiffer, err
}

// checkStepThreads follows a step whose messages have all come. Only neighbours
// see that their threads differ, so a doubt abandons the next agreement.
func (g *Group) checkStepThreads(s *Step) error {
	sentByOther := func(e Envelope) bool {
		other := Thread(order.Uint64(e.Inbox[threadOffset:])) &^ serial
		return other != s.thread&^serial && other != g.caller.Thread&^serial && g.caller.Host.MayCall(other)
	}
	p := &g.pairing
	if g.siblings == nil && (p.isNewTask(s.thread) && g.caller.Host.MayCall(s.thread) || slices.ContainsFunc(s.Envelopes, sentByOther)) {
		g.announce(notice{Kind: abandoned, At: g.at, Cause: g.blame(threadsInDoubt(s.Call.Name)), Block: noBlock, Scopes: g.scopesAround(), Doubt: true})
		return g.giveUpAgreement()
	}
	p.previous = s.thread
	return nil
}

// refuse notes that a thread's call has failed because of a doubt.
func (p *pairing) refuse(thread Thread) {
	if p.inDoubt = true; thread == 0 {
		p.mainFailures++
	}
}

func threadsInDoubt(call string) error {
	return fault.New(fault.Mismatch, "several threads make calls on this communicator, so %s could meet another thread's call on "+
		"another rank; give each thread a comm.dup() of its own, made beforehand, or use comm.threads(n)", call)
}
