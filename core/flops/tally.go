package flops

import (
	"cmp"
	"maps"
	"slices"

	"rankwise/core/flops/trace"
)

// A tally is what one rank brings to a report.
type tally struct {
	Real, Proc float64 // seconds, each the most of any thread
	Measured   *amount
	Declared   *amount
	Traced     *amount
	Trace      Trace    // the details of Traced
	Untraced   []string // the hooks that failed their check
	Backend    string
	Event      string
	Scaled     bool
	Reason     string // why Measured is nil
}

// An amount is a count, summed over threads.
type amount struct {
	Count uint64
	// PerCPUSecond is the sum of each thread's rate, or nil if work was counted in no time at all.
	PerCPUSecond *float64
}

func newAmount() *amount { return &amount{PerCPUSecond: new(0.0)} }

func (a *amount) add(count uint64, cpuSeconds float64) {
	a.Count += count
	a.PerCPUSecond = combine(a.PerCPUSecond, rate(float64(count), cpuSeconds), plus)
}

// tally sums the counter's spans. It needs the counter's lock.
func (c *Counter) tally() tally {
	t := tally{Backend: c.quantity.backend, Event: c.quantity.event}
	for _, s := range c.spans {
		t.Real, t.Proc = max(t.Real, s.real.Seconds()), max(t.Proc, s.cpu.busiest().Seconds())
	}
	measured, declared, traced := newAmount(), newAmount(), newAmount()
	problem, caller := c.problem, callingThread()
	for _, thread := range slices.Sorted(maps.Keys(c.spans)) { // a fixed order gives the same sum of rates each time
		s := c.spans[thread]
		// A thread may declare the work of others without ever starting; that work took the rank's time.
		cpuSeconds := cmp.Or(s.cpu.busiest().Seconds(), t.Proc)
		live := thread == wholeProcess || thread == caller
		count, scaled, err := s.measured(live)
		measured.add(count, cpuSeconds)
		declared.add(s.declared, cpuSeconds)
		if c.traces {
			own := s.trace(live)
			traced.add(own.Flops, cpuSeconds)
			t.Trace = t.Trace.plus(own)
		}
		t.Scaled, problem = t.Scaled || scaled, cmp.Or(problem, err)
	}
	if problem == nil {
		t.Measured = measured
	} else {
		t.Reason = problem.Error()
	}
	if c.declares {
		t.Declared = declared
	}
	switch trusted, failed := trace.Checks(); {
	case c.traces && trusted:
		t.Traced, t.Untraced = traced, failed
	case c.traces && len(failed) > 0:
		t.Reason += "; nor can NumPy be traced: every hook failed its check"
	}
	return t
}

// prefersTrace tells that the program asked for the traced count, and there is one.
func (t *tally) prefersTrace() bool { return t.Backend == TraceBackend && t.Traced != nil }

// rate is nil for work that took no time, rather than infinite.
func rate(work, seconds float64) *float64 {
	switch {
	case work == 0:
		return new(0.0)
	case seconds == 0:
		return nil
	}
	return new(work / seconds)
}

// combine is nil if either number is.
func combine(a, b *float64, op func(a, b float64) float64) *float64 {
	if a == nil || b == nil {
		return nil
	}
	return new(op(*a, *b))
}

func plus(a, b float64) float64 { return a + b }
