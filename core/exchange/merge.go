package exchange

import (
	"cmp"
	"slices"

	"github.com/goccy/go-json"

	"rankwise/core/group"
)

// A MergeFunc joins the values of two neighbouring runs of ranks, the lower first. It must be
// associative, need not commute, and may change and return either argument.
type MergeFunc func(lower, higher []byte) ([]byte, error)

// Merge gives every rank the merge of all ranks' values, which may differ in length and lie on the
// Go heap. No rank sees more than log P of them, unless all are so short that they travel in the
// agreement. An error from merge, which must depend on its arguments alone, is returned on all ranks.
func Merge(g *group.Group, call group.Call, local error, mine []byte, merge MergeFunc) ([]byte, error) {
	var arena Arena
	defer arena.Free()
	return NewLink(g, false, &arena).Merge(call, local, ToAll, mine, merge)
}

// Merge is the function Merge for any target but ToOwners. A rank without a result gets nil.
// Values meet along the tree of FoldTree.
func (l Link) Merge(call group.Call, local error, target Target, mine []byte, merge MergeFunc) ([]byte, error) {
	return merger{target: target, merge: merge}.run(l, call, local, mine)
}

// MergeInTurn is Merge for a function that need not be associative: each rank's value joins the
// merge of all before it. That takes P steps, but no more memory or messages.
func (l Link) MergeInTurn(call group.Call, local error, target Target, mine []byte, merge MergeFunc) ([]byte, error) {
	return merger{target: target, merge: merge, inTurn: true}.run(l, call, local, mine)
}

func (m merger) run(l Link, call group.Call, local error, mine []byte) ([]byte, error) {
	g := l.g
	m.framer = l.newFramer()
	total := append(slices.Clip(mine), 0)
	all, _, err := g.Offer(call, cmp.Or(local, l.arena.Err()), total, 0)
	scans := m.target == ToPrefixes || m.target == ToExclusivePrefixes
	switch {
	case err != nil:
		return nil, err
	case all != nil:
		total = m.fold(all[:m.target.Contributors(g)])
	case m.inTurn:
		total = m.passOn(total)
	case scans:
		total = m.scan(total)
	default:
		total = m.spread(0, m.upTree(total))
	}
	if m.lost != nil {
		return nil, m.lost
	}
	// Otherwise all ranks know whether a merge has failed.
	if scans || all != nil && m.target != ToAll || failed(total) {
		if err := g.Agree(call, m.failure); err != nil {
			return nil, err
		}
	}
	if m.target.Contributors(g) == 0 {
		return nil, nil
	}
	return unwrap(total), nil
}

// fold merges values that are all here.
func (m *merger) fold(shared [][]byte) []byte {
	if len(shared) == 0 {
		return nil
	}
	values := make([][]byte, len(shared))
	for i, value := range shared {
		values[i] = slices.Clone(value)
	}
	join := func(lower, higher int) { values[lower] = m.join(values[lower], values[higher]) }
	if !m.inTurn {
		FoldTree(len(values), join)
		return values[0]
	}
	for i := 1; i < len(values); i++ {
		join(0, i)
	}
	return values[0]
}

// upTree leaves the merge of all values on rank 0.
func (m *merger) upTree(total []byte) []byte {
	parent, children := m.link.g.Tree(0)
	for _, child := range slices.Backward(children) {
		total = m.join(total, m.swap(nobody, nil, child))
	}
	if m.link.g.Rank() != 0 {
		m.swap(parent, total, nobody)
	}
	return total
}

// spread tells all ranks whether holder's total has failed, and gives it to the target.
func (m *merger) spread(holder int, total []byte) []byte {
	g := m.link.g
	parent, children := g.Tree(holder)
	if g.Rank() != holder {
		total = m.swap(nobody, nil, parent)
	}
	place := func(rank int) int { return (rank - holder + g.Size()) % g.Size() }
	wanted, end := place(int(m.target)), g.Size()
	for _, child := range children {
		message := total
		if m.target != ToAll && (wanted < place(child) || wanted >= end) {
			message = total[len(unwrap(total)):]
		}
		m.swap(child, message, nobody)
		end = place(child)
	}
	return total
}

// passOn hands the merge so far from each rank to the next.
func (m *merger) passOn(total []byte) []byte {
	rank, last := m.link.g.Rank(), m.link.g.Size()-1
	var before []byte
	if rank > 0 {
		before = m.swap(nobody, nil, rank-1)
		if m.target != ToExclusivePrefixes {
			total = m.join(before, total)
		} else if rank < last {
			total = m.join(slices.Clone(before), total)
		}
	}
	if rank < last {
		m.swap(rank+1, total, nobody)
	}
	switch m.target {
	case ToPrefixes:
		return total
	case ToExclusivePrefixes:
		return before
	}
	return m.spread(last, total)
}

// scan doubles an aligned run of ranks in each step, and adds a lower neighbour's to the result.
func (m *merger) scan(run []byte) (result []byte) {
	rank, size := m.link.g.Rank(), m.link.g.Size()
	begun := m.target == ToPrefixes
	if begun {
		result = slices.Clone(run)
	}
	for distance := 1; distance < size; distance *= 2 {
		to, from, needed := scanStep(rank, size, distance)
		incoming := m.swap(to, run, from)
		if from != nobody && from < rank {
			if begun {
				result = m.join(slices.Clone(incoming), result)
			} else {
				result = slices.Clone(incoming)
			}
			begun = true
		}
		if needed && from < rank {
			run = m.join(incoming, run)
		} else if needed {
			run = m.join(run, incoming)
		}
	}
	return result
}

// A merger keeps to its pattern of messages after a merge has failed, since the others wait for
// them. A value on its way is followed by one byte, so an empty message stands for a failure.
type merger struct {
	framer
	target  Target
	merge   MergeFunc
	inTurn  bool
	failure error // of a merge on this rank
	lost    error // of the channel
}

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
