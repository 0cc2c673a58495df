package scan

// NEON is part of every arm64 CPU.
var neon = &Kernel{
	name: "neon", classify: classifyNEON, flatten: flattenPortable,
	pairQuotes: pairQuotesPortable, squeeze: squeezePortable, isText: inVectors(isTextNEON),
}

func vectorKernels() []*Kernel { return []*Kernel{neon} }

//go:noescape
func classifyNEON(text []byte, a *alphabet, words []word) bool

//go:noescape
func isTextNEON(text []byte, tables *utf8Tables) bool
