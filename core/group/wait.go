package group

import (
	"time"

	"rankwise/core/fault"
)

const (
	spins        = 100 // tests of a request before the clock is read or the core offered
	briefWait    = 16  // tests within which a wait is counted only for a recorder
	listenEvery  = 200 * time.Microsecond
	askEvery     = 50 * time.Millisecond
	longestSleep = time.Millisecond
	windDown     = 300 * time.Millisecond // for requests that are being given up

	// How long a rank only yields, before it sleeps. Some transports move data
	// only while both ends poll, so transfers stay awake longer.
	awakeInAgreement = 2 * time.Millisecond
	awakeInTransfer  = 200 * time.Millisecond
)

// A wait is the polling for one agreement or one piece of a transfer.
type wait struct {
	g        *Group
	agreeing bool
	own      *fault.Error // what this rank brought to the agreement
	leaving  blockID      // the block that it is leaving by the agreement
	tests    int
	since    time.Duration
	stall    stall
}

// lookBeforeWaiting lets a rank that has been away learn what it missed. The
// messages it is about to wait for may be there although their sender gave up.
func (w *wait) lookBeforeWaiting() error {
	g := w.g
	if Now()-g.post.heardAt > listenEvery {
		g.post.listen()
	}
	if len(g.post.notices) == 0 {
		return nil
	}
	return g.heed(w, true)
}

// until polls a request. After an error, pending tells whether it is still in progress.
func (w *wait) until(request Request) (pending bool, err error) {
	done, failure := request.Test()
	if !done && failure == nil {
		start := Now()
		for !done && failure == nil && err == nil {
			if w.tests++; w.tests > spins {
				err = w.idle()
			}
			if err == nil {
				done, failure = request.Test()
			}
		}
		// Reading the clock would slow the shortest waits by more than they are worth.
		if w.tests > briefWait || recorder.Load() != nil {
			w.g.counters.wait.Add(int64(Now() - start))
		}
	}
	if failure != nil {
		return false, w.g.retireBroken(fault.From(failure))
	}
	return !done, err
}

func (w *wait) idle() error {
	g, t := w.g, Now()
	if w.since == 0 {
		w.since = t
	}
	if t-g.post.heardAt > listenEvery {
		g.post.listen()
		if err := g.heed(w, false); err != nil {
			return err
		}
		w.stall.watch(g, t, t-w.since)
	}
	if err := g.askCaller(t); err != nil {
		return err
	}
	waited, awake := t-w.since, awakeInTransfer
	if w.agreeing {
		if limit := g.caller.Timeout; limit > 0 && waited > limit && !g.arrived {
			return g.callRoll(notice{At: g.at, Timeout: limit}, true)
		}
		if g.steps.awaited == nil {
			awake = awakeInAgreement
		}
	}
	g.transport.Pause(backoff(waited, awake))
	return nil
}

// backoff is how long to sleep after having waited so long: at first not at
// all, and never so long as to add much to the wait.
func backoff(waited, awake time.Duration) time.Duration {
	if waited < awake {
		return 0
	}
	return min(waited/32, longestSleep)
}

// linger polls until done says so or patience runs out, and tells which.
func (g *Group) linger(patience time.Duration, done func() bool) bool {
	for since := Now(); !done(); {
		waited := Now() - since
		if waited > patience {
			return false
		}
		g.transport.Pause(backoff(waited, awakeInAgreement))
	}
	return true
}

// withdraw cancels a receive, and tells whether its memory is free again.
func (g *Group) withdraw(receiving Request) bool {
	receiving.Cancel()
	over := g.linger(windDown, func() bool { return ended(receiving) })
	if !over {
		receiving.Drop()
	}
	return over
}

func ended(request Request) bool {
	done, err := request.Test()
	return done || err != nil
}
