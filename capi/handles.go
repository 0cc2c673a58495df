package main

// #include "rankwise.h"
import "C"

import (
	"sync"
	"sync/atomic"

	"rankwise/core/fault"
)

// Unlike a cgo.Handle, a stale one of these is an error and not a crash.
var (
	objects    sync.Map
	lastHandle atomic.Uint64
)

// An abandoner holds something that must be closed, locally, when its handle
// is released or the process leaves. Abandon may be called more than once.
type abandoner interface{ Abandon() }

// A releaser is freed with its handle only.
type releaser interface{ release() }

func newHandle(object any) uint64 {
	handle := lastHandle.Add(1)
	objects.Store(handle, object)
	return handle
}

// object is the one that the request names.
func object[T any](c *call) (T, error) {
	stored, _ := objects.Load(uint64(c.request.object))
	found, ok := stored.(T)
	if !ok {
		return found, fault.New(fault.Value, "the request's object has been released, or is of another kind")
	}
	return found, nil
}

//export releaseHandle
func releaseHandle(handle C.rw_handle) {
	switch stored, _ := objects.LoadAndDelete(uint64(handle)); object := stored.(type) {
	case abandoner:
		quietly(object.Abandon)
	case releaser:
		quietly(object.release)
	}
}

func abandonAll() {
	for _, stored := range objects.Range {
		if object, ok := stored.(abandoner); ok {
			quietly(object.Abandon)
		}
	}
}

// quietly guards clean-up, whose caller has no way to hear of a failure.
func quietly(cleanUp func()) {
	_ = fault.Guard(func() error {
		cleanUp()
		return nil
	})
}
