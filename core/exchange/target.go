package exchange

import (
	"rankwise/core/fault"
	"rankwise/core/group"
)

// A Target says where the result of a gather or a reduction goes: a rank, or one of the constants.
type Target int

const (
	// ToAll gives every rank the whole result.
	ToAll Target = -1
	// ToOwners gives every rank its own part of a reduction.
	ToOwners Target = -2
	// ToPrefixes gives every rank the reduction over the ranks up to and including it.
	ToPrefixes Target = -3
	// ToExclusivePrefixes gives every rank but the first the reduction over the ranks before it.
	ToExclusivePrefixes Target = -4
)

// Receivers are the ranks that get the whole result.
func (t Target) Receivers(g *group.Group) Team {
	switch t {
	case ToAll, ToPrefixes:
		return Team{0, g.Size()}
	case ToExclusivePrefixes:
		return Team{1, g.Size() - 1}
	case ToOwners:
		return Team{}
	}
	return Team{int(t), 1}
}

// Contributors is how many ranks, from rank 0 on, make up this rank's result.
func (t Target) Contributors(g *group.Group) int {
	switch {
	case t == ToPrefixes:
		return g.Rank() + 1
	case t == ToExclusivePrefixes:
		return g.Rank()
	case t >= 0 && int(t) != g.Rank():
		return 0
	}
	return g.Size()
}

// Arg is the argument by which ranks agree on the target.
func (t Target) Arg() group.Arg {
	switch t {
	case ToPrefixes:
		return group.Text("exclusive", "False")
	case ToExclusivePrefixes:
		return group.Text("exclusive", "True")
	}
	return group.Int("root", int(t))
}

// Check refuses a root that is not in the group.
func (t Target) Check(g *group.Group) error {
	if ToExclusivePrefixes <= t && t <= ToAll {
		return nil
	}
	return CheckRoot(g, int(t))
}

// CheckRoot refuses a root that is not in the group.
func CheckRoot(g *group.Group, root int) error {
	if root < 0 || root >= g.Size() {
		return fault.New(fault.Value, "root=%d is not a rank; it must be from 0 to %d", root, g.Size()-1)
	}
	return nil
}

// Reduction is the name of the reduction with this target.
func (t Target) Reduction() string {
	switch t {
	case ToAll:
		return "allreduce"
	case ToOwners:
		return "reduce_scatter"
	case ToPrefixes, ToExclusivePrefixes:
		return "scan"
	}
	return "reduce"
}
