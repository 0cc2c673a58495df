package execctx

import (
	"slices"
	"strconv"
	"strings"

	"rankwise/core/group"
)

// Place is a rank's position among the ranks of its node. The zero value is a process alone.
type Place struct {
	LocalRank int
	CPUs      [][]int // the affinity mask of each rank on the node, in ascending order
	InProcess int     // how many of those ranks are threads of this process
}

// PlaceIn is this rank's place in a group.
func PlaceIn(g *group.Group) Place {
	return Place{LocalRank: g.Node().Rank, CPUs: g.Node().CPUs, InProcess: g.Threads()}
}

// Affinity lists the CPUs that the calling thread may run on now.
func Affinity() []int { return group.Alone().Node().CPUs[0] }

// OpenMP holds the values of the OpenMP variables; unset is empty.
type OpenMP struct {
	NumThreads  string `json:"omp_num_threads"`
	ThreadLimit string `json:"omp_thread_limit"`
}

// Threads is how many threads a rank should use, given the CPUs that it may run on.
//
// A positive NThread is taken at its word, short of the hard limits: OMP_THREAD_LIMIT and the quota.
func (c Context) Threads(affinity []int, omp OpenMP, place Place) int {
	threads := int(c.NThread)
	if threads <= 0 {
		threads = place.shareOf(affinity)
		threads = capped(threads, openMPCount(omp.NumThreads), place.InProcess)
		threads = capped(threads, c.Quota, len(place.CPUs))
	}
	threads = capped(threads, openMPCount(omp.ThreadLimit), place.InProcess)
	threads = capped(threads, c.Quota, 1)
	return max(threads, 1)
}

// capped limits threads to an equal part of limit, where 0 is no limit.
func capped(threads, limit, sharers int) int {
	if limit == 0 {
		return threads
	}
	return min(threads, limit/max(sharers, 1))
}

// shareOf gives this rank 1/k of each CPU that k ranks may run on. Rounding down keeps the node from being
// oversubscribed however the masks overlap.
func (p Place) shareOf(affinity []int) int {
	share := 0.0
	for _, cpu := range affinity {
		sharers := 1
		for rank, mask := range p.CPUs {
			if _, shared := slices.BinarySearch(mask, cpu); shared && rank != p.LocalRank {
				sharers++
			}
		}
		share += 1 / float64(sharers)
	}
	const roundingSlack = 1e-9 // six sixths must make one
	return int(share + roundingSlack)
}

// openMPCount reads the outermost level of a list such as "8,2". As in OpenMP runtimes, anything but a positive
// number sets no limit.
func openMPCount(value string) int {
	outermost, _, _ := strings.Cut(value, ",")
	count, err := strconv.Atoi(strings.TrimSpace(outermost))
	if err != nil {
		return 0
	}
	return max(count, 0)
}
