package main

/*
#include <stdlib.h>
#include "guard.h"
*/
import "C"

import (
	"cmp"
	"fmt"
	"os"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"

	"rankwise/core/group"
	"rankwise/core/mpi"
)

// A call is the group.Host of its request.

func (c *call) OSThread() int { return unix.Gettid() }

func (c *call) MayCall(other group.Thread) bool {
	return C.request_may_call(c.request, C.uint64_t(other)) != 0
}

func (c *call) Stalled(words string) {
	name := cmp.Or(c.name, "a collective call")
	operation, text := C.CString(name), C.CString(words)
	defer C.free(unsafe.Pointer(operation))
	defer C.free(unsafe.Pointer(text))
	if C.request_stalled(c.request, operation, text) == 0 {
		fmt.Fprintf(os.Stderr, "rankwise: %s %s\n", name, words)
	}
}

//export configure
func configure(request *C.rw_request, reply *C.rw_reply) C.int {
	return local(request, reply, func(c *call) error {
		var options struct {
			Notice *float64 `json:"notice"`
			CPUs   []int    `json:"cpus"`
		}
		if err := c.options(&options); err != nil {
			return err
		}
		if options.Notice != nil {
			group.SetStallTime(duration(*options.Notice))
		}
		if len(options.CPUs) > 0 {
			group.Unpin(options.CPUs)
		}
		return nil
	})
}

func duration(seconds float64) time.Duration {
	const longest = 1e9 // seconds that a Duration can hold
	return time.Duration(min(seconds, longest) * float64(time.Second))
}

//export cellBegin
func cellBegin(request *C.rw_request, reply *C.rw_reply) C.int {
	return local(request, reply, func(c *call) error {
		var cell group.Cell
		err := c.options(&cell)
		if err == nil {
			mpi.Process.BeginCell(c.caller(), cell)
		}
		return err
	})
}

//export cellEnd
func cellEnd(request *C.rw_request, reply *C.rw_reply) C.int {
	return local(request, reply, func(c *call) error {
		var options ownError
		err := c.options(&options)
		mpi.Process.EndCell(options.Error)
		return err
	})
}
