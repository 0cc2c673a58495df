package flops

import (
	"errors"
	"runtime"
	"strings"
	"testing"
	"time"

	"rankwise/core/fault"
	"rankwise/core/flops/meter"
	"rankwise/core/group"
	"rankwise/core/group/grouptest"
)

// work is what one thread did.
type work struct {
	real, cpu float64
	flops     int64
}

// finished is a counter whose threads have done the given work, as measured by backend.
func finished(backend string, threads ...work) *Counter {
	c := newCounter(ThreadScope, quantity{backend: backend}, nil)
	seconds := func(s float64) time.Duration { return time.Duration(s * float64(time.Second)) }
	for i, w := range threads {
		c.spans[threadID(1<<32+i)] = &span{
			real:   seconds(w.real),
			cpu:    &threadClock{used: seconds(w.cpu)},
			totals: []meter.Sample{{Weight: 1, Value: w.flops}},
		}
	}
	return c
}

func blinded(c *Counter) *Counter {
	c.giveUpOn(errors.New("there is no PMU"))
	return c
}

func declaring(c *Counter, flops uint64) *Counter {
	_ = c.Add(flops)
	return c
}

// reportOf reports one counter on each rank, and checks that all ranks get the same.
func reportOf(t *testing.T, counters ...*Counter) Report {
	t.Helper()
	reports := make([]Report, len(counters))
	grouptest.Run(t, len(counters), func(g *group.Group) (err error) {
		reports[g.Rank()], err = counters[g.Rank()].Report(g)
		return err
	})
	for rank, report := range reports {
		if report.String() != reports[0].String() {
			t.Errorf("rank %d got\n%s\nand rank 0\n%s", rank, report, reports[0])
		}
	}
	return reports[0]
}

func wantText(t *testing.T, report Report, rows ...string) {
	t.Helper()
	want := "FlopCounter::typ:   real  proc  mflops flop  flop/real \nFlopCounter::" + strings.Join(rows, "\nFlopCounter::")
	if got := report.String(); got != want {
		t.Errorf("got\n%s\nwant\n%s", got, want)
	}
}

func TestTheFormatIsDUNEs(t *testing.T) {
	wantText(t, reportOf(t, finished(Perf, work{2, 1.9, 2e9}), finished(Perf, work{2, 1.9, 2e9})),
		"sum:  4  3.8  2105.26  4  2  ",
		"max:  2  1.9  1052.63  2  1  ",
		"min:  2  1.9  1052.63  2  1  ")
	const want = "FlopCounter::sum:  1e-05  0.0001  1.23457e+06  100000  1e+06  "
	if got := (Figures{1e-5, 1e-4, new(1234567.0), new(1e5), new(1e6)}).row("sum"); got != want {
		t.Errorf("got %q", got)
	}
}

func TestThreadsThenRanksAreAggregatedColumnByColumn(t *testing.T) {
	report := reportOf(t,
		finished(PAPI, work{2, 1, 1e9}, work{1, 0.5, 3e9}), // 2  1  1000+6000  4  2
		finished(PAPI, work{5, 4, 10e9}),                   // 5  4  2500      10  2
		finished(PAPI, work{0.5, 0.25, 2e9}))               // .5 .25 8000      2  4
	wantText(t, report, "sum:  7.5  5.25  17500  16  8  ", "max:  5  4  8000  10  4  ", "min:  0.5  0.25  2500  2  2  ")
	if report.SlowestRank != 1 || report.Source != PAPI || report.Reason != "" || len(report.Ranks) != 3 {
		t.Errorf("got %+v", report)
	}
}

func TestAnIdleRankTakesPart(t *testing.T) {
	wantText(t, reportOf(t, finished(Perf), finished(Perf, work{2, 1, 1e9})),
		"sum:  2  1  1000  1  0.5  ", "max:  2  1  1000  1  0.5  ", "min:  0  0  0  0  0  ")
}

