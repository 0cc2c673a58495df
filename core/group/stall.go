package group

import (
	"fmt"
	"slices"
	"sync/atomic"
	"time"
)

// A rank that has waited long asks who else is waiting, and reports the rest.
// Those that answer leave the report to it. Nothing else about the wait changes.

var stallTime atomic.Int64

func init() { SetStallTime(2 * time.Minute) }

// SetStallTime sets how long a wait lasts before it is first reported; 0 is for ever.
func SetStallTime(d time.Duration) { stallTime.Store(int64(d)) }

// A stall is one wait's progress towards its next report.
type stall struct {
	due     time.Duration // how long the wait will have lasted; 0 before the first
	askedAt time.Duration // on the clock; 0 unless answers are awaited
}

func (s *stall) watch(g *Group, t, waited time.Duration) {
	first := time.Duration(stallTime.Load())
	// Ranks that began to wait together then hear from the lowest before their own time is up.
	lag := min(first/4, 200*time.Millisecond) * time.Duration(g.rank) / time.Duration(g.size)
	patience := min(first/2, rollCallTime)
	for i := range g.post.notices {
		if n := &g.post.notices[i]; n.Kind == stalled && !n.answered && n.From != g.rank {
			n.answered = true
			g.post.send(notice{Kind: waiting, From: g.rank}, []int{n.From})
			if s.askedAt == 0 || n.From < g.rank {
				s.due, s.askedAt = max(s.due, waited+n.Timeout+patience), 0
			}
		}
	}
	switch {
	case first == 0:
	case s.askedAt == 0 && waited > max(s.due, first)+lag:
		s.due, s.askedAt = 2*waited, t
		g.announce(notice{Kind: stalled, Timeout: waited})
	case s.askedAt != 0 && t-s.askedAt > patience:
		present := make([]bool, g.size)
		present[g.rank] = true
		for _, n := range g.post.notices {
			present[n.From] = present[n.From] || n.Kind == waiting && n.heardAt >= s.askedAt
		}
		var absent []int
		for rank, here := range present {
			if !here {
				absent = append(absent, rank)
			}
		}
		g.caller.reportStall(s.due/2, NameAbsent(absent, g.jobRanks, "messages that are on their way"))
		s.askedAt = 0
	}
}

// NameAbsent names ranks of a group, also by their numbers in the job where those differ.
func NameAbsent(absent, jobRanks []int, ifNone string) string {
	if len(absent) == 0 {
		return ifNone
	}
	inJob := slices.Clone(absent)
	for i := 0; i < len(absent) && jobRanks != nil; i++ {
		inJob[i] = jobRanks[absent[i]]
	}
	if slices.Equal(absent, inJob) || slices.Min(inJob) < 0 {
		return nameRanks(absent)
	}
	return fmt.Sprintf("%s of its communicator (%s of the job)", nameRanks(absent), nameRanks(inJob))
}

func (c Caller) reportStall(waited time.Duration, awaited string) {
	if c.Host != nil {
		c.Host.Stalled(fmt.Sprintf("has waited %g s for %s", waited.Round(100*time.Millisecond).Seconds(), awaited))
	}
}
