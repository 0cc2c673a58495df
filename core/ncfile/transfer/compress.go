package transfer

import (
	"slices"

	"rankwise/core/exchange"
	"rankwise/core/mem"
	"rankwise/core/ncfile/cast"
	"rankwise/core/ncfile/chunk"
	"rankwise/core/ncfile/libnc"
	"rankwise/core/ndarray"
)

// A compression writes filtered chunks, in rounds. In each, the ranks send
// their parts of some chunks to those chunks' owners, who put them together and
// compress them. Meanwhile rank 0 stores what the round before produced.
type compression struct {
	*transfer
	fetcher *fetcher

	values  [][]byte    // a chunk for each of this rank's slots
	encoded [2][][]byte // the same compressed: this round's, and the one's before
	scratch [][]byte    // for each worker
	outbox  []byte      // parts on their way to other owners
	inbox   []byte      // parts from other ranks, or on rank 0 one compressed chunk

	unstored round // the round before
	sizes    []int // of this rank's compressed chunks in it
}

// tasks yields the chunks that a write touches.
func (t *transfer) tasks(yield func(task) bool) {
	for tile, parts := range t.Tiles.overAll(t.shares) {
		if !yield(task{tile, parts, !cover(parts, t.inside(tile).size(), t.overlapping)}) {
			return
		}
	}
}

func (t *transfer) writeCompressed() error {
	size := t.chunkBytes()
	plan := newSchedule(t.g.Size(), t.busiest, size, t.v.Element.Size(), t.Tiles.count(t.region().selection()))
	slots := plan.slots[t.g.Rank()]
	c := &compression{
		transfer: t, fetcher: &fetcher{transfer: t},
		values:  t.allocateEach(slots, size),
		encoded: [2][][]byte{t.allocateEach(slots, chunk.Bound(size)), t.allocateEach(slots, chunk.Bound(size))},
		scratch: t.allocateEach(min(slots, t.threads), size),
	}
	defer c.fetcher.free()
	if t.g.Size() > 1 {
		c.inbox = t.allocate(max(slots*size, chunk.Bound(size)))
	}
	if t.g.Size() > 1 && t.mine != nil {
		c.outbox = t.allocate(t.bytes(min(plan.sendLimit, t.mine.size())))
	}
	if err := t.agree(); err != nil {
		return err
	}
	for r := range plan.rounds(t.tasks) {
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
			sizes[slot], err = c.Pipeline.Encode(c.encoded[0][slot], c.assembled(mine[slot], slot), c.scratch[worker])
			return err
		}))
	})
	if err != nil {
		return err
	}
	c.unstored, c.sizes = r, sizes
	c.encoded[0], c.encoded[1] = c.encoded[1], c.encoded[0]
	return c.agree()
}

// assembled gives the values of a task's chunk, once its parts have been exchanged.
func (c *compression) assembled(t task, slot int) []byte {
	if !c.isOwn(t) {
		return c.values[slot]
	}
	own := c.mine.within(t.box)
	if whole, ok := c.inPlace(own.data); ok && own.size() == t.size() && c.Rounding.Mode == 0 {
		return whole
	}
	c.blank(t, slot)
	c.addOwn(t, slot)
	return c.values[slot]
}

// addOwn copies this rank's part of a task into its chunk.
func (c *compression) addOwn(t task, slot int) {
	values := c.v.Element.Over(c.values[slot], c.Tiles)
	for run := range c.mine.within(t.box).runs() {
		place := run.pick(values, t.origin)
		cast.Copy(place, run.data)
		c.roundValues(place)
	}
}

// roundValues does to new values what libnetcdf would.
func (c *compression) roundValues(values ndarray.View) {
	switch c.Rounding.Mode {
	case libnc.KeepDigits:
		cast.RoundToDigits(values, c.Rounding.Precision, c.Mark)
	case libnc.KeepBits:
		cast.RoundToBits(values, c.Rounding.Precision, c.Mark)
	}
}

