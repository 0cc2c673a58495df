// Package operand has the collectives on arrays: broadcast, gather, scatter, all-to-all, the
// reductions and the exact sum. Anything else that a binding can turn into bytes travels as an
// array of them. Reduction by key is in the package keyed.
//
// Every function is collective. Inputs may have any strides and are left unchanged. An output
// array, where one is given, may overlap the input, and is written only once all ranks have agreed.
package operand

import (
	"fmt"
	"slices"
	"strings"
	"unsafe"

	"rankwise/core/exchange"
	"rankwise/core/fault"
	"rankwise/core/group"
	"rankwise/core/mem"
	"rankwise/core/ndarray"
)

// A Result describes what a rank received. It is nil on a rank that receives nothing.
type Result struct {
	Block  *mem.Block // the elements in C order, for the caller to free; nil if they went to out
	Type   ndarray.Type
	Shape  []int
	Counts []int  // of a gather or an all-to-all: the rows that came from each rank
	Label  string // of a broadcast or a scatter: root's
	Masked bool   // of a reduction or a gather: some rank's array is masked
}

// A sink is contiguous memory for a result.
type sink struct {
	bytes  []byte
	result Result
	out    *ndarray.View
	staged bool // out is not contiguous, so bytes is scratch
	arena  *exchange.Arena
}

// newSink finds memory for an array of the type and shape, in out if that is not nil.
func newSink(arena *exchange.Arena, out *ndarray.View, t ndarray.Type, shape []int) (sink, error) {
	s := sink{result: Result{Type: t, Shape: shape}, out: out, arena: arena}
	if out != nil {
		if err := checkOut(*out, t, shape); err != nil {
			return s, err
		}
		var contiguous bool
		if s.bytes, contiguous = out.Bytes(); contiguous {
			return s, nil
		}
		s.staged = true
	}
	s.bytes = exchange.Make[byte](arena, ndarray.Size(shape)*t.Size())
	return s, arena.Err()
}

func checkOut(out ndarray.View, t ndarray.Type, shape []int) error {
	if out.Type == ndarray.Opaque {
		return fault.New(fault.Type, "the array for the result must hold %v, in this machine's byte order; convert it with astype", t)
	}
	if out.Type != t {
		return fault.New(fault.Type, "out holds %v, but the result is %v; pass an out of that type", out.Type, t)
	}
	if !slices.Equal(out.Shape, shape) {
		return fault.New(fault.Value, "out has shape %s, but the result has shape %s; pass an out of that shape", spell(out.Shape), spell(shape))
	}
	return nil
}

// finish hands over what was written to the sink; nil if this rank had none.
func (s *sink) finish() *Result {
	switch {
	case s.arena == nil:
		return nil
	case s.out == nil:
		s.result.Block = s.arena.Detach(s.bytes)
	case s.staged:
		ndarray.Copy(*s.out, s.out.Packed(s.bytes))
	}
	return new(s.result)
}

// pack returns the elements of x in C order, in memory that does not overlap written.
func pack(arena *exchange.Arena, x ndarray.View, written []byte) []byte {
	if bytes, contiguous := x.Bytes(); contiguous && !overlap(bytes, written) {
		return bytes
	}
	bytes := exchange.Make[byte](arena, x.Len()*x.ItemSize)
	if bytes != nil {
		ndarray.Copy(x.Packed(bytes), x)
	}
	return bytes
}

// packAs is pack for elements of type t, which may be another than those of x.
func packAs(arena *exchange.Arena, x ndarray.View, t ndarray.Type, written []byte) []byte {
	if t == x.Type {
		return pack(arena, x, written)
	}
	return convert(arena, pack(arena, x, nil), x.Type, t)
}

func convert(arena *exchange.Arena, bytes []byte, from, to ndarray.Type) []byte {
	converted := exchange.Make[byte](arena, len(bytes)/from.Size()*to.Size())
	if arena.Err() == nil {
		ndarray.Convert(converted, to, bytes, from)
	}
	return converted
}

// A typeSet has a bit for each type that some rank's array has.
type typeSet uint32

// common is the type that all ranks' arrays are taken in. Integers widen by ndarray.Widen. Any other
// difference, which would change how results are rounded, is a mismatch: all ranks then agree on it.
func (set typeSet) common(g *group.Group, name string, own ndarray.Type) (ndarray.Type, error) {
	widest := own
	for t := ndarray.Bool; t.Valid(); t++ {
		if set&(1<<t) == 0 || t == own {
			continue
		}
		var ok bool
		if widest, ok = ndarray.Widen(widest, t); !ok || !t.IsInteger() {
			return own, g.Agree(group.Call{Name: name, Args: []group.Arg{group.Text("dtype", own.String())}}, nil)
		}
	}
	return widest, nil
}

func overlap(a, b []byte) bool {
	startA, startB := uintptr(unsafe.Pointer(unsafe.SliceData(a))), uintptr(unsafe.Pointer(unsafe.SliceData(b)))
	return len(a) > 0 && len(b) > 0 && startA < startB+uintptr(len(b)) && startB < startA+uintptr(len(a))
}

func checkType(x ndarray.View) error {
	if x.Type == ndarray.Opaque {
		return fault.New(fault.Type, "the array must hold bools, integers, float32, float64 or complex numbers")
	}
	return nil
}

// checkRows refuses an array that cannot be cut or joined on axis 0.
func checkRows(x ndarray.View) error {
	if len(x.Shape) == 0 {
		return fault.New(fault.Value, "a 0-dimensional array has no axis 0 to split or join; reshape it to (1,)")
	}
	return checkType(x)
}

func withRows(shape []int, rows int) []int { return append([]int{rows}, shape[1:]...) }

func spell(numbers []int) string {
	return "(" + strings.Join(strings.Fields(strings.Trim(fmt.Sprint(numbers), "[]")), ", ") + ")"
}

// resolveCounts checks the caller's counts, or makes even ones for nil.
func resolveCounts(counts []int, rows, ranks int) ([]int, error) {
	if counts == nil {
		return exchange.EvenCounts(rows, ranks), nil
	}
	if len(counts) != ranks {
		return nil, fault.New(fault.Value, "counts has %d entries; it needs one for each of the %d ranks", len(counts), ranks)
	}
	total := 0
	for _, count := range counts {
		if count < 0 || count > rows {
			return nil, fault.New(fault.Value, "counts has the entry %d; each must be from 0 to the array's %d rows", count, rows)
		}
		total += count
	}
	if total != rows {
		return nil, fault.New(fault.Value, "counts adds up to %d; it must add up to the array's %d rows", total, rows)
	}
	return counts, nil
}

func rowBytes(t ndarray.Type, shape []int) int { return ndarray.Size(shape[1:]) * t.Size() }
