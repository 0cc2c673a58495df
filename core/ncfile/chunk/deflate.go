package chunk

import (
	"bytes"
	"encoding/binary"
	"math"
	"math/bits"
	"slices"
	"sync"
)

// An encoder makes deflate streams (RFC 1951) of shuffled numbers. Their byte
// planes range from noise to constants, so it looks at each segment first, searches
// it only as hard as promises to pay, and stores it in the shortest of three ways.
type encoder struct {
	matcher
	sequences []sequence
	gathered  [segment + 16]byte
	entropy   float64 // of the last segment
	out       []byte
	used      int
	pending   uint64 // bits not yet in out
	count     uint   // of those; below 8 between calls
}

var encoders = sync.Pool{New: func() any { return new(encoder) }}

// segment is the most bytes that share one code, and that one stored block holds.
const segment = 1<<16 - 1

// deflateQuickly fills out, which has Bound(len(text)) bytes, and returns the length
// used. Depth is the number of candidates that it tries for a match, 2 or more.
func deflateQuickly(out, text []byte, planes, depth int) int {
	e := encoders.Get().(*encoder)
	defer encoders.Put(e)
	clear(e.head[:])
	e.out, e.used, e.pending, e.count = out, 0, 0, 0
	for start, plane := 0, len(text)/planes; start < len(text); start += plane {
		pieces := (plane + segment - 1) / segment
		// Where searching gained nothing, the next few segments of the plane go without.
		for i, rest := 0, 0; i < pieces; i++ {
			if searched := rest == 0; !e.addSegment(text, start+plane*i/pieces, start+plane*(i+1)/pieces, depth, searched) && searched {
				rest = 4
			}
			rest = max(rest-1, 0)
		}
	}
	e.put(0b011, 10) // a final block of fixed codes, with only its end
	e.put(0, 7)
	e.out = nil
	return e.used
}

// addSegment reports whether matches were of use. Unless always, it does not look
// for them in a segment that is much like the last.
func (e *encoder) addSegment(text []byte, start, end, depth int, always bool) bool {
	piece := text[start:end]
	entropy := sampleEntropy(piece)
	switch e.sequences = e.sequences[:0]; {
	case isConstant(piece):
		for left, literals := len(piece)-1, 1; left >= 3; left, literals = left-longestMatch, 0 {
			e.sequences = append(e.sequences, sequence{int32(literals), uint16(min(left, longestMatch)), 1})
		}
	case !always && math.Abs(entropy-e.entropy) < 0.2:
	case entropy > 4:
		e.sequences = e.parseShort(e.sequences, text, start, end, depth)
	default:
		const matchBits = 20 // about what a length and a distance take
		e.sequences = e.parse(e.sequences, text, start, end, min(max(4, int(matchBits/max(entropy, 1))), 8), depth)
	}
	e.entropy = entropy
	if entropy > 7.9 && matched(e.sequences) < len(piece)/100 {
		e.putStored(piece)
		return false
	}
	b := e.newBlock(piece, e.sequences)
	if len(e.sequences) > 0 && max(entropy, 1)*float64(len(piece)) < 1.05*float64(b.size) {
		if plain := e.newBlock(piece, nil); plain.size < b.size+b.size/100 {
			b = plain
		}
	}
	if b.size > 8*len(piece)-len(piece)/25 { // too little gain for the time that decoding takes
		e.putStored(piece)
		return false
	}
	e.putBlock(&b, piece)
	return len(b.sequences) > 0
}

func isConstant(data []byte) bool { return bytes.Equal(data[1:], data[:len(data)-1]) }

func matched(sequences []sequence) (bytes int) {
	for _, s := range sequences {
		bytes += int(s.length)
	}
	return bytes
}

// sampleEntropy estimates the bits of information in a byte, taken alone.
func sampleEntropy(data []byte) float64 {
	const step = 17 // a prime, so that it does not follow a grid's columns
	var counts [256]int32
	for i := 0; i < len(data); i += step {
		counts[data[i]]++
	}
	n, total := float64((len(data)+step-1)/step), 0.0
	for _, count := range counts {
		if count > 0 {
			total += float64(count)*math.Log2(n/float64(count)) + 0.72 // a sample looks more uneven than it is
		}
	}
	return total / n
}

// A block is a piece's sequences with the codes made for them.
type block struct {
	sequences []sequence
	literals  [literalSymbols]code
	distances [distanceSymbols]code
	header    []headerItem
	lengths   [19]code // the code of the header's items
	size      int      // in bits
}

// A headerItem is a code length or a run of them, and the value of its extra bits.
type headerItem struct{ symbol, extra uint8 }

var (
	headerOrder     = [19]int{16, 17, 18, 0, 8, 7, 9, 6, 10, 5, 11, 4, 12, 3, 13, 2, 14, 1, 15}
	headerExtraBits = [19]uint{16: 2, 17: 3, 18: 7}
)

// lengthSymbol gives the symbol of a match's length and the number of its extra bits.
func lengthSymbol(length uint16) (symbol int, extra uint) {
	if length == longestMatch {
		return 285, 0
	}
	extra = uint(max(bits.Len16(length-3), 3) - 3)
	return 257 + int(4*extra) + int((length-3)>>extra), extra
}

func distanceSymbol(distance uint16) (symbol int, extra uint) {
	extra = uint(max(bits.Len16(distance-1), 2) - 2)
	return int(2*extra) + int((distance-1)>>extra), extra
}

