package mpi

/*
#include <stdlib.h>
#include "shim.h"
*/
import "C"

import (
	"math"
	"runtime"
	"slices"
	"sync"
	"time"
	"unsafe"

	"rankwise/core/fault"
	"rankwise/core/group"
)

// A transport implements group.Transport on one communicator.
type transport struct {
	comm       C.uintptr_t
	rank, size int
	spare      []*request
}

func describe(comm C.uintptr_t) (*transport, error) {
	if inter, err := value(C.rw_mpi_is_inter(comm)); err != nil {
		return nil, err
	} else if inter != 0 {
		return nil, fault.New(fault.Type, "comm is an intercommunicator; merge it into an intracommunicator first")
	}
	rank, err := value(C.rw_mpi_rank(comm))
	if err != nil {
		return nil, err
	}
	size, err := value(C.rw_mpi_size(comm))
	return &transport{comm: comm, rank: int(rank), size: int(size)}, err
}

func (t *transport) Rank() int             { return t.rank }
func (t *transport) Size() int             { return t.size }
func (t *transport) Tags() int             { return bound.tags }
func (t *transport) Usable() error         { return usable() }
func (t *transport) Pause(d time.Duration) { C.rw_mpi_pause(C.int64_t(d)) }

func (t *transport) Send(peer, tag int, data []byte) group.Request {
	r := t.newRequest()
	if len(data) <= group.SmallMessage { // it may lie on the Go heap, and RDMA reads even short messages in place
		data = append(r.outbox()[:0], data...)
	}
	r.code = C.rw_mpi_send(r.lend(data), C.int(len(data)), C.int(peer), C.int(tag), t.comm, r.slot)
	return r
}

func (t *transport) Receive(peer, tag int, into []byte) group.Request {
	if peer == group.AnyPeer {
		peer = bound.abi.AnySource
	}
	r := t.newRequest()
	r.code = C.rw_mpi_receive(r.lend(into), C.int(len(into)), C.int(peer), C.int(tag), t.comm, r.slot)
	return r
}

func (t *transport) ForThreads() error {
	if bound.mainThreadOnly {
		return threadLevelError("threads")
	}
	return nil
}

func (t *transport) Duplicate() (group.Transport, group.Request) { return t.duplicate() }

func (t *transport) duplicate() (*transport, group.Request) {
	twin := &transport{rank: t.rank, size: t.size}
	r := twin.newRequest()
	r.code = C.rw_mpi_idup(t.comm, r.slot)
	return twin, duplication{r}
}

// A duplication gives its transport the new communicator once that exists.
type duplication struct{ *request }

func (d duplication) Test() (bool, error) {
	done, err := d.request.Test()
	if done && err == nil {
		d.owner.comm = d.slot.comm
		err = check(C.rw_mpi_set_errhandler(d.owner.comm, C.uintptr_t(bound.abi.ErrorsReturn)))
		if err == nil {
			err = check(C.rw_mpi_clear_hints(d.owner.comm))
		}
	}
	return done, err
}

func (t *transport) Close() {
	if usable() == nil {
		sweepDropped()
		C.rw_mpi_free(t.comm)
	}
	for _, r := range t.spare {
		C.free(unsafe.Pointer(r.slot))
	}
	t.spare = nil
}

// A request is reused once it is done, so that small calls allocate nothing.
type request struct {
	owner  *transport
	slot   *C.rw_mpi_slot
	code   C.int          // of the call that began it
	pinner runtime.Pinner // MPI keeps the buffer after that call returns
}

func (t *transport) newRequest() *request {
	var r *request
	if last := len(t.spare) - 1; last >= 0 {
		r, t.spare = t.spare[last], t.spare[:last]
	} else {
		r = &request{owner: t, slot: (*C.rw_mpi_slot)(C.malloc(C.sizeof_rw_mpi_slot + group.SmallMessage))}
	}
	*r.slot = C.rw_mpi_slot{}
	return r
}

// outbox is the buffer for a small message that follows the slot.
func (r *request) outbox() []byte {
	return unsafe.Slice((*byte)(unsafe.Add(unsafe.Pointer(r.slot), C.sizeof_rw_mpi_slot)), group.SmallMessage)
}

// lend keeps data where it is until the request has finished.
func (r *request) lend(data []byte) C.uintptr_t {
	if len(data) > math.MaxInt32 {
		panic("mpi: a message must be sent in pieces")
	}
	start := unsafe.Pointer(unsafe.SliceData(data))
	if len(data) > 0 {
		r.pinner.Pin(start) // does nothing to memory outside the Go heap
	}
	return C.uintptr_t(uintptr(start))
}

func (r *request) Test() (bool, error) {
	if !r.finished() {
		return false, nil
	}
	r.owner.spare = append(r.owner.spare, r)
	return true, check(r.code)
}

func (r *request) finished() bool {
	if r.code == 0 {
		result := C.rw_mpi_test(r.slot)
		if r.code = result.code; r.code == 0 && result.value == 0 {
			return false
		}
	}
	r.pinner.Unpin()
	return true
}

func (r *request) Cancel() {
	if r.code == 0 {
		C.rw_mpi_cancel(r.slot)
	}
}

// dropped keeps requests that nobody waits for, and their memory, until MPI is done with them.
var dropped struct {
	sync.Mutex
	requests []*request
	sweepAt  int // doubles, so that requests which never finish cost linear time
}

func (r *request) Drop() {
	if r.finished() {
		r.owner.spare = append(r.owner.spare, r)
		return
	}
	dropped.Lock()
	dropped.requests = append(dropped.requests, r)
	due := len(dropped.requests) >= dropped.sweepAt
	dropped.Unlock()
	if due {
		sweepDropped()
	}
}

func sweepDropped() {
	dropped.Lock()
	defer dropped.Unlock()
	dropped.requests = slices.DeleteFunc(dropped.requests, func(r *request) bool {
		done := r.finished()
		if done {
			C.free(unsafe.Pointer(r.slot))
		}
		return done
	})
	dropped.sweepAt = 2 * len(dropped.requests)
}