func TestUnavailableIsNeverZero(t *testing.T) {
	const row = ":  2  1  unavailable  unavailable  unavailable  "
	wantText(t, reportOf(t, blinded(finished(Perf, work{2, 1, 0}))), "sum"+row, "max"+row, "min"+row,
		"note: counts are unavailable: there is no PMU. Work of known size can be declared with add(flops)")
	if sum := reportOf(t, declaring(blinded(finished("")), 5e9)).Sum; *sum.GFlop != 5 || sum.MFlops != nil || sum.GFlopPerS != nil {
		t.Errorf("work declared in no time gave %+v", sum)
	}
}

func TestCountsOfDifferentOriginsAreNeverAdded(t *testing.T) {
	measured := func(backend string) *Counter { return finished(backend, work{1, 1, 7e9}) }
	faults := measured(Perf)
	faults.quantity.event = "page-faults"
	scaled := measured(Perf)
	scaled.spans[1<<32].totals[0] = meter.Sample{Weight: 1, Value: 1e9, Enabled: 3, Running: 1}
	for _, c := range []struct {
		counters     []*Counter
		source, note string
		gflop        float64
	}{
		{[]*Counter{measured(Perf), measured(PAPI)}, "", "rank 0 measured flops with perf, but rank 1 measured flops with papi", 0},
		{[]*Counter{measured(Perf), faults}, "", "rank 1 measured page-faults with perf", 0},
		{[]*Counter{blinded(measured(Perf)), measured(Perf)}, "", "rank 1 measured flops with perf, but on rank 0 there is no PMU", 0},
		{[]*Counter{measured(Perf), declaring(blinded(measured(Perf)), 1e9)}, "", "rank 1 declared flops and rank 0 did not", 0},
		{[]*Counter{declaring(measured(Perf), 2e9), declaring(blinded(measured(Perf)), 1e9)}, Declared, "declared by the program", 3},
		{[]*Counter{declaring(measured(Perf), 2e9), declaring(measured(Perf), 1e9)}, Perf, "declared 3 GFLOP, which are not included", 14},
		{[]*Counter{faults}, Perf, "the counts are of page-faults, not flops", 7},
		{[]*Counter{measured(Perf), scaled}, Perf, "scaled estimates", 10},
	} {
		report := reportOf(t, c.counters...)
		gflop := report.Sum.GFlop
		if report.Source != c.source || !strings.Contains(report.String(), c.note) || report.Max.Real != 1 ||
			(gflop == nil) != (c.source == "") || gflop != nil && *gflop != c.gflop {
			t.Errorf("want %q from source %q, got %q:\n%s", c.note, c.source, report.Source, report)
		}
	}
}

func TestARunningThreadIsAnErrorOnAllRanks(t *testing.T) {
	for rank, err := range grouptest.Errors(t, 3, func(g *group.Group) error {
		c := blindCounter(ThreadScope)
		if g.Rank() == 1 {
			c.Start()
		}
		_, err := c.Report(g)
		return err
	}) {
		if !fault.Is(err, fault.Runtime) || fault.From(err).Rank != 1 || !strings.Contains(err.Error(), "still running") {
			t.Errorf("rank %d: %v", rank, err)
		}
	}
}

func TestThreadsThatShareACounterReportItOnce(t *testing.T) {
	const processes, threads = 2, 3
	for _, scope := range []string{ProcessScope, ThreadScope} {
		counters := [processes]*Counter{blindCounter(scope), blindCounter(scope)}
		grouptest.RunThreads(t, processes, threads, func(g *group.Group) error {
			runtime.LockOSThread()
			defer runtime.UnlockOSThread()
			c := counters[g.Rank()/threads]
			c.Start()
			time.Sleep(time.Duration(g.Rank()) * time.Millisecond)
			declaring(c, 1e9).Stop()
			report, err := c.Report(g)
			if err == nil && (*report.Sum.GFlop != processes*threads || report.Ranks[1].Rank != threads) {
				t.Errorf("%s: got\n%s", scope, report)
			}
			return err
		})
	}
}

func TestThreadsMayNotEachMeasureTheWholeProcess(t *testing.T) {
	counters := []*Counter{faultCounter(t, ProcessScope), faultCounter(t, ProcessScope)}
	grouptest.RunThreads(t, 1, len(counters), func(g *group.Group) error {
		if _, err := counters[g.Rank()].Report(g); !fault.Is(err, fault.Value) {
			t.Errorf("got %v", err)
		}
		return nil
	})
}
