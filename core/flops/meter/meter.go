// Package meter is what the counting back ends have in common.
//
// A meter is never stopped or reset. Its users read it before and after their work and keep the difference, so any
// number of them share one set of the CPU's few counters.
package meter

import (
	"errors"
	"math"
)

// Source opens meters for one quantity, such as flops or page faults.
type Source interface {
	// Thread counts the calling OS thread, which alone may read the meter.
	Thread() (Meter, error)
	// Process counts every thread of the process, present and future.
	Process() (Meter, error)
}

// Meter is a set of running counters.
type Meter interface {
	// Read appends one sample for each counter, always in the same order.
	Read(samples []Sample) ([]Sample, error)
	Close()
}

// Sample is the state of one event's counter on one thread, or its growth over some time.
type Sample struct {
	Event  int    // which of the source's events
	Weight uint64 // what one occurrence is worth
	Value  int64
	// Nanoseconds for which the counter was wanted, and for which it had a place in the CPU. They differ when the
	// kernel makes more events than fit take turns.
	Enabled, Running int64
	Prescaled        bool // the back end has made up for such turns itself
}

// Accumulate adds the growth from before to after to totals, which is empty the first time.
func Accumulate(totals, before, after []Sample) []Sample {
	for i, now := range after {
		if i == len(totals) {
			totals = append(totals, Sample{Event: now.Event, Weight: now.Weight, Prescaled: now.Prescaled})
		}
		totals[i].Value += now.Value - before[i].Value
		totals[i].Enabled += now.Enabled - before[i].Enabled
		totals[i].Running += now.Running - before[i].Running
	}
	return totals
}

// ErrNeverRan means that an event had no turn at all, so that there is nothing to scale up.
var ErrNeverRan = errors.New("an event never got its turn on the CPU's counters: measure a longer stretch, " +
	"or stop whatever else holds them (a profiler, or the watchdog: sysctl kernel.nmi_watchdog=0)")

// Total is the weighted sum of the samples. scaled tells that it is an estimate from counters that ran part of the time.
func Total(samples []Sample) (count uint64, scaled bool, err error) {
	hadTurn := map[int]bool{}
	for _, s := range samples {
		value := max(s.Value, 0) // a prescaled estimate can shrink
		if s.Enabled > 0 {
			hadTurn[s.Event] = hadTurn[s.Event] || s.Running > 0
		}
		if 0 < s.Running && s.Running < s.Enabled {
			value = int64(math.Round(float64(value) * float64(s.Enabled) / float64(s.Running)))
		}
		scaled = scaled || s.Prescaled || s.Running < s.Enabled
		count += s.Weight * uint64(value)
	}
	for _, ran := range hadTurn {
		if !ran {
			return 0, true, ErrNeverRan
		}
	}
	return count, scaled, nil
}
