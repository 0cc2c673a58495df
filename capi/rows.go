package main

// #include "guard.h"
import "C"

import (
	"cmp"
	"unsafe"

	"github.com/apache/arrow/go/v15/arrow"

	"rankwise/core/fault"
	"rankwise/core/group"
	"rankwise/core/keyed"
	"rankwise/core/mem"
	"rankwise/core/ndarray"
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
		return c.giveRows(held)
	})
}

func (c *call) giveRows(held rows.Held) error {
	c.giveBatches(held.Batches...)
	return c.answer(map[string]int64{"offset": held.Offset, "global_rows": held.GlobalRows})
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

//export tableShuffle
func tableShuffle(request *C.rw_request, reply *C.rw_reply) C.int {
	var options struct {
		Keys     []int `json:"keys"`
		Threads  int   `json:"threads"`
		Compress bool  `json:"compress"`
	}
	return moveRows(request, reply, "shuffle", &options, func(c *call, schema *arrow.Schema, batches []arrow.Record) (rows.Held, error) {
		table := rows.Table{Schema: schema, Batches: batches, Compress: options.Compress, Workers: options.Threads}
		if c.arrayCount() == 0 {
			return rows.Shuffle(c.group, table, options.Keys)
		}
		to, err := c.array(0)
		if err == nil && (to.Type != ndarray.Int64 || len(to.Shape) != 1 || to.Shape[0] > 1 && to.Strides[0] != 8) {
			err = fault.New(fault.Type, "the rows' ranks must be a packed array of int64")
		}
		if err != nil {
			return rows.Held{}, err
		}
		return rows.ShuffleTo(c.group, table, unsafe.Slice((*int64)(to.Data), to.Shape[0]))
	})
}

//export tableSort
func tableSort(request *C.rw_request, reply *C.rw_reply) C.int {
	var options struct {
		Keys    []rows.SortKey `json:"keys"`
		Threads int            `json:"threads"`
	}
	return moveRows(request, reply, "sort", &options, func(c *call, schema *arrow.Schema, batches []arrow.Record) (rows.Held, error) {
		return rows.Sort(c.group, rows.Table{Schema: schema, Batches: batches, Workers: options.Threads}, options.Keys)
	})
}

//export tableGather
func tableGather(request *C.rw_request, reply *C.rw_reply) C.int {
	var options struct {
		Root     *int `json:"root"`
		Compress bool `json:"compress"`
	}
	return moveRows(request, reply, "gather", &options, func(c *call, schema *arrow.Schema, batches []arrow.Record) (rows.Held, error) {
		target, err := targetOf(c.group, options.Root, false)
		if err != nil {
			return rows.Held{}, err
		}
		return rows.Collect(c.group, rows.Table{Schema: schema, Batches: batches, Compress: options.Compress}, target)
	})
}

//export tableOwners
func tableOwners(request *C.rw_request, reply *C.rw_reply) C.int {
	return local(request, reply, func(c *call) error {
		options := struct {
			Keys  []int `json:"keys"`
			Ranks int   `json:"ranks"`
		}{Ranks: 1}
		schema, batches, err := c.tableAndOptions(&options)
		if err != nil {
			return err
		}
		var owners *mem.Block
		if owners, err = rows.Owners(rows.Table{Schema: schema, Batches: batches}, options.Keys, options.Ranks); err == nil {
			c.giveBuffer(owners)
		}
		return err
	})
}

//export tableEncode
func tableEncode(request *C.rw_request, reply *C.rw_reply) C.int {
	return local(request, reply, func(c *call) error {
		_, batches, err := c.tableAndOptions(&struct{}{})
		if err != nil {
			return err
		}
		message, err := rows.Encode(batches)
		if err == nil {
			c.giveBuffer(message)
		}
		return err
	})
}

//export tableDecode
func tableDecode(request *C.rw_request, reply *C.rw_reply) C.int {
	return local(request, reply, func(c *call) error {
		schema, _, badSchema := c.tableAndOptions(&struct{}{})
		array, err := c.array(0)
		if err := cmp.Or(badSchema, err); err != nil {
			return err
		}
		message, contiguous := array.Bytes()
		if !contiguous {
			return fault.New(fault.Value, "the message must be contiguous")
		}
		batches, err := rows.Decode(schema, message)
		c.giveBatches(batches...)
		return err
	})
}

//export reduceKeyed
func reduceKeyed(request *C.rw_request, reply *C.rw_reply) C.int {
	return collective(request, reply, "reduce", func(c *call) error {
		options := struct {
			Name     string          `json:"name"`
			Keys     int             `json:"keys"`
			Ops      []string        `json:"ops"`
			Measures []keyed.Measure `json:"measures"`
			Root     *int            `json:"root"`
			Scatter  bool            `json:"scatter"`
			Owners   []int           `json:"owners"`
			Threads  int             `json:"threads"`
			Compress bool            `json:"compress"`
			OneBatch bool            `json:"one_batch"`
		}{Keys: 1, OneBatch: true}
		batches, err := c.batches()
		if err := cmp.Or(err, c.options(&options)); err != nil {
			return err
		}
		if options.Owners != nil && len(options.Owners) != len(batches) {
			return fault.New(fault.Value, "owners needs a rank for each batch")
		}
		if options.Measures == nil {
			if len(batches) == 0 || options.Keys < 0 || int(batches[0].NumCols()) != options.Keys+len(options.Ops) {
				return fault.New(fault.Value, "a keyed reduction needs a batch with the key and a column for each operator")
			}
			for i, op := range options.Ops {
				column := options.Keys + i
				options.Measures = append(options.Measures, keyed.Measure{Name: batches[0].ColumnName(column), Column: column, Op: op})
			}
		}
		target, err := targetOf(c.group, options.Root, options.Scatter)
		if err != nil {
			return err
		}
		parts := make([]keyed.Part, len(batches))
		for i, batch := range batches {
			if parts[i] = (keyed.Part{Batch: batch, Owner: keyed.AnyOwner}); options.Owners != nil {
				parts[i].Owner = options.Owners[i]
			}
		}
		held, err := keyed.Reduce(c.group, parts, keyed.Options{
			Call: cmp.Or(options.Name, target.Reduction()), Keys: options.Keys, Measures: options.Measures,
			Target: target, Compress: options.Compress, OneBatch: options.OneBatch, Workers: options.Threads,
		})
		if err != nil {
			return err
		}
		return c.giveRows(held)
	})
}
