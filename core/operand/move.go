package operand

import (
	"cmp"
	"encoding/binary"
	"slices"

	"rankwise/core/exchange"
	"rankwise/core/fault"
	"rankwise/core/group"
	"rankwise/core/mem"
	"rankwise/core/ndarray"
)

// shareLimit is the total size up to which an allgather takes the log P rounds of an agreement
// rather than a message to every rank.
const shareLimit = 32 << 10

// A Move describes a call that moves arrays without combining them.
type Move struct {
	// Call is what the user called, with the arguments that only the binding knows of.
	Call     group.Call
	Compress bool
	Out      *ndarray.View // where the result goes; nil to have it allocated
	// In a broadcast or a scatter, root's Label goes to all with the result. Root sets Encoded if
	// its array stands for some other value, and so must not end up in an Out.
	Label   string
	Encoded bool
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

func (m Move) shareHeader(g *group.Group, root int, mine header, failure error) (header, error) {
	if err := exchange.CheckRoot(g, root); err != nil {
		return header{}, g.Agree(m.Call, err)
	}
	h, err := group.BroadcastValue(g, m.call(group.Int("root", root)), failure, root, mine)
	if err == nil && h.Encoded && m.Out != nil {
		err = g.Agree(m.Call, fault.New(fault.Type, "out= is for arrays of numbers, but the root passed something else"))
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
	if own, _ := x.Bytes(); g.Rank() == root && !sameMemory(own, source) {
		source = pack(&arena, x, result.bytes)
	}
	if err := g.Agree(m.Call, cmp.Or(failure, arena.Err())); err != nil {
		return nil, err
	}
	if err := link.Broadcast(root, source); err != nil {
		return nil, err
	}
	if !sameMemory(source, result.bytes) {
		copy(result.bytes, source)
	}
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
	t := transfer{rank: g.Rank()}
	t.receive(root, result.bytes)
	if g.Rank() == root {
		parts := blocksOf(h.Counts, rowBytes(h.Type, h.Shape))
		for rank := range g.Size() {
			t.send(rank, parts.of(source, rank))
		}
	}
	if err := t.run(link); err != nil {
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
	call := m.call(group.Int("root", int(target)), group.Text("dtype", x.Type.String()), group.Ints("shape after axis 0", x.Shape[1:]...))
	lengths, err := g.Share(call, nil, binary.LittleEndian.AppendUint64(nil, uint64(x.Shape[0])))
	if err != nil {
		return nil, err
	}
	counts, rows := make([]int, g.Size()), 0
	for rank, length := range lengths {
		counts[rank] = int(binary.LittleEndian.Uint64(length))
		rows += counts[rank]
	}
	parts, receivers := blocksOf(counts, rowBytes(x.Type, x.Shape)), target.Receivers(g)

	var arena exchange.Arena
	defer arena.Free()
	link := exchange.NewLink(g, m.Compress, &arena)
	var result sink
	var failure error
	if receivers.Has(g.Rank()) {
		result, failure = newSink(&arena, m.Out, x.Type, withRows(x.Shape, rows))
		result.result.Counts = counts
	}
	source := pack(&arena, x, result.bytes)
	failure = cmp.Or(failure, arena.Err())

	if target == exchange.ToAll && parts[g.Size()] <= shareLimit && !m.Compress {
		shared, err := g.Share(m.Call, failure, source)
		if err != nil {
			return nil, err
		}
		for rank, part := range shared {
			copy(parts.of(result.bytes, rank), part)
		}
		return result.finish(), nil
	}
	if err := g.Agree(m.Call, failure); err != nil {
		return nil, err
	}
	t := transfer{rank: g.Rank()}
	for peer := range around(g) {
		if receivers.Has(peer) {
			t.send(peer, source)
		}
		if receivers.Has(g.Rank()) {
			t.receive(peer, parts.of(result.bytes, peer))
		}
	}
	if err := t.run(link); err != nil {
		return nil, err
	}
	return result.finish(), nil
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
	link := exchange.NewLink(g, m.Compress, &arena)
	call := m.call(group.Text("dtype", x.Type.String()), group.Ints("shape after axis 0", x.Shape[1:]...))
	if err := g.Agree(call, arena.Err()); err != nil {
		return nil, err
	}
	incoming, t := make([]int, g.Size()), transfer{rank: g.Rank()}
	for peer := range around(g) {
		t.send(peer, mem.BytesOf(counts[peer:peer+1]))
		t.receive(peer, mem.BytesOf(incoming[peer:peer+1]))
	}
	if err := t.run(exchange.NewLink(g, false, nil)); err != nil {
		return nil, err
	}

	result, failure := newSink(&arena, m.Out, x.Type, withRows(x.Shape, blocksOf(incoming, 1)[g.Size()]))
	source := pack(&arena, x, result.bytes)
	if err := g.Agree(m.Call, cmp.Or(failure, arena.Err())); err != nil {
		return nil, err
	}
	sent, received := blocksOf(counts, rowBytes(x.Type, x.Shape)), blocksOf(incoming, rowBytes(x.Type, x.Shape))
	t = transfer{rank: g.Rank()}
	for peer := range around(g) {
		t.send(peer, sent.of(source, peer))
		t.receive(peer, received.of(result.bytes, peer))
	}
	if err := t.run(link); err != nil {
		return nil, err
	}
	result.result.Counts = incoming
	return result.finish(), nil
}
