package column

import (
	"math"
	"math/bits"

	"github.com/apache/arrow/go/v15/arrow/memory"

	"rankwise/core/columns"
	"rankwise/core/mem"
	"rankwise/core/table/value"
)

// slack is the room after a buffer's content, into which whole vectors may be written.
const slack = value.ShortString

// buffer is memory off the Go heap that grows.
type buffer struct{ block *mem.Block }

func (b *buffer) bytes() []byte {
	if b.block == nil {
		return nil
	}
	return b.block.Bytes
}

// reserve makes room for need bytes. If that takes more memory, it takes growth times as much.
func (b *buffer) reserve(need int, growth float64) (err error) {
	if need+slack <= len(b.bytes()) {
		return nil
	}
	size := mem.Generous(int(float64(need)*growth) + slack)
	if b.block == nil {
		b.block, err = mem.Alloc(size)
		return err
	}
	return b.block.Resize(max(size, len(b.block.Bytes)*9/8))
}

func (b *buffer) free() {
	b.block.Free()
	b.block = nil
}

// handOver gives Arrow the first used bytes, and the system the rest.
func (b *buffer) handOver(used int) *memory.Buffer {
	block := b.block
	b.block = nil
	_ = block.Resize(used) // if it cannot shrink, it is merely larger than it need be
	return columns.Buffer(block, used)
}

// appendBits writes n bits, each XORed with flip, after the first at of a bitmap with slack.
func appendBits(bitmap []uint64, at int, added []uint64, n int, flip uint64) {
	to, shift := bitmap[at/64:], uint(at%64)
	carry := to[0] & (1<<shift - 1)
	for i, word := range added[:value.Words(n)] {
		word ^= flip
		to[i], carry = carry|word<<shift, word>>(64-shift)
	}
	to[value.Words(n)] = carry
}

func fillWords(words []uint64, word uint64) {
	for i := range words {
		words[i] = word
	}
}

// fillBits sets the n bits that a bitmap has.
func fillBits(bitmap []uint64, n int) {
	fillWords(bitmap, allSet)
	bitmap[len(bitmap)-1] >>= -n & 63
}

const allSet = math.MaxUint64

func countBits(bitmap []uint64) (n int) {
	for _, word := range bitmap {
		n += bits.OnesCount64(word)
	}
	return n
}

// setBits yields the numbers of the set bits, in order.
func setBits(bitmap []uint64) func(yield func(int) bool) {
	return func(yield func(int) bool) {
		for i, word := range bitmap {
			for ; word != 0; word &= word - 1 {
				if !yield(64*i + bits.TrailingZeros64(word)) {
					return
				}
			}
		}
	}
}

func isSet(bitmap []uint64, i int) bool { return bitmap[i/64]>>(i%64)&1 != 0 }

func set(bitmap []uint64, i int) { bitmap[i/64] |= 1 << (i % 64) }
