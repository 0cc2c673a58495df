package exchange

import (
	"cmp"
	"encoding/binary"
	"slices"

	"github.com/goccy/go-json"

	"rankwise/core/group"
)

// A MergeFunc joins the values of two neighbouring runs of ranks, the lower first. It must be
// associative, need not commute, and may change and return either argument.
type MergeFunc func(lower, higher []byte) ([]byte, error)

// Merge gives every rank the merge of all ranks' values, which may differ in length and lie on the
// Go heap. No rank sees more than log P of them. An error from merge is returned on all ranks.
func Merge(g *group.Group, call group.Call, local error, mine []byte, merge MergeFunc) ([]byte, error) {
	var arena Arena
	defer arena.Free()
	return NewLink(g, false, &arena).Merge(call, local, ToAll, mine, merge)
}

// Merge is the function Merge with a target, a root or ToAll. Other ranks get nil. Values meet
// along the tree of Reduce, and each merge runs on one rank.
func (l Link) Merge(call group.Call, local error, target Target, mine []byte, merge MergeFunc) ([]byte, error) {
	g, f := l.g, l.newFramer()
	if err := g.Agree(call, cmp.Or(local, l.arena.Err())); err != nil {
		return nil, err
	}
	m := merger{framer: f, merge: merge}
	rank, size := g.Rank(), g.Size()
	reach, total := reachOf(rank, size), m.wrap(mine)
	for distance := 1; distance < reach && rank+distance < size; distance *= 2 {
		total = m.join(total, m.swap(nobody, nil, rank+distance))
	}
	if rank != 0 {
		m.swap(rank-reach, total, nobody)
		total = m.swap(nobody, nil, rank-reach)
	}
	// The outcome goes to all, and the value with it only on its way to the target.
	for distance := reach / 2; distance > 0; distance /= 2 {
		if child := rank + distance; child < size {
			if target == ToAll || child <= int(target) && int(target) < child+distance {
				m.swap(child, total, nobody)
			} else {
				m.swap(child, total[max(len(total)-1, 0):], nobody)
			}
		}
	}
	if m.lost != nil {
		return nil, m.lost
	}
	if failed(total) {
		return nil, g.Agree(call, m.failure)
	}
	if !target.Receivers(g).Has(rank) {
		return nil, nil
	}
	return unwrap(total), nil
}

// Scan gives each rank the merge of the values of the ranks before it, nil on rank 0, and that of
// the ranks up to and including it.
func (l Link) Scan(call group.Call, local error, mine []byte, merge MergeFunc) (before, through []byte, err error) {
	g, f := l.g, l.newFramer()
	if err := g.Agree(call, cmp.Or(local, l.arena.Err())); err != nil {
		return nil, nil, err
	}
	m := merger{framer: f, merge: merge}
	rank, size := g.Rank(), g.Size()
	// run is the merge of this rank's aligned run of ranks, which doubles. The last run, which may be
	// incomplete, comes before no other, so its merge is not needed.
	run := m.wrap(mine)
	through = slices.Clone(run)
	for distance := 1; distance < size; distance *= 2 {
		partner, needed := rank^distance, rank|(2*distance-1) < size-1
		switch {
		case partner >= size:
		case partner > rank && needed:
			run = m.join(run, m.swap(partner, run, partner))
		case partner > rank:
			m.swap(partner, run, nobody)
		default:
			to := nobody
			if needed {
				to = partner
			}
			lower := m.swap(to, run, partner)
			through = m.join(slices.Clone(lower), through)
			if needed {
				run = m.join(slices.Clone(lower), run)
			}
			if before == nil {
				before = lower
			} else {
				before = m.join(lower, before)
			}
		}
	}
	if m.lost != nil {
		return nil, nil, m.lost
	}
	if err := g.Agree(call, m.failure); err != nil {
		return nil, nil, err
	}
	return unwrap(before), unwrap(through), nil
}

// A merger keeps to its pattern of messages after a merge has failed, since the others wait for
// them. A value on its way is followed by one byte, so an empty message stands for a failure.
type merger struct {
	framer
	merge   MergeFunc
	failure error // of a merge on this rank
	lost    error // of the channel
}

func (m *merger) wrap(value []byte) []byte { return append(slices.Clip(value), 0) }

func unwrap(value []byte) []byte { return value[:max(len(value)-1, 0)] }

func failed(value []byte) bool { return len(value) == 0 }

func (m *merger) swap(to int, value []byte, from int) (received []byte) {
	if m.lost == nil {
		if to == nobody {
			value = nil
		}
		received, m.lost = m.framer.swap(to, value, from)
	}
	return received
}

func (m *merger) join(lower, higher []byte) []byte {
	if failed(lower) || failed(higher) {
		return nil
	}
	value, err := m.merge(unwrap(lower), unwrap(higher))
	if err != nil {
		m.failure = cmp.Or(m.failure, err)
		return nil
	}
	return append(value, 0)
}

// MergeValue is Merge for a value that JSON carries exactly: not NaN, and not a string that may
// hold other bytes than UTF-8.
func MergeValue[T any](g *group.Group, call group.Call, local error, mine T, merge func(lower, higher T) (T, error)) (result T, err error) {
	var text []byte
	if local == nil {
		text, local = json.Marshal(mine)
	}
	text, err = Merge(g, call, local, text, func(a, b []byte) ([]byte, error) {
		var lower, higher T
		if err := cmp.Or(json.Unmarshal(a, &lower), json.Unmarshal(b, &higher)); err != nil {
			return nil, err
		}
		merged, err := merge(lower, higher)
		if err != nil {
			return nil, err
		}
		return json.Marshal(merged)
	})
	if err == nil {
		err = json.Unmarshal(text, &result)
	}
	return result, err
}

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
	var arena Arena
	defer arena.Free()
	link := NewLink(g, false, &arena)
	lower, through, err := link.Scan(call, local, encodeInts(values), intMerger(Sum))
	if err != nil {
		return nil, nil, err
	}
	before = make([]int, len(values))
	copy(before, splitInts(lower))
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
