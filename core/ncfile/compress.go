package ncfile

import (
	"slices"

	"rankwise/core/group"
	"rankwise/core/mem"
	"rankwise/core/ncfile/chunk"
)

// A compression writes filtered chunks, in rounds. In each, the ranks send
// their parts of some chunks to those chunks' owners, who put them together and
// compress them. Meanwhile rank 0 stores what the round before produced.
type compression struct {
	*transfer
	durable bool
	fetcher *fetcher

	values  [][]byte    // a chunk for each of this rank's slots
	encoded [2][][]byte // the same compressed: this round's, and the one's before
	scratch [][]byte    // for each worker
	outbox  []byte      // parts on their way to other owners
	landing []byte      // one part, or on rank 0 one compressed chunk

	unstored round   // the round before
	sizes    [][]int // of its compressed chunks
}

func (t *transfer) writeCompressed(overlapping, durable bool) error {
	size := t.chunkBytes()
	plan := newSchedule(t.g.Size(), t.busiest, size, t.v.element.size(), t.Tiles.count(t.region().selection()))
	slots := plan.slots[t.g.Rank()]
	c := &compression{
		transfer: t, durable: durable, fetcher: &fetcher{transfer: t},
		values:  t.allocateEach(slots, size),
		encoded: [2][][]byte{t.allocateEach(slots, chunk.Bound(size)), t.allocateEach(slots, chunk.Bound(size))},
		scratch: t.allocateEach(min(slots, t.threads), size),
	}
	defer c.fetcher.free()
	if t.g.Size() > 1 {
		c.landing = t.allocate(chunk.Bound(size))
	}
	if t.g.Size() > 1 && t.mine != nil {
		c.outbox = t.allocate(t.bytes(min(plan.sendLimit, t.mine.size())))
	}
	if err := t.agree(); err != nil {
		return err
	}
	tasks := func(yield func(task) bool) {
		for tile, parts := range t.Tiles.overAll(t.shares) {
			if !yield(task{tile, parts, !cover(parts, t.inside(tile).size(), overlapping)}) {
				return
			}
		}
	}
	for r := range plan.rounds(tasks) {
		if err := c.run(r); err != nil {
			return err
		}
	}
	return c.storeWhile(func() {})
}

func (c *compression) run(r round) error {
	if err := c.startFromStored(r); err != nil {
		return err
	}
	if err := c.exchangeParts(r); err != nil {
		return err
	}
	mine := r[c.g.Rank()]
	sizes := make([]int, len(mine))
	err := c.storeWhile(func() {
		c.fail(c.g.Parallel(len(c.scratch), len(mine), func(worker, slot int) (err error) {
			if c.isOwn(mine[slot]) {
				c.blank(mine[slot], slot)
				c.mine.within(mine[slot].box).copyInto(c.v.element.over(c.values[slot], c.Tiles), mine[slot].origin)
			}
			sizes[slot], err = c.Pipeline.Encode(c.encoded[0][slot], c.values[slot], c.scratch[worker])
			return err
		}))
	})
	if err != nil {
		return err
	}
	all, err := c.g.Share(group.Call{}, c.err, mem.BytesOf(sizes))
	c.unstored, c.sizes = r, make([][]int, len(all))
	for rank, bytes := range all {
		c.sizes[rank] = make([]int, len(r[rank]))
		copy(mem.BytesOf(c.sizes[rank]), bytes)
	}
	c.encoded[0], c.encoded[1] = c.encoded[1], c.encoded[0]
	return err
}

// isOwn reports whether this rank alone has values for one of its tasks. The
// worker that compresses it then also puts it together, while it is in its cache.
func (c *compression) isOwn(t task) bool { return len(t.parts) == 1 && t.parts[0].rank == c.g.Rank() }

// blank fills a chunk that overhangs the dataset and does not start from the stored one.
func (c *compression) blank(t task, slot int) {
	if !t.partial && c.inside(t.box).size() < t.size() {
		fillWith(c.v.element.over(c.values[slot], c.Tiles), c.Fill)
	}
}

// startFromStored loads the chunks that the write leaves in part as they are.
func (c *compression) startFromStored(r round) error {
	wanted := make([][]box, len(r))
	var slots []int
	for owner, tasks := range r {
		for slot, t := range tasks {
			if t.partial {
				wanted[owner] = append(wanted[owner], t.box)
			}
			if t.partial && owner == c.g.Rank() {
				slots = append(slots, slot)
			}
		}
	}
	if !slices.ContainsFunc(wanted, func(chunks []box) bool { return len(chunks) > 0 }) {
		return nil
	}
	stored, err := c.fetcher.fetch(wanted)
	if err == nil && c.err == nil {
		c.fail(c.g.Parallel(len(c.scratch), len(stored), func(worker, i int) error {
			return c.decode(c.values[slots[i]], stored[i], c.scratch[worker])
		}))
	}
	return err
}

// exchangeParts takes the parts of each chunk in rank order, so the highest wins.
func (c *compression) exchangeParts(r round) error {
	var sends []group.Message
	outbox := c.outbox
	for owner, tasks := range r {
		for _, t := range tasks {
			if owner != c.g.Rank() && slices.ContainsFunc(t.parts, func(part share) bool { return part.rank == c.g.Rank() }) {
				data := c.packed(c.mine.within(t.box).data, outbox)
				sends, outbox = append(sends, group.Message{Peer: owner, Data: data}), outbox[len(data):]
			}
		}
	}
	sending := c.g.Start(sends, nil)
	for slot, t := range r[c.g.Rank()] {
		if c.isOwn(t) {
			continue
		}
		c.blank(t, slot)
		for _, part := range t.parts {
			if part.size() == t.size() && part.rank != c.g.Rank() {
				if err := c.receive(part.rank, c.values[slot]); err != nil {
					return err
				}
				continue
			}
			p, err := c.land(part, t.box, c.landing)
			if err != nil {
				return err
			}
			p.copyInto(c.v.element.over(c.values[slot], c.Tiles), t.origin)
		}
	}
	return sending.Wait()
}

// storeWhile brings the chunks of the round before into the file, and runs work
// meanwhile; on rank 0, afterwards.
func (c *compression) storeWhile(work func()) error {
	if c.isRoot() {
		if err := c.store(); err != nil {
			return err
		}
		work()
		return nil
	}
	var sends []group.Message
	if c.unstored != nil {
		for slot, size := range c.sizes[c.g.Rank()] {
			sends = append(sends, group.Message{Peer: root, Data: c.encoded[1][slot][:size]})
		}
	}
	sending := c.g.Start(sends, nil)
	work()
	return sending.Wait()
}

func (c *compression) store() error {
	replaced := false
	for owner, tasks := range c.unstored {
		for slot, t := range tasks {
			var stored []byte
			if owner == root {
				stored = c.encoded[1][slot][:c.sizes[owner][slot]]
			} else {
				stored = c.landing[:c.sizes[owner][slot]]
				if err := c.receive(owner, stored); err != nil {
					return err
				}
			}
			if c.durable && !replaced && c.err == nil {
				size, err := c.dataset.ChunkSize(t.origin)
				replaced = size > 0
				c.fail(failed(err, "write %s", c.v))
			}
			c.storeChunk(t.box, stored)
		}
	}
	// HDF5 reuses a replaced chunk's space at once. Until the index on disk
	// says so, a killed job would lose values that had been synced.
	if replaced && c.err == nil {
		c.fail(failed(c.nc.Sync(), "write %s", c.v))
	}
	return nil
}
