package main

// #include "rankwise.h"
import "C"

import (
	"cmp"
	"unsafe"

	"rankwise/core/fault"
	"rankwise/core/grid"
	"rankwise/core/group"
	"rankwise/core/mem"
	"rankwise/core/ndarray"
)

// A plan is what the handle of a grid, an index map or an order names. Each has some of the parts.
type plan struct {
	group *group.Group
	grid  *grid.Grid
	order *grid.Order
	halo  func(corners bool) *grid.Halo
	free  func()
}

func (p *plan) release() { p.free() }

// planAt is the plan of a handle, which must be on the call's communicator and pass has.
func planAt(c *call, handle uint64, has func(*plan) bool) (*plan, error) {
	stored, _ := objects.Load(handle)
	p, ok := stored.(*plan)
	switch {
	case !ok || !has(p):
		return nil, fault.New(fault.Value, "%s: the object has been released, or is of another kind", c.name)
	case p.group != c.group:
		return nil, fault.New(fault.Value, "%s: the Decomposition or IndexMap is on another communicator; make both with the same comm", c.name)
	}
	return p, nil
}

func hasGrid(p *plan) bool  { return p.grid != nil }
func hasOrder(p *plan) bool { return p.order != nil }
func hasHalo(p *plan) bool  { return p.halo != nil }

//export gridStack
func gridStack(request *C.rw_request, reply *C.rw_reply) C.int {
	return collective(request, reply, "Slab.stacked", func(c *call) error {
		var options struct {
			Count int `json:"count"`
		}
		if err := c.options(&options); err != nil {
			return err
		}
		start, err := grid.Stack(c.group, options.Count)
		if err != nil {
			return err
		}
		return c.answer(start)
	})
}

//export gridDecompose
func gridDecompose(request *C.rw_request, reply *C.rw_reply) C.int {
	return collective(request, reply, "Decomposition", func(c *call) error {
		var cut grid.Cut
		if err := c.options(&cut); err != nil {
			return err
		}
		block, err := grid.Decompose(c.group, cut)
		if err != nil {
			return err
		}
		return c.answer(block)
	})
}

//export gridNew
func gridNew(request *C.rw_request, reply *C.rw_reply) C.int {
	return local(request, reply, func(c *call) error {
		var cut grid.Cut
		g, err := groupOf(request.comm)
		if err := cmp.Or(err, c.options(&cut)); err != nil {
			return err
		}
		d, err := grid.New(g, cut)
		if err != nil {
			return err
		}
		return c.answer(struct {
			Handle uint64 `json:"handle"`
			grid.Block
		}{newHandle(&plan{group: g, grid: d, halo: d.Halo, free: d.Free}), d.Block})
	})
}

type moveOptions struct {
	Root  int    `json:"root"`
	Other uint64 `json:"other"`
	Label string `json:"label"`
}

// moveCells gives body the request's plan, array 0 to read and array 1 to write.
func moveCells(request *C.rw_request, reply *C.rw_reply, name string, has func(*plan) bool, body func(c *call, p *plan, o moveOptions, from, to ndarray.View) error) C.int {
	return collective(request, reply, name, func(c *call) error {
		var options moveOptions
		p, badPlan := planAt(c, uint64(request.object), has)
		from, badInput := c.array(0)
		to, badOutput := c.output(1)
		if err := cmp.Or(badPlan, badInput, badOutput, c.options(&options)); err != nil {
			return err
		}
		return body(c, p, options, from, to)
	})
}

//export gridGather
func gridGather(request *C.rw_request, reply *C.rw_reply) C.int {
	return moveCells(request, reply, "Decomposition.gather", hasGrid, func(_ *call, p *plan, o moveOptions, from, to ndarray.View) error {
		return p.grid.Gather(o.Root, from, to, o.Label)
	})
}

//export gridScatter
func gridScatter(request *C.rw_request, reply *C.rw_reply) C.int {
	return moveCells(request, reply, "Decomposition.scatter", hasGrid, func(_ *call, p *plan, o moveOptions, from, to ndarray.View) error {
		return p.grid.Scatter(o.Root, from, to, o.Label)
	})
}

//export gridRedistribute
func gridRedistribute(request *C.rw_request, reply *C.rw_reply) C.int {
	return moveCells(request, reply, "redistribute", hasGrid, func(c *call, p *plan, o moveOptions, from, to ndarray.View) error {
		other, err := planAt(c, o.Other, hasGrid)
		if err != nil {
			return err
		}
		return p.grid.Redistribute(other.grid, from, to, o.Label)
	})
}

