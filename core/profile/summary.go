package profile

import (
	"time"

	"rankwise/core/group"
)

// A summary is the profile of some consecutive ranks. Its size depends on their rows, and not on their number.
type summary struct {
	Ranks   int
	Rows    []summaryRow  // the whole profile first, and each row after its parent
	TimeSum time.Duration // of the ranks' whole profiles

	HasFlops     bool
	Covered, CPU time.Duration

	index map[rowKey]int
}

type rowKey struct {
	Parent int
	Name   string
	IsCall bool
}

type summaryRow struct {
	Key rowKey
	// Ranks is how many have the row.
	Ranks            int
	Calls            int64
	TimeMax, TimeMin time.Duration
	Counts           group.Counts
	Flops            uint64
	// Busiest spent the most time in the row without waiting.
	Busiest leader
	// A row's own time is that in which it neither waited nor was in an inner row.
	OwnSum  time.Duration
	OwnMost leader
}

// A leader is the rank with the most of some time, and what is needed to tell how much that held the others up.
type leader struct {
	Rank          int
	Time          time.Duration
	Waited, Total time.Duration // in the rank's whole profile
}

func (a leader) or(b leader) leader {
	if b.Time > a.Time {
		return b
	}
	return a
}

// row returns the index of the row with a key, and whether it had to be added.
func (s *summary) row(key rowKey) (index int, isNew bool) {
	if s.index == nil {
		s.index = map[rowKey]int{}
		for i, row := range s.Rows {
			s.index[row.Key] = i
		}
	}
	index, exists := s.index[key]
	if !exists {
		index = len(s.Rows)
		s.index[key], s.Rows = index, append(s.Rows, summaryRow{Key: key})
	}
	return index, !exists
}

// summarise gives one rank's summary. Its threads' rows of the same name are added up.
func (p *Profile) summarise(g *group.Group, caller Thread) summary {
	p.lock.Lock()
	defer p.lock.Unlock()
	s := summary{Ranks: 1, TimeSum: p.elapsed, Rows: []summaryRow{{Key: rowKey{Parent: -1}, Calls: 1, TimeMax: p.elapsed}}}
	for _, t := range p.threadsOf(g, caller) {
		s.addChildren(0, t.root)
	}
	if p.flops != nil {
		flops, covered, cpu, ok := p.flops.Total()
		if s.HasFlops = ok; g.Rank()%g.Threads() == 0 {
			s.Rows[0].Flops, s.Covered, s.CPU = flops, covered, cpu
		}
	}

	inner := make([]time.Duration, len(s.Rows))
	for i := len(s.Rows) - 1; i > 0; i-- {
		row := &s.Rows[i]
		inner[row.Key.Parent] += row.TimeMax
		s.Rows[row.Key.Parent].Counts = plus(s.Rows[row.Key.Parent].Counts, row.Counts)
	}
	thisRank := func(t time.Duration) leader { return leader{g.Rank(), max(t, 0), s.Rows[0].Counts.Wait, p.elapsed} }
	for i := range s.Rows {
		row := &s.Rows[i]
		row.Ranks, row.TimeMin, row.Busiest = 1, row.TimeMax, thisRank(row.TimeMax-row.Counts.Wait)
		if row.OwnMost = row.Busiest; !row.Key.IsCall {
			row.OwnMost = thisRank(row.TimeMax - inner[i])
		}
		row.OwnSum = row.OwnMost.Time
	}
	return s
}

func (s *summary) addChildren(parent int, n *node) {
	for _, child := range n.children {
		index, _ := s.row(rowKey{parent, child.name, child.isCall})
		row := &s.Rows[index]
		row.Calls += child.count
		row.TimeMax += child.time
		row.Flops += child.flops
		row.Counts = plus(row.Counts, child.counts)
		s.addChildren(index, child)
	}
}

// merge joins the summaries of two neighbouring runs of ranks, whose rows may differ.
func merge(s, higher summary) (summary, error) {
	s.Ranks += higher.Ranks
	s.TimeSum += higher.TimeSum
	s.HasFlops = s.HasFlops && higher.HasFlops
	s.Covered, s.CPU = s.Covered+higher.Covered, s.CPU+higher.CPU
	places := make([]int, len(higher.Rows))
	for i, theirs := range higher.Rows {
		if i > 0 {
			theirs.Key.Parent = places[theirs.Key.Parent]
		}
		index, isNew := s.row(theirs.Key)
		places[i] = index
		row := &s.Rows[index]
		if isNew {
			*row = theirs
			continue
		}
		row.Ranks += theirs.Ranks
		row.Calls = max(row.Calls, theirs.Calls)
		row.TimeMax, row.TimeMin = max(row.TimeMax, theirs.TimeMax), min(row.TimeMin, theirs.TimeMin)
		row.Counts = plus(row.Counts, theirs.Counts)
		row.Flops += theirs.Flops
		row.Busiest, row.OwnMost = row.Busiest.or(theirs.Busiest), row.OwnMost.or(theirs.OwnMost)
		row.OwnSum += theirs.OwnSum
	}
	return s, nil
}

// path joins the names from the outermost region to a row.
func (s *summary) path(index int) string {
	key := s.Rows[index].Key
	if key.Parent <= 0 {
		return key.Name
	}
	return s.path(key.Parent) + "/" + key.Name
}
