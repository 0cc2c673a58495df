package main

// #include "guard.h"
import "C"

import (
	"os"
	"sync"
	"unsafe"

	"rankwise/core/execctx"
	"rankwise/core/execctx/cuda"
)

func newContext() execctx.Context { return execctx.New(execctx.Quota(os.DirFS("/"))) }

// defaultContext spares the calls that are given none from reading the quota each time.
var defaultContext = sync.OnceValue(newContext)

func (c *call) place() (execctx.Place, error) {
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
		}
		if err := c.options(&options); err != nil {
			return err
		}
		if options.Context == nil {
			options.Context = new(newContext())
		}
		params := execctx.Given(options.Parameters)
		if options.Saved != nil {
			if params, err = execctx.SavedParameters(*options.Saved); err != nil {
				return err
			}
		}
		place, err := c.place()
		if err != nil {
			return err
		}
		outcome, err := options.Context.Update(params, place, cuda.Driver{})
		if err != nil {
			return err
		}
		return c.answer(outcome)
	})
}

//export contextSave
func contextSave(request *C.rw_request, reply *C.rw_reply) C.int {
	return local(request, reply, func(c *call) error {
		options := struct {
			Context execctx.Context `json:"context"`
		}{defaultContext()}
		if err := c.options(&options); err != nil {
			return err
		}
		text, err := options.Context.Save()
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
			execctx.OpenMP
		}{Context: defaultContext()}
		if err := c.options(&options); err != nil {
			return err
		}
		place, err := c.place()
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
			Context   execctx.Context `json:"context"`
			Iteration int64           `json:"iteration"`
		}
		if err := c.options(&options); err != nil {
			return err
		}
		return c.answer(options.Context.IterationSeed(options.Iteration))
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
	return local(request, reply, func(c *call) error {
		staged, err := object[stagedArray](c)
		if err != nil {
			return err
		}
		return staged.Upload()
	})
}
