package ncfile

import (
	"errors"
	"fmt"
	"strings"
	"syscall"

	"rankwise/core/fault"
	"rankwise/core/ncfile/libnc"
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
	libnc.ENotVar: fault.Key, libnc.ENotAtt: fault.Key, libnc.EBadDim: fault.Key, libnc.ENoGroup: fault.Key,
	libnc.EInvalCoords: fault.Index, libnc.EEdge: fault.Index,
	libnc.EBadType: fault.Type, libnc.EChar: fault.Type,
	libnc.EInval: fault.Value, libnc.EBadName: fault.Value, libnc.ENameInUse: fault.Value, libnc.ERange: fault.Value,
	libnc.EBadChunk: fault.Value, libnc.ELateFill: fault.Value, libnc.ENotNC4: fault.Value,
	libnc.ENotNC: fault.OS, libnc.ETrunc: fault.OS, libnc.EHDF: fault.OS,
}

// refusal is an error with the code that libnetcdf has for the case.
func refusal(code int, format string, args ...any) *fault.Error {
	err := fault.New(fault.NetCDF, format, args...)
	err.Code, err.Also = code, builtins[code]
	return err
}

// systemRefusal is a refusal for which the operating system gave the reason.
func systemRefusal(code int, errno syscall.Errno, format string, args ...any) *fault.Error {
	err := refusal(code, format, args...)
	err.Also, err.Errno = fault.OS, int(errno)
	return err
}

var remedies = map[syscall.Errno]string{
	syscall.ENOSPC: "; free some space, or write elsewhere",
	syscall.EDQUOT: "; free some space, or write elsewhere",
	syscall.EFBIG:  "; raise the limit on file size, or write elsewhere",
}

// failed explains an error from libnetcdf, HDF5 or the system, met while
// trying to do something. It passes nil and finished faults through.
func failed(err error, doing string, args ...any) error {
	if _, finished := errors.AsType[*fault.Error](err); finished || err == nil {
		return err
	}
	doing = "cannot " + fmt.Sprintf(doing, args...)
	cause, ok := errors.AsType[*libnc.Error](err)
	if !ok {
		errno, ok := errors.AsType[syscall.Errno](err)
		if !ok {
			return refusal(libnc.EHDF, "%s: %v", doing, err)
		}
		cause = &libnc.Error{Code: int(errno), Errno: errno}
	}
	if cause.Errno != 0 {
		return systemRefusal(cause.Code, cause.Errno, "%s: %v%s", doing, cause, remedies[cause.Errno])
	}
	return refusal(cause.Code, "%s: %v", doing, cause)
}

// missing says that there is no such name, and lists those that there are.
func missing(code int, kind, name, where string, present []string) error {
	const most = 12
	has := "none"
	if len(present) > 0 {
		has = strings.Join(present[:min(most, len(present))], ", ")
	}
	if len(present) > most {
		has += fmt.Sprintf(" and %d more", len(present)-most)
	}
	return refusal(code, "no %s %q in %s, which has %s", kind, name, where, has)
}

// tuple spells a shape as Python does.
func tuple(values []int) string {
	text := strings.ReplaceAll(strings.Trim(fmt.Sprint(values), "[]"), " ", ", ")
	if len(values) == 1 {
		text += ","
	}
	return "(" + text + ")"
}
