package trace

import (
	"cmp"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"rankwise/core/dynlib"
	"rankwise/core/flops/trace/tracetest"
)

// buildModule compiles and loads a module with a BLAS library of its own.
func buildModule(t *testing.T, flags ...string) (string, *dynlib.Library) {
	t.Helper()
	runtime.LockOSThread()
	t.Cleanup(runtime.UnlockOSThread)
	blas, module := filepath.Join(t.TempDir(), "blas.so"), filepath.Join(t.TempDir(), "module.so")
	for _, files := range [][]string{{"-o", blas, "testdata/blas.c"}, {"-o", module, "testdata/module.c", blas}} {
		arguments := append(append([]string{"-shared", "-fPIC"}, flags...), files...)
		if output, err := exec.Command(cmp.Or(os.Getenv("CC"), "cc"), arguments...).CombinedOutput(); err != nil {
			t.Fatalf("%v: %s", err, output)
		}
	}
	if !tracetest.LoadLazily(module) {
		t.Fatal("cannot load", module)
	}
	library, err := dynlib.Loaded(module)
	if err != nil {
		t.Fatal(err)
	}
	return module, library
}

func wantFlops(t *testing.T, module *dynlib.Library, function string, argument uintptr, want uint64) {
	t.Helper()
	before := Thread()
	if tracetest.Call(module.Symbol(function), argument) != 1 {
		t.Errorf("%s gave a wrong result", function)
	}
	if got := Thread().Flops - before.Flops; got != want {
		t.Errorf("%s counted %d flops, want %d", function, got, want)
	}
}

func TestHooksPassOnEveryKindOfArgumentAndResult(t *testing.T) {
	flops := map[string]uint64{
		"through_a_table": 48,
		"cblas_product":   48,
		"wide_dot":        1 << 34,
		"complex_dots":    8 * 7,
		"most_arguments":  4 * 9 * 27,
		"workspace_query": 0,
	}
	for _, linking := range []string{"-Wl,-z,lazy", "-Wl,-z,now,-z,relro", "-fno-plt"} {
		t.Run(linking, func(t *testing.T) {
			path, module := buildModule(t, linking)
			for range 2 {
				if err := Redirect(path); err != nil {
					t.Fatal(err)
				}
				for function, want := range flops {
					wantFlops(t, module, function, 0, want)
					wantFlops(t, module, function, 0, want)
				}
				loop := Loop{Ufunc: "matmul", Types: "dd->d", Original: uintptr(module.Symbol("matmul_loop"))}
				wantFlops(t, module, "five_products", HookLoop(loop).Address, 5*48)

				Restore(path)
				for function := range flops {
					wantFlops(t, module, function, 0, 0)
				}
			}
		})
	}
}

func TestALibraryThatFailsItsCheckIsLeftAlone(t *testing.T) {
	path, module := buildModule(t, "-DMISCOUNTED")
	before := Process()
	if err := Redirect(path); err == nil || !strings.Contains(err.Error(), "dgemm_ failed its check") {
		t.Errorf("got %v", err)
	}
	if Process().Flops != before.Flops {
		t.Error("the check was counted")
	}
	wantFlops(t, module, "cblas_product", 0, 0)
}

func TestWhichSymbolsAreCounted(t *testing.T) {
	for symbol, want := range map[string]bool{
		"dgemm_": true, "dgemm_64_": true, "dgemm_64": true, "cblas_zdotc_sub": true, "scipy_cblas_zdotc_sub64_": true,
		"scipy_zgesv_64_": true, "dznrm2_": true, "csscal_": true,
		"dgemm": false, "dcopy_": false, "dsdot_": false, "zdotc_": false, "xgemm_": false, "_": false, "cblas_": false,
	} {
		if _, _, got := recognise(symbol); got != want {
			t.Errorf("%s: got %v", symbol, got)
		}
	}
}
