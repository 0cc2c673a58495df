//go:build race

package table

// thinning makes the exhaustive tests take only every so many inputs, as the race detector is slow.
const thinning = 8
