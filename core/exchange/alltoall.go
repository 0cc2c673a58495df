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
	g, f := l.g, l.newFramer()
	if err := g.Agree(call, cmp.Or(local, l.arena.Err())); err != nil {
		return nil, err
	}
	var sends, receives Messages
	headers, received := make([][]byte, g.Size()), make([][][]byte, g.Size())
	for peer, buffers := range parts {
		if peer == g.Rank() {
			received[peer] = buffers
			continue
		}
		total := 0
		for _, buffer := range buffers {
			total += len(buffer)
		}
		headers[peer] = l.describe(buffers, total)
		for _, buffer := range buffers {
			if !l.inlines(total) {
				sends.Add(peer, buffer)
			}
		}
	}
	headers, anySends, err := f.bruck(headers, len(sends) > 0)
	if err != nil {
		return nil, err
	}

	lengths, inline, outOfLine := make([][]int, g.Size()), make([][]byte, g.Size()), 0
	for peer, header := range headers {
		var total int
		if lengths[peer], total, inline[peer] = readLengths(header); !l.inlines(total) {
			outOfLine += paddedTotal(lengths[peer])
		}
	}
	var memory []byte
	if anySends {
		memory = Make[byte](l.arena, outOfLine)
		if err := g.Agree(call, l.arena.Err()); err != nil {
			return nil, err
		}
	}
	for peer := range lengths {
		for _, length := range lengths[peer] {
			var buffer []byte
			if len(inline[peer]) > 0 {
				buffer = make([]byte, length, padded(length))
				inline[peer] = inline[peer][copy(buffer, inline[peer]):]
			} else {
				buffer, memory = memory[:length:length], memory[padded(length):]
				receives.Add(peer, buffer)
			}
			received[peer] = append(received[peer], buffer)
		}
	}
	return received, l.Exchange(sends, receives)
}

// inlines reports whether so many bytes for one peer travel with their lengths. They then pass
// through up to log P ranks, so the limit falls as ranks are added.
func (l Link) inlines(bytes int) bool {
	return bytes <= min(max(frameBytes/l.g.Size(), 256), group.SmallMessage)
}

// describe lists the buffers' lengths, and then their bytes if those are few.
func (l Link) describe(buffers [][]byte, total int) []byte {
	if len(buffers) == 0 {
		return nil
	}
	header := binary.AppendUvarint(nil, uint64(len(buffers)))
	for _, buffer := range buffers {
		header = binary.AppendUvarint(header, uint64(len(buffer)))
	}
	if l.inlines(total) {
		return append(header, slices.Concat(buffers...)...)
	}
	return header
}

func readLengths(header []byte) (lengths []int, total int, inline []byte) {
	if len(header) == 0 {
		return nil, 0, nil
	}
	count, header := nextInt(header)
	lengths = make([]int, count)
	for i := range lengths {
		lengths[i], header = nextInt(header)
		total += lengths[i]
	}
	return lengths, total, header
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

// AllToAllInts gives each rank r the numbers values[r] of every rank.
func AllToAllInts(g *group.Group, call group.Call, local error, values []int) ([]int, error) {
	parts := make([][]byte, len(values))
	for rank, value := range values {
		if value != 0 {
			parts[rank] = binary.AppendVarint(nil, int64(value))
		}
	}
	parts, err := AllToAllSmall(g, call, local, parts)
	return decodeInts(parts), err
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
