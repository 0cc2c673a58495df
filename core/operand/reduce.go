package operand

import (
	"cmp"

	"rankwise/core/exchange"
	"rankwise/core/fault"
	"rankwise/core/group"
	"rankwise/core/ndarray"
	"rankwise/core/operator"
)

// A Reduction describes an element-by-element reduction.
type Reduction struct {
	// Op is the operator. With a paired one, the last axis of the array holds a 64-bit value and
	// the bits of its int64 location.
	Op operator.Op
	// Kernel, if not nil, is an associative operator of the caller's, in place of Op.
	Kernel   exchange.Kernel
	Name     string // of the operator, if it is not Op
	Target   exchange.Target
	Counts   []int // with exchange.ToOwners, the rows of each rank; nil splits evenly
	Compress bool
	Out      *ndarray.View // where the result goes; nil to have it allocated
	// Masked or DryRun on any rank ends the call after the agreement. Every rank then gets a Result
	// with only the common Type, and whether any was Masked.
	Masked, DryRun bool

	replaceable bool // Out is only for a result of the type of the input
}

// The flags of a reduction's first agreement. Those below are a typeSet.
const (
	masked = 1 << (16 + iota)
	dryRun
	mayOverflow
	otherOut // out has another integer type than the input, and may suit the widest
)

// Reduce combines all ranks' x along the tree of exchange.FoldTree, so every rank gets the same bits
// for an element, whatever the array's length. An integer sum or product that does not fit in its
// type is an error.
func Reduce(g *group.Group, r Reduction, x ndarray.View) (*Result, error) {
	if err := r.check(g, x); err != nil {
		return nil, g.Agree(group.Call{}, err)
	}
	var arena exchange.Arena
	defer arena.Free()
	flags := uint32(1) << x.Type
	var p reductionPlan
	var failure error
	switch {
	case r.Masked:
		flags |= masked
	case r.DryRun:
		flags |= dryRun
	case r.Out != nil && r.Out.Type != x.Type && r.Out.Type.IsInteger() && x.Type.IsInteger():
		flags |= otherOut | mayOverflow
	default:
		if p, failure = r.plan(g, &arena, x, x.Type, r.Out); failure == nil {
			flags |= r.overflowFlag(g, x.Type, p.source)
		}
	}
	args := r.args(&x)
	shared, all, err := g.Offer(group.Call{Name: r.Target.Reduction(), Args: args[:]}, failure, carried(p.source), flags)
	switch {
	case err != nil:
		return nil, err
	case all != 1<<x.Type:
		arena.Free()
		return r.withCare(g, x, all)
	case shared != nil:
		foldShared(shared[:r.Target.Contributors(g)], p.kernel, p.result.bytes, p.offset(g))
	default:
		if err := p.reducer.Run(p.kernel, p.unit, p.source, p.result.bytes, p.owned); err != nil {
			return nil, err
		}
	}
	return p.result.finish(), nil
}

// Allreduce is Reduce to all ranks, into out. It allocates nothing for a small contiguous array,
// because a tight loop of those would otherwise keep the garbage collector busy. If out is
// replaceable, a result of a wider type is allocated instead. The result is nil if it went to out.
func Allreduce(g *group.Group, op operator.Op, x, out ndarray.View, replaceable bool) (result *Result, err error) {
	r := Reduction{Op: op, Target: exchange.ToAll, replaceable: replaceable}
	source, plainInput := x.Bytes()
	target, plainOutput := out.Bytes()
	kernel, undefined := op.Kernel(x.Type)
	if len(source) > g.CarryLimit() || !plainInput || !plainOutput || undefined != nil ||
		op.Paired() || x.Type == ndarray.Bool || checkOut(out, x.Type, x.Shape) != nil {
		r.Out = new(out)
		result, err = Reduce(g, r, x)
	} else {
		args := r.args(&x)
		shared, all, failure := g.Offer(group.Call{Name: "allreduce", Args: args[:]}, nil, carried(source), 1<<x.Type|r.overflowFlag(g, x.Type, source))
		if err = failure; err == nil && all == 1<<x.Type {
			foldShared(shared, exchange.Kernel(kernel), target, 0)
		} else if err == nil {
			r.Out = new(out)
			result, err = r.withCare(g, x, all)
		}
	}
	if result != nil && result.Block == nil && !result.Masked {
		result = nil
	}
	return result, err
}

// foldShared reduces arrays that came with the agreement, from offset on, and changes them.
func foldShared(parts [][]byte, kernel exchange.Kernel, result []byte, offset int) {
	if len(result) == 0 {
		return
	}
	exchange.FoldTree(len(parts), func(lower, higher int) {
		total := parts[lower][offset:][:len(result)]
		kernel(total, total, parts[higher][offset:][:len(result)])
	})
	copy(result, parts[0][offset:])
}

