// Package knownloop checks a flop counter against loops whose number of operations is known.
//
// There is a loop for each vector width and precision, since a counter can be right for one and wrong for another.
package knownloop

// #include "loops.h"
import "C"

import (
	"errors"
	"fmt"
	"math"
	"runtime"

	"rankwise/core/flops/meter"
)

// Loop does FlopsPerRound operations in each of its rounds.
type Loop struct {
	Name          string
	FlopsPerRound int
	Run           func(rounds int) float64
}

// All returns the loops that this CPU can run.
func All() []Loop {
	var table [C.KNOWN_LOOPS_MAX]C.known_loop
	var loops []Loop
	for _, loop := range table[:C.known_loops(&table[0])] {
		loops = append(loops, Loop{
			Name:          C.GoString(loop.name),
			FlopsPerRound: 2 * int(loop.lanes),
			Run:           func(rounds int) float64 { return float64(C.run_known_loop(&loop, C.long(rounds))) },
		})
	}
	return loops
}

const (
	// Rounds is the length of a loop: a fraction of a millisecond, and far more flops than whatever surrounds it.
	Rounds    = 1 << 17
	tolerance = 0.05
)

// repeats are the lengths to try, in loops. Counters that take turns change every few milliseconds, and their scaled
// count only settles over many turns.
var repeats = []int{1, 32, 256, 1024}

// ErrMiscount marks a counter that runs but is wrong.
var ErrMiscount = errors.New("the counter failed its check on a loop of known size")

// Check returns an error unless source counts every loop to within 5%.
func Check(source meter.Source, loops []Loop) error {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	m, err := source.Thread()
	if err != nil {
		return err
	}
	defer m.Close()
	for _, loop := range loops {
		if err := loop.check(m); err != nil {
			return err
		}
	}
	return nil
}

func (loop Loop) check(m meter.Meter) (failure error) {
	for _, times := range repeats {
		counted, scaled, err := loop.count(m, times)
		expected := times * Rounds * loop.FlopsPerRound
		switch {
		case err != nil:
			failure = err
		case math.Abs(float64(counted)/float64(expected)-1) <= tolerance:
			return nil
		default:
			failure = fmt.Errorf("%w: it read %d for %d flops (%s), so it is not used; a newer kernel or PAPI may "+
				"count this CPU correctly", ErrMiscount, counted, expected, loop.Name)
		}
		if !scaled {
			break
		}
	}
	return failure
}

func (loop Loop) count(m meter.Meter, times int) (count uint64, scaled bool, err error) {
	before, err := m.Read(nil)
	if err != nil {
		return 0, false, err
	}
	for range times {
		loop.Run(Rounds)
	}
	after, err := m.Read(nil)
	if err != nil {
		return 0, false, err
	}
	return meter.Total(meter.Accumulate(nil, before, after))
}
