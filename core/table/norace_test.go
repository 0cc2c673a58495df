//go:build !race

package table

const thinning = 1