// isOwn reports whether this rank alone has values for one of its tasks. The
// worker that compresses it then also puts it together, while it is in its cache.
func (c *compression) isOwn(t task) bool { return len(t.parts) == 1 && t.parts[0].rank == c.g.Rank() }

// blank fills a chunk that overhangs the dataset and does not start from the stored one.
func (c *compression) blank(t task, slot int) {
	if !t.partial && c.inside(t.box).size() < t.size() {
		cast.Fill(c.v.Element.Over(c.values[slot], c.Tiles), c.Fill)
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

// exchangeParts brings the parts of the chunks to their owners. Parts that may
// overlap come one rank after another, so that the highest wins and the inbox suffices.
func (c *compression) exchangeParts(r round) error {
	for slot, t := range r[c.g.Rank()] {
		if !c.isOwn(t) {
			c.blank(t, slot)
		}
	}
	if !c.overlapping {
		return c.exchangeFrom(r, func(int) bool { return true })
	}
	for _, s := range c.shares {
		if err := c.exchangeFrom(r, func(rank int) bool { return rank == s.rank }); err != nil {
			return err
		}
	}
	return nil
}

// exchangeFrom moves the parts of the ranks that sends picks.
func (c *compression) exchangeFrom(r round, sends func(rank int) bool) error {
	var outgoing, incoming exchange.Messages
	var placings []func()
	outbox, inbox, me := c.outbox, c.inbox, c.g.Rank()
	for owner, tasks := range r {
		for slot, t := range tasks {
			for _, part := range t.parts {
				size := c.bytes(part.size())
				switch {
				case !sends(part.rank) || owner != me && part.rank != me:
				case owner != me:
					outgoing.Add(owner, c.toSend(c.mine.within(t.box).data, outbox))
					outbox = outbox[size:]
				case part.rank == me:
					if !c.isOwn(t) {
						c.addOwn(t, slot)
					}
				default:
					values := c.v.Element.Over(c.values[slot], c.Tiles)
					place, direct := part.stretch(values, t.origin)
					if !direct {
						place, inbox = inbox[:size], inbox[size:]
						arrived := portion{part.Selection, c.v.Element.Over(place, part.shape())}
						placings = append(placings, func() { arrived.copyInto(values, t.origin) })
					}
					incoming.Add(part.rank, place)
				}
			}
		}
	}
	if err := c.link().Exchange(outgoing, incoming); err != nil {
		return err
	}
	for _, place := range placings {
		place()
	}
	return nil
}

// toSend gives data as it will be stored: in place, or else in buffer.
func (c *compression) toSend(data ndarray.View, buffer []byte) []byte {
	if c.Rounding.Mode == 0 {
		return c.packed(data, buffer)
	}
	copied := c.v.Element.Over(buffer, data.Shape)
	cast.Copy(copied, data)
	c.roundValues(copied)
	return buffer[:c.bytes(data.Len())]
}

// storeWhile brings the chunks of the round before into the file, and runs work
// meanwhile; on rank 0, afterwards. Each rank's chunks follow their sizes.
func (c *compression) storeWhile(work func()) error {
	if !c.isRoot() {
		var outgoing exchange.Messages
		outgoing.Add(Root, mem.BytesOf(c.sizes))
		for slot, size := range c.sizes {
			outgoing.Add(Root, c.encoded[1][slot][:size])
		}
		return exchange.SendWhile(c.g, outgoing, work)
	}
	for owner, tasks := range c.unstored {
		sizes := c.sizes
		if owner != Root {
			sizes = make([]int, len(tasks))
		}
		if err := c.link().Move(owner, Root, mem.BytesOf(sizes)); err != nil {
			return err
		}
		for slot, t := range tasks {
			stored := c.inbox
			if owner == Root {
				stored = c.encoded[1][slot]
			}
			if err := c.link().Move(owner, Root, stored[:sizes[slot]]); err != nil {
				return err
			}
			c.storeChunk(t.box, stored[:sizes[slot]])
		}
	}
	work()
	return nil
}
