// Package rows says which rows of a table each rank holds, and moves them there.
package rows

import "rankwise/core/fault"

// Method is a rule that gives each rank one contiguous run of a table's rows.
type Method string

// The methods keep pbdMPI's names.
const (
	// Block gives the rows left over to the last ranks.
	Block Method = "block"
	// Block0 gives the rows left over to the first ranks.
	Block0 Method = "block0"
	// BlockCyclic gives each rank a block of ceil(rows/ranks) rows until they run out.
	BlockCyclic Method = "block.cyclic"
)

// ParseMethod checks the value of the named argument.
func ParseMethod(argument, name string) (Method, error) {
	switch method := Method(name); method {
	case Block, Block0, BlockCyclic:
		return method, nil
	}
	return "", fault.New(fault.Value, "%s must be %q, %q or %q, not %q", argument, Block, Block0, BlockCyclic, name)
}

// Run is the global rows from Start up to, but not including, Stop.
type Run struct{ Start, Stop int64 }

// Len is the number of rows in the run.
func (r Run) Len() int64 { return r.Stop - r.Start }

// within is the part of r that lies in bounds. If there is none, it is an empty run in bounds.
func (r Run) within(bounds Run) Run {
	start := min(max(r.Start, bounds.Start), bounds.Stop)
	return Run{start, min(max(r.Stop, start), bounds.Stop)}
}

// Run is the share of one rank when total rows are spread over ranks.
func (m Method) Run(total int64, rank, ranks int) Run {
	return Run{m.firstRow(total, int64(rank), int64(ranks)), m.firstRow(total, int64(rank)+1, int64(ranks))}
}

func (m Method) firstRow(total, rank, ranks int64) int64 {
	share, extra := total/ranks, total%ranks
	switch {
	case m == BlockCyclic:
		return min(rank*((total+ranks-1)/ranks), total)
	case m == Block0 || total < ranks:
		return rank*share + min(rank, extra)
	default:
		return rank*share + max(0, rank-(ranks-extra))
	}
}
