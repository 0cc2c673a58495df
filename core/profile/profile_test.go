package profile

import (
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/goccy/go-json"

	"rankwise/core/group"
	"rankwise/core/group/grouptest"
)

// A script plays one thread of a rank, on a clock of its own that counts milliseconds.
type script struct {
	*Profile
	id    Thread
	now   time.Duration
	flops Flops
}

func newScript() *script {
	s := &script{Profile: New(nil), id: 1}
	s.Start(0)
	return s
}

func (s *script) work(ms int) { s.now += time.Duration(ms) * time.Millisecond }

func (s *script) region(name string, body func()) {
	s.Enter(s.id, name, s.now, s.flops)
	body()
	s.Leave(s.id, name, s.now, s.flops)
}

func (s *script) busy(name string, ms int) { s.region(name, func() { s.work(ms) }) }

func (s *script) call(name string, busy, waiting int) {
	start := s.now
	s.work(busy + waiting)
	counts := group.Counts{Messages: 2, Bytes: 1500, Wait: time.Duration(waiting) * time.Millisecond}
	s.Record(s.id, &Call{Name: name, Continues: name == "", Start: start, End: s.now, Counts: counts})
}

func (s *script) stop() { s.Stop(s.now, func(Thread) Flops { return s.flops }) }

// reportOf runs a program on each rank, and checks that all get the same report.
func reportOf(t *testing.T, ranks int, program func(s *script, rank int)) Report {
	t.Helper()
	reports := make([]Report, ranks)
	grouptest.Run(t, ranks, func(g *group.Group) (err error) {
		s := newScript()
		program(s, g.Rank())
		s.stop()
		reports[g.Rank()], err = s.Report(g, s.id)
		return err
	})
	for rank := range reports {
		if !reflect.DeepEqual(reports[rank], reports[0]) {
			t.Errorf("rank %d got\n%s\nand rank 0\n%s", rank, reports[rank], reports[0])
		}
	}
	return reports[0]
}

func pick(condition bool, yes, no int) int {
	if condition {
		return yes
	}
	return no
}

func paths(r Report) (all []string) {
	for _, row := range r.Rows {
		all = append(all, row.Path)
	}
	return all
}

func TestTheTable(t *testing.T) {
	got := reportOf(t, 3, func(s *script, rank int) {
		for range 2 {
			s.region("step", func() {
				s.busy("solve", pick(rank == 1, 500, 100))
				s.call("allreduce", 1, pick(rank == 1, 0, 400))
			})
		}
		if rank == 2 {
			s.busy("plot", 30)
		}
	}).String()
	want := `Profile of 3 ranks
region or call  calls   max s  min s  slowest  wait s  messages     sent  file  GFLOP
step                2    1.00   1.00        1    1.60        12  9.00 kB     0      -
  solve             2    1.00  0.200        1       0         0        0     0      -
  allreduce()       2   0.802  0.00200        0    1.60        12  9.00 kB     0      -
plot                1  0.0300      0        2       0         0        0     0      -
total                    1.03   1.00        1    1.60        12  9.00 kB     0      -
From wait on, figures are sums over ranks. Flops are not traced.
Look first at region "step/solve": rank 1 is busy there for 1.00 s against a mean of 0.200 s elsewhere, which causes 1.60 s of waiting (52% of all ranks' time).`
	if !reflect.DeepEqual(strings.Fields(got), strings.Fields(want)) {
		t.Errorf("got\n%s\nwant\n%s", got, want)
	}
	if lines := strings.Split(got, "\n"); len(lines[1]) != len(lines[4]) || !strings.HasPrefix(lines[3], "  solve") {
		t.Errorf("the columns are not aligned:\n%s", got)
	}
}

func TestAdvice(t *testing.T) {
	for want, program := range map[string]func(s *script, rank int){
		// No call follows, so nobody waits inside the profile.
		`region "solve": rank 4 is busy there for 0.300 s against a mean of 0.100 s elsewhere, which causes 1.20 s`: func(s *script, rank int) {
			s.busy("read", 1000)
			s.busy("solve", pick(rank == 4, 300, 100))
		},
		// Rank 0 alone has the longest region, but is done long before rank 3.
		`region "compute": rank 3 `: func(s *script, rank int) {
			if rank == 0 {
				s.busy("write", 1000)
			} else {
				s.busy("compute", pick(rank == 3, 1200, 1000))
			}
			s.call("barrier", 0, pick(rank == 3, 0, 200))
		},
		`the call "save/put_var": rank 0 `: func(s *script, rank int) {
			s.region("save", func() { s.call("put_var", pick(rank == 0, 100, 0), pick(rank == 0, 0, 100)) })
		},
		`the code outside regions and calls: rank 6 `: func(s *script, rank int) {
			s.work(pick(rank == 6, 100, 0))
			s.region("sum", func() { s.call("allreduce", 1, pick(rank == 6, 0, 100)) })
		},
		`region "b": it takes 75% of the time. It is longest on rank 2, but that causes only 0.00600 s`: func(s *script, rank int) {
			s.busy("a", 100)
			s.busy("b", pick(rank == 2, 301, 300))
		},
		"Nothing was recorded": func(*script, int) {},
	} {
		if got := reportOf(t, 7, program).Advice; !strings.Contains(got, want) {
			t.Errorf("got %s\nwant %s", got, want)
		}
	}
}

