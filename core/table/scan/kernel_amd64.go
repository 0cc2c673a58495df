package scan

import "golang.org/x/sys/cpu"

var avx2 = &Kernel{name: "avx2", classify: classifyAVX2, flatten: flattenAVX2, isText: inVectors(isTextAVX2)}

func vectorKernels() []*Kernel {
	if x := cpu.X86; x.HasAVX2 && x.HasBMI1 && x.HasBMI2 && x.HasPOPCNT && x.HasFMA {
		return []*Kernel{avx2}
	}
	return nil
}

//go:noescape
func classifyAVX2(text []byte, a *alphabet, words []word) bool

//go:noescape
func flattenAVX2(words []word, base uint32, typical int, marks, ends []uint32) (markCount, endCount int)

//go:noescape
func isTextAVX2(text []byte, tables *utf8Tables) bool
