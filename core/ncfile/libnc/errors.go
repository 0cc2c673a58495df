package libnc

import (
	"errors"
	"fmt"
	"syscall"

	"rankwise/core/fault"
)

// Codes that are not libnetcdf's. They are those of Feltor's NcFile.
const (
	CodeClosed      = 1000
	CodeDimensions  = 1001
	CodeAlreadyOpen = 1002
)

// builtins gives the exception that a Python user would catch for a code.
var builtins = map[int]fault.Kind{
	CodeClosed: fault.Value, CodeDimensions: fault.Value, CodeAlreadyOpen: fault.Value,
	ENotVar: fault.Key, ENotAtt: fault.Key, EBadDim: fault.Key, ENoGroup: fault.Key,
	EInvalCoords: fault.Index, EEdge: fault.Index,
	EBadType: fault.Type, EChar: fault.Type,
	EInval: fault.Value, EBadName: fault.Value, ENameInUse: fault.Value, ERange: fault.Value,
	EBadChunk: fault.Value, ELateFill: fault.Value, ENotNC4: fault.Value, EVarSize: fault.Value,
	ENotNC: fault.OS, ETrunc: fault.OS, EHDF: fault.OS,
}

// Refusal is an error with the code that libnetcdf has for the case.
func Refusal(code int, format string, args ...any) *fault.Error {
	err := fault.New(fault.NetCDF, format, args...)
	err.Code, err.Also = code, builtins[code]
	return err
}

// SystemRefusal is a Refusal for which the operating system gave the reason.
func SystemRefusal(code int, errno syscall.Errno, format string, args ...any) *fault.Error {
	err := Refusal(code, format, args...)
	err.Also, err.Errno = fault.OS, int(errno)
	return err
}

var remedies = map[syscall.Errno]string{
	syscall.ENOSPC: "; free some space, or write elsewhere",
	syscall.EDQUOT: "; free some space, or write elsewhere",
	syscall.EFBIG:  "; raise the limit on file size, or write elsewhere",
}

// Failed explains an error from libnetcdf, HDF5 or the system, met while
// trying to do something. It passes nil and finished faults through.
func Failed(err error, doing string, args ...any) error {
	if _, finished := errors.AsType[*fault.Error](err); finished || err == nil {
		return err
	}
	doing = "cannot " + fmt.Sprintf(doing, args...)
	cause, ok := errors.AsType[*Error](err)
	if !ok {
		errno, ok := errors.AsType[syscall.Errno](err)
		if !ok {
			return Refusal(EHDF, "%s: %v", doing, err)
		}
		cause = &Error{Code: int(errno), Errno: errno}
	}
	if cause.Errno != 0 {
		return SystemRefusal(cause.Code, cause.Errno, "%s: %v%s", doing, cause, remedies[cause.Errno])
	}
	return Refusal(cause.Code, "%s: %v", doing, cause)
}
