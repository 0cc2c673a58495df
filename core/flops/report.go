package flops

import (
	"fmt"
	"math"
	"slices"

	"rankwise/core/fault"
	"rankwise/core/group"
)

// Figures are the five columns of a report. A figure that is unavailable is nil.
type Figures struct {
	Real      float64  `json:"real"`        // seconds that passed
	Proc      float64  `json:"proc"`        // CPU seconds of the busiest thread
	MFlops    *float64 `json:"mflops"`      // millions for each CPU second, summed over threads
	GFlop     *float64 `json:"gflop"`       // the count, in units of 1e9
	GFlopPerS *float64 `json:"gflop_per_s"` // GFlop / Real
}

// A Report is the same on every rank.
type Report struct {
	Sum Figures `json:"sum"`
	Max Figures `json:"max"`
	Min Figures `json:"min"`
	// Ranks holds each rank's own figures. Threads that share a counter appear once, as the first of them.
	Ranks       []RankFigures `json:"ranks"`
	SlowestRank int           `json:"slowest_rank"`
	Source      string        `json:"source,omitempty"` // Perf, PAPI, Declared, Traced, or empty if there is no count
	Event       string        `json:"event,omitempty"`  // what was measured, if not flops
	Reason      string        `json:"reason,omitempty"` // why there is no measured count
	Scaled      bool          `json:"scaled"`
	// DeclaredGFlop is the sum of what the ranks declared, if all did. Beside another count it is for comparison.
	DeclaredGFlop *float64 `json:"declared_gflop"`
	// Coverage is the share of all ranks' CPU time that was spent in counted calls, if the count is traced.
	Coverage *float64 `json:"coverage"`

	trace          Trace
	untraced       []string
	someUndeclared string // which ranks' declarations were passed over, and why
}

// RankFigures are the figures of one rank.
type RankFigures struct {
	Rank int `json:"rank"`
	Figures
}

// Report is collective. Every thread must have stopped.
func (c *Counter) Report(g *group.Group) (Report, error) {
	call := group.Call{Name: "report"}
	// Ranks that are threads may share this counter, and the others have only stopped it for sure once they are here.
	holders, err := group.ShareValue(g, call, nil, holder{
		Serial:          c.serial,
		MeasuresProcess: !c.perThread && (c.quantity.source != nil || c.quantity.backend == TraceBackend),
		TracesProcess:   !c.perThread && c.traces,
	})
	if err != nil {
		return Report{}, err
	}
	first := g.Rank() - g.Rank()%g.Threads()
	own, err := c.contribution(holders[first:first+g.Threads()], g.Rank()-first)
	tallies, err := group.ShareValue(g, call, err, own)
	if err != nil {
		return Report{}, err
	}
	return summarise(tallies), nil
}

// A holder describes the counter that a rank reports.
type holder struct {
	Serial          uint64
	MeasuresProcess bool
	TracesProcess   bool
}

// contribution is the tally of the rank that is process[self], or nil if another thread of the process brings it.
func (c *Counter) contribution(process []holder, self int) (*tally, error) {
	c.lock.Lock()
	defer c.lock.Unlock()
	if c.running > 0 {
		return nil, fault.New(fault.Runtime, "not all threads have been stopped: the counter is still running on %d of them; "+
			"call stop() on each thread that called start(), or leave the with block, before report()", c.running)
	}
	own := process[self]
	if own.MeasuresProcess && slices.ContainsFunc(process, func(h holder) bool { return h.MeasuresProcess && h != own }) {
		return nil, fault.New(fault.Value, "%s", countedTwice)
	}
	if self != slices.Index(process, own) {
		return nil, nil
	}
	t := c.tally()
	// No error here: the program did not ask for a trace, and its times and declared counts are sound.
	if t.Traced != nil && own.TracesProcess && slices.ContainsFunc(process, func(h holder) bool { return h.TracesProcess && h != own }) {
		t.Traced, t.Reason = nil, t.Reason+"; nor is the trace used: "+countedTwice
	}
	return &t, nil
}

const countedTwice = "several threads of one process each report a counter of that whole process, " +
	`which would count its work more than once: share one counter, or use scope="thread"`

