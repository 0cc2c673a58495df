package mpi

import (
	"os/exec"
	"strings"
	"testing"
)

// Our prototypes must be those of the mpi.h that belongs to the mpicc on PATH.
func TestPrototypesMatchTheRealHeader(t *testing.T) {
	shown, err := exec.Command("mpicc", "-show").Output()
	if err != nil {
		t.Skip("no mpicc on PATH: ", err)
	}
	arguments := []string{"-fsyntax-only", "-Werror", "-I.", "-xc", "-"}
	for _, word := range strings.Fields(string(shown)) {
		if strings.HasPrefix(word, "-I") {
			arguments = append(arguments, word)
		}
	}
	compile := func(source string) ([]byte, error) {
		compiler := exec.Command("cc", arguments...)
		compiler.Stdin = strings.NewReader(source)
		return compiler.CombinedOutput()
	}
	// Debian's openmpi-bin has mpicc, and leaves the header to libopenmpi-dev.
	if _, err := compile("#if !__has_include(<mpi.h>)\n#error\n#endif\n"); err != nil {
		t.Skip("the mpicc on PATH has no mpi.h")
	}
	output, err := compile(`
#include <mpi.h>
#include "shim.h"
#define SAME(name, parameters) \
    _Static_assert(__builtin_types_compatible_p(__typeof__(MPI_##name), int parameters), #name);
RW_MPI_FUNCTIONS(SAME, MPI_Comm, MPI_Datatype, MPI_Request, MPI_Errhandler, MPI_Group, MPI_Info, MPI_Status)
_Static_assert(sizeof(MPI_Request) == sizeof(MPI_Comm) && sizeof(MPI_Datatype) == sizeof(MPI_Comm), "one width");
_Static_assert(sizeof(MPI_Status) <= 64 && MPI_MAX_ERROR_STRING <= 1024 && MPI_MAX_PORT_NAME <= 4096 && MPI_SUCCESS == 0, "sizes");
`)
	if err != nil {
		t.Errorf("%v\n%s", err, output)
	}
}
