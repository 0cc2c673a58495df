package operand

import (
	"cmp"

	"rankwise/core/exchange"
	"rankwise/core/fault"
	"rankwise/core/group"
	"rankwise/core/mem"
	"rankwise/core/ndarray"
	"rankwise/core/operator"
)

// A Reduction describes an element-by-element reduction.
type Reduction struct {
	// Op is the operator. With a paired one, the last axis of the array holds a 64-bit value and
	// the bits of its int64 location.
	Op       operator.Op
	Target   exchange.Target
	Counts   []int // with exchange.ToOwners, the rows of each rank; nil splits evenly
	Compress bool
	Out      *ndarray.View // where the result goes; nil to have it allocated
}

// Reduce combines all ranks' x. Each element is folded in rank order, so every rank gets the same
// bits. In a group of threads, each process first folds its own threads' large arrays.
func Reduce(g *group.Group, r Reduction, x ndarray.View) (*Result, error) {
	var arena exchange.Arena
	defer arena.Free()
	f := folder{g: g, arena: &arena, unit: r.Op.ResultType(x.Type).Size()}
	result, err := f.prepare(&r, x)
	if err != nil {
		return nil, g.Agree(group.Call{}, err)
	}
	args := r.args(&x)
	call := group.Call{Name: r.Target.Reduction(), Args: args[:]}
	if isSmall(g, len(f.source)) {
		err = f.foldShared(call, r.Target, result.bytes)
	} else {
		err = f.foldInPieces(call, r, result.bytes)
	}
	if err != nil {
		return nil, err
	}
	return result.finish(), nil
}

// Allreduce is Reduce to all ranks, into out. It allocates nothing for a small contiguous array,
// because a tight loop of those would otherwise keep the garbage collector busy.
func Allreduce(g *group.Group, op operator.Op, x, out ndarray.View) error {
	r := Reduction{Op: op, Target: exchange.ToAll}
	source, plainInput := x.Bytes()
	result, plainOutput := out.Bytes()
	kernel, undefined := op.Kernel(x.Type)
	if !isSmall(g, len(source)) || !plainInput || !plainOutput || undefined != nil ||
		op.Paired() || x.Type == ndarray.Bool || checkOut(out, x.Type, x.Shape) != nil {
		_, err := Reduce(g, Reduction{Op: op, Target: exchange.ToAll, Out: new(out)}, x)
		return err
	}
	args := r.args(&x)
	f := folder{g: g, kernel: kernel, source: source}
	return f.foldShared(group.Call{Name: r.Target.Reduction(), Args: args[:]}, r.Target, result)
}

// args are what all ranks must have in common.
func (r *Reduction) args(x *ndarray.View) [7]group.Arg {
	shape := x.Shape
	if r.Op.Paired() {
		shape = shape[:len(shape)-1]
	}
	return [...]group.Arg{
		group.Text("operand", "an array"), group.Text("op", r.Op.String()), group.Int("root", int(r.Target)),
		group.Text("dtype", x.Type.String()), group.Ints("shape", shape...), group.Ints("counts", r.Counts...),
		exchange.CompressArg(r.Compress),
	}
}

// prepare checks the arguments, and finds the input's bytes and room for the result.
func (f *folder) prepare(r *Reduction, x ndarray.View) (result sink, err error) {
	t := r.Op.ResultType(x.Type)
	f.kernel, err = r.Op.Kernel(t)
	if err := cmp.Or(checkType(x), err, r.Target.Check(f.g)); err != nil {
		return result, err
	}
	if r.Op.Paired() {
		if f.unit *= 2; len(x.Shape) == 0 || x.Shape[len(x.Shape)-1] != 2 {
			return result, fault.New(fault.Value, "op=%q needs pairs of a value and a location", r.Op)
		}
	}
	switch {
	case r.Target == exchange.ToOwners:
		if len(x.Shape) == 0 || r.Op.Paired() && len(x.Shape) == 1 {
			return result, fault.New(fault.Value, "a single value has no axis 0 to split; use allreduce")
		}
		if r.Counts, err = resolveCounts(r.Counts, x.Shape[0], f.g.Size()); err != nil {
			return result, err
		}
		f.owned = blocksOf(r.Counts, rowBytes(t, x.Shape))
		result, err = newSink(f.arena, r.Out, t, withRows(x.Shape, r.Counts[f.g.Rank()]))
	case r.Target.Receivers(f.g).Has(f.g.Rank()):
		result, err = newSink(f.arena, r.Out, t, x.Shape)
	}
	if own, contiguous := x.Bytes(); contiguous && sameMemory(own, result.bytes) {
		f.source = own // each piece is read before it is written
	} else {
		f.source = pack(f.arena, x, result.bytes)
	}
	if x.Type == ndarray.Bool && f.arena.Err() == nil {
		f.source = normalizeBools(f.arena, f.source, t)
	}
	return result, cmp.Or(err, f.arena.Err())
}

// normalizeBools returns bools as zeros and ones of type t. NumPy takes any other byte as true too.
func normalizeBools(arena *exchange.Arena, bools []byte, t ndarray.Type) []byte {
	converted := exchange.Make[byte](arena, len(bools)*t.Size())
	if t == ndarray.Int64 {
		toBits(mem.As[int64](converted), bools)
	} else {
		toBits(converted, bools)
	}
	return converted
}

func toBits[T byte | int64](dst []T, bools []byte) {
	for i := range dst {
		dst[i] = T(min(bools[i], 1))
	}
}
