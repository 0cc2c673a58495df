package main

// #include "guard.h"
import "C"

import "rankwise/core/flops"

type flopCounter struct{ *flops.Counter }

func (f flopCounter) release() { f.Close() }

//export flopsCreate
func flopsCreate(request *C.rw_request, reply *C.rw_reply) C.int {
	return local(request, reply, func(c *call) error {
		options := flops.Options{Scope: flops.ProcessScope}
		if err := c.options(&options); err != nil {
			return err
		}
		counter, err := flops.New(options)
		if err != nil {
			return err
		}
		return c.answer(newHandle(flopCounter{counter}))
	})
}

//export flopsStart
func flopsStart(request *C.rw_request, reply *C.rw_reply) C.int {
	return local(request, reply, onObject(func(_ *call, counter flopCounter) error {
		counter.Start()
		return nil
	}))
}

//export flopsStop
func flopsStop(request *C.rw_request, reply *C.rw_reply) C.int {
	return local(request, reply, onObject(func(_ *call, counter flopCounter) error {
		counter.Stop()
		return nil
	}))
}

//export flopsAdd
func flopsAdd(request *C.rw_request, reply *C.rw_reply) C.int {
	return local(request, reply, onObject(func(c *call, counter flopCounter) error {
		var options struct {
			Flops uint64 `json:"flops"`
		}
		if err := c.options(&options); err != nil {
			return err
		}
		return counter.Add(options.Flops)
	}))
}

//export flopsRead
func flopsRead(request *C.rw_request, reply *C.rw_reply) C.int {
	return local(request, reply, onObject(func(c *call, counter flopCounter) error {
		return c.answer(counter.Reading())
	}))
}

//export flopsReport
func flopsReport(request *C.rw_request, reply *C.rw_reply) C.int {
	return collective(request, reply, "report", onObject(func(c *call, counter flopCounter) error {
		report, err := counter.Report(c.group)
		if err != nil {
			return err
		}
		return c.answer(struct {
			flops.Report
			Notes []string `json:"notes,omitempty"`
			Text  string   `json:"text"`
		}{report, report.Notes(), report.String()})
	}))
}
