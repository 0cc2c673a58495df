package trace

// #include <stdlib.h>
// #include "trace.h"
import "C"

import (
	"fmt"
	"strings"
	"sync"
	"unsafe"

	"rankwise/core/dynlib"
)

// A spelling is how one build of BLAS names its routines, and so how it takes their arguments.
type spelling struct{ prefix, suffix string }

// spellings has those of plain builds, of PyPI's wheels, and of the 64-bit interfaces of OpenBLAS and MKL.
var spellings = func() (all []spelling) {
	for _, vendor := range []string{"", "scipy_"} {
		for _, suffix := range []string{"_64_", "_64", "_"} {
			all = append(all, spelling{vendor, suffix})
		}
		for _, suffix := range []string{"64_", "_64", ""} {
			all = append(all, spelling{vendor + "cblas_", suffix})
		}
	}
	return all
}()

func (s spelling) isCBLAS() bool { return strings.HasSuffix(s.prefix, "cblas_") }

var formulas = sync.OnceValue(func() map[string]*C.trace_formula {
	byName := map[string]*C.trace_formula{}
	for i := C.int(0); C.trace_formula_at(i) != nil; i++ {
		for name := range strings.FieldsSeq(C.GoString(C.trace_formula_at(i).names)) {
			byName[name] = C.trace_formula_at(i)
		}
	}
	return byName
})

// recognise describes the routine that a symbol names, if its work is counted.
func recognise(symbol string) (routine C.trace_routine, s spelling, counted bool) {
	for _, s := range spellings {
		name, hasPrefix := strings.CutPrefix(symbol, s.prefix)
		name, hasSuffix := strings.CutSuffix(name, s.suffix)
		if !hasPrefix || !hasSuffix || name == "" || !strings.Contains("sdcz", name[:1]) {
			continue
		}
		formula, isComplex := formulas()[name[1:]], name[0] == 'c' || name[0] == 'z'
		// Some Fortran libraries return a complex number through a hidden first argument. That of the wheels does not.
		if formula == nil || isComplex && s.prefix == "" && strings.HasPrefix(name[1:], "dot") {
			continue
		}
		return C.trace_routine{
			formula:    formula,
			position:   positions(formula, s.isCBLAS(), isComplex),
			is_cblas:   cBool(s.isCBLAS()),
			is_wide:    cBool(strings.Contains(s.suffix, "64")),
			is_complex: cBool(isComplex),
		}, s, true
	}
	return routine, s, false
}

func positions(formula *C.trace_formula, isCBLAS, isComplex bool) (at [C.TRACE_ARGUMENTS]C.int8_t) {
	absent := "C"
	if isComplex {
		absent = "R"
	}
	arguments := strings.ReplaceAll(C.GoString(formula.arguments), absent, "")
	if isCBLAS && formula.level != C.TRACE_VECTOR {
		arguments = "." + arguments // the layout
	}
	for i, letter := range C.TRACE_LETTERS {
		at[i] = C.int8_t(strings.IndexRune(arguments, letter))
	}
	return at
}

// A redirection is a slot of a library, with what it holds when it is not hooked and when it is.
type redirection struct {
	slot           C.trace_import
	original, hook C.uintptr_t
}

var routines = struct {
	sync.Mutex
	index     map[C.trace_routine]int
	libraries map[string][]redirection // by path; only those that passed their check
}{index: map[C.trace_routine]int{}, libraries: map[string][]redirection{}}

// Redirect hooks the calls that a loaded library makes to BLAS and LAPACK. The calls that those make among themselves
// go unseen, so nothing is counted twice. After an error, nothing is hooked.
func Redirect(path string) error {
	routines.Lock()
	defer routines.Unlock()
	slots, known := routines.libraries[path]
	if !known {
		var err error
		if slots, err = findSlots(path); err != nil {
			return err
		}
		routines.libraries[path] = slots
	}
	for i := range slots {
		if r := &slots[i]; *r.slot.slot != r.hook && C.trace_swap_import(&r.slot, r.original, r.hook) == 0 {
			restore(slots)
			return fmt.Errorf("cannot redirect %s", C.GoString(r.slot.name))
		}
	}
	return nil
}

// Restore undoes Redirect.
func Restore(path string) {
	routines.Lock()
	defer routines.Unlock()
	restore(routines.libraries[path])
}

func restore(slots []redirection) {
	for i := range slots {
		C.trace_swap_import(&slots[i].slot, slots[i].hook, slots[i].original)
	}
}

func findSlots(path string) (slots []redirection, _ error) {
	imports, err := importsOf(path)
	if err != nil {
		return nil, err
	}
	lookUp := sync.OnceValues(func() (*dynlib.Library, error) { return dynlib.Loaded(path) })
	checked := map[spelling]bool{}
	for _, slot := range imports {
		symbol := C.GoString(slot.name)
		routine, s, counted := recognise(symbol)
		if !counted {
			continue
		}
		library, err := lookUp()
		if err != nil {
			return nil, err
		}
		if !checked[s] && !gemmWorks(library, s) {
			return nil, fmt.Errorf("the hook of %sdgemm%s failed its check", s.prefix, s.suffix)
		}
		checked[s] = true
		if routine.original = *slot.slot; slot.is_bound == 0 { // the loader would overwrite the hook at the first call
			if routine.original = C.uintptr_t(uintptr(library.Symbol(symbol))); routine.original != 0 {
				C.trace_swap_import(&slot, *slot.slot, routine.original)
			}
		}
		if routine.original == 0 {
			continue // a routine that this build of LAPACK lacks
		}
		hook := hookRoutine(routine)
		if hook == 0 {
			return nil, fmt.Errorf("no hook is left for %s", symbol)
		}
		slots = append(slots, redirection{slot, routine.original, hook})
	}
	return slots, nil
}

func importsOf(path string) ([]C.trace_import, error) {
	cPath := C.CString(path)
	defer C.free(unsafe.Pointer(cPath))
	count := C.trace_imports(cPath, nil, 0)
	if count < 0 {
		return nil, fmt.Errorf("%s is not loaded", path)
	}
	imports := make([]C.trace_import, count)
	C.trace_imports(cPath, unsafe.SliceData(imports), count)
	return imports, nil
}

// gemmWorks proves that hooks read and pass on the arguments of a library's routines of one spelling.
func gemmWorks(library *dynlib.Library, s spelling) bool {
	symbol := s.prefix + "dgemm" + s.suffix
	gemm, _, _ := recognise(symbol)
	if gemm.original = C.uintptr_t(uintptr(library.Symbol(symbol))); gemm.original == 0 {
		return false
	}
	hook := hookRoutine(gemm)
	return hook != 0 && C.trace_gemm_works(hook, gemm.is_cblas) != 0
}

func hookRoutine(routine C.trace_routine) C.uintptr_t {
	index, exists := routines.index[routine]
	if !exists {
		if index = len(routines.index); index == C.TRACE_ROUTINES {
			return 0
		}
		routines.index[routine], C.trace_routines[index] = index, routine
	}
	return C.trace_routine_thunk(C.int(index))
}
