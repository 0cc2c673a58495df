package operand

import (
	"cmp"
	"slices"

	"rankwise/core/exchange"
	"rankwise/core/fault"
	"rankwise/core/group"
	"rankwise/core/ndarray"
)

// A Move describes a call that moves arrays without combining them.
type Move struct {
	// Call is what the user called, with the arguments that only the binding knows of.
	Call     group.Call
	Compress bool
	Out      *ndarray.View // where the result goes; nil to have it allocated
	// In a broadcast or a scatter, root's Label goes to all with the result. Root sets Encoded if
	// its array stands for some other value, so that the result is allocated in spite of Out.
	Label   string
	Encoded bool
	// Masked on any rank ends a gather after the agreement. Every rank then gets a Result with only
	// the common Type.
	Masked bool
}

func (m Move) call(args ...group.Arg) group.Call {
	return group.Call{Name: m.Call.Name, Args: slices.Concat(m.Call.Args, args, []group.Arg{exchange.CompressArg(m.Compress)})}
}

// A header describes root's array to ranks that have none.
type header struct {
	Type    ndarray.Type
	Shape   []int
	Counts  []int
	Label   string
	Encoded bool
}

// shareHeader also drops Out if root's array is encoded.
func (m *Move) shareHeader(g *group.Group, root int, mine header, failure error) (header, error) {
	if err := exchange.CheckRoot(g, root); err != nil {
		return header{}, g.Agree(m.Call, err)
	}
	h, err := group.BroadcastValue(g, m.call(group.Int("root", root)), failure, root, mine)
	if h.Encoded {
		m.Out = nil
	}
	return h, err
}

// Broadcast gives every rank a copy of root's x. The others' x is not looked at.
func Broadcast(g *group.Group, m Move, x ndarray.View, root int) (*Result, error) {
	var failure error
	if g.Rank() == root {
		failure = checkType(x)
	}
	h, err := m.shareHeader(g, root, header{Type: x.Type, Shape: x.Shape, Label: m.Label, Encoded: m.Encoded}, failure)
	if err != nil {
		return nil, err
	}
	var arena exchange.Arena
	defer arena.Free()
	link := exchange.NewLink(g, m.Compress, &arena)
	result, failure := newSink(&arena, m.Out, h.Type, h.Shape)
	source := result.bytes
	if own, _ := x.Bytes(); g.Rank() == root && !exchange.SameMemory(own, source) {
		source = pack(&arena, x, result.bytes)
	}
	if err := g.Agree(m.Call, cmp.Or(failure, arena.Err())); err != nil {
		return nil, err
	}
	if err := link.Broadcast(root, source); err != nil {
		return nil, err
	}
	exchange.Copy(result.bytes, source)
	result.result.Label = h.Label
	return result.finish(), nil
}

// Scatter splits root's x on axis 0, by counts or else evenly, and gives each rank its part.
// A rank other than root need not pass counts.
func Scatter(g *group.Group, m Move, x ndarray.View, root int, counts []int) (*Result, error) {
	var failure error
	if g.Rank() == root {
		if failure = checkRows(x); failure == nil {
			counts, failure = resolveCounts(counts, x.Shape[0], g.Size())
		}
	}
	h, err := m.shareHeader(g, root, header{x.Type, x.Shape, counts, m.Label, m.Encoded}, failure)
	if err != nil {
		return nil, err
	}
	var arena exchange.Arena
	defer arena.Free()
	link := exchange.NewLink(g, m.Compress, &arena)
	result, failure := newSink(&arena, m.Out, h.Type, withRows(h.Shape, h.Counts[g.Rank()]))
	if counts != nil && !h.Encoded && !slices.Equal(counts, h.Counts) {
		failure = fault.New(fault.Mismatch, "scatter was given counts %s, but the root splits by %s; pass the same, or none", spell(counts), spell(h.Counts))
	}
	var source []byte
	if g.Rank() == root {
		source = pack(&arena, x, result.bytes)
	}
	if err := g.Agree(m.Call, cmp.Or(failure, arena.Err())); err != nil {
		return nil, err
	}
	if err := link.Scatter(root, source, exchange.BlocksOf(h.Counts, rowBytes(h.Type, h.Shape)), result.bytes); err != nil {
		return nil, err
	}
	result.result.Label = h.Label
	return result.finish(), nil
}

