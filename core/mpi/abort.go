package mpi

// #include "shim.h"
import "C"

import (
	"syscall"
	"time"

	"rankwise/core/fault"
	"rankwise/core/group"
)

// grace is how long the other ranks have to report the failure and close their files.
const grace = 4 * time.Second

// LeaveAfter says goodbye because of an error. Unless the whole job leaves too,
// it then ends it with the status: the others may be waiting in an MPI call that
// is not ours. This is the only place where the library ends a process.
func LeaveAfter(cause *fault.Error, status int) {
	if !bound.done || usable() != nil || C.rw_mpi_size(C.uintptr_t(bound.abi.CommWorld)).value == 1 {
		group.LeaveAfter(cause, grace) // for the threads of this process
		return
	}
	abort := func() { C.rw_mpi_abort(C.uintptr_t(bound.abi.CommWorld), C.int(status)) }
	deadline := time.Now().Add(grace)
	switch allLeft := group.LeaveAfter(cause, grace); {
	case !allLeft:
		abort()
	case bound.worldIsOpen.Load():
	case bound.abi.FinalizeWaits:
		// Only MPI_Finalize can show whether the rest are leaving: it returns if they are.
		time.AfterFunc(time.Until(deadline), func() {
			time.AfterFunc(time.Second, func() { syscall.Exit(status) }) // MPI_Finalize may hold MPI's lock
			if C.rw_mpi_running() != 0 {
				abort()
			}
		})
	default: // nothing shows it, and launchers let a job go on after a rank that has finalized
		time.Sleep(time.Until(deadline))
		abort()
	}
}
