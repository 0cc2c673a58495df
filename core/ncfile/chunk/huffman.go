package chunk

import (
	"math/bits"
	"slices"
)

const (
	endOfBlock      = 256
	literalSymbols  = 286
	distanceSymbols = 30
	// longestCode is one below deflate's limit, so that four codes fit one 64-bit write.
	longestCode = 14
)

// A code is a symbol's bits, reversed as deflate stores them, above their number in the low byte.
type code uint32

func (c code) length() uint { return uint(c & 63) }
func (c code) bits() uint64 { return uint64(c >> 8) }

// buildCodes gives the symbols with these counts a complete Huffman code of at most limit bits.
func buildCodes(codes []code, counts []uint32, limit int) {
	var sorted [literalSymbols]uint64 // a count above its symbol
	n := 0
	for symbol, count := range counts {
		if count > 0 {
			sorted[n], n = uint64(count)<<16|uint64(symbol), n+1
		}
	}
	for symbol := 0; n < 2; symbol++ { // decoders refuse a code of fewer
		if counts[symbol] == 0 {
			sorted[n], n = uint64(symbol), n+1
		}
	}
	slices.Sort(sorted[:n])
	lengths := countLengths(sorted[:n], limit)
	clear(codes)
	next, first := 0, [17]uint16{}
	for length := limit; length > 0; length-- {
		for range lengths[length] {
			codes[uint16(sorted[next])], next = code(length), next+1
		}
	}
	for length := 1; length <= limit; length++ {
		first[length+1] = (first[length] + uint16(lengths[length])) << 1
	}
	for symbol, length := range codes {
		if length > 0 {
			codes[symbol] |= code(bits.Reverse16(first[length])>>(16-length)) << 8
			first[length]++
		}
	}
}

// countLengths tells how many of the symbols, which are sorted by count, get a code of each length.
func countLengths(sorted []uint64, limit int) (lengths [16]int) {
	// Leaves come first, and then the inner nodes, which are made in ascending order too.
	var weight [2 * literalSymbols]uint64
	var parent, depth [2 * literalSymbols]int16
	n := len(sorted)
	for i, entry := range sorted {
		weight[i] = entry >> 16
	}
	leaf, inner := 0, n
	for made := n; made < 2*n-1; made++ {
		for range 2 {
			lightest := &inner
			if leaf < n && (inner == made || weight[leaf] <= weight[inner]) {
				lightest = &leaf
			}
			weight[made] += weight[*lightest]
			parent[*lightest] = int16(made)
			*lightest++
		}
	}
	excess := -1 << limit // of the Kraft sum, in units of the longest code
	for node := 2*n - 3; node >= 0; node-- {
		if depth[node] = depth[parent[node]] + 1; node < n {
			length := min(int(depth[node]), limit)
			lengths[length]++
			excess += 1 << (limit - length)
		}
	}
	for ; excess > 0; excess-- { // a longest code becomes the sibling of a shorter one
		length := limit - 1
		for lengths[length] == 0 {
			length--
		}
		lengths[limit]--
		lengths[length]--
		lengths[length+1] += 2
	}
	return lengths
}