// withCare goes on after an agreement that showed masks, differing types or large integers.
func (r Reduction) withCare(g *group.Group, x ndarray.View, flags uint32) (*Result, error) {
	name := r.Target.Reduction()
	t, err := typeSet(flags).common(g, name, x.Type)
	switch {
	case err != nil:
		return nil, err
	case flags&(masked|dryRun) != 0:
		return &Result{Type: t, Masked: flags&masked != 0}, nil
	case r.replaceable && t != x.Type:
		r.Out = nil
	}
	var arena exchange.Arena
	defer arena.Free()
	// The result reaches out only once it is known to fit.
	p, failure := r.plan(g, &arena, x, t, nil)
	if failure == nil && r.Out != nil && p.result.arena != nil {
		failure = checkOut(*r.Out, p.result.result.Type, p.result.result.Shape)
		p.result.out, p.result.staged = r.Out, true
	}
	var estimate *estimate
	if failure == nil && flags&mayOverflow != 0 && r.canOverflow(t) {
		estimate = newEstimate(&arena, &p, t)
	}
	if err := g.Agree(group.Call{Name: name}, cmp.Or(failure, arena.Err())); err != nil {
		return nil, err
	}
	err = p.reducer.Run(p.kernel, p.unit, p.source, p.result.bytes, p.owned)
	if err == nil && estimate != nil {
		err = estimate.check(g, r, &p, x.Shape)
	}
	if err != nil {
		return nil, err
	}
	return p.result.finish(), nil
}

// args are what all ranks must have in common.
func (r *Reduction) args(x *ndarray.View) [6]group.Arg {
	shape, name := x.Shape, r.Name
	if r.Op.Paired() {
		shape = shape[:len(shape)-1]
	}
	if name == "" {
		name = r.Op.String()
	}
	return [...]group.Arg{
		group.Text("operand", "an array"), group.Text("op", name), r.Target.Arg(),
		group.Ints("shape", shape...), group.Ints("counts", r.Counts...), exchange.CompressArg(r.Compress),
	}
}

// check refuses wrong arguments, and fills in the counts.
func (r *Reduction) check(g *group.Group, x ndarray.View) (err error) {
	if err := cmp.Or(checkType(x), r.Target.Check(g)); err != nil {
		return err
	}
	axes := len(x.Shape)
	if r.Op.Paired() {
		if axes--; axes < 0 || x.Shape[axes] != 2 {
			return fault.New(fault.Value, "op=%q needs pairs of a value and a location", r.Op)
		}
	}
	if r.Target != exchange.ToOwners {
		return nil
	}
	if axes == 0 {
		return fault.New(fault.Value, "a single value has no axis 0 to split; use allreduce")
	}
	r.Counts, err = resolveCounts(r.Counts, x.Shape[0], g.Size())
	return err
}

// A reductionPlan has all the memory that a reduction needs.
type reductionPlan struct {
	kernel  exchange.Kernel
	unit    int // bytes in an element
	source  []byte
	result  sink
	owned   exchange.Blocks // in a reduce-scatter, each rank's part
	reducer exchange.Reducer
}

// offset is where this rank's result begins in the whole one.
func (p *reductionPlan) offset(g *group.Group) int {
	if p.owned == nil {
		return 0
	}
	return p.owned[g.Rank()]
}

// plan prepares to reduce x as elements of type t.
func (r *Reduction) plan(g *group.Group, arena *exchange.Arena, x ndarray.View, t ndarray.Type, out *ndarray.View) (p reductionPlan, err error) {
	if p.kernel = r.Kernel; p.kernel == nil {
		t = r.Op.ResultType(t)
		builtIn, err := r.Op.Kernel(t)
		if p.kernel = exchange.Kernel(builtIn); err != nil {
			return p, err
		}
	}
	if p.unit = t.Size(); r.Op.Paired() {
		p.unit *= 2
	}
	if r.Target == exchange.ToOwners {
		p.owned = exchange.BlocksOf(r.Counts, rowBytes(t, x.Shape))
		p.result, err = newSink(arena, out, t, withRows(x.Shape, r.Counts[g.Rank()]))
	} else if r.Target.Receivers(g).Has(g.Rank()) {
		p.result, err = newSink(arena, out, t, x.Shape)
	}
	switch own, contiguous := x.Bytes(); {
	case x.Type == ndarray.Bool: // to zeros and ones
		p.source = convert(arena, pack(arena, x, nil), x.Type, t)
	case contiguous && exchange.SameMemory(own, p.result.bytes):
		p.source = own // each element is read before it is written
	default:
		p.source = packAs(arena, x, t, p.result.bytes)
	}
	p.reducer = exchange.NewLink(g, r.Compress, arena).NewReducer(r.Target, len(p.source))
	p.reducer.SlowKernel = r.Kernel != nil
	return p, cmp.Or(err, arena.Err())
}
