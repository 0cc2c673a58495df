package scan

import (
	"bytes"
	"encoding/binary"
	"math/bits"
	"slices"
	"strings"
	"unicode/utf8"

	"rankwise/core/fault"
)

// word holds one bit for each of 64 bytes of text. The assembly depends on its layout.
type word struct {
	marks uint64 // separators, CR and LF; once resolved, the bounds of fields
	ends  uint64 // CR, and LF after anything else; once resolved, the ends of records
	quote uint64 // the first quote character
	rare  uint64 // other quotes, the comment character and backslashes
}

// alphabet is the bytes that a kernel looks for. The assembly depends on its layout.
type alphabet struct {
	separators [2]byte
	quote      byte
	rare       [3]byte
	// The masks of quote and rare are ANDed with these, which are 0 for a dialect that has none.
	quoteMask, rareMask uint64
}

// Kernel is one implementation of the scanner's inner loops. All give the same answers.
type Kernel struct {
	name string
	// Wide marks the form of "avx2" that uses AVX-512 as well.
	Wide bool
	// classify fills each word from 64 bytes of text, and reports whether it met any quote or rare byte.
	classify func(text []byte, a *alphabet, words []word) bool
	// flatten lists the positions of the marks and of the ends, counted from base. Both lists need
	// 64 spare entries. dense says that words often have more than four marks.
	flatten func(words []word, base uint32, dense bool, marks, ends []uint32) (markCount, endCount int)
	// pairQuotes hides the quoted marks and ends of all but the last word, and returns how many it did.
	pairQuotes func(words []word, doubled []uint64, p *pairing) int
	// squeeze shortens each span of text in place by the bytes whose bit is set. Bit 0 is for text[base].
	squeeze func(text []byte, spans []Span, drop []uint64, base uint32)
	// isText reports whether text is UTF-8 with no NUL.
	isText func(text []byte) bool
}

// Portable is the kernel in plain Go.
var Portable = &Kernel{
	name: "portable", classify: classifyPortable, flatten: flattenPortable,
	pairQuotes: pairQuotesPortable, squeeze: squeezePortable, isText: IsText,
}

// Name returns "portable", "avx2" or "neon".
func (k *Kernel) Name() string { return k.name }

// Kernels lists the kernels that this CPU can run, the fastest first.
func Kernels() []*Kernel { return append(vectorKernels(), Portable) }

// Choose returns the kernel with this name, or for "" the best.
func Choose(name string) (*Kernel, error) {
	var names []string
	for _, kernel := range Kernels() {
		if name == "" || strings.EqualFold(name, kernel.name) {
			return kernel, nil
		}
		names = append(names, kernel.name)
	}
	return nil, fault.New(fault.Value, "the kernel (RANKWISE_KERNEL) must be %s on this CPU, not %q", strings.Join(slices.Compact(names), " or "), name)
}

// IsText reports whether text is UTF-8 with no NUL.
func IsText(text []byte) bool { return utf8.Valid(text) && bytes.IndexByte(text, 0) < 0 }

const (
	eachByte = 0x0101010101010101
	lowBits  = 0x7F * eachByte
)

// differing sets the top bit of each byte of x that is not c. The other bits mean nothing.
func differing(x uint64, c byte) uint64 {
	x ^= uint64(c) * eachByte
	return (x&lowBits + lowBits) | x
}

// matching packs the clear top bits of eight bytes into one byte.
func matching(differing uint64) uint64 {
	return (^differing &^ lowBits) * 0x0002040810204081 >> 56
}

func classifyPortable(text []byte, a *alphabet, words []word) bool {
	var special, afterCR uint64
	for i := range words {
		var w word
		var returns uint64
		line := (*[64]byte)(text[64*i:])
		for at := 56; at >= 0; at -= 8 {
			x := binary.LittleEndian.Uint64(line[at:])
			lf, cr := differing(x, '\n'), differing(x, '\r')
			w.marks = w.marks<<8 | matching(lf&cr&differing(x, a.separators[0])&differing(x, a.separators[1]))
			w.ends = w.ends<<8 | matching(lf)
			returns = returns<<8 | matching(cr)
			w.quote = w.quote<<8 | matching(differing(x, a.quote))
			if a.rareMask != 0 {
				w.rare = w.rare<<8 | matching(differing(x, a.rare[0])&differing(x, a.rare[1])&differing(x, a.rare[2]))
			}
		}
		w.quote &= a.quoteMask
		w.ends, afterCR = returns|w.ends&^(returns<<1|afterCR), returns>>63
		special |= w.quote | w.rare
		words[i] = w
	}
	return special != 0
}

func flattenPortable(words []word, base uint32, _ bool, marks, ends []uint32) (markCount, endCount int) {
	for i := range words {
		markCount += listBits(words[i].marks, base, marks[markCount:])
		endCount += listBits(words[i].ends, base, ends[endCount:])
		base += 64
	}
	return markCount, endCount
}

// listBits writes four positions at a time, set or not, which spares most mispredicted branches.
func listBits(mask uint64, base uint32, list []uint32) int {
	count := bits.OnesCount64(mask)
	for at := 0; at < count; at += 4 {
		four := (*[4]uint32)(list[at:])
		four[0] = base + uint32(bits.TrailingZeros64(mask))
		mask &= mask - 1
		four[1] = base + uint32(bits.TrailingZeros64(mask))
		mask &= mask - 1
		four[2] = base + uint32(bits.TrailingZeros64(mask))
		mask &= mask - 1
		four[3] = base + uint32(bits.TrailingZeros64(mask))
		mask &= mask - 1
	}
	return count
}

func squeezePortable(text []byte, spans []Span, drop []uint64, base uint32) {
	for i, span := range spans {
		to, from := span.Start, span.Start
		for word := (span.Start - base) / 64; base+64*word < span.End; word++ {
			for rest := drop[word]; rest != 0; rest &= rest - 1 {
				if at := base + 64*word + uint32(bits.TrailingZeros64(rest)); span.Start <= at && at < span.End {
					to, from = to+uint32(copy(text[to:], text[from:at])), at+1
				}
			}
		}
		if from != span.Start {
			spans[i].End = to + uint32(copy(text[to:], text[from:span.End]))
		}
	}
}
