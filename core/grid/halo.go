package grid

import (
	"maps"
	"slices"

	"rankwise/core/exchange"
	"rankwise/core/fault"
	"rankwise/core/group"
)

// A route is what goes to one rank and comes from it.
type route struct{ sends, receives []cells }

// A Halo is the plan that fills the copies that a rank keeps of other cells:
// the border of a block, or the ghosts of a mesh.
type Halo struct {
	shape      []int  // of a field's last axes
	wanted     string // names that shape in a message
	routes     []route
	own        route // copies within this rank
	neighbours *exchange.Neighbours

	call         group.Call // its first argument describes the fields of the last use
	fields, text []byte
	layouts      [2]layout
}

// newHalo takes the routes by rank. plan tells it from the other halos of the group.
func newHalo(g *group.Group, shape []int, wanted string, plan group.Arg, routes map[int]route) *Halo {
	h := &Halo{shape: shape, wanted: wanted, own: routes[g.Rank()]}
	h.call = group.Call{Name: "exchange", Args: []group.Arg{group.Text("fields", ""), plan}}
	var peers []exchange.Neighbour
	for _, rank := range slices.Sorted(maps.Keys(routes)) {
		if r := routes[rank]; rank != g.Rank() {
			h.routes = append(h.routes, r)
			peers = append(peers, exchange.Neighbour{Rank: rank, Sends: sizeOf(r.sends), Receives: sizeOf(r.receives)})
		}
	}
	h.neighbours = exchange.NewNeighbours(g, peers)
	return h
}

func sizeOf(list []cells) (size int) {
	for _, c := range list {
		size += c.size()
	}
	return size
}

// Free releases the buffers. It is local.
func (h *Halo) Free() {
	if h != nil {
		h.neighbours.Free()
	}
}

// Exchange fills the halos of the fields, with one message to each neighbour. It is collective.
func (h *Halo) Exchange(fields Fields) error {
	pending, err := h.Begin(fields)
	if err != nil {
		return err
	}
	return pending.Finish(fields)
}

// Pending is an exchange that has begun.
type Pending struct {
	halo  *Halo
	swap  *exchange.Swap
	width int
}

// Begin is the first half of Exchange. The values that the fields have now are those sent.
func (h *Halo) Begin(fields Fields) (Pending, error) {
	if err := fields.check(h.shape, h.wanted); err != nil {
		return Pending{}, err
	}
	if h.text = fields.describe(h.text[:0], len(h.shape)); !slices.Equal(h.text, h.fields) {
		h.fields = slices.Clone(h.text)
		h.call.Args = []group.Arg{group.Text("fields", string(h.text)), h.call.Args[1]}
	}
	width := fields.width(len(h.shape))
	swap, err := h.neighbours.Prepare(h.call, width)
	if err != nil {
		return Pending{}, err
	}
	for i, r := range h.routes {
		h.eachPart(fields, r.sends, swap.Outbox(i), func(field, buffer part) { copyPart(buffer, field) })
	}
	if err := swap.Begin(); err != nil {
		swap.Release()
		return Pending{}, err
	}
	for _, field := range fields.Arrays {
		for i, from := range h.own.sends {
			copyPart(h.own.receives[i].of(field, &h.layouts[0]), from.of(field, &h.layouts[1]))
		}
	}
	return Pending{h, swap, width}, nil
}

// Finish is the second half, with the same fields. After an error, no value
// from another rank has been written to them.
func (p *Pending) Finish(fields Fields) error {
	h, swap := p.halo, p.swap
	if swap == nil {
		return fault.New(fault.Value, "this exchange has already finished")
	}
	p.swap = nil
	defer swap.Release()
	if err := swap.Finish(); err != nil {
		return err
	}
	if fields.check(h.shape, h.wanted) != nil || fields.width(len(h.shape)) != p.width {
		return fault.New(fault.Value, "an exchange must finish with the arrays that it began with")
	}
	for i, r := range h.routes {
		h.eachPart(fields, r.receives, swap.Inbox(i), copyPart)
	}
	return nil
}

// eachPart pairs the listed cells of every field with their places in a message.
func (h *Halo) eachPart(fields Fields, list []cells, message []byte, visit func(field, buffer part)) {
	for _, field := range fields.Arrays {
		for _, c := range list {
			p := c.of(field, &h.layouts[0])
			visit(p, p.packed(message, &h.layouts[1]))
			message = message[p.bytes():]
		}
	}
}
