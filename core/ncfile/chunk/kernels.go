//go:build amd64 || arm64

package chunk

// These need only SSE2 or NEON, which every such processor has.
var (
	shuffleKernels   = map[int]kernel{2: shuffle2, 4: shuffle4, 8: shuffle8}
	unshuffleKernels = map[int]kernel{2: unshuffle2, 4: unshuffle4, 8: unshuffle8}
)

//go:noescape
func shuffle2(items, planes *byte, n, count int)

//go:noescape
func shuffle4(items, planes *byte, n, count int)

//go:noescape
func shuffle8(items, planes *byte, n, count int)

//go:noescape
func unshuffle2(items, planes *byte, n, count int)

//go:noescape
func unshuffle4(items, planes *byte, n, count int)

//go:noescape
func unshuffle8(items, planes *byte, n, count int)
