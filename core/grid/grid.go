package grid

import (
	"fmt"
	"slices"

	"rankwise/core/exchange"
	"rankwise/core/fault"
	"rankwise/core/group"
	"rankwise/core/ndarray"
)

const localShape = "the grid's local_shape"

// A Grid is one rank's view of a cut. Its local arrays hold its block and the halo around it.
type Grid struct {
	Block
	g     *group.Group
	cut   Cut
	name  string // tells the cut from others
	local []int  // the shape of a local array
	halos [2]*Halo
}

// New is local. Calls that move data find out if the ranks' cuts differ.
func New(g *group.Group, c Cut) (*Grid, error) {
	c, err := c.complete(g.Size())
	if err != nil {
		return nil, err
	}
	d := &Grid{Block: c.block(g.Rank()), g: g, cut: c}
	d.name = fmt.Sprintf("%s on ranks %s, halo %s, periodic %s", tuple(c.Shape), tuple(c.Ranks), tuple(c.Halo), flags(c.Periodic))
	if slices.Max(c.Extra) > 0 {
		d.name += ", staggered by " + tuple(c.Extra)
	}
	for axis, count := range d.Count {
		d.local = append(d.local, count+2*c.Halo[axis])
	}
	return d, nil
}

// Free releases the buffers of the halos. It is local.
func (d *Grid) Free() {
	for _, h := range d.halos {
		h.Free()
	}
}

// A run is a stretch of one axis that a rank has in common with the blocks of one coordinate.
type run struct {
	coord        int
	start, count int  // in the rank's local array
	inHalo       bool // of the rank that receives it
	twin         int  // as for cells
}

// crossed yields every box made of one run for each axis, with the rank of those
// coordinates and the number of its axes that lie in a halo.
func crossed(runs [][]run, ranks []int, yield func(rank int, box cells, haloAxes int)) {
	var extend func(rank int, box cells, haloAxes int)
	extend = func(rank int, box cells, haloAxes int) {
		axis := len(box.start)
		if axis == len(runs) {
			yield(rank, box, haloAxes)
			return
		}
		for _, r := range runs[axis] {
			longer := cells{start: append(slices.Clip(box.start), r.start), count: append(slices.Clip(box.count), r.count), twin: r.twin}
			if r.inHalo {
				extend(rank*ranks[axis]+r.coord, longer, haloAxes+1)
			} else {
				extend(rank*ranks[axis]+r.coord, longer, haloAxes)
			}
		}
	}
	extend(0, cells{}, 0)
}

// Halo is the plan that fills the halo, with or without the cells that are in it on several axes. It is local.
func (d *Grid) Halo(corners bool) *Halo {
	slot, name := &d.halos[1], d.name
	if !corners {
		slot, name = &d.halos[0], d.name+", no corners"
	}
	if *slot == nil {
		*slot = newHalo(d.g, d.local, localShape, group.Text("grid", name), d.haloRoutes(corners))
	}
	return *slot
}

// haloRoutes lists the boxes between two ranks in the order of the receiver's
// array, so both ends find the same order.
func (d *Grid) haloRoutes(corners bool) map[int]route {
	sends, receives := make([][]run, len(d.local)), make([][]run, len(d.local))
	for axis, mine := range d.Coords {
		for coord := range d.Ranks[axis] {
			d.cut.eachSource(axis, coord, mine, func(from, _, count int, inHalo bool) {
				sends[axis] = append(sends[axis], run{coord, from, count, inHalo, 0})
			})
			d.cut.eachSource(axis, mine, coord, func(_, to, count int, inHalo bool) {
				receives[axis] = append(receives[axis], run{coord, to, count, inHalo, 0})
			})
		}
	}
	// With blocks longer than the halo, the two ends of a periodic axis are different cells.
	if last := len(d.local) - 1; last > 0 && (d.cut.Shape[last]-d.cut.Extra[last])/d.Ranks[last] > d.cut.Halo[last] {
		sends[last], receives[last] = withTwins(sends[last]), withTwins(receives[last])
	}
	routes := map[int]route{}
	collect := func(runs [][]run, add func(r *route, box cells)) {
		crossed(runs, d.Ranks, func(rank int, box cells, haloAxes int) {
			if haloAxes == 1 || haloAxes > 1 && corners {
				r := routes[rank]
				add(&r, box)
				routes[rank] = r
			}
		})
	}
	collect(sends, func(r *route, box cells) { r.sends = append(r.sends, box) })
	collect(receives, func(r *route, box cells) { r.receives = append(r.receives, box) })
	return routes
}

