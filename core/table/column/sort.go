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

// An entry holds this many bytes of a level, in its key and then its tail.
const keyBytes, entryBytes = 8, 12

// sortEntry has some of a level's bytes, padded with zeros, which no level holds. A short level is
// put together again from them, as fetching it would miss the cache.
type sortEntry struct {
	key   uint64
	tail  uint32
	level uint32 // with repeated, if it is the same as the entry before
}

const repeated = 1 << 31

// whole reports whether the level ends within the entry.
func (e sortEntry) whole() bool { return byte(e.tail) == 0 }

// keyOf returns the first bytes of text, of which only length belong to the level.
func keyOf(text []byte, length int) uint64 {
	return binary.BigEndian.Uint64(text) &^ (math.MaxUint64 >> uint(8*max(length, 0)))
}

type levelSorter struct {
	levelList
	poll         func() error
	err          error
	starts, ends [256]int32 // of the levels that fetch has found
	touched      byte       // keeps the loads that only fetch text into the cache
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
		entries[i] = sortEntry{level: uint32(i)}
	}
	s := levelSorter{levelList: levelList{mem.As[int32](l.offsets.bytes())[:l.count+1], l.text.bytes()}, poll: poll}
	prefix := s.commonPrefix()
	if s.sortFrom(prefix, entries, spare); s.err != nil {
		return nil, s.err
	}
	return makeSorted(l.count, int(s.offsets[l.count]), func(out *levelList) error {
		for some := range slices.Chunk(entries, len(s.starts)) {
			s.fetch(some)
			number := int32(out.count() - 1)
			s.pushAll(out, prefix, some)
			for _, e := range some {
				number += 1 - int32(e.level/repeated)
				numbers[e.level&^repeated] = number
			}
		}
		return nil
	})
}

// fetch finds the longer levels of some entries. They lie far apart, and loads that wait for no
// other load overlap their cache misses.
func (s *levelSorter) fetch(entries []sortEntry) {
	long := 0
	for _, e := range entries {
		if !e.whole() && e.level < repeated {
			s.starts[long], s.ends[long], long = s.offsets[e.level], s.offsets[e.level+1], long+1
		}
	}
	for _, start := range s.starts[:long] {
		s.touched += s.text[start] + s.text[start+value.ShortString-1]
	}
}

func (s *levelSorter) pushAll(out *levelList, prefix int, entries []sortEntry) {
	long := 0
	for _, e := range entries {
		switch {
		case e.level >= repeated:
		case e.whole():
			at := out.offsets[out.count()]
			copyValue(out.text[at:], s.text, prefix)
			rest := out.text[int(at)+prefix:]
			binary.BigEndian.PutUint64(rest, e.key)
			binary.BigEndian.PutUint32(rest[keyBytes:], e.tail)
			length := entryBytes - bits.TrailingZeros32(e.tail)/8 - bits.TrailingZeros64(e.key)/8
			out.offsets = append(out.offsets, at+int32(prefix+length))
		default:
			out.push(s.text, s.starts[long], s.ends[long])
			long++
		}
	}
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
	const deepest = 40 * entryBytes // which bounds the stack
	if depth > deepest {
		slices.SortFunc(entries, func(a, b sortEntry) int { return bytes.Compare(s.at(int(a.level)), s.at(int(b.level))) })
		for i := 1; i < len(entries); i++ {
			if bytes.Equal(s.at(int(entries[i].level)), s.at(int(entries[i-1].level&^repeated))) {
				entries[i].level |= repeated
			}
		}
		return
	}
	for i := range entries {
		start, end := int(s.offsets[entries[i].level])+depth, int(s.offsets[entries[i].level+1])
		entries[i].key, entries[i].tail = keyOf(s.text[start:], end-start), uint32(keyOf(s.text[start+keyBytes:], end-start-keyBytes)>>32)
	}
	s.sortKeys(entries, spare[:len(entries)], false)
	for start, end := 0, 0; start < len(entries) && s.err == nil; start = end {
		first := entries[start]
		for end = start + 1; end < len(entries) && entries[end].key == first.key && entries[end].tail == first.tail; end++ {
			if first.whole() {
				entries[end].level |= repeated
			}
		}
		if tied := entries[start:end]; len(tied) > 1 && !first.whole() {
			s.sortFrom(depth+entryBytes, tied, spare[start:end])
			for i := range tied {
				tied[i].key, tied[i].tail = first.key, first.tail
			}
		}
	}
}

// sortKeys leaves the sorted entries where they are, or with moved set in spare.
func (s *levelSorter) sortKeys(entries, spare []sortEntry, moved bool) {
	const few, longWork = 24, 1 << 16
	var differing, tails uint64
	if len(entries) > few {
		for i := range entries {
			differing, tails = differing|(entries[i].key^entries[0].key), tails|uint64(entries[i].tail^entries[0].tail)
		}
	}
	if key := entries[0].key; differing == 0 && tails != 0 { // the tails stand in for the equal keys
		for i := range entries {
			entries[i].key = uint64(entries[i].tail)
		}
		if s.sortKeys(entries, spare, moved); moved {
			entries = spare
		}
		for i := range entries {
			entries[i].key = key
		}
		return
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
			for ; at > 0 && (entries[at-1].key > e.key || entries[at-1].key == e.key && entries[at-1].tail > e.tail); at-- {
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
