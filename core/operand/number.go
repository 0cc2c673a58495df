package operand

import (
	"encoding/binary"
	"math"
	"math/bits"

	"rankwise/core/exchange"
	"rankwise/core/group"
	"rankwise/core/mem"
	"rankwise/core/ndarray"
	"rankwise/core/operator"
)

// A Number is the bits of an Int64 or a Float64. With the type Opaque it stands for any other value.
type Number struct {
	Type ndarray.Type
	Bits uint64
}

// ReduceNumber folds one value from each rank, in rank order and in a single agreement, if all are
// int64 or all are float64 and no integer overflows. Otherwise every rank gets an Opaque number, and
// the binding goes on with its own arithmetic. The target is only compared: all ranks get the result.
func ReduceNumber(g *group.Group, op operator.Op, target exchange.Target, x Number) (Number, error) {
	call := group.Call{Name: target.Reduction(), Args: []group.Arg{
		group.Text("operand", "an object"), group.Text("op", op.String()), group.Int("root", int(target)),
	}}
	offers, err := g.Share(call, target.Check(g), mem.BytesOf([]uint64{uint64(x.Type), x.Bits}))
	if err != nil {
		return Number{}, err
	}
	kernel, undefined := op.Kernel(x.Type)
	if undefined != nil || op.Paired() || x.Type != ndarray.Int64 && x.Type != ndarray.Float64 {
		return Number{}, nil
	}
	total := offers[0][8:] // the offers are this rank's own copies
	for rank, offer := range offers {
		switch {
		case binary.NativeEndian.Uint64(offer) != uint64(x.Type):
			return Number{}, nil
		case rank == 0:
		case x.Type == ndarray.Int64 && overflows(op, integerAt(total), integerAt(offer[8:])):
			return Number{}, nil
		default:
			kernel(total, total, offer[8:])
		}
	}
	return Number{x.Type, binary.NativeEndian.Uint64(total)}, nil
}

func integerAt(bytes []byte) int64 { return int64(binary.NativeEndian.Uint64(bytes)) }

func overflows(op operator.Op, a, b int64) bool {
	switch op {
	case operator.Sum:
		return (a+b < a) != (b < 0)
	case operator.Prod:
		high, low := bits.Mul64(uint64(max(a, -a)), uint64(max(b, -b)))
		return high != 0 || low > math.MaxInt64
	}
	return false
}
