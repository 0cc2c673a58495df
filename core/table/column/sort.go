package column

import (
	"bytes"
	"encoding/binary"
	"math"
	"math/bits"
	"slices"

	"rankwise/core/mem"
	"rankwise/core/table/value"
)

// Levels are sorted by radix, most significant bits first, on a few of their bytes at a time.

// keyBytes is how many bytes of a level a key holds.
const keyBytes = 8

type sortEntry struct {
	key   uint64 // some of the level's bytes, padded with zeros, which no level holds
	level int32
	same  bool // as the entry before
}

// keyOf returns the first bytes of text, of which only length belong to the level.
func keyOf(text []byte, length int) uint64 {
	return binary.BigEndian.Uint64(text) &^ (math.MaxUint64 >> uint(8*max(length, 0)))
}

type levelSorter struct {
	levelList
	poll    func() error
	err     error
	touched byte // keeps the loads that only fetch text into the cache
}

// sort returns the distinct levels, and writes the number that each of the listed ones has there.
func (l *levels) sort(numbers []int32, poll func() error) (*mem.Block, error) {
	block, err := mem.Alloc(2 * l.count * len(mem.BytesOf(make([]sortEntry, 1))))
	if err != nil {
		return nil, err
	}
	defer block.Free()
	entries, spare := mem.As[sortEntry](block.Bytes)[:l.count], mem.As[sortEntry](block.Bytes)[l.count:]
	for i := range entries {
		entries[i] = sortEntry{level: int32(i)}
	}
	s := levelSorter{levelList: levelList{mem.As[int32](l.offsets.bytes())[:l.count+1], l.text.bytes()}, poll: poll}
	if s.sortFrom(s.commonPrefix(), entries, spare); s.err != nil {
		return nil, s.err
	}
	return makeSorted(l.count, int(s.offsets[l.count]), func(out *levelList) error {
		// The levels lie far apart. Loads that wait for no other load overlap their cache misses.
		var starts, ends [256]int32
		for some := range slices.Chunk(entries, len(starts)) {
			for i, e := range some {
				starts[i], ends[i] = s.offsets[e.level], s.offsets[e.level+1]
			}
			for _, start := range starts[:len(some)] {
				s.touched += s.text[start] + s.text[start+value.ShortString-1]
			}
			first := int32(out.count() - 1)
			for i, e := range some {
				if !e.same {
					out.push(s.text, starts[i], ends[i])
				}
			}
			for _, e := range some {
				if !e.same {
					first++
				}
				numbers[e.level] = first
			}
		}
		return nil
	})
}

func (s *levelSorter) commonPrefix() int {
	prefix := s.at(0)
	for i := 1; i < s.count() && len(prefix) > 0; i++ {
		for level := s.at(i); !bytes.HasPrefix(level, prefix); {
			prefix = prefix[:min(len(prefix)-1, len(level))]
		}
	}
	return len(prefix)
}

// sortFrom sorts entries whose levels are the same up to a depth.
func (s *levelSorter) sortFrom(depth int, entries, spare []sortEntry) {
	const deepest = 64 * keyBytes // which bounds the stack
	if depth > deepest {
		slices.SortFunc(entries, func(a, b sortEntry) int { return bytes.Compare(s.at(int(a.level)), s.at(int(b.level))) })
		for i := 1; i < len(entries); i++ {
			entries[i].same = bytes.Equal(s.at(int(entries[i].level)), s.at(int(entries[i-1].level)))
		}
		return
	}
	for i := range entries {
		start, end := int(s.offsets[entries[i].level])+depth, int(s.offsets[entries[i].level+1])
		entries[i].key = keyOf(s.text[start:], end-start)
	}
	s.sortKeys(entries, spare[:len(entries)], false)
	for start, end := 0, 0; start < len(entries) && s.err == nil; start = end {
		key := entries[start].key
		for end = start + 1; end < len(entries) && entries[end].key == key; end++ {
			entries[end].same = byte(key) == 0 // the levels end within the key
		}
		if end-start > 1 && byte(key) != 0 {
			s.sortFrom(depth+keyBytes, entries[start:end], spare[start:end])
		}
	}
}

// sortKeys leaves the sorted entries where they are, or with moved set in spare.
func (s *levelSorter) sortKeys(entries, spare []sortEntry, moved bool) {
	const few, longWork = 48, 1 << 16
	var differing uint64
	if len(entries) > few {
		for i := range entries {
			differing |= entries[i].key ^ entries[0].key
		}
	}
	if len(entries) > longWork && s.err == nil {
		s.err = s.poll()
	}
	if differing == 0 || s.err != nil {
		if moved {
			entries = spare[:copy(spare, entries)]
		}
		for i := 1; i < len(entries) && len(entries) <= few; i++ {
			e, at := entries[i], i
			for ; at > 0 && entries[at-1].key > e.key; at-- {
				entries[at] = entries[at-1]
			}
			entries[at] = e
		}
		return
	}
	digit := leadingDigit(differing)
	var ends [1 << digitBits]int32
	for i := range entries {
		ends[digit.of(entries[i].key)]++
	}
	start := int32(0)
	for d, count := range ends {
		ends[d], start = start, start+count
	}
	for _, e := range entries {
		d := digit.of(e.key)
		spare[ends[d]] = e
		ends[d]++
	}
	start = 0
	for _, end := range ends {
		if end > start {
			s.sortKeys(spare[start:end], entries[start:end], !moved)
		}
		start = end
	}
}

const digitBits = 8

// radixDigit picks the leading bits in which keys differ. They come from two runs, because
// decimal digits and letters differ only in the low bits of each byte.
type radixDigit struct{ highShift, lowShift, highMask, lowMask uint8 }

func leadingDigit(differing uint64) radixDigit {
	top := bits.Len64(differing)
	width := min(bits.LeadingZeros64(^(differing << (64 - top))), digitBits)
	next := bits.Len64(differing & (1<<(top-width) - 1))
	rest := min(digitBits-width, next)
	return radixDigit{uint8(top - width - rest), uint8(next - rest), uint8((1<<width - 1) << rest), uint8(1<<rest - 1)}
}

func (d radixDigit) of(key uint64) uint8 {
	return uint8(key>>(d.highShift&63))&d.highMask | uint8(key>>(d.lowShift&63))&d.lowMask
}
