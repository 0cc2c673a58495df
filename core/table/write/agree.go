package write

import (
	"slices"

	"github.com/apache/arrow/go/v15/arrow"

	"rankwise/core/fault"
	"rankwise/core/group"
)

// agreeOnArguments checks that all ranks write one table in one way. It returns this rank's
// schema, or for a rank without columns one with the others' names.
func agreeOnArguments(g *group.Group, schema *arrow.Schema, batches []arrow.Record, options Options) (*arrow.Schema, error) {
	hasRows := slices.ContainsFunc(batches, func(batch arrow.Record) bool { return batch.NumRows() > 0 })
	kinds, err := columnKinds(schema, hasRows, options.Sep)
	if bad := options.check(schema); bad != nil {
		err = bad
	}
	if hasRows && schema.NumFields() == 0 {
		err = fault.New(fault.Value, "the data has rows but no columns, so they cannot be written")
	}
	kindsByRank, err := g.Share(options.call(), err, kinds)
	if err != nil {
		return nil, err
	}
	holder := slices.IndexFunc(kindsByRank, func(kinds []byte) bool { return len(kinds) > 0 })
	if holder < 0 {
		return nil, fault.New(fault.Value, "the data has no columns on any rank, so there is nothing to write")
	}
	kindsByRank = slices.Clone(kindsByRank) // they must outlast the next steps
	for rank, kinds := range kindsByRank {
		kindsByRank[rank] = slices.Clone(kinds)
	}
	if slices.ContainsFunc(kindsByRank, func(kinds []byte) bool { return len(kinds) == 0 }) {
		theirs, err := group.BroadcastValue(g, options.step("names"), nil, holder, names(schema))
		if err != nil {
			return nil, err
		}
		if schema.NumFields() == 0 {
			schema = untyped(theirs)
		}
	}
	call := group.Call{Name: options.Call, Args: []group.Arg{group.Text("data with the columns", list(names(schema)))}}
	if err := g.Agree(call, nil); err != nil {
		return nil, err
	}
	return schema, sameKinds(options.Call, schema, kindsByRank)
}

func untyped(names []string) *arrow.Schema {
	fields := make([]arrow.Field, len(names))
	for i, name := range names {
		fields[i] = arrow.Field{Name: name, Type: arrow.Null, Nullable: true}
	}
	return arrow.NewSchema(fields, nil)
}

// sameKinds finds, alike on all ranks, a column that holds different things on two of them.
func sameKinds(call string, schema *arrow.Schema, kindsByRank [][]byte) error {
	first := make([]kind, schema.NumFields())
	holder := make([]int, schema.NumFields()) // the first rank with values in each column
	for rank, kinds := range kindsByRank {
		for i, found := range kinds {
			switch {
			case first[i] == anyKind:
				first[i], holder[i] = kind(found), rank
			case kind(found) != anyKind && kind(found) != first[i]:
				err := fault.New(fault.Mismatch, "%s: column %q is %s on rank %d but %s on rank %d; cast it to one type",
					call, schema.Field(i).Name, kind(found), rank, first[i], holder[i])
				err.Rank, err.Shared = rank, true
				return err
			}
		}
	}
	return nil
}
