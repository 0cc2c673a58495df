// Package papi counts events with libpapi 6 or 7, which it binds at run time. Call Load first.
package papi

import (
	"fmt"
	"runtime"

	"rankwise/core/flops/meter"
)

// Events is a meter.Source that counts the sum of some PAPI events.
type Events struct {
	Names       []string
	Multiplexed bool // they take turns on the CPU's counters, and PAPI scales the counts
}

// FlopCandidates lists the ways to count flops, best first. Only adding and starting them shows which one works:
// PAPI's own query says yes even on a machine with no counters.
func FlopCandidates() []Events {
	all, byPrecision := []string{"PAPI_FP_OPS"}, []string{"PAPI_SP_OPS", "PAPI_DP_OPS"}
	return []Events{{all, false}, {byPrecision, false}, {all, true}, {byPrecision, true}}
}

const callingThread = 0

// Thread implements meter.Source.
func (e Events) Thread() (meter.Meter, error) {
	return e.open(callingThread)
}

// Process implements meter.Source.
func (e Events) Process() (meter.Meter, error) {
	m, err := meter.EveryThread(e.open)
	if err != nil {
		return nil, fmt.Errorf("PAPI cannot count other threads here, which it does only where there is a PMU: %w; "+
			`use scope="thread" or backend="perf"`, err)
	}
	return m, nil
}

func (e Events) open(thread int) (meter.Meter, error) {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	library.Lock()
	defer library.Unlock()
	set, err := newEventSet()
	if err != nil {
		return nil, err
	}
	if err := e.configure(set, thread); err != nil {
		set.destroy()
		return nil, err
	}
	return &running{set: set, values: make([]int64, len(e.Names)), multiplexed: e.Multiplexed}, nil
}

func (e Events) configure(set eventSet, thread int) error {
	if thread != callingThread || e.Multiplexed {
		if err := set.assignToCPU(); err != nil {
			return err
		}
	}
	if thread != callingThread {
		if err := set.follow(thread); err != nil {
			return err
		}
	}
	if e.Multiplexed {
		if err := set.multiplex(); err != nil {
			return err
		}
	}
	for _, name := range e.Names {
		if err := set.add(name); err != nil {
			return fmt.Errorf("%w; PAPI has no such event for this CPU, or the machine has no PMU, "+
				"as in most virtual machines: see papi_avail and papi_component_avail", err)
		}
	}
	return set.start()
}

type running struct {
	set         eventSet
	values      []int64
	multiplexed bool
}

func (r *running) Read(samples []meter.Sample) ([]meter.Sample, error) {
	library.Lock()
	defer library.Unlock()
	if err := r.set.read(r.values); err != nil {
		return samples, err
	}
	for i, value := range r.values {
		samples = append(samples, meter.Sample{Event: i, Weight: 1, Value: value, Prescaled: r.multiplexed})
	}
	return samples, nil
}

func (r *running) Close() {
	library.Lock()
	defer library.Unlock()
	r.set.destroy()
}