func (e *encoder) newBlock(piece []byte, sequences []sequence) (b block) {
	var literals [literalSymbols]uint32
	var distances [distanceSymbols]uint32
	b.sequences = sequences
	gathered := 0 // literals are counted faster in one run than in many of odd lengths
	for _, s := range sequences {
		if s.literals <= 16 && len(piece) >= 16 {
			*(*[16]byte)(e.gathered[gathered:]) = [16]byte(piece)
		} else {
			copy(e.gathered[gathered:], piece[:s.literals])
		}
		gathered += int(s.literals)
		piece = piece[int(s.literals)+int(s.length):]
		length, lengthExtra := lengthSymbol(s.length)
		distance, distanceExtra := distanceSymbol(s.distance)
		literals[length]++
		distances[distance]++
		b.size += int(lengthExtra + distanceExtra)
	}
	if gathered > 0 {
		piece = e.gathered[:gathered+copy(e.gathered[gathered:], piece)]
	}
	var odd [256]uint32 // so that a run of one value does not wait on one counter
	for ; len(piece) >= 2; piece = piece[2:] {
		literals[piece[0]]++
		odd[piece[1]]++
	}
	for _, literal := range piece {
		literals[literal]++
	}
	for literal, count := range odd {
		literals[literal] += count
	}
	literals[endOfBlock] = 1
	b.size += codeWith(b.literals[:], literals[:], longestCode) + codeWith(b.distances[:], distances[:], longestCode)
	b.describeCodes()
	return b
}

// codeWith builds the codes, and returns the bits that the counted symbols then take.
func codeWith(codes []code, counts []uint32, limit int) (size int) {
	buildCodes(codes, counts, limit)
	for symbol, count := range counts {
		size += int(count) * int(codes[symbol].length())
	}
	return size
}

// describeCodes makes the header, which lists the lengths of all codes.
func (b *block) describeCodes() {
	var counts [19]uint32
	all := slices.Concat(b.literals[:], b.distances[:])
	b.header = make([]headerItem, 0, len(all))
	for i := 0; i < len(all); {
		length, run := all[i].length(), 1
		for i+run < len(all) && run < 138 && all[i+run].length() == length {
			run++
		}
		item := headerItem{uint8(length), 0}
		switch {
		case length == 0 && run >= 11:
			item = headerItem{18, uint8(run - 11)}
		case length == 0 && run >= 3:
			item = headerItem{17, uint8(run - 3)}
		case run >= 3 && i > 0 && all[i-1].length() == length:
			run = min(run, 6)
			item = headerItem{16, uint8(run - 3)}
		default:
			run = 1
		}
		b.header, i = append(b.header, item), i+run
		counts[item.symbol]++
		b.size += int(headerExtraBits[item.symbol])
	}
	b.size += 17 + 3*len(counts) + codeWith(b.lengths[:], counts[:], 7)
}

// put adds at most 56 bits.
func (e *encoder) put(value uint64, n uint) {
	e.pending |= value << (e.count & 63)
	e.count += n
	binary.LittleEndian.PutUint64(e.out[e.used:], e.pending)
	e.used += int(e.count >> 3)
	e.pending >>= e.count & 56
	e.count &= 7
}

func (e *encoder) putStored(piece []byte) {
	e.put(0, 3)
	e.put(0, -e.count&7)
	e.put(uint64(len(piece))|uint64(^uint16(len(piece)))<<16, 32)
	e.used += copy(e.out[e.used:], piece)
}

func (e *encoder) putBlock(b *block, piece []byte) {
	const dynamicCodes = 0b100
	e.put(dynamicCodes|(literalSymbols-257)<<3|(distanceSymbols-1)<<8|uint64(len(headerOrder)-4)<<13, 17)
	for _, symbol := range headerOrder {
		e.put(uint64(b.lengths[symbol].length()), 3)
	}
	for _, item := range b.header {
		c := b.lengths[item.symbol]
		e.put(c.bits()|uint64(item.extra)<<c.length(), c.length()+headerExtraBits[item.symbol])
	}
	out, used, pending, count := e.out, e.used, e.pending, e.count
	put := func(value uint64, n uint) { // e.put, in registers
		pending |= value << (count & 63)
		count += n
		binary.LittleEndian.PutUint64(out[used:], pending)
		used, pending, count = used+int(count>>3), pending>>(count&56), count&7
	}
	for _, s := range b.sequences {
		left, next := int(s.literals), piece[int(s.literals)+int(s.length):]
		for ; left > 3; left, piece = left-4, piece[4:] {
			put(join(b.literals[piece[0]], b.literals[piece[1]], b.literals[piece[2]], b.literals[piece[3]]))
		}
		// Up to three are left, and the match's bytes follow. Masks spare a branch on their number.
		length, lengthExtra := lengthSymbol(s.length)
		put(join(b.literals[piece[0]]&code(-left>>8), b.literals[piece[1]]&code((1-left)>>8), b.literals[piece[2]]&code((2-left)>>8), b.literals[length]))
		distance, distanceExtra := distanceSymbol(s.distance)
		d := b.distances[distance]
		far := d.bits() | uint64(s.distance-1)&(1<<(distanceExtra&63)-1)<<d.length()
		put(uint64(s.length-3)&(1<<(lengthExtra&63)-1)|far<<(lengthExtra&63), lengthExtra+d.length()+distanceExtra)
		piece = next
	}
	for ; len(piece) >= 4; piece = piece[4:] {
		put(join(b.literals[piece[0]], b.literals[piece[1]], b.literals[piece[2]], b.literals[piece[3]]))
	}
	for _, literal := range piece {
		put(b.literals[literal].bits(), b.literals[literal].length())
	}
	put(b.literals[endOfBlock].bits(), b.literals[endOfBlock].length())
	e.used, e.pending, e.count = used, pending, count
}

// join gives the bits of four codes, and their number.
func join(a, b, c, d code) (uint64, uint) {
	return uint64(a>>8|b>>8<<(a&31)) | uint64(c>>8|d>>8<<(c&31))<<((a+b)&63), uint((a + b + c + d) & 63)
}
