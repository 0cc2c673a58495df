// Package mpi is the transport over an MPI library that the host program has
// loaded and initialised. Nothing is linked, so one build serves Open MPI,
// MPICH and their relatives.
//
// MPI is called only on the goroutine that entered the library, which stays on
// the caller's thread.
package mpi

// #include "shim.h"
import "C"

import (
	"sync"
	"sync/atomic"

	"rankwise/core/dynlib"
	"rankwise/core/fault"
)

// An ABI is what differs between MPI libraries, as the host's own binding has it.
type ABI struct {
	// Library is a loaded shared object that is or links the MPI library.
	// The global scope is searched first, for preloaded profilers.
	Library      string `json:"library"`
	HandleSize   int    `json:"handle_size"`
	ThreadLevel  string `json:"thread_level"` // "single", "funneled", "serialized" or "multiple"
	CommWorld    uint64 `json:"comm_world"`
	CommSelf     uint64 `json:"comm_self"`
	Byte         uint64 `json:"byte"`
	ErrorsReturn uint64 `json:"errors_return"`
	AnySource    int    `json:"any_source"`
	TagUB        int    `json:"tag_ub"` // the key, not its value
	// NameService is a name for the job, if its launcher is known to serve MPI_Lookup_name to all ranks.
	NameService string `json:"name_service"`
	// PromptCallbacks says that attributes are deleted only inside MPI_Comm_free, where MPI may be called.
	// MPICH may do it in a later MPI_Wait, while it holds its lock.
	PromptCallbacks bool `json:"prompt_callbacks"`
	// FinalizeWaits says that MPI_Finalize returns only once all ranks have called it.
	// MPICH's waits for those on its host alone.
	FinalizeWaits bool `json:"finalize_waits"`
}

var bound struct {
	sync.Mutex
	done           bool
	abi            ABI
	key            C.int // of our attribute on communicators
	tags           int
	mainThreadOnly bool
	finalized      atomic.Bool
	worldIsOpen    atomic.Bool // MPI_COMM_WORLD has a channel
	beforeFinalize func()
}

// Bind finds the MPI library; later calls do nothing. beforeFinalize runs at
// the start of MPI_Finalize, while MPI still works.
func Bind(abi ABI, beforeFinalize func()) error {
	bound.Lock()
	defer bound.Unlock()
	if bound.done {
		return nil
	}
	if abi.HandleSize != 4 && abi.HandleSize != 8 {
		return fault.New(fault.Value, "handle_size must be 4 or 8, not %d", abi.HandleSize)
	}
	if err := findFunctions(abi.Library); err != nil {
		return err
	}
	serialize := C.int(1)
	if abi.ThreadLevel == "multiple" {
		serialize = 0
	}
	C.rw_mpi_configure(C.int(abi.HandleSize), C.uintptr_t(abi.Byte), serialize)
	if C.rw_mpi_running() == 0 {
		return fault.New(fault.Runtime, "MPI is not initialised, or is already finalized; use rankwise between MPI_Init and MPI_Finalize")
	}
	key, err := value(C.rw_mpi_create_key())
	if err != nil {
		return err
	}
	bound.abi, bound.key, bound.beforeFinalize = abi, C.int(key), beforeFinalize
	bound.mainThreadOnly = abi.ThreadLevel != "multiple" && abi.ThreadLevel != "serialized"
	const standardTags = 32768
	bound.tags = max(standardTags, int(C.rw_mpi_int_attribute(C.uintptr_t(abi.CommWorld), C.int(abi.TagUB))))
	if err := watchFinalize(); err != nil {
		return err
	}
	bound.done = true
	return nil
}

func findFunctions(path string) error {
	var library *dynlib.Library
	for i := C.int(0); C.rw_mpi_function_name(i) != nil; i++ {
		name := C.GoString(C.rw_mpi_function_name(i))
		address := dynlib.Global(name)
		if address == nil && path != "" {
			if library == nil {
				var err error
				if library, err = dynlib.Loaded(path); err != nil {
					return err
				}
			}
			address = library.Symbol(name)
		}
		if address == nil {
			return fault.New(fault.Runtime, "the MPI library has no %s; rankwise needs MPI 3 or later, as a shared library", name)
		}
		C.rw_mpi_set_function(i, address)
	}
	return nil
}

// usable says why the calling thread must not call MPI, which would end the process.
func usable() error {
	if bound.finalized.Load() {
		return fault.New(fault.Runtime, "MPI has been finalized; make every rankwise call before MPI.Finalize()")
	}
	if bound.mainThreadOnly && C.rw_mpi_on_main_thread() == 0 {
		return threadLevelError("a call from another thread than the main one")
	}
	return nil
}

func threadLevelError(what string) error {
	return fault.New(fault.Runtime, "%s needs MPI_THREAD_SERIALIZED or more, but MPI runs at level %q; "+
		"set mpi4py.rc.thread_level to \"serialized\" or \"multiple\" before importing mpi4py.MPI", what, bound.abi.ThreadLevel)
}

func check(code C.int) error {
	if code == 0 {
		return nil
	}
	var text [1024]C.char
	C.rw_mpi_error_string(code, &text[0])
	return fault.New(fault.Runtime, "the MPI library failed: %s", C.GoString(&text[0]))
}

func value(result C.rw_mpi_result) (uintptr, error) { return uintptr(result.value), check(result.code) }
