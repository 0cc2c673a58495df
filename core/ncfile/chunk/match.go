package chunk

import (
	"encoding/binary"
	"math/bits"
	"unsafe"
)

const (
	window       = 1 << 15
	hashBits     = 15
	longestMatch = 258
	slack        = 16   // the last bytes are left as literals, since bytes are compared eight at a time
	strip        = 4096 // the positions marked at a time
)

// A sequence is some literal bytes and the match that follows them.
type sequence struct {
	literals         int32
	length, distance uint16
}

// A matcher finds repeats by chains of the positions whose next bytes hash alike.
type matcher struct {
	// head holds the latest position plus a second hash of its bytes, so that the
	// difference of two entries is a distance if the bytes are alike, and else almost never small.
	head     [1 << hashBits]uint32
	previous [window]uint16     // the distance from a position to its like; window if none is in reach
	marks    [strip / 64]uint64 // the positions of a strip that have one
}

// load reads eight bytes that the callers' limits keep within the text.
func load(text unsafe.Pointer, at int) uint64 {
	return binary.LittleEndian.Uint64((*[8]byte)(unsafe.Add(text, at))[:])
}

// same counts the equal bytes at two places, up to 8.
func same(text unsafe.Pointer, at, distance int) int {
	return bits.TrailingZeros64(load(text, at)^load(text, at-distance)) >> 3
}

// hashFactor hashes the first n of eight bytes.
func hashFactor(n int) uint64 { return 0x9e3779b185ebca87 << (64 - 8*n) }

// insert chains a position, and returns the distance to its like.
func (m *matcher) insert(text unsafe.Pointer, at int, factor uint64) uint32 {
	hash := load(text, at) * factor
	head, entry := &m.head[hash>>(64-hashBits)], bits.RotateLeft32(uint32(hash>>32), hashBits)+uint32(at)
	distance := min(entry-*head, window)
	*head, m.previous[at&(window-1)] = entry, uint16(distance)
	return distance
}

// longest tries so many likes of a position, for a match that ends by end.
func (m *matcher) longest(text unsafe.Pointer, at, end, depth int) (best, found int) {
	limit, reach := min(end-at, longestMatch), min(window-1, at)
	for distance := int(m.previous[at&(window-1)]); 0 < distance && distance <= reach && depth > 0 && best < limit; depth-- {
		n := 0
		for more := 8; more == 8 && n < limit; n += more {
			more = same(text, at+n, distance)
		}
		if n > best {
			best, found = n, distance
		}
		distance += int(m.previous[(at-distance)&(window-1)])
	}
	return min(best, limit), found
}

// parse appends the sequences of text[start:end]; what follows the last is literal.
// A match shorter than shortest, which is from 4 to 8, would cost more than its literals.
func (m *matcher) parse(sequences []sequence, text []byte, start, end, shortest, depth int) []sequence {
	base, factor, covered := unsafe.Pointer(unsafe.SliceData(text)), hashFactor(shortest), start
	end = min(end, len(text)-slack)
	for at, misses := start, 0; at+8 < end; {
		var length, distance int
		if m.insert(base, at, factor) < window {
			length, distance = m.longest(base, at, end, depth)
		}
		if length < shortest { // the longer nothing is found, the more is passed over
			misses++
			at += 1 + misses>>5
			continue
		}
		next := at + 1
		for at > covered && at > distance && length < longestMatch && text[at-1] == text[at-1-distance] {
			at, length = at-1, length+1
		}
		sequences = append(sequences, sequence{int32(at - covered), uint16(length), uint16(distance)})
		const ends = 4 // the middle of a long match is found again through its ends
		for ; next < at+min(length, ends); next++ {
			m.insert(base, next, factor)
		}
		at += length
		for next = max(next, at-ends); next < at; next++ {
			m.insert(base, next, factor)
		}
		covered, misses = at, misses/2
	}
	return sequences
}

// parseShort is parse for bytes of many values, such as the middle bytes of a
// smooth field. Their matches are many and short, and deciding on each position in
// turn would cost more in mispredicted branches than in work. So a pass without
// branches marks where matches begin, and a second visits only those places.
func (m *matcher) parseShort(sequences []sequence, text []byte, start, end, depth int) []sequence {
	base, covered := unsafe.Pointer(unsafe.SliceData(text)), start
	end = min(end, len(text)-slack)
	for skip := 0; start+8 < end; {
		stop := min(start+strip, end-8)
		marked := m.mark(base, start, stop)
		for at := start; at < stop; {
			marks := m.marks[(at-start)>>6] >> ((at - start) & 63)
			if marks == 0 {
				at += 64 - (at-start)&63
				continue
			}
			at += bits.TrailingZeros64(marks)
			distance, length := int(m.previous[at&(window-1)]), 0
			if 0 < distance && distance <= at {
				length = same(base, at, distance)
			}
			if length < 4 { // the hashes were alike by chance
				at++
				continue
			}
			// The second candidate, or the first again if that is out of reach, wins if it is longer.
			further := int(m.previous[(at-distance)&(window-1)])
			further &^= (min(window-1, at) - distance - further) >> 63
			other := same(base, at, distance+further)
			distance += further & ((length - other) >> 63)
			if length = max(length, other); length == 8 {
				length, distance = m.longest(base, at, end, depth)
			}
			sequences = append(sequences, sequence{int32(at - covered), uint16(length), uint16(distance)})
			at += length
			covered = at
		}
		if skip = 2*skip + strip; marked > strip/128 { // the longer nothing is found, the more is passed over
			skip = 0
		}
		start = max(stop+min(skip, 7*strip), covered)
	}
	return sequences
}

// mark chains the positions from start to end, a strip at most, and returns how many have a like.
func (m *matcher) mark(text unsafe.Pointer, start, end int) (marked int) {
	for word := 0; start < end; word++ {
		stop := min(start+64, end)
		m.marks[word] = ^m.chain(text, start, stop) >> ((start - stop) & 63)
		marked, start = marked+bits.OnesCount64(m.marks[word]), stop
	}
	return marked
}

// chain returns a bit for each position, the last highest, which is set if it has no like.
//
//go:noinline
func (m *matcher) chain(text unsafe.Pointer, at, end int) (alone uint64) {
	for factor := hashFactor(4); at < end; at++ {
		alone = alone>>1 | uint64(m.insert(text, at, factor)>>15)<<63
	}
	return alone
}
