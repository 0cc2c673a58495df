package scan

import "golang.org/x/sys/cpu"

var avx2 = &Kernel{
	name: "avx2", classify: classifyAVX2, flatten: flattenAVX2, pairQuotes: pairQuotesAVX2,
	squeeze: func(text []byte, spans []Span, drop []uint64, base uint32) {
		squeezeAVX2(&text[base], spans, &drop[0], base)
	},
	isText: inVectors(isTextAVX2),
}

// keptBytes lists the set bits of each byte. As a shuffle, that moves the bytes they keep to the front.
//
//lint:ignore U1000 the assembly reads it
var keptBytes = func() (shuffles [256][8]byte) {
	for mask := range shuffles {
		kept := shuffles[mask][:0]
		for i := range byte(8) {
			if mask>>i&1 != 0 {
				kept = append(kept, i)
			}
		}
	}
	return shuffles
}()

func vectorKernels() []*Kernel {
	if x := cpu.X86; !(x.HasAVX2 && x.HasBMI1 && x.HasBMI2 && x.HasPOPCNT && x.HasPCLMULQDQ && x.HasFMA) {
		return nil
	}
	if hasAVX512() {
		return []*Kernel{avx512, avx2}
	}
	return []*Kernel{avx2}
}

//go:noescape
func classifyAVX2(text []byte, a *alphabet, words []word) bool

//go:noescape
func flattenAVX2(words []word, base uint32, dense bool, marks, ends []uint32) (markCount, endCount int)

//go:noescape
func pairQuotesAVX2(words []word, doubled []uint64, p *pairing) int

//go:noescape
func squeezeAVX2(block *byte, spans []Span, drop *uint64, base uint32)

//go:noescape
func isTextAVX2(text []byte, tables *utf8Tables) bool
