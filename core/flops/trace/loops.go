package trace

// #include "trace.h"
import "C"

import (
	"slices"
	"strings"
	"sync"
)

// A Loop is one inner loop of a ufunc.
type Loop struct {
	Ufunc    string  `json:"ufunc"`
	Types    string  `json:"types"` // as NumPy spells them: "dd->d"
	Original uintptr `json:"original"`
}

// A LoopHook can take a Loop's place. It is to be trusted once a call with arrays of Shapes has counted Flops.
type LoopHook struct {
	Address uintptr `json:"address"` // 0 if no hook is left
	Shapes  [][]int `json:"shapes"`  // the inputs', and then the output's
	Flops   uint64  `json:"flops"`
}

// complexWeights are the flops for one complex element, where that is not one for each of its parts.
var complexWeights = map[string]int{"multiply": 6, "square": 6, "divide": 11, "reciprocal": 6, "absolute": 4}

// elementwise ufuncs cost one flop for a real element. Those that only compare, round or set a sign cost none.
var elementwise = strings.Fields(`add subtract multiply divide square reciprocal sqrt cbrt power float_power hypot
	floor_divide remainder fmod degrees radians deg2rad rad2deg exp exp2 expm1 log log2 log10 log1p logaddexp logaddexp2
	sin cos tan arcsin arccos arctan arctan2 sinh cosh tanh arcsinh arccosh arctanh`)

// describe gives the hook for a loop, without addresses, and its known case.
func describe(loop Loop) (hook C.trace_loop, known LoopHook, counted bool) {
	inputs, output, _ := strings.Cut(loop.Types, "->")
	if len(output) != 1 || strings.Trim(inputs+output, "efdgFDG") != "" {
		return hook, known, false
	}
	isComplex := strings.ContainsAny(inputs, "FDG")
	product := func(coreDims, terms int, shapes ...[]int) (C.trace_loop, LoopHook, bool) {
		weight := 2
		if isComplex {
			weight = 8
		}
		return C.trace_loop{kind: C.TRACE_PRODUCT, weight: C.int(weight), core_dims: C.int(coreDims)},
			LoopHook{Shapes: shapes, Flops: uint64(weight * terms)}, true
	}
	fft := func(weight, parity C.int, in, out int, flops uint64) (C.trace_loop, LoopHook, bool) {
		return C.trace_loop{kind: C.TRACE_FFT, weight: weight, real_fft: parity},
			LoopHook{Shapes: [][]int{{in}, {}, {out}}, Flops: flops}, true
	}
	switch loop.Ufunc {
	case "matmul":
		return product(3, 24, []int{2, 3}, []int{3, 4}, []int{2, 4})
	case "matvec":
		return product(2, 6, []int{2, 3}, []int{3}, []int{2})
	case "vecmat":
		return product(2, 6, []int{3}, []int{3, 2}, []int{2})
	case "vecdot":
		return product(1, 3, []int{3}, []int{3}, []int{})
	case "fft", "ifft":
		return fft(10, 0, 8, 8, 120)
	case "irfft":
		return fft(5, 0, 5, 8, 60)
	case "rfft_n_even":
		return fft(5, 2, 8, 5, 60)
	case "rfft_n_odd":
		return fft(5, 1, 9, 5, 71)
	}

	weight := 0
	switch special, isSpecial := complexWeights[loop.Ufunc]; {
	case isComplex && isSpecial:
		weight = special
	case !slices.Contains(elementwise, loop.Ufunc):
		return hook, known, false
	case isComplex:
		weight = 2
	default:
		weight = 1
	}
	const elements = 5
	return C.trace_loop{kind: C.TRACE_ELEMENTWISE, weight: C.int(weight)},
		LoopHook{Shapes: slices.Repeat([][]int{{elements}}, len(inputs)+1), Flops: uint64(elements * weight)}, true
}

var loops = struct {
	sync.Mutex
	index               map[C.trace_loop]int
	elementwise, others int // the next free index of each kind
}{index: map[C.trace_loop]int{}, others: C.TRACE_ELEMENTWISE_LOOPS}

// HookLoop returns the hook for a loop, or nil if the loop's work is not counted. Ufuncs that share a loop, as fft and
// ifft do, get the same hook.
func HookLoop(loop Loop) *LoopHook {
	hook, known, counted := describe(loop)
	if !counted {
		return nil
	}
	hook.original = C.uintptr_t(loop.Original)
	loops.Lock()
	defer loops.Unlock()
	index, exists := loops.index[hook]
	if !exists {
		next, end := &loops.others, C.TRACE_LOOPS
		if hook.kind == C.TRACE_ELEMENTWISE {
			next, end = &loops.elementwise, C.TRACE_ELEMENTWISE_LOOPS
		}
		if *next == end {
			return &known
		}
		index, *next = *next, *next+1
		loops.index[hook], C.trace_loops[index] = index, hook
	}
	known.Address = uintptr(C.trace_loop_hook(C.int(index)))
	return &known
}
