//go:build race

package read

// thinning makes the exhaustive tests take only every so many inputs, as the race detector is slow.
const thinning = 8
