package perf

import (
	"errors"
	"fmt"
	"runtime"
	"slices"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"rankwise/core/flops/meter"
	"rankwise/core/flops/meter/metertest"
)

func TestEventsAreWeightedAndSummed(t *testing.T) {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	light, heavy := named["page-faults"], named["minor-faults"]
	heavy.Weight = 4
	m, err := Events{light, heavy}.Thread()
	if errors.Is(err, ErrNoAccess) {
		t.Skip(err)
	} else if err != nil {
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
	metertest.WantAbout(t, count, 5000)
}

func TestFlopEventsOfEachCPU(t *testing.T) {
	x86 := func(vendor string, family, model int, flags string) string {
		return fmt.Sprintf("processor\t: 0\nvendor_id\t: %s\ncpu family\t: %d\nmodel\t\t: %d\nmodel name\t: X\nflags\t\t: fpu %s\n\nmodel\t: 0\n",
			vendor, family, model, flags)
	}
	arm := func(part string) string { return "CPU implementer\t: 0x41\nCPU part\t: " + part + "\n" }
	const intel, amd = "GenuineIntel", "AuthenticAMD"
	for _, c := range []struct {
		name, cpuinfo string
		sveBits       uint64
		want          string // code*weight of each event
	}{
		{"Ivy Bridge", x86(intel, 6, 62, "avx"), 0, ""},
		{"Haswell", x86(intel, 6, 63, "avx2"), 0, ""},
		{"Broadwell", x86(intel, 6, 79, "avx2"), 0, "3c7*1 4c7*2 18c7*4 20c7*8"},
		{"Cascade Lake", x86(intel, 6, 85, "avx512f"), 0, "3c7*1 4c7*2 18c7*4 60c7*8 80c7*16"},
		{"Granite Rapids", x86(intel, 6, 173, "avx512f"), 0, "3c7*1 4c7*2 18c7*4 60c7*8 80c7*16"},
		{"Sierra Forest", x86(intel, 6, 175, "avx2"), 0, "3c8*1"},
		{"Bulldozer", x86(amd, 21, 1, "avx"), 0, ""},
		{"Zen 1", x86(amd, 23, 1, "avx2"), 0, "ff03*1"},
		{"Zen 2", x86(amd, 23, 49, "avx2"), 0, "f03*1"},
		{"Zen 3", x86(amd, 25, 1, "avx2"), 0, "f03*1"},
		{"Zen 4", x86(amd, 25, 17, "avx512f"), 0, "1f03*1"},
		{"Zen 5", x86(amd, 26, 2, "avx512f"), 0, "f03*1"},
		{"Neoverse N1", arm("0xd0c"), 0, ""},
		{"Neoverse V2", arm("0xd4f"), 128, "80c0*1 80c1*1"},
		{"A64FX", arm("0x001"), 512, "80c0*4 80c1*1"},
	} {
		cpu := readProcessor(strings.NewReader(c.cpuinfo))
		cpu.sveBits = c.sveBits
		events, err := cpu.flopEvents()
		var got []string
		for _, event := range events {
			got = append(got, fmt.Sprintf("%x*%d", event.Config, event.Weight))
		}
		if strings.Join(got, " ") != c.want || (err != nil) != (c.want == "") {
			t.Errorf("%s: got %v, %v", c.name, got, err)
		}
	}
}

func TestNamed(t *testing.T) {
	for name, want := range map[string]Events{
		"Page-Faults": {named["page-faults"]}, "r01c7": {raw(0x1c7, 1)}, "r": nil, "rate": nil, "01c7": nil, "": nil,
	} {
		if got, found := Named(name); !slices.Equal(got, want) || found != (want != nil) {
			t.Errorf("%q: got %v", name, got)
		}
	}
}

func TestEachRefusalHasItsRemedy(t *testing.T) {
	for errno, want := range map[unix.Errno]string{
		unix.ENOENT: "virtual PMU", unix.EACCES: "perf_event_paranoid", unix.EPERM: "PERFMON",
		unix.ENOSYS: "sandbox", unix.EMFILE: "ulimit -n",
	} {
		if err := explain(errno); !strings.Contains(err.Error(), want) || errors.Is(err, ErrNoAccess) == (errno == unix.EMFILE) {
			t.Errorf("%v: %v", errno, err)
		}
	}
}
