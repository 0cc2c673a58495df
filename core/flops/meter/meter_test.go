package meter

import (
	"errors"
	"slices"
	"testing"

	"golang.org/x/sys/unix"

	"rankwise/core/flops/meter/metertest"
)

func TestTotalWeighsAndScales(t *testing.T) {
	for _, c := range []struct {
		name    string
		samples []Sample
		count   uint64
		scaled  bool
		err     error
	}{
		{"nothing", nil, 0, false, nil},
		{"exact beyond 2^53", []Sample{{Weight: 2, Value: 1<<60 + 1, Enabled: 9, Running: 9}}, 1<<61 + 2, false, nil},
		{"a sleeping thread", []Sample{{Weight: 1}, {Weight: 1, Value: 5, Enabled: 9, Running: 9}}, 5, false, nil},
		{"taking turns", []Sample{
			{Event: 0, Weight: 1, Value: 10, Enabled: 100, Running: 100},
			{Event: 1, Weight: 4, Value: 10, Enabled: 100, Running: 25},
		}, 170, true, nil},
		{"one thread missed its turn", []Sample{
			{Weight: 1, Enabled: 1}, {Weight: 1, Value: 7, Enabled: 100, Running: 100},
		}, 7, true, nil},
		{"an event missed every turn", []Sample{
			{Event: 0, Weight: 1, Value: 7, Enabled: 100, Running: 100}, {Event: 1, Weight: 8, Enabled: 100},
		}, 0, true, ErrNeverRan},
		{"scaled by the back end", []Sample{{Weight: 1, Value: 7, Prescaled: true}, {Weight: 1, Value: -2}}, 7, true, nil},
	} {
		if count, scaled, err := Total(c.samples); count != c.count || scaled != c.scaled || err != c.err {
			t.Errorf("%s: got %d, %v, %v", c.name, count, scaled, err)
		}
	}
}

func TestAccumulateLeavesOutWhatLiesBetween(t *testing.T) {
	at := func(n int64) []Sample { return []Sample{{Event: 1, Weight: 3, Value: n, Enabled: 2 * n, Running: n}} }
	if got := Accumulate(Accumulate(nil, at(10), at(15)), at(100), at(102)); !slices.Equal(got, at(7)) {
		t.Errorf("got %+v", got)
	}
}

func TestThreadCountAgreesWithTheList(t *testing.T) {
	before := ThreadCount()
	listed, err := Threads(nil)
	if after := ThreadCount(); err != nil || before < 1 || len(listed) < before || len(listed) > after {
		t.Errorf("counted %d, listed %v, counted %d: %v", before, listed, after, err)
	}
}

type opened struct{ live *int }

func (o opened) Read(samples []Sample) ([]Sample, error) { return samples, nil }
func (o opened) Close()                                  { *o.live-- }

func TestEveryThreadStartsAgainWhenAThreadIsBorn(t *testing.T) {
	live, calls, newcomer := 0, 0, 0
	var covered []int
	m, err := EveryThread(func(thread int) (Meter, error) {
		if calls++; calls == 1 {
			known, _ := Threads(nil)
			for newcomer == 0 || slices.Contains(known, newcomer) { // the runtime hands out its idle threads first
				metertest.NewThread(t).Do(func() { newcomer = unix.Gettid() })
			}
		}
		if live++; live == 1 {
			covered = nil
		}
		covered = append(covered, thread)
		return opened{&live}, nil
	})
	if err != nil || !slices.Contains(covered, newcomer) || len(m.(Joined)) != live || calls == live {
		t.Errorf("%d calls left %d meters on %v, which should include %d: %v", calls, live, covered, newcomer, err)
	}
}

func TestEveryThreadClosesAllOnFailure(t *testing.T) {
	live, refused := 0, errors.New("refused")
	_, err := EveryThread(func(int) (Meter, error) {
		if live == 2 {
			return nil, refused
		}
		live++
		return opened{&live}, nil
	})
	if err != refused || live != 0 {
		t.Errorf("%v, with %d meters left open", err, live)
	}
}
