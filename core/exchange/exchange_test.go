package exchange

import (
	"bytes"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"rankwise/core/group"
	"rankwise/core/group/grouptest"
)

var (
	sizes = []int{1, 2, 3, 4, 5, 7, 8, 13, 40}
	call  = group.Call{Name: "test"}
)

// eachLink runs body on groups of many sizes, with and without compression.
func eachLink(t *testing.T, body func(g *group.Group, l Link) error) {
	t.Helper()
	for _, size := range sizes {
		for _, compress := range []bool{false, true} {
			grouptest.Run(t, size, func(g *group.Group) error {
				var arena Arena
				defer arena.Free()
				g.SetPieceSize(3000)
				return body(g, NewLink(g, compress && size < 13, &arena))
			})
		}
	}
}

func lower(t *testing.T, limit *int, to int) {
	before := *limit
	*limit = to
	t.Cleanup(func() { *limit = before })
}

// sample is up to longest bytes that depend on the seeds alone.
func sample(a, b, longest int) []byte {
	random := rand.New(rand.NewPCG(uint64(a), uint64(b)))
	data := make([]byte, random.IntN(longest+1)*min(random.IntN(4), 1))
	for i := range data {
		data[i] = byte(random.IntN(4))
	}
	return data
}

func check(ok bool, format string, args ...any) error {
	if ok {
		return nil
	}
	return fmt.Errorf(format, args...)
}

func TestAllToAllDeliversEveryBuffer(t *testing.T) {
	lower(t, &frameBytes, 2000)
	for _, longest := range []int{20, 900} {
		buffers := func(from, to int) (list [][]byte) {
			for i := range (from + 2*to) % 4 {
				list = append(list, sample(from, to*4+i, longest))
			}
			return list
		}
		eachLink(t, func(g *group.Group, l Link) error {
			parts := make([][][]byte, g.Size())
			for peer := range parts {
				parts[peer] = buffers(g.Rank(), peer)
			}
			received, err := l.AllToAll(call, nil, parts)
			for peer, got := range received {
				err = errors.Join(err, check(slices.EqualFunc(got, buffers(peer, g.Rank()), bytes.Equal), "wrong buffers from %d", peer))
			}
			return err
		})
	}
}

func TestBroadcastFromEveryRoot(t *testing.T) {
	lower(t, &splitFrom, 100)
	eachLink(t, func(g *group.Group, l Link) error {
		for root := range min(g.Size(), 6) {
			for _, longest := range []int{99, 9000} {
				var mine []byte
				if g.Rank() == root {
					mine = sample(root, 1, longest)
				}
				if got, err := l.BroadcastBytes(call, nil, root, mine); err != nil || !bytes.Equal(got, sample(root, 1, longest)) {
					return fmt.Errorf("root %d: wrong bytes, or %v", root, err)
				}
			}
		}
		return nil
	})
}

func TestGatherToOneAndToAll(t *testing.T) {
	lower(t, &ringFrom, 100)
	eachLink(t, func(g *group.Group, l Link) (err error) {
		for _, target := range []Target{ToAll, Target(g.Size() / 2)} {
			for _, longest := range []int{50, 5000} {
				parts, failure := l.GatherBytes(call, nil, target, sample(g.Rank(), 2, longest))
				err = errors.Join(err, failure, check((parts != nil) == target.Receivers(g).Has(g.Rank()), "wrong receivers"))
				for rank, part := range parts {
					err = errors.Join(err, check(bytes.Equal(part, sample(rank, 2, longest)), "wrong bytes from %d", rank))
				}
			}
		}
		return err
	})
}

func bracket(lower, higher []byte) ([]byte, error) {
	return fmt.Appendf(nil, "(%s %s)", lower, higher), nil
}

// tree spells the fixed tree over count ranks from first on.
func tree(first, count int) string {
	if count <= 1 {
		return strings.Repeat(fmt.Sprint(first), count)
	}
	half := reachOf(0, count) / 2
	return "(" + tree(first, half) + " " + tree(first+half, count-half) + ")"
}

func TestMergeAndScanFollowTheFixedTree(t *testing.T) {
	lower(t, &frameBytes, 40)
	eachLink(t, func(g *group.Group, l Link) (err error) {
		mine := fmt.Append(nil, g.Rank())
		for _, target := range []Target{ToAll, 0, Target(g.Size() - 1)} {
			want := ""
			if target.Receivers(g).Has(g.Rank()) {
				want = tree(0, g.Size())
			}
			got, failure := l.Merge(call, nil, target, mine, bracket)
			err = errors.Join(err, failure, check(string(got) == want, "merged to %s", got))
		}
		before, through, failure := l.Scan(call, nil, mine, bracket)
		return errors.Join(err, failure, check(string(before) == tree(0, g.Rank()) && string(through) == tree(0, g.Rank()+1), "scanned to %s and %s", before, through))
	})
}

func TestAFailedMergeReachesAllRanks(t *testing.T) {
	refuse := func(lower, higher []byte) ([]byte, error) {
		if string(higher) == "3" {
			return nil, errors.New("no threes")
		}
		return bracket(lower, higher)
	}
	grouptest.Run(t, 7, func(g *group.Group) error {
		var arena Arena
		defer arena.Free()
		mine := fmt.Append(nil, g.Rank())
		_, merging := Merge(g, call, nil, mine, refuse)
		_, _, scanning := NewLink(g, false, &arena).Scan(call, nil, mine, refuse)
		return check(strings.Count(fmt.Sprint(merging, scanning), "no threes") == 2, "got %v and %v", merging, scanning)
	})
}

func TestIntegers(t *testing.T) {
	eachLink(t, func(g *group.Group, _ Link) error {
		rank, size := g.Rank(), g.Size()
		reduced, err1 := ReduceInts(g, call, nil, []int{rank, -rank, rank}, Sum, Min, Max)
		before, total, err2 := PrefixSums(g, call, nil, 1, rank)
		sent := make([]int, size)
		for peer := range sent {
			sent[peer] = rank - peer
		}
		received, err3 := AllToAllInts(g, call, nil, sent)
		got := fmt.Sprint(reduced, before, total, received[size-1])
		want := fmt.Sprint([]int{size * (size - 1) / 2, 1 - size, size - 1}, []int{rank, rank * (rank - 1) / 2}, []int{size, size * (size - 1) / 2}, size-1-rank)
		return errors.Join(err1, err2, err3, check(got == want, "got %s, not %s", got, want))
	})
}