//export orderSort
func orderSort(request *C.rw_request, reply *C.rw_reply) C.int {
	return moveCells(request, reply, "sort cells", hasOrder, func(_ *call, p *plan, o moveOptions, from, to ndarray.View) error {
		return p.order.Sort(from, to, o.Label)
	})
}

//export orderUnsort
func orderUnsort(request *C.rw_request, reply *C.rw_reply) C.int {
	return moveCells(request, reply, "unsort cells", hasOrder, func(_ *call, p *plan, o moveOptions, from, to ndarray.View) error {
		return p.order.Unsort(from, to, o.Label)
	})
}

func indicesIn(c *call, i int) ([]int, error) {
	view, err := c.array(i)
	bytes, packed := view.Bytes()
	if err == nil && (!packed || view.Type != ndarray.Int64) {
		err = fault.New(fault.Value, "array %d of the request must be contiguous and of int64", i)
	}
	return mem.As[int](bytes), err
}

func giveOrder(c *call, p *plan) error {
	o := p.order
	if o.Used != nil {
		block, err := mem.Alloc(len(mem.BytesOf(o.Used)))
		if err != nil {
			p.free()
			return err
		}
		copy(block.Bytes, mem.BytesOf(o.Used))
		c.giveBuffer(block)
	}
	return c.answer(map[string]any{"handle": newHandle(p), "start": o.Start, "count": o.Count, "gaps": o.Gaps})
}

//export indexMapNew
func indexMapNew(request *C.rw_request, reply *C.rw_reply) C.int {
	return collective(request, reply, "IndexMap", func(c *call) error {
		var options struct {
			Size int `json:"size"`
		}
		owned, badOwned := indicesIn(c, 0)
		ghosts, badGhosts := indicesIn(c, 1)
		if err := cmp.Or(badOwned, badGhosts, c.options(&options)); err != nil {
			return err
		}
		m, err := grid.NewIndexMap(c.group, options.Size, owned, ghosts)
		if err != nil {
			return err
		}
		return giveOrder(c, &plan{group: c.group, order: m.Order, halo: func(bool) *grid.Halo { return m.Halo() }, free: m.Free})
	})
}

//export orderNew
func orderNew(request *C.rw_request, reply *C.rw_reply) C.int {
	return collective(request, reply, "order cells", func(c *call) error {
		indices, err := indicesIn(c, 0)
		o, err := grid.NewOrder(c.group, group.Call{Name: "indexing by an array"}, err, indices)
		if err != nil {
			return err
		}
		return giveOrder(c, &plan{group: c.group, order: o, free: o.Free})
	})
}

func fieldsOf(c *call) (fields grid.Fields, err error) {
	fields.Arrays = make([]ndarray.View, c.arrayCount())
	for i := range fields.Arrays {
		if fields.Arrays[i], err = c.array(i); err != nil {
			return fields, err
		}
		if unsafe.Slice(c.request.arrays, c.request.n_arrays)[i].writable == 0 {
			return fields, fault.New(fault.Value, "field %d is read-only, but its halo is filled in place; pass a writable array", i)
		}
	}
	return fields, nil
}

func haloAndFields(c *call) (*grid.Halo, grid.Fields, error) {
	p, badPlan := planAt(c, uint64(c.request.object), hasHalo)
	fields, badField := fieldsOf(c)
	if err := cmp.Or(badPlan, badField); err != nil {
		return nil, fields, err
	}
	if c.request.options == nil {
		return p.halo(true), fields, nil
	}
	options := struct {
		Corners bool   `json:"corners"`
		Label   string `json:"label"`
	}{Corners: true}
	err := c.options(&options)
	fields.Label = options.Label
	return p.halo(options.Corners), fields, err
}

//export haloExchange
func haloExchange(request *C.rw_request, reply *C.rw_reply) C.int {
	return collective(request, reply, "exchange", func(c *call) error {
		halo, fields, err := haloAndFields(c)
		if err != nil {
			return err
		}
		return halo.Exchange(fields)
	})
}

//export haloBegin
func haloBegin(request *C.rw_request, reply *C.rw_reply) C.int {
	return collective(request, reply, "exchanging", func(c *call) error {
		halo, fields, err := haloAndFields(c)
		if err != nil {
			return err
		}
		pending, err := halo.Begin(fields)
		if err != nil {
			return err
		}
		return c.answer(newHandle(&pending))
	})
}

//export haloFinish
func haloFinish(request *C.rw_request, reply *C.rw_reply) C.int {
	return collective(request, reply, "end of exchanging", func(c *call) error {
		pending, badHandle := object[*grid.Pending](c)
		fields, badField := fieldsOf(c)
		if err := cmp.Or(badHandle, badField); err != nil {
			return err
		}
		return pending.Finish(fields)
	})
}
