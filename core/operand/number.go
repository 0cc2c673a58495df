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

// ReduceNumber reduces one value from each rank, if all are int64 or all are float64 and no integer
// overflows. Otherwise every rank gets an Opaque number, and the binding goes on with its own
// arithmetic. The target is only compared: all ranks get the result.
func ReduceNumber(g *group.Group, op operator.Op, target exchange.Target, x Number) (Number, error) {
	call := group.Call{Name: target.Reduction(), Args: []group.Arg{
		group.Text("operand", "an object"), group.Text("op", op.String()), target.Arg(),
	}}
	kernel, undefined := op.Kernel(x.Type)
	if undefined != nil || op.Paired() || x.Type != ndarray.Int64 && x.Type != ndarray.Float64 {
		x.Type = ndarray.Opaque
	}
	mine := mem.BytesOf([]uint64{x.Bits})
	values, types, err := g.Offer(call, target.Check(g), mine, 1<<x.Type)
	if err != nil || x.Type == ndarray.Opaque || types != 1<<x.Type {
		return Number{}, err
	}
	// join gives no bytes once an integer has overflowed.
	join := func(lower, higher []byte) ([]byte, error) {
		if len(lower) == 0 || len(higher) == 0 || x.Type == ndarray.Int64 && overflows(op, integerAt(lower), integerAt(higher)) {
			return nil, nil
		}
		kernel(lower, lower, higher)
		return lower, nil
	}
	var total []byte
	if values == nil {
		total, err = exchange.Merge(g, group.Call{Name: call.Name}, nil, mine, join)
	} else {
		exchange.FoldTree(len(values), func(lower, higher int) { values[lower], _ = join(values[lower], values[higher]) })
		total = values[0]
	}
	if len(total) == 0 {
		return Number{}, err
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
