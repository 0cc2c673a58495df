package exchange

import (
	"math/bits"
	"slices"

	"rankwise/core/group"
)

// Values are combined along one tree over the ranks, whatever their size and the algorithm: each
// even rank with the next, then each such pair with the next, and so on. A run of ranks without a
// partner moves up as it is. So six ranks give ((0 1) (2 3)) (4 5).

// FoldTree walks that tree over count values. join combines value higher into value lower, which
// leaves the total in value 0.
func FoldTree(count int, join func(lower, higher int)) {
	for distance := 1; distance < count; distance *= 2 {
		for lower := 0; lower+distance < count; lower += 2 * distance {
			join(lower, lower+distance)
		}
	}
}

var (
	// An array is reduced a chunk at a time, so that what arrives is still in the cache when it is
	// combined. With many ranks a chunk is longer, to leave each a part of halveFrom.
	shortestChunk, longestChunk = 512 << 10, 32 << 20
	// halveFrom is the shortest part worth halving: two messages then take the place of one.
	halveFrom = 32 << 10
)

// A Kernel sets dst to the combination of lower and higher, element by element. dst may be either.
type Kernel func(dst, lower, higher []byte)

// A Reducer combines the ranks' arrays element by element. Ranks halve a chunk with their nearest
// neighbour first, so most bytes stay on the node, and then double the result back together (Thakur,
// Rabenseifner and Gropp, 2005): 2 log P messages, and under twice the bytes.
//
// That needs a power of two of places. A place beyond the last rank has no input, and the rank half
// of the places before it does its work, so that no rank has more than two.
type Reducer struct {
	SlowKernel bool // each call of the kernel takes microseconds, so it should get long parts

	link    Link
	target  Target
	width   int // the number of places
	chunk   int
	scratch []byte
}

// NewReducer allocates for arrays of up to so many bytes, in the link's arena.
func (l Link) NewReducer(target Target, bytes int) Reducer {
	r := Reducer{link: l, target: target, width: ceilPowerOfTwo(l.g.Size())}
	const everyUnit = 64
	r.chunk = (min(max(shortestChunk, r.width*halveFrom), longestChunk, bytes) + everyUnit - 1) &^ (everyUnit - 1)
	if r.width > 1 {
		r.scratch = Make[byte](l.arena, 4*r.chunk) // only the pages that are needed get touched
	}
	return r
}

func ceilPowerOfTwo(n int) int { return 1 << bits.Len(uint(n-1)) }

func (r *Reducer) buffer(i, length int) []byte { return r.scratch[i*r.chunk:][:length] }

