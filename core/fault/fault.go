// Package fault describes the errors that users see, in a form that travels
// between ranks and across the C ABI.
package fault

import (
	"errors"
	"fmt"
	"io/fs"
	"runtime/debug"
	"syscall"
)

// Kind selects the exception class of a binding. The strings are part of the C ABI.
type Kind string

// Kinds that stand for a built-in exception.
const (
	Value    Kind = "value"
	Type     Kind = "type"
	Key      Kind = "key"
	Index    Kind = "index"
	Overflow Kind = "overflow"
	Memory   Kind = "memory"
	OS       Kind = "os" // Errno tells which
	Runtime  Kind = "runtime"
)

// Kinds with a class of their own.
const (
	Parse       Kind = "parse"       // bad table text, at Path and Line
	NetCDF      Kind = "netcdf"      // libnetcdf refused, with Code
	Warning     Kind = "warning"     // a reader's warning that a filter made an error
	Mismatch    Kind = "mismatch"    // ranks differ in the call or an argument
	Peer        Kind = "peer"        // another rank's own code failed
	Exited      Kind = "exited"      // another rank has left
	Timeout     Kind = "timeout"     // the Missing ranks never came
	Interrupted Kind = "interrupted" // this rank's caller asked to stop
	Internal    Kind = "internal"    // a bug in this library
)

// Error is a fault with all that a user needs to find and mend it.
type Error struct {
	Kind      Kind   `json:"kind"`
	Also      Kind   `json:"also,omitempty"` // a built-in kind that it is as well
	Message   string `json:"message"`
	Rank      int    `json:"rank"` // the lowest rank at fault
	Path      string `json:"path,omitempty"`
	Line      int64  `json:"line,omitempty"`
	Code      int    `json:"code,omitempty"`
	Errno     int    `json:"errno,omitempty"`
	Missing   []int  `json:"missing,omitempty"`
	Traceback string `json:"traceback,omitempty"`
	// Shared means that the other ranks need not be told: they have this
	// error too, or will learn of it without another agreement.
	Shared bool `json:"shared,omitempty"`
}

func (e *Error) Error() string { return e.Message }

// New makes an error whose message should name the place and the remedy.
func New(kind Kind, format string, args ...any) *Error {
	return &Error{Kind: kind, Message: fmt.Sprintf(format, args...)}
}

// From gives any error as a fresh Error. Text that was wrapped around it is kept.
func From(err error) *Error {
	result := Error{Kind: Runtime}
	if known, ok := errors.AsType[*Error](err); ok {
		result = *known
	} else if errno, ok := errors.AsType[syscall.Errno](err); ok {
		result = Error{Kind: OS, Errno: int(errno)}
		if onPath, ok := errors.AsType[*fs.PathError](err); ok {
			result.Path = onPath.Path
		}
	}
	result.Message = err.Error()
	return &result
}

// Is reports whether err is a fault of the given kind.
func Is(err error, kind Kind) bool {
	known, ok := errors.AsType[*Error](err)
	return ok && known.Kind == kind
}

// IsShared reports whether the other ranks need not be told of err.
func IsShared(err error) bool {
	known, ok := errors.AsType[*Error](err)
	return ok && known.Shared
}

// FromPanic describes a recovered value. Call it in the deferred function,
// while the stack still shows where the panic began.
func FromPanic(recovered any) *Error {
	if known, ok := recovered.(*Error); ok { // raised through an interface that has no errors
		return known
	}
	err := New(Internal, "internal error in rankwise: %v; please report it with this traceback", recovered)
	err.Traceback = string(debug.Stack())
	return err
}

// Guard runs f and turns a panic, or a fault on mapped memory, into an error.
// Every goroutine needs its own: an unrecovered panic ends the host process.
func Guard(f func() error) (err error) {
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer func() {
		if recovered := recover(); recovered != nil {
			err = FromPanic(recovered)
		}
	}()
	return f()
}
