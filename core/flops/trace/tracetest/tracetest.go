// Package tracetest calls C for the tests of trace, which cannot use cgo themselves.
package tracetest

// #cgo LDFLAGS: -ldl
// #include <dlfcn.h>
// #include <stdint.h>
// static long call(void *function, uintptr_t argument) { return ((long (*)(uintptr_t))function)(argument); }
import "C"

import "unsafe"

// LoadLazily loads a library whose calls are bound when they are first made.
func LoadLazily(path string) bool {
	return C.dlopen((*C.char)(unsafe.Pointer(unsafe.StringData(path+"\x00"))), C.RTLD_LAZY) != nil
}

// Call runs a C function of one word.
func Call(function unsafe.Pointer, argument uintptr) int {
	return int(C.call(function, C.uintptr_t(argument)))
}
