package exchange

import (
	"cmp"
	"encoding/binary"
	"slices"

	"rankwise/core/group"
)

// AllToAll sends the buffers parts[r] to rank r, and returns those from each rank. The receivers
// need not know how many there are or how long. Empty buffers keep their places, and parts may be
// nil. What a rank addresses to itself comes back as it is; the rest is aligned to 8 bytes and
// valid as long as the arena.
//
// A few bytes for a peer travel with the lengths, in log P messages. More go straight to the peer.
func (l Link) AllToAll(call group.Call, local error, parts [][][]byte) ([][][]byte, error) {
	a, err := l.announce(call, local, parts)
	if err != nil {
		return nil, err
	}
	var memory []byte
	if a.anySends {
		total := 0
		for peer, lengths := range a.lengths {
			if len(a.inline[peer]) == 0 {
				total += paddedTotal(lengths)
			}
		}
		memory = Make[byte](l.arena, total)
		if err := l.g.Agree(call, l.arena.Err()); err != nil {
			return nil, err
		}
	}
	received := make([][][]byte, l.g.Size())
	for peer, lengths := range a.lengths {
		for _, length := range lengths {
			space := memory
			if len(a.inline[peer]) > 0 {
				space = make([]byte, padded(length))
			} else {
				memory = memory[padded(length):]
			}
			received[peer] = append(received[peer], space[:length:length])
			a.expect(peer, space[:length])
		}
	}
	if parts != nil {
		received[l.g.Rank()] = parts[l.g.Rank()]
	}
	return received, l.Exchange(a.sends, a.receives)
}

// AllToAllJoined is AllToAll for one block of data to each rank. Those that arrive are joined, in
// rank order, in the memory that allocate gives for their lengths.
func (l Link) AllToAllJoined(call group.Call, local error, data []byte, blocks Blocks, allocate func(lengths []int) ([]byte, error)) error {
	var parts [][][]byte
	for i := 0; local == nil && i < l.g.Size(); i++ {
		parts = append(parts, [][]byte{blocks.Of(data, i)})
	}
	a, err := l.announce(call, local, parts)
	if err != nil {
		return err
	}
	own := parts[l.g.Rank()][0]
	a.lengths[l.g.Rank()] = []int{len(own)}
	lengths := slices.Concat(a.lengths...)
	joined, err := allocate(lengths)
	if err := l.g.Agree(call, err); err != nil {
		return err
	}
	a.sends.Add(l.g.Rank(), own)
	places := BlocksOf(lengths, 1)
	for peer := range lengths {
		a.expect(peer, places.Of(joined, peer))
	}
	return l.Exchange(a.sends, a.receives)
}

// An announcement is what the first half of an all-to-all tells a rank.
type announcement struct {
	lengths         [][]int  // of each other rank's buffers for this one
	inline          [][]byte // their bytes, if they came along
	anySends        bool     // some rank has bytes that did not
	sends, receives Messages
}

func (l Link) announce(call group.Call, local error, parts [][][]byte) (a announcement, err error) {
	g, f := l.g, l.newFramer()
	if err := g.Agree(call, cmp.Or(local, l.arena.Err())); err != nil {
		return a, err
	}
	headers := make([][]byte, g.Size())
	for peer, buffers := range parts {
		if peer == g.Rank() || len(buffers) == 0 {
			continue
		}
		header, total := binary.AppendUvarint(nil, uint64(len(buffers))), 0
		for _, buffer := range buffers {
			header, total = binary.AppendUvarint(header, uint64(len(buffer))), total+len(buffer)
		}
		for _, buffer := range buffers {
			if l.inlines(total) {
				header = append(header, buffer...)
			} else {
				a.sends.Add(peer, buffer)
			}
		}
		headers[peer] = header
	}
	headers, a.anySends, err = f.bruck(headers, len(a.sends) > 0)
	a.lengths, a.inline = make([][]int, g.Size()), make([][]byte, g.Size())
	for peer, header := range headers {
		count, rest := nextInt(header)
		a.lengths[peer] = make([]int, count)
		for i := range count {
			a.lengths[peer][i], rest = nextInt(rest)
		}
		a.inline[peer] = rest
	}
	return a, err
}

// expect fills in a peer's next buffer, at once or when the messages are exchanged.
func (a *announcement) expect(peer int, buffer []byte) {
	if len(a.inline[peer]) > 0 {
		a.inline[peer] = a.inline[peer][copy(buffer, a.inline[peer]):]
	} else {
		a.receives.Add(peer, buffer)
	}
}

// inlines reports whether so many bytes for one peer travel with their lengths. They then pass
// through up to log P ranks, so the limit falls as ranks are added.
func (l Link) inlines(bytes int) bool {
	return bytes <= min(max(frameBytes/l.g.Size(), 1024), group.SmallMessage)
}

func padded(length int) int { return (length + 7) &^ 7 }

func paddedTotal(lengths []int) (total int) {
	for _, length := range lengths {
		total += padded(length)
	}
	return total
}

// AllToAllSmall gives each rank r the bytes parts[r] of every rank, in log P messages. It is for
// descriptions of data, such as counts or requests. parts may be nil. The results are not aligned.
func AllToAllSmall(g *group.Group, call group.Call, local error, parts [][]byte) ([][]byte, error) {
	return withFramer(g, call, local, func(f framer) ([][]byte, error) {
		received, _, err := f.bruck(parts, false)
		return received, err
	})
}

// bruck is the all-to-all of Bruck et al.: a part that is bound for the rank d further on moves
// once for each bit of d. It also tells all ranks whether any raised its flag.
func (f framer) bruck(parts [][]byte, flag bool) ([][]byte, bool, error) {
	rank, size := f.link.g.Rank(), f.link.g.Size()
	byDistance := make([][]byte, size)
	for peer, part := range parts {
		byDistance[(peer-rank+size)%size] = part
	}
	var message []byte
	for bit := 1; bit < size; bit *= 2 {
		if message = append(message[:0], 0); flag {
			message[0] = 1
		}
		for distance, part := range byDistance {
			if distance&bit != 0 && len(part) > 0 {
				message = appendField(binary.AppendUvarint(message, uint64(distance)), part)
				byDistance[distance] = nil
			}
		}
		received, err := f.swap((rank+bit)%size, message, (rank-bit+size)%size)
		if err != nil {
			return nil, false, err
		}
		flag = flag || received[0] != 0
		for rest := received[1:]; len(rest) > 0; {
			var distance int
			distance, rest = nextInt(rest)
			byDistance[distance], rest = nextField(rest)
		}
	}
	bySender := make([][]byte, size)
	for distance, part := range byDistance {
		bySender[(rank-distance+size)%size] = part
	}
	return bySender, flag, nil
}
