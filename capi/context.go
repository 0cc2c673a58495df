package main

// #include "guard.h"
import "C"

import (
	"os"
	"sync"
	"unsafe"

	"rankwise/core/execctx"
	"rankwise/core/execctx/cuda"
	"rankwise/core/fault"
	"rankwise/core/mem"
	"rankwise/core/ndarray"
)

func newContext() execctx.Context { return execctx.New(execctx.Quota(os.DirFS("/"))) }

// defaultContext spares the calls that are given none from reading the quota each time.
var defaultContext = sync.OnceValue(newContext)

func (c *call) place(node *execctx.Node) (execctx.Place, error) {
	if node != nil {
		return node.Place()
	}
	if c.request.comm == 0 {
		return execctx.Place{}, nil
	}
	g, err := groupOf(c.request.comm)
	if err != nil {
		return execctx.Place{}, err
	}
	return execctx.PlaceIn(g), nil
}

//export contextUpdate
func contextUpdate(request *C.rw_request, reply *C.rw_reply) C.int {
	return local(request, reply, func(c *call) (err error) {
		var options struct {
			Context    *execctx.Context   `json:"context"`
			Parameters map[string]*string `json:"parameters"`
			Saved      *string            `json:"saved"`
			Node       *execctx.Node      `json:"node"`
		}
		if err := c.options(&options); err != nil {
			return err
		}
		if options.Context == nil {
			options.Context = new(newContext())
		}
		params := execctx.Given(options.Parameters)
		var position *execctx.Position
		if options.Saved != nil {
			if params, position, err = execctx.Load(*options.Saved); err != nil {
				return err
			}
		}
		place, err := c.place(options.Node)
		if err != nil {
			return err
		}
		outcome, err := options.Context.Update(params, place, cuda.Driver{})
		if err != nil {
			return err
		}
		outcome.Position = position
		return c.answer(outcome)
	})
}

//export contextSave
func contextSave(request *C.rw_request, reply *C.rw_reply) C.int {
	return local(request, reply, func(c *call) error {
		options := struct {
			Context  execctx.Context   `json:"context"`
			Position *execctx.Position `json:"position"`
		}{Context: defaultContext()}
		if err := c.options(&options); err != nil {
			return err
		}
		text, err := options.Context.Save(options.Position)
		if err != nil {
			return err
		}
		return c.answer(text)
	})
}

//export contextThreads
func contextThreads(request *C.rw_request, reply *C.rw_reply) C.int {
	return local(request, reply, func(c *call) error {
		options := struct {
			Context execctx.Context `json:"context"`
			Enter   bool            `json:"enter"`
			Node    *execctx.Node   `json:"node"`
			execctx.OpenMP
		}{Context: defaultContext()}
		if err := c.options(&options); err != nil {
			return err
		}
		place, err := c.place(options.Node)
		if err == nil && options.Enter {
			err = options.Context.Enter(place, cuda.Driver{})
		}
		if err != nil {
			return err
		}
		return c.answer(options.Context.Threads(execctx.Affinity(), options.OpenMP, place))
	})
}

//export contextSeed
func contextSeed(request *C.rw_request, reply *C.rw_reply) C.int {
	return local(request, reply, func(c *call) error {
		var options struct {
			Context   execctx.Context   `json:"context"`
			Iteration int64             `json:"iteration"`
			After     *execctx.Position `json:"after"`
		}
		if err := c.options(&options); err != nil {
			return err
		}
		if options.After != nil {
			return c.answer(options.After.SeedForOthers())
		}
		return c.answer(options.Context.IterationSeed(options.Iteration))
	})
}

//export contextRandom
func contextRandom(request *C.rw_request, reply *C.rw_reply) C.int {
	return local(request, reply, func(c *call) error {
		var options struct {
			Context execctx.Context `json:"context"`
			Stream  uint64          `json:"stream"`
			Normal  bool            `json:"normal"`
			Shape   []int           `json:"shape"`
			Start   []int           `json:"start"`
		}
		if err := c.options(&options); err != nil {
			return err
		}
		out, err := c.output(0)
		if err != nil {
			return err
		}
		bytes, packed := out.Bytes()
		if !packed || out.Type != ndarray.Float64 {
			return fault.New(fault.Value, "array 0 of the request must be contiguous and of float64")
		}
		values, field := mem.As[float64](bytes), options.Context.Field(options.Stream, options.Normal)
		if c.arrayCount() == 1 {
			return field.FillBox(values, options.Shape, options.Start, out.Shape)
		}
		positions, err := indicesIn(c, 1)
		if err != nil {
			return err
		}
		return field.FillAt(values, positions)
	})
}

//export gpuNames
func gpuNames(request *C.rw_request, reply *C.rw_reply) C.int {
	return local(request, reply, func(c *call) error {
		names, err := cuda.Driver{}.Names()
		if err != nil {
			return err
		}
		return c.answer(names)
	})
}

//export gpuPush
func gpuPush(request *C.rw_request, reply *C.rw_reply) C.int {
	return local(request, reply, func(c *call) error {
		var options struct {
			Ordinal int32 `json:"ordinal"`
		}
		if err := c.options(&options); err != nil {
			return err
		}
		return cuda.Push(int(options.Ordinal))
	})
}

//export gpuPop
func gpuPop(request *C.rw_request, reply *C.rw_reply) C.int {
	return local(request, reply, func(*call) error { return cuda.Pop() })
}

type stagedArray struct{ *cuda.Staged }

func (s stagedArray) release() { s.Close() }

//export gpuStage
func gpuStage(request *C.rw_request, reply *C.rw_reply) C.int {
	return local(request, reply, func(c *call) error {
		var options struct {
			cuda.Array
			Download bool `json:"download"`
		}
		if err := c.options(&options); err != nil {
			return err
		}
		staged, err := cuda.Stage(options.Array)
		if err != nil {
			return err
		}
		handle := newHandle(stagedArray{staged})
		c.buffers = append(c.buffers, C.rw_buffer{
			data: unsafe.Pointer(&staged.Bytes[0]), size: C.size_t(len(staged.Bytes)), owner: C.rw_handle(handle),
		})
		if options.Download {
			if err := staged.Download(); err != nil {
				return err
			}
		}
		return c.answer(map[string]any{"handle": handle, "offset": staged.Offset, "strides": staged.Strides})
	})
}

//export gpuUpload
func gpuUpload(request *C.rw_request, reply *C.rw_reply) C.int {
	return local(request, reply, onObject(func(_ *call, staged stagedArray) error { return staged.Upload() }))
}
