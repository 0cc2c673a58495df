// Package dynlib finds the symbols of shared libraries at run time, so that one
// build works with whichever MPI, NetCDF, PAPI or CUDA a machine has.
package dynlib

/*
#cgo LDFLAGS: -ldl
#define _GNU_SOURCE
#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>

// dlerror is per thread, so it is read before the goroutine can move.
static void *open_library(const char *name, int flags, char **problem) {
	void *handle = dlopen(name, RTLD_NOW | RTLD_LOCAL | flags);
	if (!handle) {
		const char *text = dlerror();
		*problem = strdup(text ? text : "it is not loaded");
	}
	return handle;
}

static void *global_symbol(const char *name) { return dlsym(RTLD_DEFAULT, name); }
*/
import "C"

import (
	"unsafe"

	"rankwise/core/fault"
)

// A Library is a shared object and all that it depends on. It is never unloaded.
type Library struct{ handle unsafe.Pointer }

// Open loads a library by path, or by name from the system's search path.
func Open(name string) (*Library, error) { return open(name, 0) }

// Loaded returns a library that the process has already loaded.
func Loaded(path string) (*Library, error) { return open(path, C.RTLD_NOLOAD) }

func open(name string, flags C.int) (*Library, error) {
	cName := C.CString(name)
	defer C.free(unsafe.Pointer(cName))
	var problem *C.char
	handle := C.open_library(cName, flags, &problem)
	if handle == nil {
		defer C.free(unsafe.Pointer(problem))
		return nil, fault.New(fault.Runtime, "cannot load %s: %s", name, C.GoString(problem))
	}
	return &Library{handle}, nil
}

// Symbol is the address of name in the library or its dependencies, or nil.
func (l *Library) Symbol(name string) unsafe.Pointer {
	cName := C.CString(name)
	defer C.free(unsafe.Pointer(cName))
	return C.dlsym(l.handle, cName)
}

// Global is the address of name in the process's global scope, or nil.
func Global(name string) unsafe.Pointer {
	cName := C.CString(name)
	defer C.free(unsafe.Pointer(cName))
	return C.global_symbol(cName)
}
