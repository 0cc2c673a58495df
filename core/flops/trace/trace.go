// Package trace counts the arithmetic that NumPy and SciPy calls ask for, with no help from the CPU.
//
// A hook stands in for the inner loop of a ufunc, or for a routine of BLAS or LAPACK. It adds the call's textbook count
// to its thread's account, and passes the arguments on untouched. Hooks are never freed, since a thread may be inside
// one while it is taken out. Accounts are never reset: their users read them before and after, and keep the difference.
package trace

// #cgo CFLAGS: -O2
// #cgo LDFLAGS: -ldl -lm
// #include "trace.h"
import "C"

import (
	"slices"
	"sync"
	"sync/atomic"
	"time"
	"unsafe"
)

// Counts is what hooks have seen.
type Counts struct {
	Flops     uint64
	Estimated uint64        // the part of Flops from routines that iterate, and so have no exact formula
	Own       time.Duration // CPU time of the calling threads in counted calls, from samples
	Workers   time.Duration // CPU time of all other threads during calls that may have used BLAS workers
}

// An Account holds the counts of one OS thread, in C memory that is never freed. Its first word is its flops. When the
// thread ends, a later one takes the account over.
type Account C.trace_account

// OwnAccount is that of the calling OS thread.
func OwnAccount() *Account { return (*Account)(C.trace_own_account()) }

func load(count *C.uint64_t) uint64 { return atomic.LoadUint64((*uint64)(count)) }

// Counts may be read from any thread.
func (a *Account) Counts() Counts {
	c := &a.counts
	return Counts{load(&c.flops), load(&c.estimated), time.Duration(load(&c.own_ns)), time.Duration(load(&c.workers_ns))}
}

func firstAccount() *C.trace_account {
	return (*C.trace_account)(atomic.LoadPointer((*unsafe.Pointer)(unsafe.Pointer(&C.trace_accounts))))
}

// Thread reads the account of the calling OS thread.
func Thread() Counts { return OwnAccount().Counts() }

// Process sums the accounts of all threads, ended ones too.
func Process() (sum Counts) {
	for account := firstAccount(); account != nil; account = account.next {
		sum = sum.Grown(Counts{}, (*Account)(account).Counts())
	}
	return sum
}

// Grown is c plus the growth from before to after.
func (c Counts) Grown(before, after Counts) Counts {
	return Counts{
		Flops:     c.Flops + after.Flops - before.Flops,
		Estimated: c.Estimated + after.Estimated - before.Estimated,
		Own:       c.Own + after.Own - before.Own,
		Workers:   c.Workers + after.Workers - before.Workers,
	}
}

// Callers are the kernel's ids of the living threads that have an account. None of them is a BLAS worker.
func Callers() (threads []int) {
	for account := firstAccount(); account != nil; account = account.next {
		if thread := atomic.LoadInt32((*int32)(unsafe.Pointer(&account.thread))); thread != 0 {
			threads = append(threads, int(thread))
		}
	}
	return threads
}

// RestartSampling has every call timed again for a while, so that a short measurement gets its own samples.
func RestartSampling() { C.trace_restart_sampling() }

// Divert keeps the calling thread's calls out of all counts while a hook is checked, or ends that. It returns the flops
// that were kept out since it was last called. Only one thread may be diverted at a time.
func Divert(on bool) uint64 { return uint64(C.trace_divert(cBool(on))) }

func cBool(b bool) C.int {
	if b {
		return 1
	}
	return 0
}

var verdicts struct {
	sync.Mutex
	trusted bool
	gaps    []string
}

// NoteChecks records the outcome of checking some hooks: whether any passed, and the names of those that did not.
func NoteChecks(anyPassed bool, failed ...string) {
	verdicts.Lock()
	defer verdicts.Unlock()
	verdicts.trusted = verdicts.trusted || anyPassed
	verdicts.gaps = slices.Compact(slices.Sorted(slices.Values(append(verdicts.gaps, failed...))))
}

// Checks tells whether any hook has passed its check, and names those that are not used because they failed.
func Checks() (trusted bool, failed []string) {
	verdicts.Lock()
	defer verdicts.Unlock()
	return verdicts.trusted, slices.Clone(verdicts.gaps)
}
