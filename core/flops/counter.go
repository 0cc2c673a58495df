// Package flops counts floating-point operations and the time they take, and reports both over threads and ranks.
//
// A count is measured, or else declared by the program, or else traced, or absent with a reason. It is never a zero
// that stands for "unknown", and counts of different origins are never added.
package flops

import (
	"math"
	"sync"
	"sync/atomic"

	"golang.org/x/sys/unix"

	"rankwise/core/fault"
	"rankwise/core/flops/meter"
	"rankwise/core/flops/trace"
)

// A Counter may be used from any OS thread, and tells threads apart by it: a goroutine must be locked to its thread.
type Counter struct {
	serial    uint64
	perThread bool
	quantity  quantity
	traces    bool // it reads the hooks, which its caller must install

	lock     sync.Mutex
	problem  error              // why nothing is measured
	spans    map[threadID]*span // one for each thread, or the one of wholeProcess
	metered  map[*span]int      // the spans that hold a thread's meter, with the kernel's id of that thread
	started  map[threadID]bool  // for each thread that has ever started, whether it has yet to stop
	running  int
	declares bool
	declared uint64
}

var countersMade atomic.Uint64

// New makes a stopped counter. A machine that cannot count is no error: Reading then gives the reason.
func New(options Options) (*Counter, error) {
	if err := options.validate(); err != nil {
		return nil, err
	}
	found, problem := findQuantity(options)
	c := newCounter(options.Scope, found, problem)
	if options.Backend == TraceBackend || options.Backend == "" && options.Event == "" && c.problem != nil {
		c.traces = true
		trace.RestartSampling()
	}
	return c, nil
}

func newCounter(scope string, found quantity, problem error) *Counter {
	c := &Counter{
		serial:    countersMade.Add(1),
		perThread: scope == ThreadScope,
		quantity:  found,
		problem:   problem,
		spans:     map[threadID]*span{},
		metered:   map[*span]int{},
		started:   map[threadID]bool{},
	}
	if !c.perThread {
		c.attachMeter(c.spanOf(wholeProcess), wholeProcess)
	}
	return c
}

// Start begins or resumes counting on the calling thread. The process is counted while any thread has started.
func (c *Counter) Start() {
	c.lock.Lock()
	defer c.lock.Unlock()
	thread := callingThread()
	if c.started[thread] {
		return
	}
	c.started[thread] = true
	c.running++
	s := c.spanOf(thread)
	if c.perThread && s.meter == nil && c.problem == nil {
		c.releaseEndedThreads()
		c.attachMeter(s, thread)
		c.metered[s] = unix.Gettid()
	}
	if !s.running {
		c.giveUpOn(s.start())
	}
}

// Stop undoes the calling thread's Start, if there was one. A thread that never started stops a process's counter
// for all, so that one thread may start it and another stop it.
func (c *Counter) Stop() {
	c.lock.Lock()
	defer c.lock.Unlock()
	thread := callingThread()
	running, known := c.started[thread]
	switch {
	case running:
		c.started[thread] = false
		c.running--
	case !known && !c.perThread && c.running > 0:
		for other := range c.started {
			c.started[other] = false
		}
		c.running = 0
	default:
		return
	}
	if c.perThread || c.running == 0 {
		c.giveUpOn(c.spanOf(thread).stop())
	}
}

// Add declares work that the calling thread has done.
func (c *Counter) Add(flops uint64) error {
	c.lock.Lock()
	defer c.lock.Unlock()
	if flops > math.MaxUint64-c.declared {
		return fault.New(fault.Overflow, "the declared flops no longer fit 64 bits: report, and use a new counter")
	}
	c.declares = true
	c.declared += flops
	c.spanOf(callingThread()).declared += flops
	return nil
}

// Close gives the CPU's counters back.
func (c *Counter) Close() {
	c.lock.Lock()
	defer c.lock.Unlock()
	c.giveUpOn(fault.New(fault.Value, "the counter is closed"))
}

// A Reading is one process's count so far.
type Reading struct {
	Count  *uint64 `json:"count"`
	Source string  `json:"source,omitempty"` // Perf, PAPI, Declared, Traced, or empty if there is no count
	Reason string  `json:"reason,omitempty"` // why nothing was measured
}

// Reading gives the count that a report of this process alone would use. With a counter for each thread, other threads'
// work is included up to their last Stop.
func (c *Counter) Reading() Reading {
	c.lock.Lock()
	defer c.lock.Unlock()
	own := c.tally()
	switch {
	case own.Measured != nil:
		return Reading{Count: &own.Measured.Count, Source: own.Backend}
	case own.Declared != nil && !own.prefersTrace():
		return Reading{Count: &own.Declared.Count, Source: Declared, Reason: own.Reason}
	case own.Traced != nil:
		return Reading{Count: &own.Traced.Count, Source: Traced, Reason: own.Reason}
	}
	return Reading{Reason: own.Reason}
}

func (c *Counter) spanOf(thread threadID) *span {
	if !c.perThread {
		thread = wholeProcess
	}
	if c.spans[thread] == nil {
		c.spans[thread] = &span{cpu: &threadClock{}, readTrace: trace.Thread}
		if !c.perThread {
			c.spans[thread] = &span{cpu: newProcessClock(), readTrace: trace.Process}
		}
	}
	return c.spans[thread]
}

func (c *Counter) attachMeter(s *span, thread threadID) {
	if c.problem != nil {
		return
	}
	var err error
	if s.meter, err = c.quantity.lease(thread); err == nil {
		s.after, err = s.meter.Read(nil) // makes room now, not while counting
	}
	c.giveUpOn(err)
}

// releaseEndedThreads keeps a program that starts thread after thread from running out of file descriptors.
func (c *Counter) releaseEndedThreads() {
	for s, thread := range c.metered {
		if !meter.Alive(thread) {
			s.releaseMeter()
			delete(c.metered, s)
		}
	}
}

// giveUpOn ends all measuring if err is not nil: a count with a hole in it must not pass for the whole.
func (c *Counter) giveUpOn(err error) {
	if err == nil || c.problem != nil {
		return
	}
	c.problem = err
	for _, s := range c.spans {
		s.releaseMeter()
	}
}
