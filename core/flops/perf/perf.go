// Package perf counts events with the kernel's perf_event_open.
package perf

import (
	"errors"
	"fmt"
	"os"
	"strings"
	"unsafe"

	"golang.org/x/sys/unix"

	"rankwise/core/flops/meter"
)

// Event is one thing that the kernel can count, and what an occurrence is worth.
type Event struct {
	Type   uint32
	Config uint64
	Weight uint64
}

// Events is a meter.Source that counts the weighted sum of its events, in user space only: that needs no privilege.
type Events []Event

// ErrNoAccess marks the causes that shut out every user of the kernel's counters, PAPI included.
var ErrNoAccess = errors.New("the CPU's counters are out of reach")

// inheritThread is the attribute bit that keeps child processes from inheriting a counter.
const inheritThread = 1 << 35

// Thread implements meter.Source.
func (events Events) Thread() (meter.Meter, error) {
	return events.open(0, 0)
}

// Process implements meter.Source.
func (events Events) Process() (meter.Meter, error) {
	return meter.EveryThread(func(thread int) (meter.Meter, error) {
		m, err := events.open(thread, unix.PerfBitInherit|inheritThread)
		if errors.Is(err, unix.EINVAL) { // Linux before 5.13
			return events.open(thread, unix.PerfBitInherit)
		}
		return m, err
	})
}

// open starts each event on its own: as a group they would never run on a CPU with fewer free counters than events.
func (events Events) open(thread int, bits uint64) (meter.Meter, error) {
	var all meter.Joined
	for i, event := range events {
		attr := unix.PerfEventAttr{
			Type:        event.Type,
			Size:        uint32(unsafe.Sizeof(unix.PerfEventAttr{})),
			Config:      event.Config,
			Read_format: unix.PERF_FORMAT_TOTAL_TIME_ENABLED | unix.PERF_FORMAT_TOTAL_TIME_RUNNING,
			Bits:        bits | unix.PerfBitExcludeKernel | unix.PerfBitExcludeHv,
		}
		const anyCPU, noGroup = -1, -1
		fd, err := unix.PerfEventOpen(&attr, thread, anyCPU, noGroup, unix.PERF_FLAG_FD_CLOEXEC)
		if err != nil {
			all.Close()
			return nil, explain(err)
		}
		all = append(all, counter{fd: fd, event: i, weight: event.Weight})
	}
	return all, nil
}

// Reachable tells whether this process may use the CPU's counters at all.
func Reachable() error {
	m, err := Events{named["instructions"]}.Thread()
	if err == nil {
		m.Close()
	}
	return err
}

func explain(err error) error {
	switch err {
	case unix.ENOENT, unix.ENODEV, unix.EOPNOTSUPP:
		return fmt.Errorf("%w: the kernel has no PMU for this event, as in most virtual machines; "+
			"run on bare metal, or turn on the machine's virtual PMU", ErrNoAccess)
	case unix.EACCES, unix.EPERM:
		level, _ := os.ReadFile("/proc/sys/kernel/perf_event_paranoid")
		return fmt.Errorf("%w: no permission for perf_event_open (kernel.perf_event_paranoid is %s); "+
			"have it set to 2 or less, and give a container --cap-add PERFMON", ErrNoAccess, strings.TrimSpace(string(level)))
	case unix.ENOSYS:
		return fmt.Errorf("%w: this kernel or sandbox has no perf_event_open; run on one that has", ErrNoAccess)
	case unix.EMFILE, unix.ENFILE:
		return errors.New("each event needs a file descriptor on each thread, and there are too few: " +
			`raise ulimit -n, or use scope="thread"`)
	}
	return fmt.Errorf("perf_event_open refused the event: %w", err)
}

type counter struct {
	fd     int
	event  int
	weight uint64
}

func (c counter) Read(samples []meter.Sample) ([]meter.Sample, error) {
	var reading struct{ value, enabled, running int64 }
	bytes := unsafe.Slice((*byte)(unsafe.Pointer(&reading)), unsafe.Sizeof(reading))
	if n, err := unix.Read(c.fd, bytes); n != len(bytes) {
		return samples, fmt.Errorf("the kernel gave up a counter (read returned %d, %v): create a new FlopCounter", n, err)
	}
	return append(samples, meter.Sample{
		Event: c.event, Weight: c.weight, Value: reading.value, Enabled: reading.enabled, Running: reading.running,
	}), nil
}

func (c counter) Close() {
	unix.Close(c.fd)
}
