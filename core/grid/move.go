package grid

import (
	"math"
	"slices"

	"rankwise/core/exchange"
	"rankwise/core/fault"
	"rankwise/core/group"
	"rankwise/core/ndarray"
)

// shareFrom is the bytes of the average rank from which a move is worth setting up shared memory.
const shareFrom = 256 << 10

// A share is the cells that go to one rank, or come from it.
type share struct {
	rank int
	cells
}

// A side is where a move takes its values from, or puts them.
type side struct {
	shape  []int   // of the last axes of its fields; nil on a rank that has none
	wanted string  // names that shape in a message
	shares []share // in rank order, this rank's included
}

// A move is the plan that gives each rank some cells of each rank's field.
type move struct {
	from, to side
	axes     int
	total    int // about the number of cells that all ranks move
	// ordered is for shares that may land on the same cell, where the last must win.
	ordered bool
}

func (m move) reversed() move { return move{from: m.to, to: m.from, axes: m.axes, total: m.total} }

// run is collective. A side that this rank does not have is not looked at.
func (m move) run(g *group.Group, call group.Call, from, to ndarray.View, label string) error {
	var own []ndarray.View
	for i, s := range []side{m.from, m.to} {
		if field := []ndarray.View{from, to}[i]; s.shape != nil {
			if err := (Fields{Arrays: []ndarray.View{field}}).check(s.shape, s.wanted); err != nil {
				return err
			}
			own = append(own, field)
		}
	}
	describe := func(field ndarray.View) string {
		return string(Fields{[]ndarray.View{field}, label}.describe(nil, m.axes))
	}
	kind := describe(own[0])
	if last := describe(own[len(own)-1]); last != kind {
		return fault.New(fault.Value, "the array is of %s, but that for the result of %s; they need the same type and leading axes", kind, last)
	}
	call.Args = append(slices.Clip(call.Args), group.Text("an array of", kind))

	limit := exchange.PieceBytes(g)
	if m.ordered {
		limit = math.MaxInt / 2
	}
	var arena exchange.Arena
	defer arena.Free()
	sends, receives := feeds(g, m.from.shares, from, limit, &arena), feeds(g, m.to.shares, to, limit, &arena)
	if err := g.Agree(call, arena.Err()); err != nil {
		return err
	}
	width := Fields{Arrays: own[:1]}.width(m.axes)
	rounds, err := exchange.NewRounds(g, !m.ordered && own[0].ItemSize <= limit && m.total/g.Size()*width >= shareFrom)
	if err != nil {
		return err
	}
	deliver := copyPart
	if m.to.shape != nil && to.Len()*to.ItemSize >= streamFrom {
		deliver = streamPart
	}
	for round := 0; len(sends)+len(receives) > 0; round++ {
		if err := g.Poll(0); err != nil {
			return err
		}
		if err := moveRound(rounds, g.Rank(), round, sends, receives, deliver); err != nil {
			return err
		}
		over := func(s feed) bool { return s.count == round+1 }
		sends, receives = slices.DeleteFunc(sends, over), slices.DeleteFunc(receives, over)
	}
	return nil
}

// A feed is a share on its way, piece by piece.
type feed struct {
	rank   int
	count  int
	piece  func(i int) part
	buffer []byte // nil if the pieces need none
}

func feeds(g *group.Group, shares []share, field ndarray.View, limit int, arena *exchange.Arena) (list []feed) {
	for _, s := range shares {
		count, piece := s.of(field, &layout{}).pieces(limit)
		if count == 0 {
			continue
		}
		var buffer []byte
		if _, packed := piece(0).inPlace(); !packed && s.rank != g.Rank() {
			buffer = exchange.Make[byte](arena, piece(0).bytes())
		}
		list = append(list, feed{s.rank, count, piece, buffer})
	}
	return list
}

// message gives the memory in which a piece travels: the slot if there is one, or else a buffer
// or the piece's own. Unless it is the last, packed views it.
func (s feed) message(piece part, slot []byte) (bytes []byte, packed *part) {
	if slot == nil {
		slot = s.buffer
	}
	if slot == nil {
		bytes, _ = piece.inPlace()
		return bytes, nil
	}
	return slot[:piece.bytes()], new(piece.packed(slot, &layout{}))
}

func moveRound(rounds *exchange.Rounds, self, round int, sends, receives []feed, deliver func(to, from part)) error {
	var out, in exchange.Messages
	var kept part
	for _, s := range sends {
		piece := s.piece(round)
		if s.rank == self {
			kept = piece
			continue
		}
		bytes, packed := s.message(piece, rounds.Outbox(s.rank))
		if out.Add(s.rank, bytes); packed != nil {
			copyPart(*packed, piece)
		}
	}
	var copies [][2]part
	for _, s := range receives {
		piece := s.piece(round)
		if s.rank == self {
			copies = append(copies, [2]part{piece, kept})
			continue
		}
		bytes, packed := s.message(piece, rounds.Inbox(s.rank))
		if in.Add(s.rank, bytes); packed != nil {
			copies = append(copies, [2]part{piece, *packed})
		}
	}
	if err := rounds.Exchange(out, in); err != nil {
		return err
	}
	for _, c := range copies {
		deliver(c[0], c[1])
	}
	return nil
}
