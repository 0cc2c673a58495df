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
)

// Receivers are the ranks that get the whole result.
func (t Target) Receivers(g *group.Group) Team {
	switch t {
	case ToAll:
		return Everyone(g)
	case ToOwners:
		return Team{}
	}
	return Only(int(t))
}

// Check refuses a root that is not in the group.
func (t Target) Check(g *group.Group) error {
	if t == ToAll || t == ToOwners {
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
	}
	return "reduce"
}
