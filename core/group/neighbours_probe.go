package group

import (
	"slices"
	"strings"
	"time"

	"rankwise/core/fault"
)

// A rank that has waited this long in a step tells its neighbours which one. A
// neighbour that is merely slow ignores it. One that has failed, or made another
// call, abandons the next agreement with the reason, and so all ranks learn it.
const probeAfter = 20 * time.Millisecond

type probeTimer struct {
	polls int
	since time.Duration
	sent  bool
}

func (s *Step) probeIfLate() {
	p := &s.probe
	if p.polls++; p.polls < spins || p.sent {
		return
	}
	if p.since == 0 {
		p.since = Now()
	}
	// An agreement that came after the step began has shown that all ranks began it.
	if g := s.g; Now()-p.since > probeAfter && s.stamp.Before == g.at {
		p.sent = true
		peers := make([]int, len(s.Envelopes))
		for i, e := range s.Envelopes {
			peers[i] = e.Peer
		}
		call := &fault.Error{Message: s.Call.words()}
		g.post.send(notice{Kind: probing, From: g.rank, At: g.at, Step: s.stamp, Cause: call}, peers)
	}
}

// answerProbes checks what neighbours wait for against what this rank has done.
func (g *Group) answerProbes(w *wait) {
	if !w.agreeing {
		return
	}
	var cause *fault.Error
	known := false
	g.post.notices = slices.DeleteFunc(g.post.notices, func(n notice) bool {
		known = known || n.Kind == abandoned && n.At == g.at
		if n.Kind != probing || g.at.before(n.At) {
			return false
		}
		if n.At == g.at {
			if g.steps.awaited != nil && g.steps.lastBefore(g.at).precedes(n.Step) {
				return false // this rank may yet get there
			}
			if cause == nil {
				cause = g.whyNeverSent(n, w.own)
			}
		}
		return true
	})
	if cause != nil && !known {
		g.announce(notice{Kind: abandoned, At: g.at, Cause: cause, Block: w.leaving, Scopes: g.scopesAround()})
	}
}

// whyNeverSent is nil if this rank has sent what the prober waits for.
func (g *Group) whyNeverSent(probe notice, own *fault.Error) *fault.Error {
	var mine *Call
	sameNumber := func(s *Step) bool { return s.stamp.Before == probe.At && s.stamp.Number == probe.Step.Number }
	if i := slices.IndexFunc(g.steps.unfinished, sameNumber); i >= 0 {
		if g.steps.unfinished[i].stamp == probe.Step {
			return nil
		}
		mine = &g.steps.unfinished[i].Call
	} else if n := g.steps.peers[probe.From]; n != nil && !n.finished.precedes(probe.Step) {
		return nil
	} else if g.steps.lastBefore(g.at).precedes(probe.Step) {
		mine = g.steps.connecting
	}
	if own != nil {
		return own
	}
	theirs, did := probe.Cause.Message, "made another collective call"
	if mine != nil {
		if did = "called " + mine.words(); mine.words() == theirs {
			did = "had made other exchanges"
		}
	}
	err := fault.New(fault.Mismatch, "rank %d %s while rank %d called %s; every rank must make the same "+
		"collective calls in the same order, with the same kind of arguments", g.rank, did, probe.From, theirs)
	if err.Rank, err.Shared = g.rank, true; g.rank == 0 {
		err.Rank = probe.From
	}
	return err
}

// words is the call with its arguments, as in a message.
func (c Call) words() string {
	args := make([]string, len(c.Args))
	for i, arg := range c.Args {
		args[i] = arg.name + " " + arg.spell()
	}
	return c.Name + " with " + strings.Join(args, " and ")
}
