package group

import (
	"slices"
	"sync"

	"rankwise/core/fault"
)

// siblings is what the members of one process share, to meet without the other processes.
type siblings struct {
	sync.Mutex
	reached []gate // by each thread
	gone    *fault.Error
}

// A gate is the nth thread barrier since an agreement, so that the count
// starts afresh after whatever failure came before.
type gate struct {
	at  position
	nth int
}

func (s *siblings) arrive(thread int, at position) gate {
	s.Lock()
	defer s.Unlock()
	if s.reached[thread].at != at {
		s.reached[thread] = gate{at: at}
	}
	s.reached[thread].nth++
	return s.reached[thread]
}

func (s *siblings) allReached(wanted gate) (all bool, gone *fault.Error) {
	s.Lock()
	defer s.Unlock()
	return !slices.ContainsFunc(s.reached, func(theirs gate) bool { return theirs.at != wanted.at || theirs.nth < wanted.nth }), s.gone
}

func (s *siblings) depart(cause *fault.Error) {
	if s != nil {
		s.Lock()
		defer s.Unlock()
		s.gone = cause
	}
}

// ThreadBarrier waits for the other members of this process.
func (g *Group) ThreadBarrier() error {
	if err := g.Err(); err != nil || g.threads == 1 {
		return err
	}
	wanted, since := g.siblings.arrive(g.rank%g.threads, g.at), Now()
	defer func() { g.counters.wait.Add(int64(Now() - since)) }()
	for {
		all, gone := g.siblings.allReached(wanted)
		if all {
			return nil
		}
		if gone != nil {
			return gone
		}
		if err := g.askCaller(Now()); err != nil {
			return err
		}
		waited := Now() - since
		if waited > listenEvery && g.nextAgreementFails() {
			return g.Agree(Call{Name: "thread_barrier"}, nil)
		}
		if limit := g.caller.Timeout; limit > 0 && waited > limit {
			g.at.Turn++
			return g.callRoll(notice{At: g.at, Timeout: limit}, true)
		}
		g.transport.Pause(backoff(waited, awakeInAgreement))
	}
}

// nextAgreementFails reports whether some rank has abandoned a block or retired the channel.
func (g *Group) nextAgreementFails() bool {
	g.post.listen()
	return g.endedScopes(g.caller, g.next()).cause != nil || slices.ContainsFunc(g.post.notices, func(n notice) bool {
		return (n.Kind == present || n.Kind == retiring) && !g.outdated(n)
	})
}
