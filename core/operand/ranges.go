package operand

import (
	"cmp"

	"rankwise/core/exchange"
	"rankwise/core/fault"
	"rankwise/core/group"
	"rankwise/core/ndarray"
)

// A Range is the rows from its first number up to its second.
type Range [2]int

// GatherRanges copies each rank's range of its x to the same rows of the target's m.Out, which
// has the shape of x and may be x. Other rows are left alone.
func GatherRanges(g *group.Group, m Move, x ndarray.View, ranges []Range, target exchange.Target) error {
	receivers := target.Receivers(g)
	return moveRanges(g, m, x, ranges, int(target), target.Check(g), func(from, to int) (int, bool) {
		return from, receivers.Has(to)
	})
}

// ScatterRanges copies each rank's range of root's x to the same rows of that rank's m.Out, which
// has the shape of x and may be x. Other rows are left alone.
func ScatterRanges(g *group.Group, m Move, x ndarray.View, ranges []Range, root int) error {
	return moveRanges(g, m, x, ranges, root, exchange.CheckRoot(g, root), func(from, to int) (int, bool) {
		return to, from == root
	})
}

// moveRanges asks route whether one rank sends to another, and whose range.
func moveRanges(g *group.Group, m Move, x ndarray.View, ranges []Range, root int, failure error, route func(from, to int) (int, bool)) error {
	if failure = cmp.Or(failure, checkRows(x)); failure == nil {
		failure = checkRanges(ranges, x.Shape[0], g.Size())
	}
	var written []byte
	if m.Out != nil {
		failure = cmp.Or(failure, checkOut(*m.Out, x.Type, x.Shape))
		written, _ = m.Out.Bytes()
	} else if _, receives := route(max(root, 0), g.Rank()); receives {
		failure = fault.New(fault.Value, "ranges needs an output array on each rank that receives")
	}
	if failure != nil {
		return g.Agree(m.Call, failure)
	}
	var arena exchange.Arena
	defer arena.Free()
	link := exchange.NewLink(g, m.Compress, &arena)
	// Ranges are disjoint, so working in place is safe; any other overlap with out is not.
	if own, _ := x.Bytes(); exchange.SameMemory(own, written) {
		written = nil
	}

	var sends, receives exchange.Messages
	sources := make([][]byte, g.Size())
	var sinks []sink
	for peer := range g.Size() {
		if owner, ok := route(g.Rank(), peer); ok {
			if sources[owner] == nil {
				sources[owner] = pack(&arena, rowsOf(x, ranges[owner]), written)
			}
			sends.Add(peer, sources[owner])
		}
		if owner, ok := route(peer, g.Rank()); ok {
			rows := rowsOf(*m.Out, ranges[owner])
			part, _ := newSink(&arena, &rows, x.Type, rows.Shape) // only the arena can fail
			sinks = append(sinks, part)
			receives.Add(peer, part.bytes)
		}
	}
	transfer := func() error { return link.Exchange(sends, receives) }
	if root == int(exchange.ToAll) && x.Len()*x.ItemSize <= g.Size()*joinedUpTo {
		transfer = throughOneBuffer(g, link, &arena, sources[g.Rank()], sinks)
	}
	call := m.call(group.Int("root", root), group.Any("ranges", ranges), group.Text("dtype", x.Type.String()), group.Ints("shape", x.Shape...))
	if err := g.Agree(call, arena.Err()); err != nil {
		return err
	}
	if err := transfer(); err != nil {
		return err
	}
	for i := range sinks {
		sinks[i].finish()
	}
	return nil
}

// joinedUpTo is the mean length of a range up to which a copy costs less than a message for each.
const joinedUpTo = 16 << 10

// throughOneBuffer prepares an allgather into each rank's sink.
func throughOneBuffer(g *group.Group, link exchange.Link, arena *exchange.Arena, mine []byte, sinks []sink) func() error {
	lengths := make([]int, g.Size())
	for rank := range lengths {
		lengths[rank] = len(sinks[rank].bytes)
	}
	blocks := exchange.BlocksOf(lengths, 1)
	all := exchange.Make[byte](arena, blocks.Total())
	return func() error {
		err := link.Gather(exchange.ToAll, mine, all, blocks)
		for rank := 0; rank < len(sinks) && err == nil; rank++ {
			copy(sinks[rank].bytes, blocks.Of(all, rank))
		}
		return err
	}
}

func rowsOf(x ndarray.View, r Range) ndarray.View {
	return x.Box(withRows(make([]int, len(x.Shape)), r[0]), withRows(x.Shape, r[1]-r[0]))
}

func checkRanges(ranges []Range, rows, ranks int) error {
	if len(ranges) != ranks {
		return fault.New(fault.Value, "ranges has %d entries; it needs one for each of the %d ranks", len(ranges), ranks)
	}
	reached := 0
	for rank, r := range ranges {
		if r[0] < 0 || r[0] > r[1] || r[1] > rows {
			return fault.New(fault.Value, "ranges[%d] is (%d, %d); it must have 0 <= start <= stop <= %d, the array's length", rank, r[0], r[1], rows)
		}
		if r[0] == r[1] { // a rank with nothing may name any place
			continue
		}
		if r[0] < reached {
			return fault.New(fault.Value, "ranges[%d] starts at %d, before the end of an earlier range at %d; ranges must ascend and not overlap", rank, r[0], reached)
		}
		reached = r[1]
	}
	return nil
}
