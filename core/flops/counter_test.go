package flops

import (
	"errors"
	"math"
	"os"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"rankwise/core/fault"
	"rankwise/core/flops/knownloop"
	"rankwise/core/flops/meter"
	"rankwise/core/flops/meter/metertest"
	"rankwise/core/flops/perf"
)

// faultCounter counts page faults, and keeps the test on one thread.
func faultCounter(t *testing.T, scope string) *Counter {
	t.Helper()
	runtime.LockOSThread()
	t.Cleanup(runtime.UnlockOSThread)
	c, err := New(Options{Scope: scope, Event: "page-faults"})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(c.Close)
	if errors.Is(c.problem, perf.ErrNoAccess) {
		t.Skip(c.problem)
	}
	return c
}

// blindCounter is a counter on a machine that can measure nothing.
func blindCounter(scope string) *Counter {
	return newCounter(scope, quantity{}, errors.New("there is no PMU"))
}

func wantCount(t *testing.T, c *Counter, want int) {
	t.Helper()
	reading := c.Reading()
	if reading.Source != Perf {
		t.Fatalf("got %+v", reading)
	}
	metertest.WantAbout(t, *reading.Count, want)
}

// newerThread is an OS thread that was not among the known ones; the runtime hands out its idle threads first.
func newerThread(t *testing.T, known []int) metertest.Thread {
	for {
		thread, id := metertest.NewThread(t), 0
		if thread.Do(func() { id = unix.Gettid() }); !slices.Contains(known, id) {
			return thread
		}
	}
}

func TestWhichThreadsEachScopeCounts(t *testing.T) {
	for scope, want := range map[string]int{ProcessScope: 4500, ThreadScope: 1000} {
		t.Run(scope, func(t *testing.T) {
			older := metertest.NewThread(t)
			c := faultCounter(t, scope)
			known, _ := meter.Threads(nil)
			newer := newerThread(t, known)
			c.Start()
			metertest.Touch(t, 1000)
			older.Do(func() { metertest.Touch(t, 3000) })
			newer.Do(func() { metertest.Touch(t, 500) })
			c.Stop()
			wantCount(t, c, want)
		})
	}
}

func TestStartsAddUpAndRepeatsDoNothing(t *testing.T) {
	for _, scope := range []string{ProcessScope, ThreadScope} {
		c := faultCounter(t, scope)
		c.Stop()
		c.Start()
		metertest.Touch(t, 1000)
		c.Start()
		wantCount(t, c, 1000)
		c.Stop()
		metertest.Touch(t, 5000)
		c.Stop()
		c.Start()
		metertest.Touch(t, 2000)
		c.Stop()
		wantCount(t, c, 3000)
	}
}

func TestOverlappingThreadsAreCountedOnce(t *testing.T) {
	for _, scope := range []string{ProcessScope, ThreadScope} {
		c, other := faultCounter(t, scope), metertest.NewThread(t)
		c.Start()
		other.Do(c.Start)
		metertest.Touch(t, 1000)
		c.Stop()
		other.Do(func() { metertest.Touch(t, 2000) })
		other.Do(c.Stop)
		wantCount(t, c, 3000)
	}
}

func TestAnotherThreadMayStopTheProcess(t *testing.T) {
	c := faultCounter(t, ProcessScope)
	c.Start()
	metertest.Touch(t, 1000)
	metertest.NewThread(t).Do(c.Stop)
	metertest.Touch(t, 1000)
	wantCount(t, c, 1000)
}

func openFiles(t *testing.T) int {
	files, err := os.ReadDir("/proc/self/fd")
	if err != nil {
		t.Fatal(err)
	}
	return len(files)
}

func TestNestedCountersShareAMeter(t *testing.T) {
	outer := faultCounter(t, ProcessScope)
	files := openFiles(t)
	inner := faultCounter(t, ProcessScope)
	if openFiles(t) != files {
		t.Error("the second counter opened files of its own")
	}
	outer.Start()
	inner.Start()
	metertest.Touch(t, 1000)
	wantCount(t, inner, 1000)
	inner.Close()
	metertest.Touch(t, 1000)
	wantCount(t, outer, 2000)
	if outer.Close(); openFiles(t) >= files {
		t.Error("closing both counters closed no file")
	}
}

