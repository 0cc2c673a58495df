package main

/*
#include <stdlib.h>
#include "guard.h"
*/
import "C"

import (
	"strings"
	"unsafe"

	"github.com/apache/arrow/go/v15/arrow"
	"github.com/goccy/go-json"

	"rankwise/core/columns"
	"rankwise/core/fault"
	"rankwise/core/group"
	"rankwise/core/mem"
	"rankwise/core/ndarray"
)

// A call reads one request and fills its reply.
type call struct {
	request  *C.rw_request
	reply    *C.rw_reply
	name     string
	group    *group.Group
	imported []arrow.Record
	buffers  []C.rw_buffer
	exported []C.rw_batch
}

func (c *call) caller() group.Caller {
	return group.Caller{Timeout: duration(float64(c.request.timeout)), Interrupter: c, Thread: group.Thread(c.request.thread), Host: c}
}

func (c *call) Interrupted() bool { return C.request_interrupted(c.request) != 0 }

// progress must be called on the goroutine that entered the library.
func (c *call) progress(done, total int64) {
	C.request_progress(c.request, C.int64_t(done), C.int64_t(total))
}

// options decodes the request's JSON over the defaults that are already in target.
func (c *call) options(target any) error {
	if c.request.options == nil {
		return nil
	}
	decoder := json.NewDecoder(strings.NewReader(C.GoString(c.request.options)))
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(target); err != nil {
		return fault.New(fault.Value, "%s: %v", strings.TrimSpace(c.name+" options"), err)
	}
	return nil
}

func (c *call) arrayCount() int { return int(c.request.n_arrays) }

// array borrows the request's array i until the call returns.
func (c *call) array(i int) (ndarray.View, error) {
	if i >= c.arrayCount() {
		return ndarray.View{}, fault.New(fault.Value, "the request has %d arrays, but needs %d", c.arrayCount(), i+1)
	}
	array := &unsafe.Slice(c.request.arrays, c.request.n_arrays)[i]
	view := ndarray.View{Data: array.data, Type: ndarray.Type(array._type), ItemSize: int(array.item_size)}
	if !view.Type.Valid() || array.ndim < 0 || view.Type != ndarray.Opaque && view.ItemSize != view.Type.Size() {
		return ndarray.View{}, fault.New(fault.Value, "array %d of the request has a wrong type, item_size or ndim", i)
	}
	view.Shape = unsafe.Slice((*int)(unsafe.Pointer(array.shape)), array.ndim)
	if array.strides == nil {
		view.Strides = ndarray.PackedStrides(view.Shape, view.ItemSize)
	} else {
		view.Strides = unsafe.Slice((*int)(unsafe.Pointer(array.strides)), array.ndim)
	}
	return view, nil
}

// output is array for one that the call writes to.
func (c *call) output(i int) (ndarray.View, error) {
	view, err := c.array(i)
	if err == nil && unsafe.Slice(c.request.arrays, c.request.n_arrays)[i].writable == 0 {
		err = fault.New(fault.Value, "the array for the result is read-only; pass a writable one")
	}
	return view, err
}

// batches takes over the request's batches; they are released when the call returns.
func (c *call) batches() ([]arrow.Record, error) {
	for _, batch := range unsafe.Slice(c.request.batches, c.request.n_batches)[len(c.imported):] {
		record, err := columns.Import(unsafe.Pointer(batch.schema), unsafe.Pointer(batch.array))
		if err != nil {
			return nil, err
		}
		c.imported = append(c.imported, record)
	}
	return c.imported, nil
}

// answer makes value the reply's JSON.
func (c *call) answer(value any) error {
	text, err := json.Marshal(value)
	if err == nil {
		C.free(unsafe.Pointer(c.reply.json))
		c.reply.json = C.CString(string(text))
	}
	return err
}

type ownedBlock struct{ *mem.Block }

func (b ownedBlock) release() { b.Free() }

// giveBuffer hands block.Bytes over to the caller.
func (c *call) giveBuffer(block *mem.Block) {
	c.buffers = append(c.buffers, C.rw_buffer{
		data:  unsafe.Pointer(unsafe.SliceData(block.Bytes)),
		size:  C.size_t(len(block.Bytes)),
		owner: C.rw_handle(newHandle(ownedBlock{block})),
	})
}

// giveBatches hands records over to the caller, taking one reference to each.
func (c *call) giveBatches(records ...arrow.Record) {
	for _, record := range records {
		batch := C.rw_batch{schema: cCopy([]C.struct_ArrowSchema{{}}), array: cCopy([]C.struct_ArrowArray{{}})}
		c.exported = append(c.exported, batch)
		columns.Export(record, unsafe.Pointer(batch.schema), unsafe.Pointer(batch.array))
		record.Release()
	}
}

func (c *call) finish(err error) C.int {
	for _, record := range c.imported {
		if c.reply.arrays_in_use == 0 {
			record.Release()
		}
	}
	c.reply.buffers, c.reply.n_buffers = cCopy(c.buffers), C.size_t(len(c.buffers))
	c.reply.batches, c.reply.n_batches = cCopy(c.exported), C.size_t(len(c.exported))
	if err == nil {
		return C.RW_OK
	}
	_ = c.answer(fault.From(err)) // plain fields cannot fail
	return C.RW_FAILED
}

// cCopy copies items, which hold no Go pointers, to memory that C frees.
func cCopy[T any](items []T) *T {
	if len(items) == 0 {
		return nil
	}
	bytes := mem.BytesOf(items)
	return (*T)(C.CBytes(bytes))
}
