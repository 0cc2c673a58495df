package ncfile

import (
	"slices"

	"rankwise/core/ndarray"
)

// In these transfers the values pass through rank 0 as they are, uncompressed.

// writeThroughRoot sends the values to rank 0, which puts each tile together
// and stores it. All ranks walk the tiles in the same order.
func (t *transfer) writeThroughRoot(overlapping bool) error {
	size := t.bytes(t.Tiles.largest(t.region()))
	if !t.isRoot() {
		return t.sendTiles(size)
	}
	if t.Direct {
		size = t.chunkBytes()
	}
	landing, assembly := t.allocate(size), t.allocate(size)
	if err := t.agree(); err != nil {
		return err
	}
	for tile, parts := range t.Tiles.overAll(t.shares) {
		if err := t.g.Poll(0); err != nil {
			return err
		}
		if err := t.storeTile(tile, parts, overlapping, landing, assembly); err != nil {
			return err
		}
	}
	return nil
}

func (t *transfer) sendTiles(size int) error {
	if t.mine == nil {
		return t.agree()
	}
	buffer := t.allocate(min(size, t.bytes(t.mine.size())))
	if err := t.agree(); err != nil {
		return err
	}
	for tile := range t.Tiles.over(t.mine.Selection) {
		if err := t.g.Poll(0); err != nil {
			return err
		}
		if err := t.send(root, t.packed(t.mine.within(tile).data, buffer)); err != nil {
			return err
		}
	}
	return nil
}

func (t *transfer) storeTile(tile box, parts []share, overlapping bool, landing, assembly []byte) error {
	target := bounds(selectionsOf(parts)...)
	wholeChunk := t.Direct && cover(parts, t.inside(tile).size(), overlapping)
	if wholeChunk {
		target = tile
	}
	// One call for a block costs far less than one for each of its ragged parts.
	joined := wholeChunk || cover(parts, target.size(), overlapping)
	var values ndarray.View
	if joined {
		values = t.v.element.over(assembly, target.shape)
	}
	if wholeChunk && t.inside(tile).size() < tile.size() {
		fillWith(values, t.Fill)
	}
	for _, part := range parts {
		p, err := t.land(part, tile, landing)
		switch {
		case err != nil:
			return err
		case !joined:
			t.putRuns(p, assembly)
		case len(parts) == 1 && p.size() == target.size():
			values = p.data
		default:
			p.copyInto(values, target.origin)
		}
	}
	if wholeChunk {
		t.storeChunk(tile, t.packed(values, assembly))
	} else if joined {
		t.putRuns(portion{target.selection(), values}, assembly)
	}
	return nil
}

// readThroughRoot has rank 0 read for each rank in turn, tile by tile.
func (t *transfer) readThroughRoot() error {
	size := t.bytes(t.Tiles.largest(t.region()))
	staging := t.allocate(size)
	var outbox []byte
	if t.isRoot() && t.g.Size() > 1 {
		outbox = t.allocate(size)
	}
	if err := t.agree(); err != nil {
		return err
	}
	for _, s := range slices.Backward(t.shares) { // rank 0's own last, when nobody waits
		if !t.isRoot() && s.rank != t.g.Rank() {
			continue
		}
		for tile := range t.Tiles.over(s.Selection) {
			err := t.g.Poll(0)
			switch {
			case err != nil:
			case !t.isRoot():
				err = t.unpacking(t.mine.within(tile).data, staging, func(values []byte) error { return t.receive(root, values) })
			case s.rank == root:
				t.getRuns(t.mine.within(tile), staging)
			default:
				part, _ := s.within(tile)
				t.getRuns(portion{part, t.v.element.over(outbox, part.shape())}, staging)
				err = t.send(s.rank, outbox[:t.bytes(part.size())])
			}
			if err != nil {
				return err
			}
		}
	}
	return nil
}
