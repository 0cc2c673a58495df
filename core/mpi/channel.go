package mpi

// #include "shim.h"
import "C"

import (
	"encoding/binary"
	"math/rand/v2"
	"runtime/cgo"
	"slices"
	"sync"
	"sync/atomic"

	"rankwise/core/fault"
	"rankwise/core/group"
)

// A channel is the library's private duplicate of one of the user's
// communicators. It is cached on that communicator, and closed when it is freed.
type channel struct {
	mutex       sync.Mutex
	users       *transport // the user's own, which carries no message of ours
	jobRanks    []int
	transport   *transport
	duplicated  group.Request // nil until begun
	over        bool          // the duplication has ended, well or not
	group       *group.Group
	ready       atomic.Bool // introduced, and in step with the other ranks
	failures    int         // calls of Open that have failed here
	allFailures []int       // on each rank, until it was introduced; nil before
	onFree      func(*group.Group)
}

// Process holds the groups of all communicators.
var Process group.Process

// Open gives the group of a communicator. The first time it is collective, and
// after a timeout or an interrupt it can be called again. onFree runs if the
// user frees the communicator.
func Open(comm uint64, caller group.Caller, onFree func(*group.Group)) (*group.Group, error) {
	c, err := channelOf(comm)
	if err != nil {
		return nil, err
	}
	if c.ready.Load() {
		return c.group, nil
	}
	group.CloseFreed() // MPI may have few communicators to give
	if err := c.open(caller, onFree); err != nil {
		return nil, err
	}
	if comm == bound.abi.CommWorld {
		bound.worldIsOpen.Store(true)
		c.group.Node().LimitRuntime()
	}
	return c.group, nil
}

// channelOf is local: it finds the communicator's channel, or makes one that is not yet open.
func channelOf(comm uint64) (*channel, error) {
	bound.Lock()
	defer bound.Unlock()
	if !bound.done {
		return nil, fault.New(fault.Runtime, "MPI is not bound; call rw_mpi_bind first")
	}
	if err := usable(); err != nil {
		return nil, err
	}
	handle := C.uintptr_t(comm)
	cached, err := value(C.rw_mpi_attribute(handle, bound.key))
	if err != nil {
		return nil, err
	}
	if cached != 0 {
		return cgo.Handle(cached).Value().(*channel), nil
	}
	users, err := describe(handle)
	if err != nil {
		return nil, err
	}
	c := &channel{users: users}
	if c.jobRanks, err = jobRanks(users); err != nil {
		return nil, err
	}
	return c, check(C.rw_mpi_set_attribute(handle, bound.key, C.uintptr_t(cgo.NewHandle(c))))
}

// jobRanks gives each rank's number in MPI_COMM_WORLD; MPI_UNDEFINED is negative.
func jobRanks(t *transport) ([]int, error) {
	ranks, translated := make([]C.int, t.size), make([]C.int, t.size)
	for rank := range ranks {
		ranks[rank] = C.int(rank)
	}
	err := check(C.rw_mpi_translate(t.comm, C.int(t.size), &ranks[0], C.uintptr_t(bound.abi.CommWorld), &translated[0]))
	numbers := make([]int, t.size)
	for rank, number := range translated {
		numbers[rank] = int(number)
	}
	return numbers, err
}

// A scopeWatcher also ends a wait when a block or cell around it has failed on another rank.
type scopeWatcher struct {
	caller  group.Caller
	failure error
}

func (w *scopeWatcher) Interrupted() bool {
	if w.failure == nil {
		w.failure = Process.Failure(w.caller)
	}
	return w.failure != nil || w.caller.Interrupter != nil && w.caller.Interrupter.Interrupted()
}

func (c *channel) open(caller group.Caller, onFree func(*group.Group)) error {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	watcher := &scopeWatcher{caller: caller}
	caller.Interrupter = watcher
	err := c.connect(caller, onFree)
	c.ready.Store(err == nil)
	if err == nil {
		return nil
	}
	if watcher.Interrupted(); watcher.failure != nil {
		return watcher.failure // the rank that failed has skipped this call too
	}
	c.failures++
	return err
}

func (c *channel) connect(caller group.Caller, onFree func(*group.Group)) (err error) {
	if !c.over {
		arrival := c.arrive(caller.Timeout > 0 || Process.InScope(caller))
		c.over, err = group.AwaitFirstUse(c.users, arrival, caller)
		if arrival.withdraw(); err != nil {
			return err
		}
		c.group, c.onFree = group.New(c.transport), onFree
	}
	if c.group == nil {
		return fault.New(fault.Runtime, "MPI could not duplicate this communicator; free those that are no longer needed")
	}
	if c.allFailures == nil {
		if err := c.group.Do(caller, c.introduce); err != nil {
			return err
		}
	}
	return c.lateness()
}

func (c *channel) introduce() error {
	if err := c.group.Introduce(); err != nil {
		return err
	}
	all, err := c.group.Share(group.Call{Name: "Comm"}, nil, binary.AppendUvarint(nil, uint64(c.failures)))
	if err != nil {
		return err
	}
	failures := make([]int, len(all))
	for rank, bytes := range all {
		count, _ := binary.Uvarint(bytes)
		failures[rank] = int(count)
	}
	id, err := group.BroadcastValue(c.group, group.Call{Name: "Comm"}, nil, 0, rand.Uint64())
	if err == nil {
		c.allFailures = failures
		Process.Add(c.group, id, c.jobRanks)
	}
	return err
}

// lateness fails as many of this rank's calls as the others gave up while they
// waited for it. Its first call would otherwise meet their second.
func (c *channel) lateness() error {
	most := slices.Max(c.allFailures)
	if c.failures >= most {
		return nil
	}
	err := fault.New(fault.Timeout, "the other ranks gave up waiting for this one to use the communicator for the first time; make the call again")
	for rank, failures := range c.allFailures {
		if failures < most {
			err.Missing = append(err.Missing, rank)
		}
	}
	err.Rank, err.Shared = err.Missing[0], true
	return err
}

// watchFinalize uses the rule that MPI_Finalize first deletes the attributes of
// MPI_COMM_SELF. It takes a key of its own, as a user may wrap that communicator too.
func watchFinalize() error {
	key, err := value(C.rw_mpi_create_key())
	if err != nil {
		return err
	}
	return check(C.rw_mpi_set_attribute(C.uintptr_t(bound.abi.CommSelf), C.int(key), 0))
}

//export attributeDeleted
func attributeDeleted(attribute C.uintptr_t) {
	// Nobody can be told of a failure here, and MPI must be allowed to go on.
	_ = fault.Guard(func() error {
		if attribute == 0 {
			defer bound.finalized.Store(true)
			bound.beforeFinalize()
			return nil
		}
		handle := cgo.Handle(attribute)
		defer handle.Delete()
		if c := handle.Value().(*channel); c.group != nil && !bound.finalized.Load() {
			if bound.abi.PromptCallbacks {
				c.group.Close()
			} else {
				c.group.CloseLater()
			}
			c.onFree(c.group)
		}
		return nil
	})
}
