package flops

import (
	"slices"
	"time"

	"rankwise/core/flops/meter"
	"rankwise/core/flops/trace"
)

// A span adds up what one thread, or the whole process, did between each start and stop.
type span struct {
	running bool
	began   time.Time
	real    time.Duration
	cpu     cpuClock

	meter                 *lease // nil if there is none, or no longer
	before, after, totals []meter.Sample

	readTrace            func() trace.Counts
	tracedBefore, traced trace.Counts

	declared uint64
}

// start reads the meter last, and stop reads it first, so that little of their own work is counted.
func (s *span) start() (err error) {
	s.running = true
	s.cpu.start()
	s.began = time.Now()
	s.tracedBefore = s.readTrace()
	if s.meter != nil {
		s.before, err = s.meter.Read(s.before[:0])
	}
	return err
}

func (s *span) stop() (err error) {
	if s.meter != nil {
		if s.after, err = s.meter.Read(s.after[:0]); err == nil {
			s.totals = meter.Accumulate(s.totals, s.before, s.after)
		}
	}
	s.traced = s.traced.Grown(s.tracedBefore, s.readTrace())
	elapsed := time.Since(s.began)
	s.real += elapsed
	s.cpu.stop(elapsed)
	s.running = false
	return err
}

// measured is the count so far. With live, it includes the stretch since the last start.
func (s *span) measured(live bool) (count uint64, scaled bool, err error) {
	totals := s.totals
	if live && s.running && s.meter != nil {
		if s.after, err = s.meter.Read(s.after[:0]); err != nil {
			return 0, false, err
		}
		totals = meter.Accumulate(slices.Clone(totals), s.before, s.after)
	}
	return meter.Total(totals)
}

func (s *span) releaseMeter() {
	if s.meter != nil {
		s.meter.release()
		s.meter = nil
	}
}
