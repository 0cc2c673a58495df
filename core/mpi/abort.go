package mpi

// #include "shim.h"
import "C"

import (
	"time"

	"rankwise/core/fault"
	"rankwise/core/group"
)

// grace is how long the other ranks have to report the failure and close their files.
const grace = 4 * time.Second

// LeaveAfter says goodbye because of an uncaught error. Unless the whole job is
// seen to leave too, it then ends it: the others may be waiting in an MPI call
// that is not ours. This is the only place where the library ends a process.
func LeaveAfter(cause *fault.Error) {
	deadline := time.Now().Add(grace)
	if allLeft := group.LeaveAfter(cause, grace); allLeft && bound.worldIsOpen.Load() {
		return
	}
	if bound.done && usable() == nil {
		time.Sleep(time.Until(deadline))
		C.rw_mpi_abort(C.uintptr_t(bound.abi.CommWorld), 1)
	}
}