func TestNamesThatCollideOrBreakLines(t *testing.T) {
	report := reportOf(t, 2, func(s *script, _ int) {
		s.call("bcast", 1, 0)
		s.busy("bcast", 1)
		s.region("a", func() { s.busy("b", 1) })
		s.busy("a/b", 1)
		s.busy("x\n\x1b[2Jé", 50)
	})
	if want := []string{"bcast (2)", "bcast", "a", "a/b", "a/b (2)", "x\n\x1b[2Jé"}; !reflect.DeepEqual(paths(report), want) {
		t.Errorf("got %q", paths(report))
	}
	if text := report.String(); strings.Count(text, `x\n\x1b[2Jé`) != 2 || strings.Contains(text, "\x1b") {
		t.Error(text)
	}
}

func TestRegionsLeftInAnyOrderOrNotAtAll(t *testing.T) {
	report := reportOf(t, 1, func(s *script, _ int) {
		s.Enter(s.id, "a", s.now, Flops{})
		s.work(1000)
		s.Enter(s.id, "b", s.now, Flops{})
		s.Leave(s.id, "never entered", s.now, Flops{})
		s.work(2000)
		s.Leave(s.id, "a", s.now, Flops{})
		s.work(4000)
		s.Update(s.now, func(Thread) Flops { return Flops{} })
		s.work(8000)
	})
	if a, b := report.Rows[0], report.Rows[1]; a.SecondsMax != 3 || b.SecondsMax != 14 || b.Calls != 1 || report.Total.SecondsMax != 15 {
		t.Error(report)
	}
}

func TestAStepWithoutANameJoinsTheCallBefore(t *testing.T) {
	rows := reportOf(t, 1, func(s *script, _ int) {
		s.call("gather", 1000, 0)
		s.call("", 2000, 0)
	}).Rows
	if len(rows) != 1 || rows[0].Calls != 1 || rows[0].SecondsMax != 3 || rows[0].Messages != 4 {
		t.Errorf("got %+v", rows)
	}
}

func TestMemoryIsBounded(t *testing.T) {
	const steps = 300_000
	s := newScript()
	for step := range steps {
		s.region(fmt.Sprint("step ", step), func() { s.call("allreduce", 0, pick(step == steps-9, 5000, 1)) })
	}
	var recurse func(depth int)
	recurse = func(depth int) {
		if depth > 0 {
			s.region("tree", func() { recurse(depth - 1) })
		}
	}
	recurse(5000)
	s.stop()
	report, _ := s.Report(group.Alone(), s.id)
	rest := report.Rows[2*maxRegions+1]
	if len(report.Rows) > 2*maxRegions+maxDepth+2 || rest.Path != overflow+"/allreduce" || rest.Calls != steps-maxRegions {
		t.Errorf("%d rows, and %+v", len(report.Rows), rest)
	}
	events := s.timeline.events
	if stall := events[len(events)-1]; len(events) > maxEvents || stall.duration != 5*time.Second || events[0].start != 0 {
		t.Errorf("%d events, the last %+v", len(events), stall)
	}
	if kept := int64(len(events)) + s.timeline.dropped; kept != 2*steps+maxDepth {
		t.Errorf("%d events are kept or counted as dropped", kept)
	}
}

func TestTheTraceHasEveryRankOnOneClock(t *testing.T) {
	const name = `"</script>\` + "\n"
	path := filepath.Join(t.TempDir(), "trace.json")
	grouptest.Run(t, 5, func(g *group.Group) error {
		s := newScript()
		s.work(1000 * g.Rank())
		s.region(name, func() { s.call("bcast", 1, 2) })
		return s.WriteTrace(g, s.id, path)
	})
	var file struct {
		TraceEvents []struct {
			Ph, Name, Cat string
			Pid           int
			Ts, Dur       float64
		}
	}
	text, _ := os.ReadFile(path)
	if err := json.Unmarshal(text, &file); err != nil {
		t.Fatal(err)
	}
	regions := 0
	for _, e := range file.TraceEvents {
		if e.Cat == "region" {
			regions++
			if second := int(e.Ts/1e6 + 0.5); e.Name != name || e.Dur != 3000 || second != e.Pid {
				t.Errorf("got %+v", e)
			}
		}
	}
	if regions != 5 {
		t.Errorf("%d regions in %s", regions, text)
	}
}
