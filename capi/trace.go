package main

// #include "guard.h"
import "C"

import "rankwise/core/flops/trace"

//export traceLoops
func traceLoops(request *C.rw_request, reply *C.rw_reply) C.int {
	type options struct {
		Loops []trace.Loop `json:"loops"`
	}
	return withOptions(request, reply, func(o options) (any, error) {
		hooks := make([]*trace.LoopHook, len(o.Loops))
		for i, loop := range o.Loops {
			hooks[i] = trace.HookLoop(loop)
		}
		return hooks, nil
	})
}

type libraryOptions struct {
	Library []byte `json:"library"` // a path need not be UTF-8
}

//export traceRedirect
func traceRedirect(request *C.rw_request, reply *C.rw_reply) C.int {
	return withOptions(request, reply, func(o libraryOptions) (any, error) { return nil, trace.Redirect(string(o.Library)) })
}

//export traceRestore
func traceRestore(request *C.rw_request, reply *C.rw_reply) C.int {
	return withOptions(request, reply, func(o libraryOptions) (any, error) {
		trace.Restore(string(o.Library))
		return nil, nil
	})
}

//export traceDivert
func traceDivert(request *C.rw_request, reply *C.rw_reply) C.int {
	type options struct {
		On bool `json:"on"`
	}
	return withOptions(request, reply, func(o options) (any, error) { return trace.Divert(o.On), nil })
}

//export traceChecked
func traceChecked(request *C.rw_request, reply *C.rw_reply) C.int {
	type options struct {
		Passed int      `json:"passed"`
		Failed []string `json:"failed"`
	}
	return withOptions(request, reply, func(o options) (any, error) {
		trace.NoteChecks(o.Passed > 0, o.Failed...)
		return nil, nil
	})
}
