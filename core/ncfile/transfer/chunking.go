package transfer

import (
	"slices"

	"rankwise/core/ncfile/catalog"
	"rankwise/core/ncfile/libnc"
)

// The sizes of default chunks, in bytes.
const (
	usualChunk    = 1 << 20   // it and its shuffled copy stay in a core's cache
	smallChunk    = 256 << 10 // smaller ones compress worse
	smallestChunk = 4 << 10   // below this a chunk takes more records than one write brings
)

// fitChunks notes how the shares of a write to v cut its dimensions, and fits
// to that the default chunks of the variables that are not yet in the file.
func (s *Store) fitChunks(v *catalog.Variable, shares []share) (err error) {
	if len(shares) > 0 {
		region := bounds(selectionsOf(shares)...)
		for i, dim := range v.Dims {
			if !dim.Unlimited && region.shape[i] == dim.Len && (len(v.Dims) > 1 || len(shares) > 1) {
				dim.Block = longestSpan(shares, i)
			}
		}
	}
	for _, u := range s.pending {
		var like []share // variables of the same dimensions are usually written alike
		if slices.Equal(u.Dims, v.Dims) {
			like = shares
		}
		if u.Fitted {
			u.Storage.Chunks = chooseChunks(u, like, s.g.Size())
		}
		if u.Fitted && s.nc != nil && err == nil {
			err = libnc.Failed(s.nc.SetChunks(u.Ref(), u.Storage.Chunks), "set the chunks of %s", u)
		}
	}
	return err
}

func longestSpan(shares []share, axis int) (span int) {
	for _, s := range shares {
		span = max(span, s.Selection[axis].end()-s.Selection[axis].first())
	}
	return span
}

// DefaultChunks gives the chunks that a new variable has until a write shows the slabs.
func DefaultChunks(v *catalog.Variable, ranks int) []int { return chooseChunks(v, nil, ranks) }

// chooseChunks chooses chunks that seldom straddle two ranks' slabs or two
// writes. Shares are those of the first write, if known.
func chooseChunks(v *catalog.Variable, shares []share, ranks int) []int {
	// A chunk starts as one rank's block of one write. It may grow to all
	// ranks' blocks (reach), and if it is still tiny to several writes.
	shape, reach := make([]int, len(v.Dims)), make([]int, len(v.Dims))
	for i, dim := range v.Dims {
		shape[i], reach[i] = dim.Len, dim.Len
		switch {
		case len(shares) > 0 && (dim.Unlimited || i == 0 && writesRecords(v, shares)):
			shape[i], reach[i] = longestSpan(shares, i), bounds(selectionsOf(shares)...).shape[i]
		case dim.Unlimited:
			shape[i], reach[i] = 1, 1
		case dim.Block > 0:
			shape[i] = dim.Block
		}
	}
	size := v.Element.Size()
	enlarge(shape, reach, smallChunk/size)
	reduce(shape, min(usualChunk/size, max(smallChunk/size, catalog.Product(reach)/ranks)))
	for i, dim := range v.Dims {
		if reach[i] = dim.Len; dim.Unlimited {
			reach[i] = catalog.IndexLimit
		}
		for !dim.Unlimited && ceilDiv(dim.Len, shape[i])*shape[i] > dim.Len+dim.Len/32 {
			shape[i]-- // what overshoots the dimension is stored too
		}
	}
	enlarge(shape, reach, smallestChunk/size)
	return shape
}

// writesRecords reports whether the shares fill v on all dimensions but the first.
func writesRecords(v *catalog.Variable, shares []share) bool {
	return len(v.Dims) > 1 && slices.Equal(bounds(selectionsOf(shares)...).shape[1:], v.Shape()[1:])
}

// enlarge joins neighbours, along the fastest dimensions first, until the
// shape has about so many elements or has reached its limits.
func enlarge(shape, limits []int, elements int) {
	for i := len(shape) - 1; i >= 0; i-- {
		if factor := elements / catalog.Product(shape); factor > 1 {
			shape[i] = evenPart(limits[i], shape[i]*factor, shape[i])
		}
	}
}

// reduce splits the slowest dimensions until the shape has about so many elements.
func reduce(shape []int, elements int) {
	for i := 0; i < len(shape) && 2*catalog.Product(shape) > 3*elements; i++ {
		shape[i] = nearDivisor(shape[i], max(1, elements/catalog.Product(shape[i+1:])))
	}
}

// nearDivisor is a part of length within a factor 2 of wanted: a divisor if there is one.
func nearDivisor(length, wanted int) int {
	for distance := 0; distance <= wanted/2; distance++ {
		for _, part := range []int{wanted - distance, wanted + distance} {
			if length%part == 0 {
				return part
			}
		}
	}
	return evenPart(length, wanted, 1)
}

// evenPart is a multiple of unit, at most most, whose repeats overshoot length least.
func evenPart(length, most, unit int) int {
	return min(length, ceilDiv(ceilDiv(length, ceilDiv(length, most)), unit)*unit)
}
