package operand

import (
	"cmp"
	"maps"
	"slices"

	"rankwise/core/exact"
	"rankwise/core/exchange"
	"rankwise/core/fault"
	"rankwise/core/group"
	"rankwise/core/mem"
	"rankwise/core/ndarray"
	"rankwise/core/rows"
)

// Elements are summed this many at a time, between looks for an interrupt.
const fsumStep = 32 << 10

// The bits of the byte that goes before a rank's sums.
const (
	someMasked = 1 << iota
	someLabelled
)

// Fsum gives, for each index of the first kept axes of x, the correctly rounded sum over its other
// axes and all ranks. Each element is taken as a float64 first. The result is Masked if any rank says so.
// labels say what the result means, such as its units; ranks that state the same one must agree on it.
func Fsum(g *group.Group, x ndarray.View, kept int, masked bool, labels map[string]string) (*Result, error) {
	var failure error
	switch {
	case x.Type == ndarray.Opaque || x.Type > ndarray.Float64:
		failure = fault.New(fault.Type, "fsum needs real numbers, not %v; sum the real and imaginary parts separately", x.Type)
	case kept < 0 || kept > len(x.Shape):
		failure = fault.New(fault.Value, "fsum cannot keep %d axes of an array that has %d", kept, len(x.Shape))
	}
	if failure != nil {
		return nil, g.Agree(group.Call{}, failure)
	}
	var arena exchange.Arena
	defer arena.Free()
	shape := x.Shape[:kept]
	result, failure := newSink(&arena, nil, ndarray.Float64, shape)
	totals := []byte{0}
	if masked {
		totals[0] |= someMasked
	}
	if len(labels) > 0 {
		totals[0] |= someLabelled
	}
	totals, interrupted := appendSums(g, totals, x, ndarray.Size(shape))
	call := group.Call{Name: "fsum", Args: []group.Arg{group.Ints("an array whose other axes have the shape", shape...)}}
	totals, err := exchange.Merge(g, call, cmp.Or(failure, interrupted), totals, addSums)
	if err == nil && totals[0]&someLabelled != 0 {
		err = compareLabels(g, call, labels)
	}
	if err != nil {
		return nil, err
	}
	result.result.Masked, totals = totals[0]&someMasked != 0, totals[1:]
	var sum exact.Sum
	sums := mem.As[float64](result.bytes)
	for i := range sums {
		totals = sum.AddEncoded(totals)
		if sums[i], err = sum.Round(); err != nil {
			return nil, err
		}
		sum.Reset()
	}
	return result.finish(), nil
}

func compareLabels(g *group.Group, call group.Call, labels map[string]string) error {
	mine := map[string]rows.Report{}
	for name, text := range labels {
		mine[name] = rows.Report{Text: text, Rank: g.Rank()}
	}
	_, err := exchange.MergeValue(g, call, nil, mine, func(lower, higher map[string]rows.Report) (map[string]rows.Report, error) {
		for _, name := range slices.Sorted(maps.Keys(lower)) {
			if b, stated := higher[name]; stated && b.Text != lower[name].Text {
				return nil, fault.New(fault.Mismatch, "fsum was given %s %s on rank %d, but %s on rank %d; every rank must pass the same",
					name, b.Text, b.Rank, lower[name].Text, lower[name].Rank)
			}
		}
		maps.Copy(higher, lower)
		return higher, nil
	})
	return err
}

func addSums(lower, higher []byte) ([]byte, error) {
	var sum exact.Sum
	totals := append(make([]byte, 0, len(lower)), lower[0]|higher[0])
	for lower, higher = lower[1:], higher[1:]; len(lower) > 0; sum.Reset() {
		lower, higher = sum.AddEncoded(lower), sum.AddEncoded(higher)
		totals = sum.AppendEncoded(totals)
	}
	return totals, nil
}

// appendSums cuts the elements of x, in C order, into count equal runs, and appends the sum of each.
func appendSums(g *group.Group, totals []byte, x ndarray.View, count int) ([]byte, error) {
	var sum exact.Sum
	if x.Len() == 0 {
		return append(totals, slices.Repeat(sum.AppendEncoded(nil), count)...), nil
	}
	var packed []byte
	var floats []float64
	run, added := x.Len()/count, 0
	err := eachPiece(x, func(piece ndarray.View) error {
		bytes, contiguous := piece.Bytes()
		if n := piece.Len() * piece.ItemSize; !contiguous {
			packed = slices.Grow(packed[:0], n)[:n]
			ndarray.Copy(piece.Packed(packed), piece)
			bytes = packed
		}
		values := mem.As[float64](bytes)
		if x.Type != ndarray.Float64 {
			floats = slices.Grow(floats[:0], piece.Len())[:piece.Len()]
			ndarray.Convert(mem.BytesOf(floats), ndarray.Float64, bytes, x.Type)
			values = floats
		}
		for len(values) > 0 {
			n := min(run-added, len(values))
			sum.Add(values[:n])
			if values, added = values[n:], added+n; added == run {
				totals, added = sum.AppendEncoded(totals), 0
				sum.Reset()
			}
		}
		return g.Poll(0)
	})
	return totals, err
}

// eachPiece halves the array along its first axis longer than one, down to pieces that stay in cache.
func eachPiece(x ndarray.View, visit func(ndarray.View) error) error {
	if x.Len() <= fsumStep {
		return visit(x)
	}
	axis := slices.IndexFunc(x.Shape, func(size int) bool { return size > 1 })
	start, first, second := make([]int, len(x.Shape)), slices.Clone(x.Shape), slices.Clone(x.Shape)
	first[axis] /= 2
	if err := eachPiece(x.Box(start, first), visit); err != nil {
		return err
	}
	start[axis], second[axis] = first[axis], x.Shape[axis]-first[axis]
	return eachPiece(x.Box(start, second), visit)
}
