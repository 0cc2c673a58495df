package operand

import (
	"math"
	"math/bits"
	"slices"

	"rankwise/core/exchange"
	"rankwise/core/fault"
	"rankwise/core/group"
	"rankwise/core/mem"
	"rankwise/core/ndarray"
	"rankwise/core/operator"
)

func (r *Reduction) canOverflow(t ndarray.Type) bool {
	return r.Kernel == nil && t.IsInteger() && (r.Op == operator.Sum || r.Op == operator.Prod)
}

// overflowFlag is mayOverflow unless the result would fit even if all ranks had this one's largest
// value. Most sums are so cleared, and need no check afterwards.
func (r *Reduction) overflowFlag(g *group.Group, t ndarray.Type, values []byte) uint32 {
	if !r.canOverflow(t) || g.Size() == 1 || r.Op == operator.Sum && hasSpareBits(values, t, bits.Len(uint(g.Size()-1))) {
		return 0
	}
	return mayOverflow
}

// hasSpareBits reports whether all the integers would fit in so many bits fewer.
func hasSpareBits(values []byte, t ndarray.Type, spare int) bool {
	width := 8 * t.Size()
	if spare >= width {
		return false
	}
	// A signed integer's leading bits are spare while each equals the next.
	var signed uint64
	if t.IsSigned() {
		signed = math.MaxUint64
	}
	var last [4]uint64
	copy(mem.BytesOf(last[:]), values[len(values)&^31:])
	var used uint64
	for _, blocks := range [...][][4]uint64{mem.As[[4]uint64](values), {last}} {
		for i := range blocks {
			w := &blocks[i]
			used |= (w[0] ^ w[0]<<1&signed) | (w[1] ^ w[1]<<1&signed) | (w[2] ^ w[2]<<1&signed) | (w[3] ^ w[3]<<1&signed)
		}
	}
	for shift := 32; shift >= width; shift /= 2 {
		used |= used << shift
	}
	return bits.LeadingZeros64(used) >= spare
}

// An estimate is the same reduction in float32. Integers wrap, so their result is exact if the true
// one fits in the type, and otherwise off by at least the type's range. The estimate is far closer
// than that, so it tells the two apart, also where only a partial result overflows.
type estimate struct {
	t              ndarray.Type
	source, result []byte
}

const estimateType = ndarray.Float32

func newEstimate(arena *exchange.Arena, p *reductionPlan, t ndarray.Type) *estimate {
	e := &estimate{t: t, source: convert(arena, p.source, t, estimateType)}
	if e.result = e.source; len(p.result.bytes) != len(p.source) {
		e.result = exchange.Make[byte](arena, len(p.result.bytes)/t.Size()*estimateType.Size())
	}
	return e
}

// check is collective. It follows the reduction of the integers, of that shape.
func (e *estimate) check(g *group.Group, r Reduction, p *reductionPlan, shape []int) error {
	owned := slices.Clone(p.owned)
	for i := range owned {
		owned[i] = owned[i] / e.t.Size() * estimateType.Size()
	}
	kernel, _ := r.Op.Kernel(estimateType)
	if err := p.reducer.Run(exchange.Kernel(kernel), estimateType.Size(), e.source, e.result, owned); err != nil {
		return err
	}
	var failure error
	if i := e.firstOverflow(p.result.bytes); i >= 0 {
		index, rest := make([]int, len(shape)), i+p.offset(g)/e.t.Size()
		for axis, size := range slices.Backward(shape) {
			index[axis], rest = rest%size, rest/size
		}
		remedy := "int64 or float64"
		if e.t.Size() == 8 {
			remedy = "float64"
		}
		failure = fault.New(fault.Overflow, "%s: the %v at index %s is about %.3g, which does not fit in %v; convert the array with astype, to %s",
			r.Target.Reduction(), r.Op, spell(index), mem.As[float32](e.result)[i], e.t, remedy)
	}
	return g.Agree(group.Call{Name: r.Target.Reduction()}, failure)
}

// firstOverflow is the index of the first integer that is far from its estimate, or -1. An estimate
// that is NaN comes from a product with zero, which fits.
func (e *estimate) firstOverflow(integers []byte) int {
	estimates, limit := mem.As[float32](e.result), math.Ldexp(1, 8*e.t.Size()-1)
	values, start := make([]float64, 1024), 0
	for piece := range slices.Chunk(integers, len(values)*e.t.Size()) {
		ndarray.Convert(mem.BytesOf(values), ndarray.Float64, piece, e.t)
		for i, value := range values[:len(piece)/e.t.Size()] {
			if math.Abs(float64(estimates[start+i])-value) >= limit {
				return start + i
			}
		}
		start += len(values)
	}
	return -1
}
