package papi

// PAPI starts once in a process and reads its event table then, so the presets are tested from Python, in child processes.

import (
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"rankwise/core/flops/meter"
	"rankwise/core/flops/meter/metertest"
)

func installation(t *testing.T) string {
	dir := os.Getenv("PAPI_DIR")
	if dir == "" {
		t.Skip("PAPI_DIR does not name an installation of PAPI")
	}
	return dir
}

func TestBindingAgreesWithTheRealHeader(t *testing.T) {
	run(t, exec.Command("cc", "-fsyntax-only", "-I", filepath.Join(installation(t), "include"), "testdata/check_binding.c"))
}

func TestEventsAreSummed(t *testing.T) {
	events := Events{Names: []string{"perf::PAGE-FAULTS", "perf::MINOR-FAULTS"}}
	countFaults(t, events)
	if _, err := events.Thread(); err == nil || !strings.Contains(err.Error(), "one set of events on a thread") {
		t.Errorf("a second set on the thread: %v", err)
	}
}

func TestMultiplexedCountsAreMarked(t *testing.T) {
	installation(t)
	if strings.Contains(os.Getenv("LD_PRELOAD"), "software_pmu") {
		countFaults(t, Events{Names: []string{"perf::PAGE-FAULTS", "perf::MINOR-FAULTS"}, Multiplexed: true})
		return
	}
	pmu := filepath.Join(t.TempDir(), "software_pmu.so")
	again := exec.Command(os.Args[0], "-test.run", t.Name())
	again.Env = append(os.Environ(), "LD_PRELOAD="+pmu)
	run(t, exec.Command("cc", "-shared", "-fPIC", "-o", pmu, "testdata/software_pmu.c", "-ldl"))
	run(t, again)
}

// countFaults checks two events that each count page faults. They stay on this thread until the test ends.
func countFaults(t *testing.T, events Events) {
	if err := Load(filepath.Join(installation(t), "lib"), ""); err != nil {
		t.Fatal(err)
	}
	runtime.LockOSThread()
	t.Cleanup(runtime.UnlockOSThread)
	m, err := events.Thread()
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(m.Close)
	before, _ := m.Read(nil)
	metertest.Touch(t, 1000)
	after, _ := m.Read(nil)
	count, scaled, err := meter.Total(meter.Accumulate(nil, before, after))
	if scaled != events.Multiplexed || err != nil {
		t.Errorf("scaled %v, %v", scaled, err)
	}
	metertest.WantAbout(t, count, 2000)
}

func run(t *testing.T, command *exec.Cmd) {
	t.Helper()
	if output, err := command.CombinedOutput(); err != nil {
		t.Fatalf("%v: %v\n%s", command, err, output)
	}
}
