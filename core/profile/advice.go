package profile

import (
	"fmt"
	"time"
)

// notableWaiting is the share of all ranks' time from which an imbalance matters more than the longest row.
const notableWaiting = 0.05

// advice says what to look at first: the row and rank that cause the most waiting, or else the longest row.
func (s *summary) advice() string {
	allTime := time.Duration(s.Ranks) * s.Rows[0].TimeMax
	if allTime == 0 {
		return "Nothing was recorded: run the program inside `with profile:`."
	}
	share := func(part time.Duration) float64 { return min(float64(part)/float64(allTime), 1) }

	worst, longest := 0, 0
	for i := range s.Rows {
		caused, most := s.waitingCausedBy(i), s.waitingCausedBy(worst)
		if caused > most || caused == most && s.excess(i) > s.excess(worst) {
			worst = i
		}
		if s.timeIn(i) > s.timeIn(longest) {
			longest = i
		}
	}
	if caused := s.waitingCausedBy(worst); share(caused) >= notableWaiting {
		row := s.Rows[worst]
		others := (row.OwnSum - row.OwnMost.Time) / time.Duration(s.Ranks-1)
		return fmt.Sprintf("Look first at %s: rank %d is busy there for %s s against a mean of %s s elsewhere, "+
			"which causes %s s of waiting (%.0f%% of all ranks' time).", s.describe(worst), row.OwnMost.Rank,
			significant(row.OwnMost.Time.Seconds()), significant(others.Seconds()), significant(caused.Seconds()), 100*share(caused))
	}
	advice := fmt.Sprintf("Look first at %s: it takes %.0f%% of the time", s.describe(longest), 100*share(s.timeIn(longest)))
	if s.Ranks == 1 {
		return advice + "."
	}
	return advice + fmt.Sprintf(". It is longest on rank %d, but that causes only %s s of waiting.",
		s.Rows[longest].OwnMost.Rank, significant(s.waitingCausedBy(longest).Seconds()))
}

// timeIn is the time of all ranks in a row and in no inner one.
func (s *summary) timeIn(index int) time.Duration {
	row := s.Rows[index]
	if row.Key.IsCall {
		return row.OwnSum + row.Counts.Wait
	}
	return row.OwnSum
}

// excess is how long the others would wait for the rank that is busiest in a row, if they had nothing else to do.
func (s *summary) excess(index int) time.Duration {
	return time.Duration(s.Ranks)*s.Rows[index].OwnMost.Time - s.Rows[index].OwnSum
}

// waitingCausedBy is the excess, as far as the others really waited: they may have had other work meanwhile. A rank
// whose profile ended sooner counts as having waited for the rest.
func (s *summary) waitingCausedBy(index int) time.Duration {
	slow := s.Rows[index].OwnMost
	waited := s.Rows[0].Counts.Wait - slow.Waited
	finishedSooner := time.Duration(s.Ranks)*slow.Total - s.TimeSum
	return min(s.excess(index), waited+max(finishedSooner, 0))
}

func (s *summary) describe(index int) string {
	switch {
	case index == 0:
		return "the code outside regions and calls"
	case s.Rows[index].Key.IsCall:
		return `the call "` + printable(s.path(index)) + `"`
	}
	return `region "` + printable(s.path(index)) + `"`
}
