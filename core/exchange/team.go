package exchange

import "rankwise/core/group"

// A Team is a run of consecutive ranks. The zero Team is empty.
type Team struct{ First, Size int }

// Siblings are the ranks of this process.
func Siblings(g *group.Group) Team { return Team{g.Rank() - g.Rank()%g.Threads(), g.Threads()} }

// Has reports whether rank is a member.
func (t Team) Has(rank int) bool { return t.First <= rank && rank < t.First+t.Size }