// Gather joins all ranks' x on axis 0 at the target, a root or exchange.ToAll.
func Gather(g *group.Group, m Move, x ndarray.View, target exchange.Target) (*Result, error) {
	if err := cmp.Or(checkRows(x), target.Check(g)); err != nil {
		return nil, g.Agree(m.Call, err)
	}
	call := m.call(target.Arg(), group.Ints("shape after axis 0", x.Shape[1:]...))
	const typeBits, maskedBit, rowsFrom = 4, 1 << 4, 5
	mine := x.Shape[0]<<rowsFrom | int(x.Type)
	if m.Masked {
		mine |= maskedBit
	}
	counts, err := exchange.AllgatherInt(g, call, nil, mine)
	if err != nil {
		return nil, err
	}
	var types typeSet
	var anyMasked bool
	for rank, theirs := range counts {
		counts[rank], types = theirs>>rowsFrom, types|1<<(theirs%(1<<typeBits))
		anyMasked = anyMasked || theirs&maskedBit != 0
	}
	t, err := types.common(g, m.Call.Name, x.Type)
	if err != nil {
		return nil, err
	}
	if anyMasked {
		return &Result{Type: t, Masked: true}, nil
	}

	var arena exchange.Arena
	defer arena.Free()
	link := exchange.NewLink(g, m.Compress, &arena)
	var result sink
	var failure error
	if target.Receivers(g).Has(g.Rank()) {
		result, failure = newSink(&arena, m.Out, t, withRows(x.Shape, exchange.BlocksOf(counts, 1).Total()))
		result.result.Counts = counts
	}
	blocks := exchange.BlocksOf(counts, rowBytes(t, x.Shape))
	source, inPlace := x.Bytes()
	if !inPlace || t != x.Type || len(result.bytes) == 0 || !exchange.SameMemory(source, blocks.Of(result.bytes, g.Rank())) {
		source = packAs(&arena, x, t, result.bytes)
	}
	shared, _, err := g.Offer(m.Call, cmp.Or(failure, arena.Err()), carried(source), 0)
	if err == nil && shared == nil {
		err = link.Gather(target, source, result.bytes, blocks)
	}
	if err != nil {
		return nil, err
	}
	for rank := 0; rank < len(shared) && len(result.bytes) > 0; rank++ {
		copy(blocks.Of(result.bytes, rank), shared[rank])
	}
	return result.finish(), nil
}

// carried is data as a payload of group.Offer, where nil would mean that there is none.
func carried(data []byte) []byte {
	if data == nil {
		return []byte{}
	}
	return data
}

// AllToAll splits each rank's x on axis 0, by counts or else evenly, and gives rank r the r-th
// parts of all ranks, joined.
func AllToAll(g *group.Group, m Move, x ndarray.View, counts []int) (*Result, error) {
	failure := checkRows(x)
	if failure == nil {
		counts, failure = resolveCounts(counts, x.Shape[0], g.Size())
	}
	if failure != nil {
		return nil, g.Agree(m.Call, failure)
	}
	var arena exchange.Arena
	defer arena.Free()
	var written []byte
	if m.Out != nil {
		written, _ = m.Out.Bytes()
	}
	source, row := pack(&arena, x, written), rowBytes(x.Type, x.Shape)
	empty := row == 0
	if empty { // a byte stands for each row, so that rows are still counted
		source, row = exchange.Make[byte](&arena, x.Shape[0]), 1
	}
	link := exchange.NewLink(g, m.Compress, &arena)
	call := m.call(group.Text("dtype", x.Type.String()), group.Ints("shape after axis 0", x.Shape[1:]...))
	var result sink
	err := link.AllToAllJoined(call, arena.Err(), source, exchange.BlocksOf(counts, row), func(lengths []int) (joined []byte, err error) {
		rows := make([]int, len(lengths))
		for rank, length := range lengths {
			rows[rank] = length / row
		}
		total := exchange.BlocksOf(rows, 1).Total()
		result, err = newSink(&arena, m.Out, x.Type, withRows(x.Shape, total))
		if joined, result.result.Counts = result.bytes, rows; empty {
			joined = exchange.Make[byte](&arena, total)
		}
		return joined, cmp.Or(err, arena.Err())
	})
	if err != nil {
		return nil, err
	}
	return result.finish(), nil
}
