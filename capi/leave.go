package main

// #include "rankwise.h"
import "C"

import (
	"rankwise/core/fault"
	"rankwise/core/group"
	"rankwise/core/mpi"
)

// ownError is the option by which a caller reports a failure of its own code.
type ownError struct {
	Error *fault.Error `json:"error"`
}

//export blockEnter
func blockEnter(request *C.rw_request, reply *C.rw_reply) C.int {
	return collective(request, reply, "together", func(c *call) error {
		block, err := c.group.EnterTogether()
		if err != nil {
			return err
		}
		return c.answer(newHandle(block))
	})
}

//export blockLeave
func blockLeave(request *C.rw_request, reply *C.rw_reply) C.int {
	return collective(request, reply, "together", onObject(func(c *call, block *group.Block) error {
		defer releaseHandle(request.object)
		var options ownError
		if err := c.options(&options); err != nil {
			return err
		}
		return c.group.LeaveBlock(block, options.Error)
	}))
}

//export leave
func leave(request *C.rw_request, reply *C.rw_reply) C.int {
	return local(request, reply, func(c *call) error {
		options := struct {
			Error  *fault.Error `json:"error"`
			Status int          `json:"status"`
		}{Status: 1}
		if err := c.options(&options); err != nil {
			return err
		}
		if options.Error == nil {
			leaveQuietly()
		} else {
			abandonAll()
			mpi.LeaveAfter(options.Error, options.Status)
		}
		return nil
	})
}

func leaveQuietly() {
	abandonAll()
	group.Leave()
}
