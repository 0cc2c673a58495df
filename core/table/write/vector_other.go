//go:build !amd64

package write

// Other CPUs render every value in Go.
var useVectors = false

func vectorFloats([]byte, int, []span, []float64, byte) (done int, gaps bool) { return 0, false }

func vectorIntegers([]byte, int, []span, []int64) (done int) { return 0 }

func vectorStrings([]byte, int, []span, [][]byte, byte) (done, end int) { return 0, 0 }

func vectorJoin([]byte, []byte, []span, int, byte, string) (used int) { return 0 }

func prefetch([]byte) {}
