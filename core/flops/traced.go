package flops

import (
	"slices"
	"time"

	"rankwise/core/flops/trace"
)

// A Trace is what the hooks saw of some work, and how much of the work that was.
type Trace struct {
	Flops     uint64
	Estimated uint64        // the part of Flops that has no exact formula
	Covered   time.Duration // the part of CPU that was spent in counted calls
	CPU       time.Duration
}

func (t Trace) plus(u Trace) Trace {
	return Trace{t.Flops + u.Flops, t.Estimated + u.Estimated, t.Covered + u.Covered, t.CPU + u.CPU}
}

// coverage is the share of CPU time in counted calls.
func (t Trace) coverage() float64 { return float64(t.Covered) / float64(max(t.CPU, 1)) }

// trace is the span's trace so far. With live, its flops include the stretch since the last start.
func (s *span) trace(live bool) Trace {
	counts := s.traced
	if live && s.running {
		counts = counts.Grown(s.tracedBefore, s.readTrace())
	}
	// What other threads did during a BLAS call is its workers' share only if they could be workers.
	callers := trace.Callers()
	workers := min(counts.Workers, s.cpu.ofOthers(func(thread int) bool { return slices.Contains(callers, thread) }))
	cpu := s.cpu.total()
	return Trace{counts.Flops, counts.Estimated, min(counts.Own+workers, cpu), cpu}
}

// A Tracer traces the whole process, for one user at a time.
type Tracer struct{ span span }

// NewTracer makes a stopped one.
func NewTracer() *Tracer {
	trace.RestartSampling()
	return &Tracer{span{cpu: newProcessClock(), readTrace: trace.Process}}
}

// Start must alternate with Stop.
func (t *Tracer) Start() { _ = t.span.start() } // only a meter can fail

// Stop ends the stretch that Start began.
func (t *Tracer) Stop() { _ = t.span.stop() }

// Total is what has been traced so far; ok is false if no hook could be trusted.
func (t *Tracer) Total() (flops uint64, covered, cpu time.Duration, ok bool) {
	if t.span.running {
		t.Stop()
		defer t.Start()
	}
	total := t.span.trace(false)
	ok, _ = trace.Checks()
	return total.Flops, total.Covered, total.CPU, ok
}
