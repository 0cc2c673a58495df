package ncfile

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"unsafe"

	"rankwise/core/fault"
	"rankwise/core/group"
	"rankwise/core/group/grouptest"
	"rankwise/core/mem"
	"rankwise/core/ncfile/catalog"
	"rankwise/core/ncfile/libnc"
	"rankwise/core/ncfile/transfer"
	"rankwise/core/ndarray"
)

// findLibrary asks the project's Python which libnetcdf its netCDF4 has loaded.
var findLibrary = sync.OnceValues(func() ([]byte, error) {
	python := "../../.venv/bin/python"
	if _, err := os.Stat(python); err != nil {
		python = "python3"
	}
	return exec.Command(python, "-c", `import netCDF4
print(next(line.split(None, 5)[5].strip() for line in open("/proc/self/maps") if "/libnetcdf" in line), end="")`).Output()
})

func optionsFor(t testing.TB, mode string) Options {
	library, err := findLibrary()
	if err != nil {
		t.Fatalf("these tests need the netCDF4 package, which `make test-go` installs: %v", err)
	}
	return Options{Path: []byte(filepath.Join(t.TempDir(), "test.nc")), Mode: mode, Format: "NETCDF4", Library: library}
}

func viewOf(values []int32, shape []int) ndarray.View {
	return ndarray.Over(mem.BytesOf(values), ndarray.Int32, shape)
}

func randomSelection(rng *rand.Rand, shape []int) transfer.Selection {
	s := make(transfer.Selection, len(shape))
	for i, n := range shape {
		switch start := rng.IntN(n); rng.IntN(8) {
		case 0:
			step := 1 + rng.IntN(4)
			s[i] = transfer.Axis{Start: start, Count: (n - start + step - 1) / step, Step: step}
		case 1:
			points := rng.Perm(n)[:1+rng.IntN(n)]
			slices.Sort(points)
			s[i] = transfer.Axis{Count: len(points), Points: points}
		case 2, 3, 4:
			s[i] = transfer.Axis{Start: start, Count: rng.IntN(n - start + 1)}
		default:
			s[i] = transfer.Axis{Count: n}
		}
	}
	return s
}

func counts(s transfer.Selection) (shape []int) {
	for _, a := range s {
		shape = append(shape, a.Count)
	}
	return shape
}

func size(s transfer.Selection) int { return catalog.Product(counts(s)) }

// places lists the flat positions that a selection takes of an array.
func places(s transfer.Selection, shape []int) []int {
	found := []int{0}
	for axis, a := range s {
		var next []int
		for _, outer := range found {
			for i := range a.Count {
				index := a.Start + i*max(a.Step, 1)
				if a.Points != nil {
					index = a.Points[i]
				}
				next = append(next, outer*shape[axis]+index)
			}
		}
		found = next
	}
	return found
}

// writeAtRandom makes every rank write, and applies all ranks' writes to the model.
func writeAtRandom(g *group.Group, f *File, rng *rand.Rand, model []int32, shape []int) error {
	mine := transfer.Write{Threads: 1 + g.Rank()%3}
	for rank := range g.Size() {
		s := randomSelection(rng, shape)
		values := make([]int32, size(s))
		for i, place := range places(s, shape) {
			values[i] = rng.Int32N(1000)
			model[place] = values[i]
		}
		if rank == g.Rank() {
			mine.Selection, mine.Data = s, viewOf(values, counts(s))
		}
	}
	return put(g, f, "v", mine)
}

func put(g *group.Group, f *File, name string, w transfer.Write) error {
	_, err := f.PutVar(g, name, w)
	return err
}

func compare(got, model []int32, s transfer.Selection, shape []int) error {
	for i, place := range places(s, shape) {
		if got[i] != model[place] {
			return fmt.Errorf("element %d is %d, not %d", place, got[i], model[place])
		}
	}
	return nil
}

// readPlainly reads all of the first variable with libnetcdf alone.
func readPlainly(path []byte, shape []int) ([]int32, error) {
	nc, err := libnc.Open(string(path), false, nil)
	if err != nil {
		return nil, err
	}
	defer nc.Close()
	values := make([]int32, catalog.Product(shape))
	return values, nc.Get(libnc.Ref{Group: nc.ID}, make([]int, len(shape)), shape, slices.Repeat([]int{1}, len(shape)), unsafe.Pointer(&values[0]))
}

func TestRandomWritesEqualAModel(t *testing.T) {
	before := mem.InUse()
	for seed := range uint64(40) {
		o := optionsFor(t, "w")
		grouptest.Run(t, 1+int(seed%7), func(g *group.Group) error {
			g.SetPieceSize(10_000)
			if err := checkRandomWrites(g, o, rand.New(rand.NewPCG(seed, 0))); err != nil {
				return fmt.Errorf("seed %d: %w", seed, err)
			}
			return nil
		})
	}
	if leaked := mem.InUse() - before; leaked != 0 {
		t.Errorf("%d bytes leaked", leaked)
	}
}

