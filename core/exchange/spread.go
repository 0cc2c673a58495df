package exchange

import (
	"math/bits"

	"rankwise/core/group"
)

var (
	// splitFrom is the length from which a broadcast's time goes into bytes rather than messages.
	splitFrom = 512 << 10
	// ringFrom is the mean length of a block from which a message for each block costs little.
	ringFrom = 128 << 10
)

// Broadcast gives every rank root's data, in data of the same length. A short one goes down a
// binomial tree. A long one is cut in halves on its way down, and the ranks then swap the parts
// back together, nearest ranks last: no rank sends more than twice the data.
func (l Link) Broadcast(root int, data []byte) error {
	size := l.g.Size()
	place := (l.g.Rank() - root + size) % size
	rankAt := func(place int) int { return (place + root) % size }
	if len(data) < splitFrom || size < 4 {
		return l.g.PassDown(root, data, l.Exchange)
	}
	width := 1 << (bits.Len(uint(size)) - 1) // the places beyond get the whole at the end
	part := func(place, distance int) []byte { return cut(data, place, distance, 1) }
	for distance := 1; distance < width && place < width; distance *= 2 {
		if place < 2*distance {
			receiver := place | distance
			if err := l.Move(rankAt(receiver-distance), rankAt(receiver), part(receiver, 2*distance)); err != nil {
				return err
			}
		}
	}
	for distance := width / 2; distance > 0 && place < width; distance /= 2 {
		var sends, receives Messages
		partner := place ^ distance
		if partner >= distance { // a lower place kept all that it passed on
			sends.Add(rankAt(partner), part(place, 2*distance))
		}
		if place >= distance {
			receives.Add(rankAt(partner), part(partner, 2*distance))
		}
		if err := l.Exchange(sends, receives); err != nil {
			return err
		}
	}
	if last := place | width; last < size {
		return l.Move(rankAt(last-width), rankAt(last), data)
	}
	return nil
}

// allgather fills in all, of which each rank has its own block, on every rank.
func (l Link) allgather(all []byte, blocks Blocks) error {
	rank, size := l.g.Rank(), l.g.Size()
	// add takes count blocks from first on, going round from the last to block 0.
	add := func(m *Messages, peer, first, count int) {
		first %= size
		m.Add(peer%size, all[blocks[first]:blocks[min(first+count, size)]])
		m.Add(peer%size, all[:blocks[max(first+count-size, 0)]])
	}
	ring := blocks.Total() >= size*ringFrom
	var sends, receives Messages
	for known := 1; known < size; {
		sends, receives = sends[:0], receives[:0]
		if ring { // only a node's first and last ranks use the network
			add(&sends, rank+size-1, rank+known-1, 1)
			add(&receives, rank+1, rank+known, 1)
			known++
		} else { // Bruck's algorithm
			count := min(known, size-known)
			add(&sends, rank+size-known, rank, count)
			add(&receives, rank+known, rank+known, count)
			known += count
		}
		if err := l.Exchange(sends, receives); err != nil {
			return err
		}
	}
	return nil
}

// Gather puts each rank's mine into its block of all, on the target: a root or ToAll. Only the
// receivers need all.
func (l Link) Gather(target Target, mine, all []byte, blocks Blocks) error {
	if target == ToAll {
		Copy(blocks.Of(all, l.g.Rank()), mine)
		return l.allgather(all, blocks)
	}
	return l.Exchange(Messages{{Peer: int(target), Data: mine}}, l.blocksAt(int(target), all, blocks))
}

// Scatter puts each block of root's all into that rank's mine.
func (l Link) Scatter(root int, all []byte, blocks Blocks, mine []byte) error {
	return l.Exchange(l.blocksAt(root, all, blocks), Messages{{Peer: root, Data: mine}})
}

func (l Link) blocksAt(root int, all []byte, blocks Blocks) (m Messages) {
	if l.g.Rank() == root {
		for rank := range l.g.Size() {
			m.Add(rank, blocks.Of(all, rank))
		}
	}
	return m
}

// GatherBytes is Gather for data whose length only its rank knows. It returns every rank's on the
// receivers, each aligned to 8 bytes, and nil on the others. mine may lie on the Go heap.
func (l Link) GatherBytes(call group.Call, local error, target Target, mine []byte) ([][]byte, error) {
	lengths, err := AllgatherInt(l.g, call, local, len(mine))
	if err != nil {
		return nil, err
	}
	spaces := make([]int, len(lengths))
	for rank, length := range lengths {
		spaces[rank] = padded(length)
	}
	blocks, receives := BlocksOf(spaces, 1), target.Receivers(l.g).Has(l.g.Rank())
	var all, own []byte
	if !receives {
		own = Make[byte](l.arena, spaces[l.g.Rank()])
	} else if all = Make[byte](l.arena, blocks.Total()); all != nil {
		own = blocks.Of(all, l.g.Rank())
	}
	if err := l.g.Agree(call, l.arena.Err()); err != nil {
		return nil, err
	}
	copy(own, mine)
	if err := l.Gather(target, own, all, blocks); err != nil || !receives {
		return nil, err
	}
	parts := make([][]byte, len(lengths))
	for rank, length := range lengths {
		parts[rank] = blocks.Of(all, rank)[:length]
	}
	return parts, nil
}
