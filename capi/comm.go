package main

// #include "guard.h"
import "C"

import (
	"sync"

	"rankwise/core/fault"
	"rankwise/core/group"
	"rankwise/core/mpi"
)

// A communicator is what a comm handle names.
type communicator struct {
	*group.Group
	owned bool // by the handle, rather than by an MPI communicator
}

func (c communicator) release() {
	if c.owned {
		c.Close()
	}
}

// sharedHandles gives every wrapper of one channel the same handle.
var sharedHandles = struct {
	sync.Mutex
	of map[*group.Group]uint64
}{of: map[*group.Group]uint64{}}

var thisProcess = sync.OnceValue(group.Alone)

func groupOf(handle C.rw_handle) (*group.Group, error) {
	stored, _ := objects.Load(uint64(handle))
	if comm, ok := stored.(communicator); ok {
		return comm.Group, nil
	}
	err := fault.New(fault.Value, "the communicator has been freed; make every rankwise call on it before Free()")
	err.Shared = true // there is nobody to tell
	return nil, err
}

func shareHandle(g *group.Group) uint64 {
	sharedHandles.Lock()
	defer sharedHandles.Unlock()
	if _, alive := objects.Load(sharedHandles.of[g]); !alive {
		sharedHandles.of[g] = newHandle(communicator{Group: g})
	}
	return sharedHandles.of[g]
}

func forgetHandle(g *group.Group) {
	sharedHandles.Lock()
	defer sharedHandles.Unlock()
	objects.Delete(sharedHandles.of[g])
	delete(sharedHandles.of, g)
}

type commFacts struct {
	Comm      uint64 `json:"comm"`
	Rank      int    `json:"rank"`
	Size      int    `json:"size"`
	LocalRank int    `json:"local_rank"`
	LocalSize int    `json:"local_size"`
}

func factsOf(g *group.Group, handle uint64) commFacts {
	return commFacts{Comm: handle, Rank: g.Rank(), Size: g.Size(), LocalRank: g.Node().Rank, LocalSize: g.Node().Size}
}

//export mpiBind
func mpiBind(request *C.rw_request, reply *C.rw_reply) C.int {
	return local(request, reply, func(c *call) error {
		var abi mpi.ABI
		if err := c.options(&abi); err != nil {
			return err
		}
		C.guard_handlers_on_stack() // MPI may have installed some since Go did this
		return mpi.Bind(abi, leaveQuietly)
	})
}

//export commOpen
func commOpen(request *C.rw_request, reply *C.rw_reply) C.int {
	return local(request, reply, func(c *call) error {
		var options struct {
			MPIComm *uint64 `json:"mpi_comm"`
		}
		err := c.options(&options)
		if err != nil {
			return err
		}
		g := thisProcess()
		if options.MPIComm != nil {
			if g, err = mpi.Open(*options.MPIComm, c.caller(), forgetHandle); err != nil {
				return err
			}
		}
		return c.answer(factsOf(g, shareHandle(g)))
	})
}

//export commAgree
func commAgree(request *C.rw_request, reply *C.rw_reply) C.int {
	return collective(request, reply, "agree", func(c *call) error {
		options := struct {
			Name  string       `json:"name"`
			Error *fault.Error `json:"error"`
		}{Name: "barrier"}
		err := c.options(&options)
		if options.Error != nil {
			err = options.Error
		}
		return c.group.Agree(group.Call{Name: options.Name}, err)
	})
}

//export commInterrupt
func commInterrupt(request *C.rw_request, reply *C.rw_reply) C.int {
	return collective(request, reply, "interrupt", func(c *call) error {
		var options ownError
		if err := c.options(&options); err != nil {
			return err
		}
		if options.Error != nil {
			return c.answer(c.group.Desert(options.Error).Error())
		}
		return c.answer(c.group.Interrupt().Error())
	})
}

//export commReset
func commReset(request *C.rw_request, reply *C.rw_reply) C.int {
	return collective(request, reply, "reset", func(c *call) error { return c.group.Reset() })
}

//export commCount
func commCount(request *C.rw_request, reply *C.rw_reply) C.int {
	return local(request, reply, func(c *call) error { return c.answer(group.OpenChannels()) })
}

//export commTraffic
func commTraffic(request *C.rw_request, reply *C.rw_reply) C.int {
	return local(request, reply, func(c *call) error {
		g, err := groupOf(request.comm)
		if err != nil {
			return err
		}
		sent := g.Counts()
		return c.answer(map[string]int64{"messages": sent.Messages, "bytes": sent.Bytes, "off_node_bytes": sent.OffNodeBytes})
	})
}

//export commThreads
func commThreads(request *C.rw_request, reply *C.rw_reply) C.int {
	return collective(request, reply, "threads", func(c *call) error {
		var options struct {
			N int `json:"n"`
		}
		if err := c.options(&options); err != nil {
			return err
		}
		members, err := c.group.SplitThreads(options.N)
		if err != nil {
			return err
		}
		facts := make([]commFacts, len(members))
		for i, member := range members {
			facts[i] = factsOf(member, newHandle(communicator{member, true}))
		}
		return c.answer(facts)
	})
}

//export commThreadBarrier
func commThreadBarrier(request *C.rw_request, reply *C.rw_reply) C.int {
	return collective(request, reply, "thread_barrier", func(c *call) error { return c.group.ThreadBarrier() })
}
