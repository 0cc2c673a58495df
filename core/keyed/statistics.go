package keyed

import (
	"math"
	"math/bits"

	"github.com/apache/arrow/go/v15/arrow"

	"rankwise/core/columns"
)

func computeMeans(words [][]uint64, counts []uint64) {
	sums := columns.As[float64](words[0])
	for row, count := range counts {
		sums[row] /= float64(count)
	}
}

// computeMeanDecimals divides exact sums of values that were counted in 1/unit.
func computeMeanDecimals(words [][]uint64, counts []uint64, unit float64) {
	sum := make([]uint64, len(words))
	for row, count := range counts {
		for w, column := range words {
			sum[w] = column[row]
		}
		words[0][row] = math.Float64bits(wideToFloat(sum) / (unit * float64(count)))
	}
}

// computeMeanTimes rounds an exact sum of two words, divided by its count, to the nearest tick.
func computeMeanTimes(words [][]uint64, counts []uint64) {
	for row, count := range counts {
		count = max(count, 1)
		// Adding 2^63 to each value makes the sum positive, and the mean fit a word.
		low, carry := bits.Add64(words[0][row], count<<63|count/2, 0)
		mean, _ := bits.Div64(words[1][row]+count>>1+carry, low, count)
		words[0][row] = mean ^ 1<<63
	}
}

// Moments are a count, the sums of the values' distances from an origin and of their squares, and
// that origin, which is one of the values. The distances keep the variance of large values that lie
// close together exact, without the division for each row that a running mean takes.
const originWord = 3

func floatMoments() state {
	return moments(1, foldFloatMoments, func(data arrow.ArrayData, from int, origins [][]uint64) {
		origins[0] = readFloats(data, from, origins[0])
	})
}

// wideMoments are for numbers that a float would round. Their distances must fit in so many words.
func wideMoments(words int) state { return moments(words, foldWideMoments, readWide) }

func moments(originWords int, fold func([][]uint64, []uint32, [][]uint64), readOrigins func(arrow.ArrayData, int, [][]uint64)) state {
	return state{identity: make([]uint64, originWord+originWords), fold: fold, read: func(data arrow.ArrayData, from int, words [][]uint64) {
		fill(words[0], math.Float64bits(1))
		clear(words[1])
		clear(words[2])
		readOrigins(data, from, words[originWord:])
	}}
}

type momentColumns struct{ counts, sums, squares []float64 }

func asMoments(words [][]uint64) *momentColumns {
	return &momentColumns{columns.As[float64](words[0]), columns.As[float64](words[1]), columns.As[float64](words[2])}
}

// wantsOrigin reports whether a group should take over the origin of row i of more: that has more
// values behind it, or the group's own is an outlier, whose distances would swamp the variance.
func (m *momentColumns) wantsOrigin(group uint32, more *momentColumns, i int) bool {
	n, sum := m.counts[group], m.sums[group]
	return n < more.counts[i] || sum*sum > 15.0/16*n*m.squares[group]
}

// raiseOrigin restates a group's sums for an origin that lies shift higher.
func (m *momentColumns) raiseOrigin(group uint32, shift float64) {
	n, sum := m.counts[group], m.sums[group]
	m.sums[group] -= n * shift
	m.squares[group] -= shift * (2*sum - n*shift)
}

// add folds in row i of more, whose origin lies shift above the group's.
func (m *momentColumns) add(group uint32, more *momentColumns, i int, shift float64) {
	n, sum := more.counts[i], more.sums[i]
	m.counts[group] += n
	m.sums[group] += sum + n*shift
	m.squares[group] += more.squares[i] + shift*(2*sum+n*shift)
}

func foldFloatMoments(totals [][]uint64, groups []uint32, words [][]uint64) {
	total, origins := asMoments(totals), columns.As[float64](totals[originWord])
	more, moreOrigins := asMoments(words), columns.As[float64](words[originWord])
	for i, group := range groups {
		if more.counts[i] == 0 {
			continue
		}
		shift := moreOrigins[i] - origins[group]
		if total.wantsOrigin(group, more, i) {
			total.raiseOrigin(group, shift)
			origins[group], shift = moreOrigins[i], 0
		}
		total.add(group, more, i, shift)
	}
}

func foldWideMoments(totals [][]uint64, groups []uint32, words [][]uint64) {
	total, origins := asMoments(totals), totals[originWord:]
	more, moreOrigins := asMoments(words), words[originWord:]
	distance := make([]uint64, len(origins))
	for i, group := range groups {
		if more.counts[i] == 0 {
			continue
		}
		var borrow uint64
		for w, origin := range origins {
			distance[w], borrow = bits.Sub64(moreOrigins[w][i], origin[group], borrow)
		}
		shift := wideToFloat(distance)
		if total.wantsOrigin(group, more, i) {
			total.raiseOrigin(group, shift)
			for w, origin := range origins {
				origin[group] = moreOrigins[w][i]
			}
			shift = 0
		}
		total.add(group, more, i, shift)
	}
}

// computeSpreads gives variances, or their roots, of values that were counted in 1/unit.
func computeSpreads(words [][]uint64, unit float64, isRoot bool) {
	m := asMoments(words)
	for row, n := range m.counts {
		variance := max(m.squares[row]-m.sums[row]*(m.sums[row]/n), 0) / (n - 1) / unit / unit
		if m.counts[row] = variance; isRoot {
			m.counts[row] = math.Sqrt(variance)
		}
	}
}
