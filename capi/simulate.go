package main

// #include "guard.h"
import "C"

import (
	"rankwise/core/fault"
	"rankwise/core/group"
)

//export commSimulate
func commSimulate(request *C.rw_request, reply *C.rw_reply) C.int {
	return local(request, reply, func(c *call) error {
		var options struct {
			Ranks    int `json:"ranks"`
			NodeSize int `json:"node_size"`
		}
		if err := c.options(&options); err != nil {
			return err
		}
		const most = 4096
		if options.Ranks < 1 || options.Ranks > most || options.NodeSize < 1 {
			return fault.New(fault.Value, "ranks must be from 1 to %d, and node_size at least 1", most)
		}
		var facts []commFacts
		for _, g := range group.Simulate(options.Ranks, options.NodeSize) {
			facts = append(facts, factsOf(g, newHandle(communicator{Group: g, owned: true})))
		}
		return c.answer(facts)
	})
}
