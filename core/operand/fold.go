package operand

import (
	"rankwise/core/exchange"
	"rankwise/core/group"
	"rankwise/core/operator"
)

var (
	// roundBytes is about what a rank receives for folding in one round, so that it is still in
	// the second-level cache when it is folded and sent on.
	roundBytes = 512 << 10
	// Smaller pieces or blocks than these cost more in messages than they save.
	minPiece = 32 << 10
	minBlock = 4 << 10
)

// A folder reduces arrays of bytes.
type folder struct {
	g      *group.Group
	arena  *exchange.Arena
	kernel operator.Kernel
	unit   int    // bytes in an element
	source []byte // this rank's input
	owned  blocks // in a reduce-scatter, each rank's part

	link    exchange.Link
	scratch []byte
}

// isSmall reports whether arrays of so many bytes are best shared whole: they ride in the agreement,
// or there are so many ranks that log P rounds beat P messages to the one owner of a block.
func isSmall(g *group.Group, bytes int) bool {
	const manyRanks = 32
	return bytes <= g.CarryLimit() || g.Size() >= manyRanks && bytes*g.Size() <= shareLimit
}

// foldShared is for small arrays: every receiver folds them all.
func (f *folder) foldShared(call group.Call, target exchange.Target, result []byte) error {
	parts, err := f.g.Share(call, nil, f.source)
	if err != nil || len(result) == 0 {
		return err
	}
	for rank, part := range parts {
		if target == exchange.ToOwners {
			part = f.owned.of(part, f.g.Rank())
		}
		if rank == 0 {
			copy(result, part)
		} else {
			f.kernel(result, result, part)
		}
	}
	return nil
}

// A stage is a reduce-scatter within a team, whose members then send their blocks to the receivers.
type stage struct {
	team      exchange.Team
	blocks    blocks // by member
	receivers exchange.Team
	source    []byte
	// result is the whole array on a receiver. With no receivers, it is the member's own block.
	result []byte
}

func (f *folder) foldInPieces(call group.Call, r Reduction, result []byte) error {
	g := f.g
	f.link = exchange.NewLink(g, r.Compress, f.arena)
	if g.Size() > 1 {
		f.scratch = exchange.Make[byte](f.arena, max(f.scratchFor(exchange.Siblings(g)), f.scratchFor(exchange.Leaders(g))))
	}
	if g.Threads() > 1 {
		return f.foldThreads(call, r.Target, result)
	}
	if err := g.Agree(call, f.arena.Err()); err != nil {
		return err
	}
	s := stage{exchange.Everyone(g), f.owned, r.Target.Receivers(g), f.source, result}
	if r.Target != exchange.ToOwners {
		s.blocks = f.evenBlocks(g.Size())
	}
	return f.run(s)
}

// foldThreads has each process's threads fold into their leader, the leaders fold among
// themselves, and each leader hand the result to its threads.
func (f *folder) foldThreads(call group.Call, target exchange.Target, result []byte) error {
	g, siblings, leaders := f.g, exchange.Siblings(f.g), exchange.Leaders(f.g)
	var total []byte
	if g.Rank() == siblings.First {
		total = exchange.Make[byte](f.arena, len(f.source))
	}
	if err := g.Agree(call, f.arena.Err()); err != nil {
		return err
	}
	if err := f.run(stage{siblings, f.evenBlocks(siblings.Size), exchange.Only(siblings.First), f.source, total}); err != nil {
		return err
	}

	t, receivers := transfer{rank: g.Rank()}, target.Receivers(g)
	t.receive(siblings.First, result)
	if g.Rank() == siblings.First {
		across := stage{leaders, f.evenBlocks(leaders.Size), leaders, total, total}
		if target == exchange.ToOwners {
			for i := range across.blocks {
				across.blocks[i] = f.owned[leaders.Rank(i)]
			}
			across.receivers, across.result = exchange.Team{}, across.blocks.of(total, leaders.Index(g.Rank()))
		} else if target != exchange.ToAll {
			across.receivers = exchange.Only(int(target) - int(target)%g.Threads())
		}
		if err := f.run(across); err != nil {
			return err
		}
		for i := range siblings.Size {
			if rank := siblings.Rank(i); target == exchange.ToOwners {
				t.send(rank, f.owned.of(total, rank))
			} else if receivers.Has(rank) {
				t.send(rank, total)
			}
		}
	}
	return t.run(f.link)
}

func (f *folder) evenBlocks(members int) blocks {
	counts := make([]int, members)
	copy(counts, evenCounts(len(f.source)/f.unit, min(members, max(len(f.source)/minBlock, 1))))
	return blocksOf(counts, f.unit)
}

// pieceFor is how much of a block is folded in one round: whole elements of any size.
func (f *folder) pieceFor(team exchange.Team) int {
	longest := len(f.source)
	if f.owned == nil {
		longest = f.evenBlocks(team.Size)[1]
	}
	return (min(max(roundBytes/max(team.Size-1, 1), minPiece), longest) + 63) &^ 63
}

// scratchFor is room for a piece from each other member, and for two results: one is sent away while
// the next is folded.
func (f *folder) scratchFor(team exchange.Team) int { return (team.Size + 1) * f.pieceFor(team) }

// run works through the blocks a piece at a time. In each round a member receives the others' input
// for one piece of its block, and sends out the piece that it folded in the round before.
func (f *folder) run(s stage) error {
	if s.team.Size == 1 {
		if !sameMemory(s.result, s.source) {
			copy(s.result, s.source)
		}
		return nil
	}
	rank := f.g.Rank()
	me, size, receives := s.team.Index(rank), f.pieceFor(s.team), s.receivers.Has(rank)
	longest := 0
	for i := range s.team.Size {
		longest = max(longest, s.blocks[i+1]-s.blocks[i])
	}
	piece := func(block []byte, round int) []byte {
		return block[min(round*size, len(block)):min((round+1)*size, len(block))]
	}

	parts := make([][]byte, s.team.Size)
	var folded []byte
	var out, in exchange.Messages
	for round := 0; round*size < longest+size; round++ {
		out, in = out[:0], in[:0]
		parts[me] = piece(s.blocks.of(s.source, me), round)
		for step := 1; step < s.team.Size; step++ {
			member := (me + step) % s.team.Size
			peer := s.team.Rank(member)
			if round > 0 && s.receivers.Has(peer) {
				out.Add(peer, folded)
			}
			if round > 0 && receives {
				in.Add(peer, piece(s.blocks.of(s.result, member), round-1))
			}
			parts[member] = f.scratch[(step+1)*size:][:len(parts[me])]
			out.Add(peer, piece(s.blocks.of(s.source, member), round))
			in.Add(peer, parts[member])
		}
		switch {
		case receives:
			folded = piece(s.blocks.of(s.result, me), round)
		case s.receivers.Size == 0:
			folded = piece(s.result, round)
		default:
			folded = f.scratch[round%2*size:][:len(parts[me])]
		}
		if err := f.link.ExchangeThen(out, in, func() { f.foldParts(folded, parts, me) }); err != nil {
			return err
		}
		if err := f.g.Poll(0); err != nil {
			return err
		}
	}
	return nil
}

// foldParts folds from the left. All parts but parts[own] are scratch, and dst may be that one.
func (f *folder) foldParts(dst []byte, parts [][]byte, own int) {
	last := len(parts) - 1
	total, room := parts[0], parts[0]
	if own == 0 {
		room = parts[1]
	}
	for _, part := range parts[1:last] {
		f.kernel(room, total, part)
		total = room
	}
	f.kernel(dst, total, parts[last])
}
