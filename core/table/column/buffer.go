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

// buffer is memory off the Go heap that grows. It has a block of its own, or a part of a slab.
type buffer struct {
	block *mem.Block
	part  *memory.Buffer
}

func (b *buffer) bytes() []byte {
	switch {
	case b.block != nil:
		return b.block.Bytes
	case b.part != nil:
		return b.part.Bytes()
	}
	return nil
}

func grown(need int, growth float64) int { return mem.Generous(int(float64(need)*growth) + slack) }

// reserve makes room for need bytes. If that takes more memory, it takes growth times as much.
func (b *buffer) reserve(need int, growth float64) error {
	had := b.bytes()
	if need+slack <= len(had) {
		return nil
	}
	size := max(grown(need, growth), len(had)*9/8)
	if b.block != nil {
		return b.block.Resize(size)
	}
	block, err := mem.Alloc(size)
	if err == nil {
		copy(block.Bytes, had)
		b.free()
		b.block = block
	}
	return err
}

func (b *buffer) free() {
	if b.block.Free(); b.part != nil {
		b.part.Release()
	}
	*b = buffer{}
}

// handOver gives Arrow the first used bytes, and the system the rest.
func (b *buffer) handOver(used int) *memory.Buffer {
	defer b.free()
	if b.part != nil {
		return memory.SliceBuffer(b.part, 0, used)
	}
	block := b.block
	b.block = nil
	_ = block.Resize(used) // if it cannot shrink, it is merely larger than it need be
	return columns.Buffer(block, used)
}

// A slab is huge pages that many small columns share. Small pages of their own would take longer
// to fault in than to fill.
type slab struct {
	whole *memory.Buffer
	used  int
}

const slabBytes, largestPart = 8 << 20, 1 << 20

// reserve is that of a buffer, for a block of a batch. It may start an empty one in the slab.
func (c *Converter) reserve(b *buffer, need int) error {
	s := &c.slab
	if size := (grown(need, c.Growth) + 63) &^ 63; b.bytes() == nil && size <= largestPart && c.BatchText >= slabBytes/4 {
		if s.whole == nil || s.used+size > slabBytes {
			block, err := mem.Alloc(slabBytes)
			if err != nil {
				return err
			}
			c.EndBatch()
			s.whole = columns.Buffer(block, slabBytes)
		}
		b.part, s.used = memory.SliceBuffer(s.whole, s.used, size), s.used+size
	}
	return b.reserve(need, c.Growth)
}

// EndBatch lets go of the memory that the converter has been sharing out.
func (c *Converter) EndBatch() {
	if c.slab.whole != nil {
		c.slab.whole.Release()
	}
	c.slab = slab{}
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
