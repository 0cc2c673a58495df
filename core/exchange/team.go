package exchange

import "rankwise/core/group"

// A Team is an evenly spaced set of ranks. The zero Team is empty.
type Team struct{ First, Stride, Size int }

// Everyone is the whole group.
func Everyone(g *group.Group) Team { return Team{0, 1, g.Size()} }

// Only is the team of one rank.
func Only(rank int) Team { return Team{rank, 1, 1} }

// Siblings are the ranks of this process. The first is their leader.
func Siblings(g *group.Group) Team { return Team{g.Rank() - g.Rank()%g.Threads(), 1, g.Threads()} }

// Leaders are the first rank of each process.
func Leaders(g *group.Group) Team { return Team{0, g.Threads(), g.Size() / g.Threads()} }

// Rank is the rank of the team's member i.
func (t Team) Rank(i int) int { return t.First + i*t.Stride }

// Has reports whether rank is a member.
func (t Team) Has(rank int) bool {
	return t.Size > 0 && rank >= t.First && (rank-t.First)%t.Stride == 0 && t.Index(rank) < t.Size
}

// Index is the place in the team of a rank that is a member.
func (t Team) Index(rank int) int { return (rank - t.First) / t.Stride }
