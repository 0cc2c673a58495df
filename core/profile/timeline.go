package profile

import (
	"slices"
	"time"
)

const maxEvents = 1 << 16

type event struct {
	node                  *node
	start, duration, wait time.Duration
	bytes, fileBytes      int64
}

// A timeline keeps the start of a run in full. Once it is full, it keeps only the longer events of the rest, so that it
// still shows the whole run, and every stall.
type timeline struct {
	events   []event
	shortest time.Duration // of the events after the start
	dropped  int64
}

func (t *timeline) add(e event) {
	if len(t.events) == maxEvents && e.duration >= t.shortest {
		t.thin(maxEvents)
	}
	if e.duration < t.shortest {
		t.dropped++
		return
	}
	t.events = append(t.events, e)
}

// thin leaves at most three quarters of limit events.
func (t *timeline) thin(limit int) {
	start := limit / 4
	for len(t.events) > limit-start {
		t.shortest = max(2*t.shortest, time.Microsecond)
		rest := slices.DeleteFunc(t.events[start:], func(e event) bool { return e.duration < t.shortest })
		t.dropped += int64(len(t.events) - start - len(rest))
		t.events = t.events[:start+len(rest)]
	}
}