// summarise makes the report from each rank's tally; that of rank 0 is not nil.
func summarise(tallies []*tally) Report {
	var report Report
	report.chooseSource(tallies)
	for rank, t := range tallies {
		if t == nil {
			continue
		}
		figures := t.figures(report.Source)
		report.Ranks = append(report.Ranks, RankFigures{rank, figures})
		if rank == 0 {
			report.Sum, report.Max, report.Min, report.DeclaredGFlop = figures, figures, figures, t.figures(Declared).GFlop
			continue
		}
		if figures.Real > report.Max.Real {
			report.SlowestRank = rank
		}
		report.Sum = report.Sum.with(figures, plus)
		report.Max = report.Max.with(figures, math.Max)
		report.Min = report.Min.with(figures, math.Min)
		report.DeclaredGFlop = combine(report.DeclaredGFlop, t.figures(Declared).GFlop, plus)
	}
	return report
}

// chooseSource picks the one kind of count that every rank has: the same measurement, or else declarations, or else
// traces.
func (r *Report) chooseSource(tallies []*tally) {
	first := tallies[0]
	find := func(match func(*tally) bool) int {
		return slices.IndexFunc(tallies, func(t *tally) bool { return t != nil && match(t) })
	}
	measuring := find(func(t *tally) bool { return t.Measured != nil })
	lacking := find(func(t *tally) bool { return t.Measured == nil })
	different := find(func(t *tally) bool { return t.Backend != first.Backend || t.Event != first.Event })
	switch {
	case measuring < 0:
		r.Reason = first.Reason
	case lacking >= 0:
		r.Reason = fmt.Sprintf("the ranks' sources differ: rank %d measured %s, but on rank %d %s",
			measuring, tallies[measuring].subject(), lacking, tallies[lacking].Reason)
	case different >= 0:
		r.Reason = fmt.Sprintf("the ranks' sources differ: rank 0 measured %s, but rank %d measured %s; "+
			"give every rank the same backend and event", first.subject(), different, tallies[different].subject())
	default:
		r.Source, r.Event = first.Backend, first.Event
		r.Scaled = find(func(t *tally) bool { return t.Scaled }) >= 0
		return
	}

	declaring := find(func(t *tally) bool { return t.Declared != nil })
	silent := find(func(t *tally) bool { return t.Declared == nil })
	if declaring >= 0 && silent >= 0 {
		r.someUndeclared = fmt.Sprintf("rank %d declared flops and rank %d did not; call add(0) on a rank without work",
			declaring, silent)
	}
	allTrace := find(func(t *tally) bool { return t.Traced == nil }) < 0
	switch {
	case allTrace && (silent >= 0 || find((*tally).prefersTrace) >= 0):
		r.useTraces(tallies)
	case silent < 0:
		r.Source = Declared
	case declaring >= 0:
		r.Reason += ". The declared counts differ too: " + r.someUndeclared
	default:
		r.Reason += ". Work of known size can be declared with add(flops)"
	}
}

func (r *Report) useTraces(tallies []*tally) {
	for _, t := range tallies {
		if t != nil {
			r.trace = r.trace.plus(t.Trace)
			r.untraced = slices.Compact(slices.Sorted(slices.Values(append(r.untraced, t.Untraced...))))
		}
	}
	r.Source, r.Coverage = Traced, new(r.trace.coverage())
}

func (t *tally) subject() string {
	if t.Event == "" {
		return "flops with " + t.Backend
	}
	return t.Event + " with " + t.Backend
}

func (t *tally) figures(source string) Figures {
	figures := Figures{Real: t.Real, Proc: t.Proc}
	counted := t.Measured
	switch source {
	case Declared:
		counted = t.Declared
	case Traced:
		counted = t.Traced
	}
	if source == "" || counted == nil {
		return figures
	}
	figures.GFlop = new(float64(counted.Count) / 1e9)
	figures.GFlopPerS = rate(*figures.GFlop, t.Real)
	if counted.PerCPUSecond != nil {
		figures.MFlops = new(*counted.PerCPUSecond / 1e6)
	}
	return figures
}

// with combines two sets of figures column by column.
func (f Figures) with(g Figures, op func(a, b float64) float64) Figures {
	return Figures{
		Real:      op(f.Real, g.Real),
		Proc:      op(f.Proc, g.Proc),
		MFlops:    combine(f.MFlops, g.MFlops, op),
		GFlop:     combine(f.GFlop, g.GFlop, op),
		GFlopPerS: combine(f.GFlopPerS, g.GFlopPerS, op),
	}
}
