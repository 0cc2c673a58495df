//go:build !race

package read

const thinning = 1
