package flops

/*
static unsigned long thread_serial(void) {
	static unsigned long issued;
	static __thread unsigned long serial;
	if (!serial) serial = __atomic_add_fetch(&issued, 1, __ATOMIC_RELAXED);
	return serial;
}
*/
import "C"

import (
	"time"

	"golang.org/x/sys/unix"

	"rankwise/core/flops/meter"
)

// threadID names an OS thread for good. The kernel's ids would not do: a new thread may get that of an ended one.
type threadID uint64

const wholeProcess threadID = 0

func callingThread() threadID { return threadID(C.thread_serial()) }

// A cpuClock adds up the CPU time between each start and stop.
type cpuClock interface {
	start()
	stop(elapsed time.Duration)
	// busiest is the most that any one thread has used.
	busiest() time.Duration
	// total is what all the threads have used.
	total() time.Duration
	// ofOthers is what threads have used that are neither the main one nor known.
	ofOthers(known func(thread int) bool) time.Duration
}

func readClock(clock int32) (_ time.Duration, exists bool) {
	var now unix.Timespec
	err := unix.ClockGettime(clock, &now)
	return time.Duration(now.Nano()), err == nil
}

// threadClock times the calling thread.
type threadClock struct{ began, used time.Duration }

func (c *threadClock) start() { c.began, _ = readClock(unix.CLOCK_THREAD_CPUTIME_ID) }

func (c *threadClock) stop(time.Duration) {
	now, _ := readClock(unix.CLOCK_THREAD_CPUTIME_ID)
	c.used += now - c.began
}

func (c *threadClock) busiest() time.Duration { return c.used }

func (c *threadClock) total() time.Duration { return c.used }

func (c *threadClock) ofOthers(func(int) bool) time.Duration { return 0 }

// processClock times every thread of the process.
type processClock struct {
	threads      []int
	readings     []threadReading
	began, used  map[int]time.Duration // by the kernel's thread id
	processBegan time.Duration
	// ended is the time of threads that ended before a stop. The kernel keeps only their sum, so they count as one
	// thread, which cannot have worked for longer than the time that passed.
	ended time.Duration
	sum   time.Duration
}

func newProcessClock() *processClock {
	return &processClock{began: map[int]time.Duration{}, used: map[int]time.Duration{}}
}

func (c *processClock) start() {
	clear(c.began)
	c.eachThread(func(thread int, now time.Duration) { c.began[thread] = now })
	c.processBegan, _ = readClock(unix.CLOCK_PROCESS_CPUTIME_ID)
}

func (c *processClock) stop(elapsed time.Duration) {
	process, _ := readClock(unix.CLOCK_PROCESS_CPUTIME_ID)
	unexplained := process - c.processBegan
	c.eachThread(func(thread int, now time.Duration) {
		used := max(now-c.began[thread], 0)
		c.used[thread] += min(used, elapsed)
		c.sum += used
		unexplained -= used
	})
	c.sum += max(unexplained, 0)
	c.ended += min(max(unexplained, 0), elapsed)
}

func (c *processClock) busiest() time.Duration {
	most := c.ended
	for _, used := range c.used {
		most = max(most, used)
	}
	return most
}

func (c *processClock) total() time.Duration { return c.sum }

func (c *processClock) ofOthers(known func(thread int) bool) (sum time.Duration) {
	main := unix.Getpid()
	for thread, used := range c.used {
		if thread != main && !known(thread) {
			sum += used
		}
	}
	return sum
}

// eachThread visits the threads that it can list; the time of any others shows as that of ended threads.
func (c *processClock) eachThread(visit func(thread int, now time.Duration)) {
	// Listing is the costly part. If there are as many threads as last time and none of those has ended, they are the same.
	if len(c.threads) == 0 || len(c.threads) != meter.ThreadCount() || !c.readThreads() {
		c.threads, _ = meter.Threads(c.threads[:0])
		c.readThreads()
	}
	for _, reading := range c.readings {
		visit(reading.thread, reading.now)
	}
}

func (c *processClock) readThreads() (allExist bool) {
	const perThreadScheduled = 6 // the kernel's CPUCLOCK_PERTHREAD_MASK | CPUCLOCK_SCHED
	c.readings = c.readings[:0]
	for _, thread := range c.threads {
		if now, exists := readClock(^int32(thread)<<3 | perThreadScheduled); exists {
			c.readings = append(c.readings, threadReading{thread, now})
		}
	}
	return len(c.readings) == len(c.threads)
}

type threadReading struct {
	thread int
	now    time.Duration
}
