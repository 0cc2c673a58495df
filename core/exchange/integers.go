package exchange

import (
	"encoding/binary"

	"rankwise/core/group"
)

// Sum, Min and Max are operators for ReduceInts.
func Sum(a, b int) int { return a + b }
func Min(a, b int) int { return min(a, b) }
func Max(a, b int) int { return max(a, b) }

// ReduceInts gives every rank the reduction, number by number, of all ranks' values, which are
// equally many. ops has one operator for all numbers, or one for each.
func ReduceInts(g *group.Group, call group.Call, local error, values []int, ops ...func(a, b int) int) ([]int, error) {
	total, err := Merge(g, call, local, encodeInts(values), intMerger(ops...))
	return splitInts(total), err
}

// PrefixSums gives, number by number, the sum of the values of the ranks before this one, and that
// of all ranks.
func PrefixSums(g *group.Group, call group.Call, local error, values ...int) (before, total []int, err error) {
	before, total = make([]int, len(values)), make([]int, len(values))
	all, _, err := g.Offer(call, local, encodeInts(values), 0)
	for rank, theirs := range all {
		if rank == g.Rank() {
			copy(before, total)
		}
		for i, value := range splitInts(theirs) {
			total[i] += value
		}
	}
	if err != nil || all != nil {
		return before, total, err
	}
	var arena Arena
	defer arena.Free()
	through, err := NewLink(g, false, &arena).Merge(call, nil, ToPrefixes, encodeInts(values), intMerger(Sum))
	if err != nil {
		return nil, nil, err
	}
	for i, value := range splitInts(through) {
		before[i] = value - values[i]
	}
	total, err = group.BroadcastValue(g, call, nil, g.Size()-1, splitInts(through))
	return before, total, err
}

// AllgatherInt gives every rank each rank's number.
func AllgatherInt(g *group.Group, call group.Call, local error, value int) ([]int, error) {
	parts, err := g.Share(call, local, binary.AppendVarint(nil, int64(value)))
	return decodeInts(parts), err
}

func intMerger(ops ...func(a, b int) int) MergeFunc {
	return func(lower, higher []byte) ([]byte, error) {
		values := splitInts(lower)
		for i, value := range splitInts(higher) {
			values[i] = ops[i%len(ops)](values[i], value)
		}
		return encodeInts(values), nil
	}
}

func encodeInts(values []int) (bytes []byte) {
	for _, value := range values {
		bytes = binary.AppendVarint(bytes, int64(value))
	}
	return bytes
}

func splitInts(bytes []byte) (values []int) {
	for len(bytes) > 0 {
		value, n := binary.Varint(bytes)
		values, bytes = append(values, int(value)), bytes[n:]
	}
	return values
}

// decodeInts reads one number from each part, which is 0 for an empty one.
func decodeInts(parts [][]byte) []int {
	values := make([]int, len(parts))
	for i, part := range parts {
		value, _ := binary.Varint(part)
		values[i] = int(value)
	}
	return values
}