func TestEndedThreadsKeepTheirCountButNoFile(t *testing.T) {
	c := faultCounter(t, ThreadScope)
	files := openFiles(t)
	for range 30 {
		t.Run("thread", func(t *testing.T) {
			metertest.NewThread(t).Do(func() {
				c.Start()
				metertest.Touch(t, 100)
				c.Stop()
			})
		})
		time.Sleep(time.Millisecond)
	}
	wantCount(t, c, 3000)
	if leaked := openFiles(t) - files; leaked > 15 {
		t.Errorf("%d files are still open", leaked)
	}
}

func spin(cpu time.Duration) {
	var clock threadClock
	for clock.used < cpu {
		clock.start()
		knownloop.All()[0].Run(knownloop.Rounds)
		clock.stop(0)
	}
}

func TestProcIsThatOfTheBusiestThread(t *testing.T) {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	for _, scope := range []string{ProcessScope, ThreadScope} {
		c, other := blindCounter(scope), metertest.NewThread(t)
		other.Do(func() { spin(30 * time.Millisecond) })
		c.Start()
		spin(30 * time.Millisecond)
		other.Do(func() {
			c.Start()
			spin(50 * time.Millisecond)
			c.Stop()
		})
		c.Stop()
		if got := c.tally(); got.Proc < 0.05 || got.Proc >= 0.08 || got.Real < 0.08 {
			t.Errorf("%s: %+v", scope, got)
		}
	}
}

func TestDeclaredFlopsStayApartFromMeasuredOnes(t *testing.T) {
	blind := blindCounter(ProcessScope)
	if got := blind.Reading(); got != (Reading{Reason: "there is no PMU"}) {
		t.Errorf("got %+v", got)
	}
	measuring := faultCounter(t, ProcessScope)
	measuring.Start()
	metertest.Touch(t, 1000)
	if err := errors.Join(measuring.Add(1e9), blind.Add(math.MaxUint64-1), blind.Add(1)); err != nil {
		t.Fatal(err)
	}
	wantCount(t, measuring, 1000)
	if err := blind.Add(1); !fault.Is(err, fault.Overflow) {
		t.Errorf("got %v", err)
	}
	if got := blind.Reading(); got.Source != Declared || *got.Count != math.MaxUint64 || got.Reason == "" {
		t.Errorf("got %+v", got)
	}
}

// The check runs on real counters here, with a loop whose "flops" are page faults.
func TestOnlyACorrectCandidateIsChosen(t *testing.T) {
	faultCounter(t, ThreadScope)
	faults := func(weight uint64) meter.Source {
		return perf.Events{{Type: unix.PERF_TYPE_SOFTWARE, Config: unix.PERF_COUNT_SW_PAGE_FAULTS, Weight: weight}}
	}
	const weight = 64
	loops := []knownloop.Loop{{Name: "faults", FlopsPerRound: 1, Run: func(rounds int) float64 {
		metertest.Touch(t, rounds/weight)
		return 0
	}}}
	missing := perf.Events{{Type: unix.PERF_TYPE_SOFTWARE, Config: 1 << 20}}
	chosen, err := firstCorrect([]meter.Source{missing, faults(weight / 2), faults(weight)}, loops)
	if err != nil || chosen.(perf.Events)[0].Weight != weight {
		t.Errorf("chose %v, %v", chosen, err)
	}
	if _, err := firstCorrect([]meter.Source{missing, faults(1), missing}, knownloop.All()); !errors.Is(err, knownloop.ErrMiscount) {
		t.Errorf("page faults for flops: %v", err)
	}
}

func TestOptionsThatAreWrongEverywhere(t *testing.T) {
	for want, options := range map[string]Options{
		"scope must be":   {Scope: "node"},
		"backend must be": {Scope: ThreadScope, Backend: "likwid"},
		"page-faults":     {Scope: ThreadScope, Event: "pagefaults"},
		"unknown event":   {Scope: ThreadScope, Event: "PAPI_TOT_CYC", Backend: Perf},
	} {
		if _, err := New(options); !fault.Is(err, fault.Value) || !strings.Contains(err.Error(), want) {
			t.Errorf("%+v: %v", options, err)
		}
	}
}
