package perf

import (
	"bufio"
	"fmt"
	"io"
	"maps"
	"os"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

// named holds the kernel's portable events under the names of the perf tool. Context switches and migrations are left
// out: they happen in the kernel, so a count of user space is always 0.
var named = map[string]Event{
	"page-faults":      {unix.PERF_TYPE_SOFTWARE, unix.PERF_COUNT_SW_PAGE_FAULTS, 1},
	"minor-faults":     {unix.PERF_TYPE_SOFTWARE, unix.PERF_COUNT_SW_PAGE_FAULTS_MIN, 1},
	"major-faults":     {unix.PERF_TYPE_SOFTWARE, unix.PERF_COUNT_SW_PAGE_FAULTS_MAJ, 1},
	"task-clock":       {unix.PERF_TYPE_SOFTWARE, unix.PERF_COUNT_SW_TASK_CLOCK, 1},
	"cpu-clock":        {unix.PERF_TYPE_SOFTWARE, unix.PERF_COUNT_SW_CPU_CLOCK, 1},
	"cycles":           {unix.PERF_TYPE_HARDWARE, unix.PERF_COUNT_HW_CPU_CYCLES, 1},
	"instructions":     {unix.PERF_TYPE_HARDWARE, unix.PERF_COUNT_HW_INSTRUCTIONS, 1},
	"branches":         {unix.PERF_TYPE_HARDWARE, unix.PERF_COUNT_HW_BRANCH_INSTRUCTIONS, 1},
	"branch-misses":    {unix.PERF_TYPE_HARDWARE, unix.PERF_COUNT_HW_BRANCH_MISSES, 1},
	"cache-references": {unix.PERF_TYPE_HARDWARE, unix.PERF_COUNT_HW_CACHE_REFERENCES, 1},
	"cache-misses":     {unix.PERF_TYPE_HARDWARE, unix.PERF_COUNT_HW_CACHE_MISSES, 1},
}

// Names lists the portable events, sorted.
func Names() []string {
	return slices.Sorted(maps.Keys(named))
}

// Named finds a portable event, or a raw one written as the perf tool does: "r" and its code in hexadecimal.
func Named(name string) (events Events, found bool) {
	name = strings.ToLower(name)
	if event, found := named[name]; found {
		return Events{event}, true
	}
	digits, isRaw := strings.CutPrefix(name, "r")
	code, err := strconv.ParseUint(digits, 16, 64)
	if !isRaw || err != nil {
		return nil, false
	}
	return Events{raw(code, 1)}, true
}

// Flops returns the events whose weighted sum is this CPU's floating-point operations.
func Flops() (Events, error) {
	if err := Reachable(); err != nil {
		return nil, err
	}
	info, err := os.Open("/proc/cpuinfo")
	if err != nil {
		return nil, fmt.Errorf("cannot tell which CPU this is: %w", err)
	}
	defer info.Close()
	cpu := readProcessor(info)
	if length, err := unix.PrctlRetInt(unix.PR_SVE_GET_VL, 0, 0, 0, 0); err == nil {
		cpu.sveBits = 8 * uint64(length&unix.PR_SVE_VL_LEN_MASK)
	}
	return cpu.flopEvents()
}

type processor struct {
	vendor        string
	family, model int
	avx512        bool
	sveBits       uint64 // the length of an Arm CPU's scalable vectors, or 0
}

// readProcessor describes the first CPU of /proc/cpuinfo.
func readProcessor(cpuinfo io.Reader) (cpu processor) {
	for lines := bufio.NewScanner(cpuinfo); lines.Scan() && lines.Text() != ""; {
		key, value, _ := strings.Cut(lines.Text(), ":")
		value = strings.TrimSpace(value)
		number, _ := strconv.ParseInt(value, 0, 32)
		switch strings.TrimSpace(key) {
		case "vendor_id", "CPU implementer":
			cpu.vendor = value
		case "cpu family":
			cpu.family = int(number)
		case "model", "CPU part":
			cpu.model = int(number)
		case "flags":
			cpu.avx512 = slices.Contains(strings.Fields(value), "avx512f")
		}
	}
	return cpu
}

// flopEvents follows the vendors' event lists as Linux's perf tool and libpfm carry them. A CPU newer than those gets
// its predecessor's events; that is safe because no count is used before it has passed the check on known loops.
func (cpu processor) flopEvents() (Events, error) {
	var events Events
	switch {
	case cpu.vendor == "GenuineIntel":
		events = cpu.intelEvents()
	case cpu.vendor == "AuthenticAMD":
		events = cpu.amdEvents()
	case cpu.sveBits > 0:
		// FP_SCALE_OPS_SPEC counts each 128 bits of a vector once; FP_FIXED_OPS_SPEC counts scalar and NEON work.
		events = Events{raw(0x80c0, cpu.sveBits/128), raw(0x80c1, 1)}
	}
	if events == nil {
		return nil, fmt.Errorf("this CPU (vendor %s, family %d, model %#x) has no event that counts flops exactly",
			cpu.vendor, cpu.family, cpu.model)
	}
	return events, nil
}

func (cpu processor) intelEvents() Events {
	var (
		beforeBroadwell = []int{0x2a, 0x2d, 0x3a, 0x3e, 0x3c, 0x3f, 0x45, 0x46} // Sandy Bridge to Haswell
		efficiencyCores = []int{0xaf, 0xb6, 0xdd}                               // Sierra Forest, Grand Ridge, Clearwater Forest
	)
	switch {
	case cpu.family == 6 && slices.Contains(beforeBroadwell, cpu.model):
		return nil
	case cpu.family == 6 && slices.Contains(efficiencyCores, cpu.model):
		return Events{x86(0xc8, 0x03, 1)} // FP_FLOPS_RETIRED.ALL
	}
	// FP_ARITH_INST_RETIRED counts instructions, a fused multiply-add twice. Kinds with as many lanes share a counter.
	const (
		arithmetic = 0xc7

		scalarDouble, scalarSingle = 0x01, 0x02
		double128, single128       = 0x04, 0x08
		double256, single256       = 0x10, 0x20
		double512, single512       = 0x40, 0x80
	)
	narrow := Events{
		x86(arithmetic, scalarDouble|scalarSingle, 1),
		x86(arithmetic, double128, 2),
		x86(arithmetic, single128|double256, 4),
	}
	if cpu.avx512 {
		return append(narrow, x86(arithmetic, single256|double512, 8), x86(arithmetic, single512, 16))
	}
	return append(narrow, x86(arithmetic, single256, 8))
}

// amdEvents uses "retired SSE and AVX operations", which counts lanes itself. Only its mask changes between cores.
func (cpu processor) amdEvents() Events {
	const retiredFlops, zen, zen3 = 0x03, 0x17, 0x19
	isZen3 := cpu.model < 0x10 || 0x20 <= cpu.model && cpu.model < 0x60
	switch {
	case cpu.family < zen:
		return nil
	case cpu.family == zen && cpu.model < 0x30: // Zen 1 has a bit for each operation in each precision
		return Events{x86(retiredFlops, 0xff, 1)}
	case cpu.family == zen3 && !isZen3: // Zen 4 has one more for bfloat16
		return Events{x86(retiredFlops, 0x1f, 1)}
	}
	return Events{x86(retiredFlops, 0x0f, 1)}
}

func x86(event, mask, weight uint64) Event {
	return raw(mask<<8|event, weight)
}

func raw(code, weight uint64) Event {
	return Event{Type: unix.PERF_TYPE_RAW, Config: code, Weight: weight}
}
