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
	sizes = []int{1, 2, 3, 4, 5, 6, 7, 8, 13, 40}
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
	for _, longest := range []int{20, 2500} {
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
				want := sample(root, 1, longest)
				got := make([]byte, len(want))
				if g.Rank() == root {
					copy(got, want)
				}
				if err := l.Broadcast(root, got); err != nil || !bytes.Equal(got, want) {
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
	return fmt.Appendf(nil, "(%s %s)", trim(lower), trim(higher)), nil
}

func trim(padded []byte) string { return string(bytes.TrimRight(padded, "\x00")) }

// tree spells the fixed tree over count ranks from first on.
func tree(first, count int) string {
	if count <= 1 {
		return strings.Repeat(fmt.Sprint(first), count)
	}
	half := ceilPowerOfTwo(count) / 2
	return "(" + tree(first, half) + " " + tree(first+half, count-half) + ")"
}

func TestMergeAndScanFollowTheFixedTree(t *testing.T) {
	lower(t, &frameBytes, 1500)
	eachLink(t, func(g *group.Group, l Link) (err error) {
		for _, padding := range []int{0, group.SmallMessage} {
			mine := append(fmt.Append(nil, g.Rank()), make([]byte, padding)...)
			for _, target := range []Target{ToAll, 0, Target(g.Size() - 1), ToPrefixes, ToExclusivePrefixes} {
				got, failure := l.Merge(call, nil, target, mine, bracket)
				err = errors.Join(err, failure, check(trim(got) == tree(0, target.Contributors(g)), "target %d got %s", target, got))
			}
		}
		return err
	})
}

func TestAFailedMergeReachesAllRanks(t *testing.T) {
	refuse := func(lower, higher []byte) ([]byte, error) {
		if trim(higher) == "3" {
			return nil, errors.New("no threes")
		}
		return bracket(lower, higher)
	}
	grouptest.Run(t, 7, func(g *group.Group) (err error) {
		var arena Arena
		defer arena.Free()
		l := NewLink(g, false, &arena)
		for _, padding := range []int{0, group.SmallMessage} {
			mine := append(fmt.Append(nil, g.Rank()), make([]byte, padding)...)
			for _, target := range []Target{ToAll, 5, ToPrefixes} {
				_, tree := l.Merge(call, nil, target, mine, refuse)
				_, inTurn := l.MergeInTurn(call, nil, target, mine, refuse)
				err = errors.Join(err, check(strings.Count(fmt.Sprint(tree, inTurn), "no threes") == 2, "got %v and %v", tree, inTurn))
			}
		}
		return err
	})
}

func TestIntegers(t *testing.T) {
	eachLink(t, func(g *group.Group, _ Link) error {
		rank, size := g.Rank(), g.Size()
		reduced, err1 := ReduceInts(g, call, nil, []int{rank, -rank, rank}, Sum, Min, Max)
		before, total, err2 := PrefixSums(g, call, nil, 1, rank)
		sent := make([][]byte, size)
		for peer := range sent {
			sent[peer] = fmt.Append(nil, rank-peer)
		}
		received, err3 := AllToAllSmall(g, call, nil, sent)
		got := fmt.Sprint(reduced, before, total, string(received[size-1]))
		want := fmt.Sprint([]int{size * (size - 1) / 2, 1 - size, size - 1}, []int{rank, rank * (rank - 1) / 2}, []int{size, size * (size - 1) / 2}, fmt.Sprint(size-1-rank))
		return errors.Join(err1, err2, err3, check(got == want, "got %s, not %s", got, want))
	})
}

func TestMergeInTurnFoldsFromTheLeft(t *testing.T) {
	eachLink(t, func(g *group.Group, l Link) (err error) {
		for _, padding := range []string{"", strings.Repeat(" ", 4000)} {
			join := func(lower, higher []byte) ([]byte, error) { return bracket(lower, bytes.TrimSpace(higher)) }
			for _, target := range []Target{ToAll, Target(g.Size() / 2), ToPrefixes, ToExclusivePrefixes} {
				want := strings.Repeat("0"+padding, min(target.Contributors(g), 1))
				for rank := 1; rank < target.Contributors(g); rank++ {
					want = fmt.Sprintf("(%s %d)", want, rank)
				}
				got, failure := l.MergeInTurn(call, nil, target, fmt.Append(nil, g.Rank(), padding), join)
				err = errors.Join(err, failure, check(string(got) == want, "target %d got %s", target, got))
			}
		}
		return err
	})
}

// mix is neither associative nor commutative, so its result shows the tree.
func mix(dst, lower, higher []byte) {
	for i := range dst {
		dst[i] = 3*lower[i] + 5*higher[i] + 1
	}
}

func mixed(first, count, length int) []byte {
	if count <= 1 {
		data := make([]byte, length*count)
		for i := range data {
			data[i] = byte(first*first + i*(first+1) + i>>8)
		}
		return data
	}
	half := ceilPowerOfTwo(count) / 2
	total := mixed(first, half, length)
	mix(total, total, mixed(first+half, count-half, length))
	return total
}

func TestReducerFollowsTheFixedTreeAtAnyLength(t *testing.T) {
	lower(t, &halveFrom, 32)
	lower(t, &shortestChunk, 512)
	lower(t, &shareFrom, 100)
	eachLink(t, func(g *group.Group, l Link) (err error) {
		g.SetNodeSize(6)
		for _, length := range []int{0, 8, 72, 200, 2504} {
			counts := EvenCounts(length/8, g.Size())
			moved := counts[0]
			counts[0] = 0
			counts[g.Size()/2] += moved
			owned := BlocksOf(counts, 8)
			for _, target := range []Target{ToAll, ToOwners, Target(g.Size() - 1), ToPrefixes, ToExclusivePrefixes} {
				want := mixed(0, target.Contributors(g), length)
				if target == ToOwners {
					want = owned.Of(want, g.Rank())
				}
				source, result := mixed(g.Rank(), 1, length), make([]byte, len(want))
				if len(want) == length && g.Rank()%3 == 0 {
					result = source
				}
				reducer := l.NewReducer(target, length)
				err = errors.Join(err, reducer.Run(mix, 8, source, result, owned), check(bytes.Equal(result, want), "target %d, length %d", target, length))
			}
		}
		return err
	})
}

func TestWindowsOpenInTwoCallsAndFallBackToMessages(t *testing.T) {
	const length = 3 << 20
	for _, hidden := range []bool{false, true} {
		grouptest.Run(t, 2, func(g *group.Group) (err error) {
			var arena Arena
			defer arena.Free()
			g.SetNodeSize(2)
			reducer, w := NewLink(g, false, &arena).NewReducer(ToAll, length), group.Attached[window](g)
			want := mixed(0, 2, length)
			for turn := range 3 {
				data, before := mixed(g.Rank(), 1, length), g.Counts()
				err = errors.Join(err, reducer.Run(mix, 8, data, data, nil), check(bytes.Equal(data, want), "wrong result in call %d", turn))
				err = errors.Join(err, check(g.Counts().Minus(before).Bytes/1000 == length/1000, "bytes were not counted"))
				if hidden && g.Rank() == 0 && turn == 0 { // as if the partner's memory had not opened
					w.offered[1].theirs.Close()
					w.offered[1] = nil
				}
				err = errors.Join(err, g.Agree(call, nil))
			}
			return errors.Join(err, check((len(w.pairs) == 0) == hidden, "%d partners", len(w.pairs)))
		})
	}
}
