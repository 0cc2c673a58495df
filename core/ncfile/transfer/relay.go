package transfer

import (
	"slices"

	"rankwise/core/ncfile/cast"
	"rankwise/core/ndarray"
)

// In these transfers the values pass through rank 0 as they are, uncompressed.

// writeThroughRoot sends the values to rank 0, which puts each tile together
// and stores it. All ranks walk the tiles in the same order.
func (t *transfer) writeThroughRoot(scratch []byte) error {
	size := t.bytes(t.Tiles.largest(t.region()))
	if t.Direct {
		size = t.chunkBytes()
	}
	landing, assembly := scratch[:len(scratch)/2], scratch[len(scratch)/2:]
	if size > len(landing) {
		if t.isRoot() {
			landing, assembly = t.allocate(size), t.allocate(size)
		} else if t.mine != nil {
			assembly = t.allocate(min(size, t.bytes(t.mine.size())))
		}
		if err := t.agree(); err != nil {
			return err
		}
	}
	if !t.isRoot() {
		return t.sendTiles(assembly)
	}
	for tile, parts := range t.Tiles.overAll(t.shares) {
		if err := t.g.Poll(0); err != nil {
			return err
		}
		if err := t.storeTile(tile, parts, landing, assembly); err != nil {
			return err
		}
	}
	return nil
}

func (t *transfer) sendTiles(buffer []byte) error {
	if t.mine == nil {
		return nil
	}
	for tile := range t.Tiles.over(t.mine.Selection) {
		if err := t.g.Poll(0); err != nil {
			return err
		}
		if err := t.link().Move(t.g.Rank(), Root, t.packed(t.mine.within(tile).data, buffer)); err != nil {
			return err
		}
	}
	return nil
}

func (t *transfer) storeTile(tile box, parts []share, landing, assembly []byte) error {
	target := bounds(selectionsOf(parts)...)
	wholeChunk := t.Direct && cover(parts, t.inside(tile).size(), t.overlapping)
	if wholeChunk {
		target = tile
	}
	// One call for a block costs far less than one for each of its ragged parts.
	joined := wholeChunk || cover(parts, target.size(), t.overlapping)
	var values ndarray.View
	if joined {
		values = t.v.Element.Over(assembly, target.shape)
	}
	if wholeChunk && t.inside(tile).size() < tile.size() {
		cast.Fill(values, t.Fill)
	}
	for _, part := range parts {
		if joined && part.rank != Root { // where the part is one stretch of the tile, it arrives in place
			if place, ok := part.stretch(values, target.origin); ok {
				if err := t.link().Move(part.rank, Root, place); err != nil {
					return err
				}
				continue
			}
		}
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
				err = t.unpacking(t.mine.within(tile).data, staging, func(values []byte) error { return t.link().Move(Root, s.rank, values) })
			case s.rank == Root:
				t.getRuns(t.mine.within(tile), staging)
			default:
				part, _ := s.within(tile)
				t.getRuns(portion{part, t.v.Element.Over(outbox, part.shape())}, staging)
				err = t.link().Move(Root, s.rank, outbox[:t.bytes(part.size())])
			}
			if err != nil {
				return err
			}
		}
	}
	return nil
}
