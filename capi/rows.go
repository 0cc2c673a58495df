package main

// #include "guard.h"
import "C"

import (
	"github.com/apache/arrow/go/v15/arrow"

	"rankwise/core/group"
	"rankwise/core/rows"
)

//export tableSurvey
func tableSurvey(request *C.rw_request, reply *C.rw_reply) C.int {
	return collective(request, reply, "survey", func(c *call) error {
		var options struct {
			Name  string      `json:"name"`
			Agree [][2]string `json:"agree"`
			Text  string      `json:"text"`
		}
		if err := c.options(&options); err != nil {
			return err
		}
		step := group.Call{Name: options.Name}
		for _, arg := range options.Agree {
			step.Args = append(step.Args, group.Text(arg[0], arg[1]))
		}
		reports, err := rows.Survey(c.group, step, nil, options.Text)
		if err != nil {
			return err
		}
		return c.answer(reports)
	})
}

// moveRows runs a call that takes a table and gives each rank a run of another.
func moveRows(request *C.rw_request, reply *C.rw_reply, name string, options any, run func(*call, *arrow.Schema, []arrow.Record) (rows.Held, error)) C.int {
	return collective(request, reply, name, func(c *call) error {
		schema, batches, err := c.tableAndOptions(options)
		if err != nil {
			return err
		}
		held, err := run(c, schema, batches)
		if err != nil {
			return err
		}
		c.giveBatches(held.Batches...)
		return c.answer(map[string]int64{"offset": held.Offset, "global_rows": held.GlobalRows})
	})
}

//export tableBalance
func tableBalance(request *C.rw_request, reply *C.rw_reply) C.int {
	options := struct {
		Method string `json:"method"`
	}{string(rows.Block)}
	return moveRows(request, reply, "balance", &options, func(c *call, schema *arrow.Schema, batches []arrow.Record) (rows.Held, error) {
		return rows.Balance(c.group, schema, batches, options.Method)
	})
}

//export tableHead
func tableHead(request *C.rw_request, reply *C.rw_reply) C.int {
	var options struct {
		Rows int64 `json:"rows"`
	}
	return moveRows(request, reply, "head", &options, func(c *call, schema *arrow.Schema, batches []arrow.Record) (rows.Held, error) {
		return rows.Head(c.group, schema, batches, options.Rows)
	})
}
