package operand

import (
	"cmp"

	"rankwise/core/exchange"
	"rankwise/core/group"
	"rankwise/core/ndarray"
)

// Merge reduces values that a binding has turned into bytes, with its own function: along the tree
// of exchange.FoldTree or, if the function may not be associative, in turn from rank 0 on.
func Merge(g *group.Group, m Move, x ndarray.View, target exchange.Target, inTurn bool, merge exchange.MergeFunc) (*Result, error) {
	var arena exchange.Arena
	defer arena.Free()
	link := exchange.NewLink(g, m.Compress, &arena)
	run := link.Merge
	if inTurn {
		run = link.MergeInTurn
	}
	total, err := run(m.call(target.Arg()), cmp.Or(checkType(x), target.Check(g)), target, pack(&arena, x, nil), merge)
	if err != nil || !target.Receivers(g).Has(g.Rank()) {
		return nil, err
	}
	result, err := newSink(&arena, m.Out, ndarray.Uint8, []int{len(total)})
	if err != nil {
		return nil, err
	}
	copy(result.bytes, total)
	return result.finish(), nil
}
