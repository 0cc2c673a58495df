package main

// #include "profile.h"
import "C"

import (
	"cmp"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"
	"unsafe"

	"rankwise/core/flops"
	"rankwise/core/flops/trace"
	"rankwise/core/group"
	"rankwise/core/profile"
)

// A profiler is what a profile's handle names.
type profiler struct {
	*profile.Profile
	handle     C.rw_handle
	allRegions bool // it also records the regions of other profiles
}

// started is replaced and never changed, so that calls read it without a lock.
var started struct {
	sync.Mutex
	profilers atomic.Pointer[[]*profiler]
}

func startedProfilers() []*profiler {
	if list := started.profilers.Load(); list != nil {
		return *list
	}
	return nil
}

func (p *profiler) setRunning(running bool) {
	started.Lock()
	defer started.Unlock()
	list := slices.DeleteFunc(slices.Clone(startedProfilers()), func(other *profiler) bool { return other == p })
	if running {
		list = append(list, p)
		p.Start(group.Now())
	} else {
		p.Stop(group.Now(), flopsOf)
	}
	started.profilers.Store(&list)
	if len(list) == 0 {
		group.SetRecorder(nil)
	} else {
		group.SetRecorder(recordStep)
	}
}

func (p *profiler) release() { p.setRunning(false) }

// clockZero is the reading of C's clock at which that of group.Now was 0. Both are the system's monotonic clock, and a
// delay between two readings only adds to their difference.
var clockZero = sync.OnceValue(func() time.Duration {
	reading := func() time.Duration { return -group.Now() + time.Duration(C.profile_clock()) }
	return min(reading(), reading(), reading())
})

// accounts finds a thread's flops from its identity, for regions that another thread ends.
var accounts sync.Map

func flopsOf(thread profile.Thread) profile.Flops {
	account, _ := accounts.Load(thread)
	return profile.Flops{Thread: account.(*trace.Account).Counts().Flops, Process: trace.Process().Flops}
}

func threadOf(call *C.profile_call) profile.Thread {
	if call.flops == nil {
		profileMeetThread(call)
	}
	return profile.Thread(unsafe.Pointer(call.flops))
}

//export profileMeetThread
func profileMeetThread(call *C.profile_call) {
	account := trace.OwnAccount()
	accounts.Store(profile.Thread(unsafe.Pointer(account)), account)
	call.flops = (*C.uint64_t)(unsafe.Pointer(account))
}

// stepNames are for the operations that users know by another name when they come by themselves. "end of x" continues
// the call x, and "end of " the call before: those tell the others that it has failed.
var stepNames = map[string]string{
	"": "Comm", "leave": "close", "together": "end of together", "agree": "end of ", "interrupt": "end of ",
}

// recordStep adds one operation's counts to the public call that it is part of. Outside any, it is a call of its own.
func recordStep(step group.Record) {
	call := C.profile_current_call()
	if call.depth > 0 {
		call.messages += C.int64_t(step.Messages)
		call.bytes += C.int64_t(step.Bytes)
		call.file_bytes += C.int64_t(step.FileBytes)
		call.wait += C.int64_t(step.Wait)
		return
	}
	name, continues := strings.CutPrefix(cmp.Or(stepNames[step.Name], step.Name), "end of ")
	record(call, &profile.Call{Name: name, Continues: continues, Start: step.Start, End: step.End, Counts: step.Counts})
}

func record(call *C.profile_call, finished *profile.Call) {
	for _, p := range startedProfilers() {
		p.Record(threadOf(call), finished)
	}
}

func borrowedText(text *C.char, length C.size_t) string {
	return unsafe.String((*byte)(unsafe.Pointer(text)), length)
}

//export profileRecord
func profileRecord(call *C.profile_call, name *C.char, length C.size_t) {
	quietly(func() {
		record(call, &profile.Call{
			Name:      borrowedText(name, length),
			Continues: length == 0,
			Start:     time.Duration(call.start) - clockZero(),
			End:       group.Now(),
			Flops:     uint64(*call.flops - call.flops_before),
			Counts: group.Counts{
				Messages:  int64(call.messages),
				Bytes:     int64(call.bytes),
				FileBytes: int64(call.file_bytes),
				Wait:      time.Duration(call.wait),
			},
		})
	})
}

//export profileRegion
func profileRegion(call *C.profile_call, handle C.rw_handle, name *C.char, length C.size_t, entering C.int) {
	quietly(func() {
		thread, now := threadOf(call), group.Now()
		totals := profile.Flops{Thread: uint64(*call.flops), Process: trace.Process().Flops}
		for _, p := range startedProfilers() {
			switch {
			case p.handle != handle && !p.allRegions:
			case entering != 0:
				p.Enter(thread, borrowedText(name, length), now, totals)
			default:
				p.Leave(thread, borrowedText(name, length), now, totals)
			}
		}
	})
}

//export profileCreate
func profileCreate(request *C.rw_request, reply *C.rw_reply) C.int {
	type options struct {
		Flops      bool `json:"flops"`
		AllRegions bool `json:"all_regions"`
	}
	return withOptions(request, reply, func(o options) (any, error) {
		var source profile.FlopSource
		if o.Flops {
			source = flops.NewTracer()
		}
		p := &profiler{Profile: profile.New(source), allRegions: o.AllRegions}
		p.handle = C.rw_handle(newHandle(p))
		return uint64(p.handle), nil
	})
}

//export profileStart
func profileStart(request *C.rw_request, reply *C.rw_reply) C.int {
	return local(request, reply, onObject(func(_ *call, p *profiler) error {
		p.setRunning(true)
		return nil
	}))
}

//export profileStop
func profileStop(request *C.rw_request, reply *C.rw_reply) C.int {
	return local(request, reply, onObject(func(_ *call, p *profiler) error {
		p.setRunning(false)
		return nil
	}))
}

//export profileReport
func profileReport(request *C.rw_request, reply *C.rw_reply) C.int {
	return collective(request, reply, "report", onObject(func(c *call, p *profiler) error {
		p.Update(group.Now(), flopsOf)
		report, err := p.Report(c.group, threadOf(C.profile_current_call()))
		if err != nil {
			return err
		}
		return c.answer(struct {
			profile.Report
			Title string     `json:"title"`
			Cells [][]string `json:"cells"`
			Note  string     `json:"note"`
			Text  string     `json:"text"`
		}{report, report.Title(), report.Cells(), report.Note(), report.String()})
	}))
}

//export profileWriteTrace
func profileWriteTrace(request *C.rw_request, reply *C.rw_reply) C.int {
	return collective(request, reply, "write_trace", onObject(func(c *call, p *profiler) error {
		var options struct {
			Path string `json:"path"`
		}
		if err := c.options(&options); err != nil {
			return err
		}
		p.Update(group.Now(), flopsOf)
		return p.WriteTrace(c.group, threadOf(C.profile_current_call()), options.Path)
	}))
}
