package rows

import (
	"bytes"
	"fmt"
	"slices"
	"strings"

	"github.com/apache/arrow/go/v15/arrow"
	"github.com/zeebo/xxh3"

	"rankwise/core/exchange"
	"rankwise/core/group"
)

// A Report is what some ranks say of their data, such as its schema.
type Report struct {
	Text string `json:"text"`
	Rank int    `json:"rank"` // the lowest that said it
}

// Survey gives every rank the distinct texts of all ranks, in rank order. Collective.
// When all say the same, as they mostly do, it takes one agreement.
func Survey(g *group.Group, call group.Call, local error, text string) ([]Report, error) {
	digest := xxh3.HashString128(text).Bytes()
	digests, err := g.Share(call, local, digest[:])
	if err != nil {
		return nil, err
	}
	if !slices.ContainsFunc(digests, func(other []byte) bool { return !bytes.Equal(other, digest[:]) }) {
		return []Report{{Text: text}}, nil
	}
	return exchange.MergeValue(g, call, nil, []Report{{text, g.Rank()}}, func(lower, higher []Report) ([]Report, error) {
		for _, report := range higher {
			if !slices.ContainsFunc(lower, func(known Report) bool { return known.Text == report.Text }) {
				lower = append(lower, report)
			}
		}
		return lower, nil
	})
}

// Describe spells all of a schema that gives its values their meaning, for ranks to compare.
func Describe(schema *arrow.Schema) string {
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

// callOn names a call whose ranks must all have the schema.
func callOn(name string, schema *arrow.Schema, args ...group.Arg) group.Call {
	return group.Call{Name: name, Args: append(args, group.Text("data with the columns", Describe(schema)))}
}
