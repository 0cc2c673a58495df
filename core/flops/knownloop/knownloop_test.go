package knownloop

import (
	"errors"
	"testing"

	"rankwise/core/flops/meter"
)

func TestLoopsDoWhatTheyClaim(t *testing.T) {
	loops := All()
	if len(loops) < 4 {
		t.Fatalf("only %d loops", len(loops))
	}
	for _, loop := range loops {
		// Each lane has had 1 added, after a multiplication, in every round.
		if additions := loop.Run(Rounds); 2*additions != float64(Rounds*loop.FlopsPerRound) {
			t.Errorf("%s made %v additions", loop.Name, additions)
		}
	}
}

// simulation is a counter that sees the real loops through a distortion.
type simulation struct {
	sample meter.Sample
	runs   int
}

func (s *simulation) Thread() (meter.Meter, error)  { return s, nil }
func (s *simulation) Process() (meter.Meter, error) { return s, nil }
func (s *simulation) Close()                        {}
func (s *simulation) Read(samples []meter.Sample) ([]meter.Sample, error) {
	return append(samples, s.sample), nil
}

func (s *simulation) check(distort func(loop Loop) (factor float64, hasTurn bool)) error {
	s.sample.Weight = 1
	loops := All()
	for i, loop := range loops {
		loops[i].Run = func(rounds int) float64 {
			s.runs++
			s.sample.Enabled++
			if factor, hasTurn := distort(loop); hasTurn {
				s.sample.Running++
				s.sample.Value += int64(factor * float64(rounds*loop.FlopsPerRound))
			}
			return 0
		}
	}
	return Check(s, loops)
}

func TestCheckAllowsFivePercent(t *testing.T) {
	for factor, passes := range map[float64]bool{1: true, 0.96: true, 1.04: true, 0.94: false, 1.06: false, 0.5: false, 0: false} {
		err := new(simulation).check(func(Loop) (float64, bool) { return factor, true })
		if (err == nil) != passes || errors.Is(err, ErrMiscount) == passes {
			t.Errorf("factor %v: %v", factor, err)
		}
	}
}

func TestCheckCatchesACounterThatIsWrongForOneWidth(t *testing.T) {
	for _, wrong := range All() {
		err := new(simulation).check(func(loop Loop) (float64, bool) {
			if loop.Name == wrong.Name {
				return 0.5, true
			}
			return 1, true
		})
		if !errors.Is(err, ErrMiscount) {
			t.Errorf("%s: %v", wrong.Name, err)
		}
	}
}

func TestCheckWaitsForACounterThatTakesTurns(t *testing.T) {
	var s simulation
	if err := s.check(func(Loop) (float64, bool) { return 1, s.runs/50%2 == 1 }); err != nil {
		t.Error(err)
	}
	if err := new(simulation).check(func(Loop) (float64, bool) { return 1, false }); err != meter.ErrNeverRan {
		t.Errorf("a counter that never runs: %v", err)
	}
}