func checkRandomWrites(g *group.Group, o Options, rng *rand.Rand) error {
	shape := []int{1 + rng.IntN(6), 20 + rng.IntN(40), 100 + rng.IntN(200)}
	d := Definition{Name: "v", Type: "int32", Dims: []string{"t", "y", "x"}, Level: 1, Shuffle: rng.IntN(2) == 0}
	d.Compression = []string{"zlib", "zlib", ""}[rng.IntN(3)]
	d.Chunks = []int{1 + rng.IntN(3), 1 + rng.IntN(shape[1]), 30 + rng.IntN(shape[2]-30)}
	model := slices.Repeat([]int32{-2147483647}, catalog.Product(shape))
	var f File
	err := errors.Join(f.Open(g, o), f.DefDim(g, "t", 0), f.DefDim(g, "y", shape[1]), f.DefDim(g, "x", shape[2]), f.DefVar(g, d))
	if err == nil {
		_, err = f.DefPutVar(g, Definition{Name: "time", Type: "int32", Dims: []string{"t"}},
			transfer.Write{Selection: transfer.Selection{{Start: shape[0] - 1, Count: 1}}, Data: viewOf([]int32{1}, nil)})
	}
	for round := 0; round < 3 && err == nil; round++ {
		err = writeAtRandom(g, &f, rng, model, shape)
	}
	s := randomSelection(rand.New(rand.NewPCG(rng.Uint64(), uint64(g.Rank()))), shape)
	together, alone := make([]int32, size(s)), make([]int32, size(s))
	if err == nil {
		_, err = f.GetVar(g, "v", transfer.Read{Selection: s, Out: viewOf(together, counts(s)), Threads: 2})
	}
	o.Mode = "r"
	if err = errors.Join(err, f.Close(g), f.Open(g, o)); err != nil {
		return err
	}
	defer f.Abandon()
	if _, err := f.GetVarAlone(group.Alone(), "v", transfer.Read{Selection: s, Out: viewOf(alone, counts(s)), Threads: 3}); err != nil {
		return err
	}
	plain, err := readPlainly(o.Path, shape)
	return errors.Join(err, compare(together, model, s, shape), compare(alone, model, s, shape),
		compare(plain, model, transfer.Slab(make([]int, 3), shape), shape))
}

func TestOneRanksRefusalReachesAll(t *testing.T) {
	o := optionsFor(t, "w")
	grouptest.Each(t, 3, func(g *group.Group) {
		var f File
		do := func(call func() error) error { return g.Do(group.Caller{}, call) }
		putAt := func(start int) error {
			return do(func() error {
				return put(g, &f, "x", transfer.Write{Selection: transfer.Selection{{Start: start, Count: 1}}, Data: viewOf([]int32{7}, nil)})
			})
		}
		size := 3
		if err := do(func() error {
			return errors.Join(f.Open(g, o), f.DefVar(g, Definition{Name: "x", Type: "int8", DimSize: &size}))
		}); err != nil {
			t.Error(err)
		}
		if err := fault.From(putAt(3 * g.Rank())); err.Rank != 1 || err.Code != libnc.EInvalCoords || !strings.Contains(err.Message, "test.nc") {
			t.Errorf("rank %d got %+v", g.Rank(), err)
		}
		if err := errors.Join(putAt(g.Rank()), do(func() error { return f.Close(g) })); err != nil {
			t.Error(err)
		}
	})
}

type interruptedAtOnce struct{}

func (interruptedAtOnce) Interrupted() bool { return true }

func TestAnInterruptEndsAWriteAndDiscardsADraft(t *testing.T) {
	o := optionsFor(t, "w")
	o.Atomic = true
	grouptest.Each(t, 2, func(g *group.Group) {
		var f File
		const n = 1 << 36 // far more than could be written before the deadline
		d := Definition{Name: "v", Type: "int32", Dims: []string{"x"}, Compression: "zlib", Level: 1}
		if err := g.Do(group.Caller{}, func() error { return errors.Join(f.Open(g, o), f.DefDim(g, "x", 2*n), f.DefVar(g, d)) }); err != nil {
			t.Error(err)
		}
		zeros := viewOf([]int32{0}, []int{1})
		zeros.Shape, zeros.Strides = []int{n}, []int{0}
		caller := group.Caller{}
		if g.Rank() == 1 {
			caller.Interrupter = interruptedAtOnce{}
		}
		err := g.Do(caller, func() error {
			return put(g, &f, "v", transfer.Write{Selection: transfer.Selection{{Start: n * g.Rank(), Count: n}}, Data: zeros})
		})
		if err == nil || !strings.Contains(err.Error(), "interrupted") {
			t.Errorf("rank %d got %v", g.Rank(), err)
		}
		if err := g.Do(group.Caller{}, func() error { return f.Close(g) }); err == nil || f.IsOpen() {
			t.Errorf("rank %d closed the draft with %v", g.Rank(), err)
		}
	})
	if left, _ := os.ReadDir(filepath.Dir(string(o.Path))); len(left) > 0 {
		t.Errorf("left behind: %v", left)
	}
}
