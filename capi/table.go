package main

// #include "guard.h"
import "C"

import (
	"github.com/apache/arrow/go/v15/arrow"

	"rankwise/core/fault"
	"rankwise/core/table/read"
	"rankwise/core/table/scan"
)

//export tableRead
func tableRead(request *C.rw_request, reply *C.rw_reply) C.int {
	return collective(request, reply, "read_table", func(c *call) error {
		options, err := c.readOptions()
		if err != nil {
			return err
		}
		return c.giveResult(read.Table(c.group, options))
	})
}

// tableScanner is the object behind a scan's handle.
type tableScanner struct{ *read.Batches }

func (s tableScanner) release() { s.Close() }

//export tableScan
func tableScan(request *C.rw_request, reply *C.rw_reply) C.int {
	return collective(request, reply, "scan_table", func(c *call) error {
		options, err := c.readOptions()
		if err != nil {
			return err
		}
		batches, err := read.Scan(c.group, options)
		if err != nil {
			return err
		}
		return c.answer(map[string]any{
			"handle": newHandle(tableScanner{batches}), "count": batches.Count, "in_order": batches.InOrder, "warnings": batches.Warnings,
		})
	})
}

//export tableNext
func tableNext(request *C.rw_request, reply *C.rw_reply) C.int {
	return collective(request, reply, "scan_table", onObject(func(c *call, scanner tableScanner) error {
		return c.giveResult(scanner.Next(c.group))
	}))
}

func (c *call) readOptions() (read.Options, error) {
	options := read.Defaults()
	options.Call = c.name
	if c.request.progress != nil {
		options.Progress = c.progress
	}
	err := c.options(&options)
	return options, err
}

func (c *call) giveResult(result *read.Result, err error) error {
	if err != nil {
		return err
	}
	c.giveBatches(result.Batches...)
	return c.answer(result)
}

//export tableKernel
func tableKernel(request *C.rw_request, reply *C.rw_reply) C.int {
	type options struct {
		Kernel string `json:"kernel"`
	}
	return withOptions(request, reply, func(o options) (any, error) {
		kernel, err := scan.Choose(o.Kernel)
		if err != nil {
			return nil, err
		}
		return kernel.Name(), nil
	})
}

// tableAndOptions reads a request whose batches are one table.
func (c *call) tableAndOptions(options any) (*arrow.Schema, []arrow.Record, error) {
	batches, err := c.batches()
	if err != nil {
		return nil, nil, err
	}
	if len(batches) == 0 {
		return nil, nil, fault.New(fault.Value, "%s needs a batch, even an empty one, for its schema", c.name)
	}
	schema := batches[0].Schema()
	for i, batch := range batches {
		if !batch.Schema().Equal(schema) {
			return nil, nil, fault.New(fault.Value, "%s: batch %d has another schema than the first", c.name, i)
		}
	}
	return schema, batches, c.options(options)
}
