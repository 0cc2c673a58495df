package flops

import (
	"errors"
	"fmt"
	"runtime"
	"strings"
	"sync"

	"rankwise/core/fault"
	"rankwise/core/flops/knownloop"
	"rankwise/core/flops/meter"
	"rankwise/core/flops/papi"
	"rankwise/core/flops/perf"
)

// Where a count comes from.
const (
	Perf     = "perf"
	PAPI     = "papi"
	Declared = "declared"
	Traced   = "traced"
)

// TraceBackend asks for traced counts even where flops could be measured.
const TraceBackend = "trace"

// The threads that a counter covers.
const (
	ProcessScope = "process"
	ThreadScope  = "thread"
)

// Options say what a counter counts.
type Options struct {
	Scope   string `json:"scope"`
	Backend string `json:"backend"` // Perf, PAPI, TraceBackend, or empty for the first that works
	Event   string `json:"event"`   // empty for flops
	// Where libpapi is, or may be; see papi.Load.
	PAPIDir     string `json:"papi_dir"`
	FallbackDir string `json:"fallback_dir"`
}

// validate refuses what is wrong on any machine. What only this machine cannot count is no error, so that the same
// program runs everywhere.
func (o Options) validate() error {
	if o.Scope != ProcessScope && o.Scope != ThreadScope {
		return fault.New(fault.Value, `scope must be "process" or "thread", not %q`, o.Scope)
	}
	if o.Backend != "" && o.Backend != Perf && o.Backend != PAPI && o.Backend != TraceBackend {
		return fault.New(fault.Value, `backend must be "perf", "papi" or "trace", not %q`, o.Backend)
	}
	if o.Backend == TraceBackend && o.Event != "" {
		return fault.New(fault.Value, `backend "trace" counts flops only: leave out the event %q, or the backend`, o.Event)
	}
	if _, known := perf.Named(o.Event); o.Event != "" && !known && !o.needsPAPI() {
		return fault.New(fault.Value, `unknown event %q: use one of %s, a raw code such as r01c7, or a PAPI name with backend="papi"`,
			o.Event, strings.Join(perf.Names(), ", "))
	}
	return nil
}

func (o Options) needsPAPI() bool {
	isPAPIName := strings.HasPrefix(o.Event, "PAPI_") || strings.Contains(o.Event, "::")
	return o.Backend == PAPI || o.Backend == "" && isPAPIName
}

// A quantity is something that has been shown to be countable here.
type quantity struct {
	backend, event string
	source         meter.Source
}

// findQuantity works on a thread of its own, where none of the program's counters is in the way.
func findQuantity(o Options) (found quantity, err error) {
	if o.Backend == TraceBackend {
		return quantity{backend: TraceBackend}, errors.New(`backend="trace" was chosen`)
	}
	done := make(chan struct{})
	go func() {
		defer close(done)
		runtime.LockOSThread()
		defer runtime.UnlockOSThread()
		err = fault.Guard(func() (err error) {
			if o.Event != "" {
				found, err = findEvent(o)
			} else {
				found, err = findFlops(o)
			}
			return err
		})
	}()
	<-done
	return found, err
}

func findEvent(o Options) (quantity, error) {
	events, isPerfName := perf.Named(o.Event)
	found := quantity{Perf, o.Event, events}
	if o.needsPAPI() {
		if err := papi.Load(o.PAPIDir, o.FallbackDir); err != nil {
			return quantity{}, err
		}
		name := o.Event
		if isPerfName {
			name = "perf::" + name
		}
		found = quantity{PAPI, o.Event, papi.Events{Names: []string{name}}}
	}
	probe, err := found.source.Thread()
	if err != nil {
		return quantity{}, err
	}
	probe.Close()
	return found, nil
}

func findFlops(o Options) (quantity, error) {
	if o.Backend != "" {
		return checkedFlops(o.Backend, o)
	}
	found, perfErr := checkedFlops(Perf, o)
	if perfErr == nil || errors.Is(perfErr, perf.ErrNoAccess) {
		return found, perfErr
	}
	found, papiErr := checkedFlops(PAPI, o)
	if papiErr != nil {
		return quantity{}, fmt.Errorf("perf: %w; papi: %w", perfErr, papiErr)
	}
	return found, nil
}

// trusted holds the quantity of each back end whose flops have passed the check. A failure is not kept: its cause,
// such as a profiler holding the counters, may pass.
var trusted sync.Map

func checkedFlops(backend string, o Options) (quantity, error) {
	if found, ok := trusted.Load(backend); ok {
		return found.(quantity), nil
	}
	candidates, err := flopCandidates(backend, o)
	if err != nil {
		return quantity{}, err
	}
	source, err := firstCorrect(candidates, knownloop.All())
	if err != nil {
		return quantity{}, err
	}
	found, _ := trusted.LoadOrStore(backend, quantity{backend: backend, source: source})
	return found.(quantity), nil
}

func flopCandidates(backend string, o Options) (candidates []meter.Source, err error) {
	if backend == Perf {
		events, err := perf.Flops()
		return []meter.Source{events}, err
	}
	for _, events := range papi.FlopCandidates() {
		candidates = append(candidates, events)
	}
	return candidates, papi.Load(o.PAPIDir, o.FallbackDir)
}

// firstCorrect returns the first candidate that counts the loops right. Failing that, a miscount says more about the
// machine than an event that it lacks.
func firstCorrect(candidates []meter.Source, loops []knownloop.Loop) (meter.Source, error) {
	var cause error
	for _, source := range candidates {
		err := knownloop.Check(source, loops)
		if err == nil {
			return source, nil
		}
		if cause == nil || errors.Is(err, knownloop.ErrMiscount) && !errors.Is(cause, knownloop.ErrMiscount) {
			cause = err
		}
	}
	return nil, cause
}