// Run reduces the ranks' source, of elements of unit bytes, into result on the target's receivers.
// With ToOwners, result is this rank's block of owned. It may be source, but not overlap it otherwise.
func (r *Reducer) Run(kernel Kernel, unit int, source, result []byte, owned Blocks) error {
	if r.width == 1 {
		Copy(result, source)
		return nil
	}
	var w *window
	if g := r.link.g; len(source) >= shareFrom && r.chunk <= longestShared && r.link.frame == 0 && g.Threads() == 1 && r.target >= ToOwners {
		w = group.Attached[window](g)
		if err := w.setUp(g); err != nil {
			return err
		}
	}
	for start := 0; start < len(source); start += r.chunk {
		c := chunk{Reducer: r, window: w, sharer: nobody, kernel: kernel, unit: unit, source: source[start:min(start+r.chunk, len(source))]}
		var err error
		switch r.target {
		case ToAll:
			err = c.allreduce(result[start:][:len(c.source)])
		case ToPrefixes, ToExclusivePrefixes:
			err = c.scan(result[min(start, len(result)):])
		default:
			err = c.reduceTo(result, owned, start)
		}
		if err == nil {
			err = r.link.g.Poll(0)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// A chunk is one part of a Run.
type chunk struct {
	*Reducer
	window *window // may be nil
	kernel Kernel
	unit   int
	source []byte

	sends, receives Messages // of the step in progress
	sharer          int      // its partner through the window, or nobody
	shared          []byte   // that one's part
	laid            bool     // the next part for the window is there already
}

// shares reports whether the parts between one of this rank's places and its partner go through the window.
func (c *chunk) shares(place, partner int) bool {
	return c.window != nil && place == c.link.g.Rank() && c.window.has(partner)
}

// send adds a part for a partner to the step.
func (c *chunk) send(place, partner int, part []byte) {
	if !c.shares(place, partner) {
		c.sends.Add(c.rankOf(partner), part)
		return
	}
	if !c.laid {
		copy(c.window.outbox(partner), part)
	}
	c.window.post(c.link.g, partner, len(part))
	c.sharer, c.laid = partner, false
}

// receive adds a part from a partner to the step. See received for where it then is.
func (c *chunk) receive(place, partner int, part []byte) {
	if !c.shares(place, partner) {
		c.receives.Add(c.rankOf(partner), part)
	}
}

func (c *chunk) received(place, partner int, part []byte) []byte {
	if c.shares(place, partner) {
		return c.shared[:len(part)]
	}
	return part
}

func (c *chunk) step() (err error) {
	if len(c.sends)+len(c.receives) > 0 {
		err = c.link.Exchange(c.sends, c.receives)
	}
	if err == nil && c.sharer != nobody {
		c.shared, err = c.window.await(c.link.g, c.sharer)
	}
	c.sends, c.receives, c.sharer = c.sends[:0], c.receives[:0], nobody
	return err
}

// combineAndLay is the kernel for a total that goes straight back to the partner. It is laid block
// by block, each while it is in the nearest cache.
func (c *chunk) combineAndLay(partner int, total, lower, higher []byte) {
	const block = 8 << 10
	outbox := c.window.outbox(partner)
	for from := 0; from < len(total); from += block {
		to := min(from+block, len(total))
		c.kernel(total[from:to], lower[from:to], higher[from:to])
		copy(outbox[from:], total[from:to])
	}
	c.laid = true
}

// A lane is the work of one place. Its buffers have the chunk's length, and it uses the same part of each.
type lane struct {
	place          int
	held           []byte // has the combination so far: source, work, or nil before there is any
	work, incoming []byte
}

// rankOf is the rank that does the work of a place.
func (r *Reducer) rankOf(place int) int {
	if place < r.link.g.Size() {
		return place
	}
	return place - r.width/2
}

// parts is how many parts the chunk is halved into. Beyond that distance, partners swap a whole part.
func (c *chunk) parts() int {
	parts := 1
	for parts < c.width && len(c.source)/parts >= halveFrom {
		parts *= 2
	}
	if parts == c.width && len(c.source)/parts < 2*halveFrom {
		return parts / 2 // a last halving saves no bytes, only half of the combining
	}
	return parts
}

// halve leaves in work the total of the part that this rank's place holds.
func (c *chunk) halve(work []byte) error {
	rank, size, parts := c.link.g.Rank(), c.link.g.Size(), c.parts()
	lanes := []lane{{rank, c.source, work, c.buffer(0, len(work))}, {rank + c.width/2, nil, c.buffer(2, len(work)), c.buffer(3, len(work))}}
	if lanes[1].place < size || lanes[1].place >= c.width {
		lanes = lanes[:1]
	}
	for distance := 1; distance < c.width; distance *= 2 {
		if len(lanes) == 2 && 2*distance == c.width { // the two are partners
			part := func(data []byte) []byte { return cut(data, rank, min(distance, parts), c.unit) }
			c.kernel(part(work), part(lanes[0].held), part(lanes[1].held))
			break
		}
		part := func(data []byte, place int) []byte { return cut(data, place, min(2*distance, parts), c.unit) }
		hasInput := func(place int) bool { return place&^(distance-1) < size }
		for _, l := range lanes {
			partner := l.place ^ distance
			if l.held != nil {
				c.send(l.place, partner, part(l.held, partner))
			}
			if hasInput(partner) {
				c.receive(l.place, partner, part(l.inbox(), l.place))
			}
		}
		if err := c.step(); err != nil {
			return err
		}
		for i, l := range lanes {
			partner := l.place ^ distance
			if !hasInput(partner) {
				continue
			}
			if l.held != nil {
				lower, higher := part(l.held, l.place), c.received(l.place, partner, part(l.inbox(), l.place))
				if partner < l.place {
					lower, higher = higher, lower
				}
				if 2*distance == c.width && parts == c.width && c.target == ToAll && !c.SlowKernel && c.shares(l.place, partner) {
					c.combineAndLay(partner, part(l.work, l.place), lower, higher)
				} else {
					c.kernel(part(l.work, l.place), lower, higher)
				}
			}
			lanes[i].held = l.work
		}
	}
	return nil
}

// inbox is where a partner's values arrive: in work itself while that is free.
func (l lane) inbox() []byte {
	if SameMemory(l.held, l.work) {
		return l.incoming
	}
	return l.work
}

func (c *chunk) allreduce(result []byte) error {
	if err := c.halve(result); err != nil {
		return err
	}
	rank, size := c.link.g.Rank(), c.link.g.Size()
	for distance := c.parts() / 2; distance > 0; distance /= 2 {
		partner := rank ^ distance
		if c.rankOf(partner) == rank {
			continue
		}
		mine, theirs := cut(result, rank, 2*distance, c.unit), cut(result, partner, 2*distance, c.unit)
		if partner < size {
			c.send(rank, partner, mine)
		}
		if second := rank + c.width/2; second >= size && second < c.width && second^distance < size {
			c.send(second, second^distance, mine)
		}
		c.receive(rank, partner, theirs)
		if err := c.step(); err != nil {
			return err
		}
		Copy(theirs, c.received(rank, partner, theirs))
	}
	return nil
}

// reduceTo sends each part of the chunk, which begins at start, to the ranks that it belongs to.
func (c *chunk) reduceTo(result []byte, owned Blocks, start int) error {
	work := c.buffer(1, len(c.source))
	if err := c.halve(work); err != nil {
		return err
	}
	rank, parts := c.link.g.Rank(), c.parts()
	firstOwner := int(c.target)
	if c.target == ToOwners {
		firstOwner = 0
	} else {
		owned = Blocks{0, start + len(work)}
	}
	var sends, receives Messages
	for place := range parts {
		from, to := bounds(len(work), place, parts, c.unit)
		next, _ := slices.BinarySearch(owned, start+from+1)
		for block := next - 1; block < len(owned)-1 && owned[block] < start+to; block++ {
			first, end := max(start+from, owned[block]), min(start+to, owned[block+1])
			if c.rankOf(place) == rank {
				sends.Add(firstOwner+block, work[first-start:end-start])
			}
			if firstOwner+block == rank {
				receives.Add(c.rankOf(place), result[first-owned[block]:end-owned[block]])
			}
		}
	}
	return c.link.Exchange(sends, receives)
}

// scan is Link.Scan for arrays. result may go on beyond the chunk.
func (c *chunk) scan(result []byte) error {
	rank, size, length := c.link.g.Rank(), c.link.g.Size(), len(c.source)
	run, incoming := c.buffer(1, length), c.buffer(0, length)
	copy(run, c.source)
	result = result[:min(length, len(result))]
	begun := c.target == ToPrefixes
	if begun {
		Copy(result, c.source)
	}
	for distance := 1; distance < size; distance *= 2 {
		to, from, needed := scanStep(rank, size, distance)
		var sends, receives Messages
		if to != nobody {
			sends.Add(to, run)
		}
		if from != nobody {
			receives.Add(from, incoming)
		}
		if err := c.link.Exchange(sends, receives); err != nil {
			return err
		}
		if from != nobody && from < rank {
			if begun {
				c.kernel(result, incoming, result)
			} else {
				copy(result, incoming)
			}
			begun = true
		}
		if needed && from < rank {
			c.kernel(run, incoming, run)
		} else if needed {
			c.kernel(run, run, incoming)
		}
	}
	return nil
}

// scanStep says where a rank sends the combination of its aligned run of distance ranks, and from
// where it gets that of the neighbouring run. The two together are needed unless no rank follows them.
func scanStep(rank, size, distance int) (to, from int, needed bool) {
	switch partner := rank ^ distance; {
	case rank|(2*distance-1) < size-1:
		return partner, partner, true
	case partner < rank:
		return nobody, partner, false
	case partner < size:
		return partner, nobody, false
	}
	return nobody, nobody, false
}

// cut is the part of data that a place holds once it has been halved, at whole units, into so many
// parts. The lowest bit of the place chooses first.
func cut(data []byte, place, parts, unit int) []byte {
	from, to := bounds(len(data), place, parts, unit)
	return data[from:to]
}

func bounds(length, place, parts, unit int) (from, to int) {
	to = length
	for bit := 1; bit < parts; bit *= 2 {
		if middle := from + (to-from)/unit/2*unit; place&bit == 0 {
			to = middle
		} else {
			from = middle
		}
	}
	return from, to
}
