package rows

import (
	"fmt"
	"strings"

	"github.com/apache/arrow/go/v15/arrow"

	"rankwise/core/group"
)

// Even is Move for a user's data: it checks that the ranks agree, and spreads the rows by the
// named method. Collective. The caller keeps its own references to the batches.
func Even(g *group.Group, schema *arrow.Schema, batches []arrow.Record, methodName string) (Held, error) {
	method, err := ParseMethod("method", methodName)
	call := group.Call{Name: "balance", Args: []group.Arg{
		group.Text("method", methodName),
		group.Text("data with the columns", describe(schema)),
	}}
	if err := g.Agree(call, err); err != nil {
		return Held{}, err
	}
	for _, batch := range batches {
		batch.Retain()
	}
	return Move(g, schema, batches, func(total int64) Run { return method.Run(total, g.Rank(), g.Size()) })
}

// describe spells all of a schema that gives its values their meaning.
func describe(schema *arrow.Schema) string {
	columns := make([]string, schema.NumFields())
	for i, field := range schema.Fields() {
		columns[i] = fmt.Sprintf("%q: %s", field.Name, field.Type)
		if name, ok := field.Metadata.GetValue("ARROW:extension:name"); ok {
			parameters, _ := field.Metadata.GetValue("ARROW:extension:metadata")
			columns[i] += fmt.Sprintf(" as %s(%q)", name, parameters)
		}
		if !field.Nullable {
			columns[i] += " not null"
		}
	}
	return "(" + strings.Join(columns, ", ") + ")"
}
