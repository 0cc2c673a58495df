package execctx

import (
	"os"

	"golang.org/x/sys/unix"

	"rankwise/core/fault"
)

// Node is what a launcher tells a process about the ranks on its machine.
type Node struct {
	Rank int `json:"rank"`
	Size int `json:"size"`
}

const mostRanksOnANode = 1 << 20

// Place estimates a rank's place before the ranks have exchanged their masks, taking them to be spread evenly over
// the CPUs of the process that started them.
func (n Node) Place() (Place, error) {
	if n.Rank < 0 || n.Rank >= n.Size || n.Size > mostRanksOnANode {
		return Place{}, fault.New(fault.Value, "there is no rank %d among %d on a node", n.Rank, n.Size)
	}
	var launchers unix.CPUSet
	_ = unix.SchedGetaffinity(os.Getppid(), &launchers) // if it stays empty, all ranks share this one's CPUs
	return n.spreadOver(launchers.Count(), Affinity()), nil
}

func (n Node) spreadOver(cpus int, own []int) Place {
	cpus = max(cpus, len(own))
	place := Place{LocalRank: n.Rank, CPUs: make([][]int, n.Size), InProcess: 1}
	for i := range (n.Size*len(own) + cpus - 1) / cpus {
		place.CPUs[(n.Rank+i)%n.Size] = own
	}
	return place
}
