package scan

import "golang.org/x/sys/cpu"

// avx512 is the x86-64 kernel on vectors of 64 bytes.
var avx512 = &Kernel{
	name: avx2.name, Wide: true, classify: classifyAVX512, flatten: flattenAVX512,
	pairQuotes: func(words []word, doubled []uint64, p *pairing) int {
		done := pairQuotesAVX512(words, doubled, p, &shuffles)
		return done + pairQuotesAVX2(words[done:], doubled[done:], p)
	},
	squeeze: func(text []byte, spans []Span, drop []uint64, base uint32) {
		squeezeAVX512(&text[base], spans, &drop[0], base)
	},
	isText: inVectors(isTextAVX512),
}

// hasAVX512 asks for VBMI2, which leaves out the early CPUs that slow their clock for such code.
func hasAVX512() bool {
	x := cpu.X86
	return x.HasAVX512F && x.HasAVX512BW && x.HasAVX512DQ && x.HasAVX512VL &&
		x.HasAVX512VBMI && x.HasAVX512VBMI2 && x.HasAVX512VPCLMULQDQ
}

// wordShuffles collect the like masks of four words, and spread a mask for each over two words.
type wordShuffles struct{ marksAndEnds, quoteAndRare, firstTwo [8]uint64 }

var shuffles = wordShuffles{
	marksAndEnds: [8]uint64{0, 4, 8, 12, 1, 5, 9, 13},
	quoteAndRare: [8]uint64{2, 6, 10, 14, 3, 7, 11, 15},
	firstTwo:     [8]uint64{0, 0, 0, 0, 1, 1, 1, 1},
}

//lint:ignore U1000 the assembly reads it
var byteNumbers = func() (numbers [64]byte) {
	for i := range numbers {
		numbers[i] = byte(i)
	}
	return numbers
}()

//go:noescape
func classifyAVX512(text []byte, a *alphabet, words []word) bool

//go:noescape
func flattenAVX512(words []word, base uint32, _ bool, marks, ends []uint32) (markCount, endCount int)

//go:noescape
func pairQuotesAVX512(words []word, doubled []uint64, p *pairing, s *wordShuffles) (done int)

//go:noescape
func squeezeAVX512(block *byte, spans []Span, drop *uint64, base uint32)

//go:noescape
func isTextAVX512(text []byte, tables *utf8Tables) bool
