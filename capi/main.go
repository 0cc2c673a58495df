// Command capi is the C ABI of rankwise.h, built with -buildmode=c-shared. It
// only converts arguments and results and guards the border; the logic is in core.
package main

// #include "guard.h"
import "C"

import (
	"rankwise/core/fault"
	"rankwise/core/group"
)

func main() {}

func init() { C.guard_save_handlers() }

// local runs an operation that never communicates. c.group is nil.
func local(request *C.rw_request, reply *C.rw_reply, body func(c *call) error) C.int {
	c := &call{request: request, reply: reply}
	return c.finish(fault.Guard(func() error { return body(c) }))
}

// solo is local for long work: c.group is this process alone, for Parallel and Poll.
func solo(request *C.rw_request, reply *C.rw_reply, body func(c *call) error) C.int {
	return local(request, reply, func(c *call) error {
		c.group = group.Alone()
		err := c.group.Do(c.caller(), func() error { return body(c) })
		if err == nil {
			return nil
		}
		unshared := fault.From(err) // the real ranks have not been told
		unshared.Shared = false
		return unshared
	})
}

// collective runs an operation on request.comm. If body returns an error that
// only this rank knows, the others get it from their next agreement.
func collective(request *C.rw_request, reply *C.rw_reply, name string, body func(c *call) error) C.int {
	return local(request, reply, func(c *call) (err error) {
		c.name = name
		if c.group, err = groupOf(request.comm); err != nil {
			return err
		}
		caller := c.caller()
		caller.Name = name
		return c.group.Do(caller, func() error {
			err := body(c)
			if err != nil && c.group.Lent() {
				reply.arrays_in_use = 1
			}
			return err
		})
	})
}

// withOptions runs a local operation that turns its options into its result, or into none.
func withOptions[Options any](request *C.rw_request, reply *C.rw_reply, operation func(Options) (any, error)) C.int {
	return local(request, reply, func(c *call) error {
		var options Options
		if err := c.options(&options); err != nil {
			return err
		}
		result, err := operation(options)
		if err != nil || result == nil {
			return err
		}
		return c.answer(result)
	})
}

// onObject gives an operation the object that the request names.
func onObject[T any](operation func(*call, T) error) func(*call) error {
	return func(c *call) error {
		found, err := object[T](c)
		if err != nil {
			return err
		}
		return operation(c, found)
	}
}
