package rows

import (
	"github.com/apache/arrow/go/v15/arrow"

	"rankwise/core/exchange"
	"rankwise/core/group"
)

// Balance spreads a table's rows by the named method, keeping their order. Collective.
// The caller keeps its own references to the batches.
func Balance(g *group.Group, schema *arrow.Schema, batches []arrow.Record, methodName string) (Held, error) {
	method, err := ParseMethod("method", methodName)
	if err := g.Agree(callOn("balance", schema, group.Text("method", methodName)), err); err != nil {
		return Held{}, err
	}
	return Move(g, schema, retained(batches), func(total int64) Run { return method.Run(total, g.Rank(), g.Size()) })
}

// Head gives every rank the first n rows of a table. Collective.
// The caller keeps its own references to the batches.
func Head(g *group.Group, schema *arrow.Schema, batches []arrow.Record, n int64) (Held, error) {
	if err := g.Agree(callOn("head", schema, group.Int("n", int(n))), nil); err != nil {
		return Held{}, err
	}
	// By way of one rank, so that all get the same bytes. A rank's own rows would be slices of its
	// batches, and a digest of those differs from that of their copies.
	if g.Rank() > 0 {
		n = 0
	}
	first, err := Move(g, schema, retained(batches), func(int64) Run { return Run{0, n} })
	if err != nil {
		return Held{}, err
	}
	defer first.Release()
	held, err := Collect(g, Table{Schema: schema, Batches: first.Batches}, exchange.ToAll)
	held.GlobalRows = first.GlobalRows
	return held, err
}

// Collect gives the target, a root or all ranks, the whole table. Collective.
func Collect(g *group.Group, table Table, target exchange.Target) (Held, error) {
	call := callOn("gather", table.Schema, group.Int("root", int(target)), exchange.CompressArg(table.Compress))
	batches, err := Gather(g, call, nil, table.Schema, table.Batches, target, table.Compress)
	return Whole(g, call, err, batches)
}

func retained(batches []arrow.Record) []arrow.Record {
	for _, batch := range batches {
		batch.Retain()
	}
	return batches
}
