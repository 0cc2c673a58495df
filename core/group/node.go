package group

import (
	"bytes"
	"os"
	"runtime"
	"slices"
	"sync/atomic"

	"github.com/zeebo/xxh3"
	"golang.org/x/sys/unix"

	"rankwise/core/mem"
)

// Node describes the ranks of a group that run on this rank's machine.
type Node struct {
	Rank, Size int
	Ranks      []int   // in the group, ascending
	CPUs       [][]int // the affinity mask of each of them, when the group was made
}

func (n *Node) has(rank int) bool {
	_, found := slices.BinarySearch(n.Ranks, rank)
	return found
}

// Node is local. Any goroutine may ask.
func (g *Group) Node() Node { return g.node }

// Introduce finds the ranks that share this machine. It is collective, and can
// be tried again after a timeout or an interrupt.
func (g *Group) Introduce() error {
	if err := g.Reset(); err != nil {
		return err
	}
	host, err := os.Hostname()
	machine := order.AppendUint64(nil, xxh3.HashString(host))
	mask := ownMask()
	mailboxes := g.makeMailboxes()
	cards, err := g.Share(Call{Name: "Comm"}, err, slices.Concat(machine, mailboxes, bytes.TrimRight(mem.BytesOf(mask[:]), "\x00")))
	if err != nil {
		return err
	}
	var node Node
	names := map[int][]byte{}
	for rank, card := range cards {
		if rest, here := bytes.CutPrefix(card, machine); here {
			names[rank] = rest[:len(mailboxes)]
			if rank == g.rank {
				node.Rank = node.Size
			}
			mask.Zero()
			copy(mem.BytesOf(mask[:]), rest[len(mailboxes):])
			node.Ranks = append(node.Ranks, rank)
			node.Size, node.CPUs = node.Size+1, append(node.CPUs, listCPUs(&mask))
		}
	}
	g.place(node)
	g.openMailboxes(names)
	return nil
}

// SetNodeSize takes the place of Introduce for ranks that are goroutines: every
// so many consecutive ranks count as one node. It is local.
func (g *Group) SetNodeSize(ranks int) {
	first := g.rank - g.rank%ranks
	node := Node{Rank: g.rank - first, Size: min(ranks, g.size-first)}
	for i := range node.Size {
		node.Ranks, node.CPUs = append(node.Ranks, first+i), append(node.CPUs, g.node.CPUs[0])
	}
	g.place(node)
}

func (g *Group) place(node Node) {
	earlier := g.counters.unplaced
	g.node, g.counters.unplaced = node, nil
	for peer, bytes := range earlier {
		g.countOffNode(peer, bytes)
	}
}

// LimitRuntime shrinks Go's scheduler to this rank's share of its CPUs, so that
// the garbage collectors of many ranks do not each take all of them.
func (n Node) LimitRuntime() {
	mine, sharing := n.CPUs[n.Rank], 0
	for _, theirs := range n.CPUs {
		if slices.ContainsFunc(theirs, func(cpu int) bool { return slices.Contains(mine, cpu) }) {
			sharing++
		}
	}
	if share := max(2, len(mine)/max(sharing, 1)); share < runtime.GOMAXPROCS(0) {
		runtime.GOMAXPROCS(share)
	}
}

func ownCPUs() []int {
	mask := ownMask()
	return listCPUs(&mask)
}

// unpinned is nil, or the CPUs that the process had before its main thread was pinned.
var unpinned atomic.Pointer[unix.CPUSet]

// Unpin counts these CPUs as the rank's own, whatever the calling thread is bound to.
func Unpin(cpus []int) {
	var mask unix.CPUSet
	for _, cpu := range cpus {
		mask.Set(cpu)
	}
	unpinned.Store(&mask)
}

func ownMask() (mask unix.CPUSet) {
	if all := unpinned.Load(); all != nil {
		return *all
	}
	if unix.SchedGetaffinity(0, &mask) != nil { // more CPUs than a CPUSet holds
		for cpu := range runtime.NumCPU() {
			mask.Set(cpu)
		}
	}
	return mask
}

func listCPUs(mask *unix.CPUSet) []int {
	cpus := make([]int, 0, mask.Count())
	for cpu := 0; len(cpus) < cap(cpus); cpu++ {
		if mask.IsSet(cpu) {
			cpus = append(cpus, cpu)
		}
	}
	return cpus
}
