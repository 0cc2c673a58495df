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
	compile := exec.Command("cc", "-fsyntax-only", "-I", filepath.Join(installation(t), "include"), "testdata/check_binding.c")
	if output, err := compile.CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, output)
	}
}

func TestEventsAreSummed(t *testing.T) {
	if err := Load(filepath.Join(installation(t), "lib"), ""); err != nil {
		t.Fatal(err)
	}
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	events := Events{Names: []string{"perf::PAGE-FAULTS", "perf::MINOR-FAULTS"}}
	m, err := events.Thread()
	if err != nil {
		t.Fatal(err)
	}
	defer m.Close()
	before, _ := m.Read(nil)
	metertest.Touch(t, 1000)
	after, _ := m.Read(nil)
	count, scaled, err := meter.Total(meter.Accumulate(nil, before, after))
	if scaled || err != nil {
		t.Errorf("scaled %v, %v", scaled, err)
	}
	metertest.WantAbout(t, count, 2000)
	if _, err := events.Thread(); err == nil || !strings.Contains(err.Error(), "one set of events on a thread") {
		t.Errorf("a second set on the thread: %v", err)
	}
}