// withTwins joins the two runs in the halo that one coordinate may have.
func withTwins(runs []run) (joined []run) {
	for _, r := range runs {
		other := slices.IndexFunc(joined, func(other run) bool { return other.coord == r.coord && other.inHalo })
		if r.inHalo && other >= 0 {
			joined[other].twin = r.start - joined[other].start
		} else {
			joined = append(joined, r)
		}
	}
	return joined
}

// eachSource yields the stretches of an axis that the local arrays of one
// coordinate have from the blocks of another, with their places in both arrays.
// A wide halo on a periodic axis may hold the same block several times.
func (c Cut) eachSource(axis, receiver, owner int, yield func(from, to, count int, inHalo bool)) {
	length, halo := c.Shape[axis], c.Halo[axis]
	start, count := c.span(axis, receiver)
	ownerStart, ownerCount := c.span(axis, owner)
	turns := 0
	if c.Periodic[axis] && ownerCount > 0 {
		turns = ceilDiv(halo, length)
	}
	for turn := -turns; turn <= turns; turn++ {
		image := ownerStart + turn*length
		if low, high := max(image, start-halo), min(image+ownerCount, start+count+halo); low < high {
			yield(low-image+halo, low-start+halo, high-low, turn != 0 || owner != receiver)
		}
	}
}

// sharesWith is the side whose shares are what this rank's block has in common with the blocks of another cut.
func (d *Grid) sharesWith(other Cut) side {
	runs := make([][]run, len(d.local))
	for axis, start := range d.Start {
		for coord := range other.Ranks[axis] {
			theirs, count := other.span(axis, coord)
			if low, high := max(start, theirs), min(start+d.Count[axis], theirs+count); low < high {
				runs[axis] = append(runs[axis], run{coord: coord, start: low - start + d.cut.Halo[axis], count: high - low})
			}
		}
	}
	s := side{shape: d.local, wanted: localShape}
	crossed(runs, other.Ranks, func(rank int, box cells, _ int) { s.shares = append(s.shares, share{rank, box}) })
	return s
}

// Redistribute fills the block in out, a local array of other, from the local arrays u.
// It is collective, and both grids have the same group.
func (d *Grid) Redistribute(other *Grid, u, out ndarray.View, label string) error {
	if !slices.Equal(other.cut.Shape, d.cut.Shape) {
		return fault.New(fault.Value, "the other decomposition is of shape %s, not %s; both must cut the same grid", tuple(other.cut.Shape), tuple(d.cut.Shape))
	}
	call := group.Call{Name: "redistribute", Args: []group.Arg{group.Text("grid", d.name), group.Text("other", other.name)}}
	return move{from: d.sharesWith(other.cut), to: other.sharesWith(d.cut), axes: len(d.local), total: ndarray.Size(d.cut.Shape)}.run(d.g, call, u, out, label)
}

// Gather fills root's whole from the local arrays u. It is collective.
func (d *Grid) Gather(root int, u, whole ndarray.View, label string) error {
	if err := exchange.CheckRoot(d.g, root); err != nil {
		return err
	}
	return d.toRoot(root).run(d.g, d.rootCall("gather", root), u, whole, label)
}

// Scatter fills the blocks in the local arrays u from root's whole. It is collective.
func (d *Grid) Scatter(root int, whole, u ndarray.View, label string) error {
	if err := exchange.CheckRoot(d.g, root); err != nil {
		return err
	}
	return d.toRoot(root).reversed().run(d.g, d.rootCall("scatter", root), whole, u, label)
}

func (d *Grid) rootCall(name string, root int) group.Call {
	return group.Call{Name: "Decomposition." + name, Args: []group.Arg{group.Text("grid", d.name), group.Int("root", root)}}
}

func (d *Grid) toRoot(root int) move {
	block := share{root, cells{start: d.cut.Halo, count: d.Count}}
	m := move{from: side{d.local, localShape, []share{block}}, axes: len(d.local), total: ndarray.Size(d.cut.Shape)}
	if d.g.Rank() == root {
		m.to = side{shape: d.cut.Shape, wanted: "the grid's shape"}
		for rank := range d.g.Size() {
			b := d.cut.block(rank)
			m.to.shares = append(m.to.shares, share{rank, cells{start: b.Start, count: b.Count}})
		}
	}
	return m
}
