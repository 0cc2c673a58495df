package keyed

import (
	"cmp"
	"slices"
	"strings"

	"github.com/apache/arrow/go/v15/arrow"

	"rankwise/core/columns"
	"rankwise/core/exchange"
	"rankwise/core/fault"
	"rankwise/core/group"
	"rankwise/core/rows"
)

const (
	blockRows = rows.BlockRows
	// A bucket of this many rows, its hash table and its groups fit in the second-level cache.
	bucketRows = 8 << 10
	// With more buckets than this, the cache lines being filled while partitioning no longer do.
	maxBuckets = 2 << 10
)

// A plan is what all ranks work out alike before any row moves.
type plan struct {
	Options
	g          *group.Group
	globalRows int
	perOwner   int // consecutive buckets

	keyLayout
	states   []state // whose words follow the key's
	words    int     // in a row
	outputs  []output
	stateIDs map[stateID]int

	input, runSchema, result *arrow.Schema
}

// facts is what the plan needs to know of a column, over all ranks.
type facts struct {
	hasNulls bool
	isWide   bool // some text has other than 32-bit offsets
	// size is the longest text of a key in bytes, or the bits that the magnitudes of values need.
	size int
}

func newPlan(g *group.Group, parts []Part, options Options) (*plan, error) {
	p := &plan{Options: options, g: g, stateIDs: map[stateID]int{}}
	p.Workers = max(p.Workers, 1)
	if err := p.check(parts); err != nil {
		return nil, g.Agree(p.step(), err)
	}
	known, err := p.survey(parts)
	if err != nil {
		return nil, err
	}
	p.perOwner = max(min(p.globalRows/bucketRows, maxBuckets)/g.Size(), 1)
	p.keyLayout = newKeyLayout(p.input.Fields()[:p.Keys], known)
	p.words = p.keyWords

	var fields []arrow.Field
	for _, key := range p.keys {
		fields = append(fields, key.field)
	}
	for _, measure := range p.Measures {
		out := p.newOutput(measure, known)
		p.outputs, fields = append(p.outputs, out), append(fields, arrow.Field{Name: measure.Name, Type: out.kind, Nullable: true})
	}
	p.result, p.runSchema = arrow.NewSchema(fields, nil), runSchema(p.words, p.hasText())
	return p, nil
}

func (p *plan) buckets() int {
	if p.isSmall() {
		return 1
	}
	return p.perOwner * p.g.Size()
}

func (p *plan) step() group.Call { return group.Call{Name: p.Call} }

// check looks at this rank's arguments.
func (p *plan) check(parts []Part) error {
	if len(parts) == 0 || p.Keys < 0 || int(parts[0].Batch.NumCols()) < p.Keys {
		return fault.New(fault.Value, "a keyed reduction needs a batch with the key columns")
	}
	p.input = parts[0].Batch.Schema()
	for _, part := range parts {
		if schema := part.Batch.Schema(); !schema.Equal(p.input) && typesOf(schema) != typesOf(p.input) {
			return fault.New(fault.Value, "the batches of a keyed reduction must have the same column types")
		}
		if part.Owner != AnyOwner && (part.Owner < 0 || part.Owner >= p.g.Size() || p.Target != exchange.ToOwners) {
			return fault.New(fault.Value, "the owner %d of a batch must be a rank, and goes with scatter", part.Owner)
		}
	}
	for _, key := range p.input.Fields()[:p.Keys] {
		if columns.FamilyOf(key.Type) == columns.Other {
			return cmp.Or(rows.CheckKey(key), error(fault.New(fault.Type, "the key column %q is %s; cast it to the type of its values", key.Name, key.Type)))
		}
	}
	for _, measure := range p.Measures {
		if err := checkMeasure(measure, p.input); err != nil {
			return err
		}
	}
	return p.Target.Check(p.g)
}

// survey learns the number of rows, and the facts of each column.
func (p *plan) survey(parts []Part) ([]facts, error) {
	const perColumn = 3
	numbers := make([]int, 1+perColumn*p.input.NumFields())
	for _, part := range parts {
		numbers[0] += int(part.Batch.NumRows())
		for i, column := range part.Batch.Columns() {
			mine, id := numbers[1+perColumn*i:], column.DataType().ID()
			// Arrow counts a column's nulls when first asked, which must not be by two threads at once.
			mine[0] = max(mine[0], column.NullN())
			if id != arrow.STRING && id != arrow.BINARY {
				mine[1] = 1
			}
			if i < p.Keys && columns.FamilyOf(column.DataType()) == columns.Text {
				mine[2] = max(mine[2], longestText(column.Data()))
			} else if slices.ContainsFunc(p.Measures, func(m Measure) bool { return m.Column == i && needsMagnitude(m.Op, column.DataType()) }) {
				mine[2] = max(mine[2], magnitudeBits(column.Data()))
			}
		}
	}
	ops := slices.Repeat([]func(a, b int) int{exchange.Max}, len(numbers))
	ops[0] = exchange.Sum
	numbers, err := exchange.ReduceInts(p.g, p.call(), nil, numbers, ops...)
	if err != nil {
		return nil, err
	}
	p.globalRows = numbers[0]
	var known []facts
	for of := range slices.Chunk(numbers[1:], perColumn) {
		// With no key and no rows, the one row of the result has no values.
		known = append(known, facts{hasNulls: of[0] > 0 || p.globalRows == 0, isWide: of[1] > 0, size: of[2]})
	}
	return known, nil
}

// typesOf lists the column types. The three layouts of strings count as one.
func typesOf(schema *arrow.Schema) string {
	names := make([]string, schema.NumFields())
	for i, field := range schema.Fields() {
		if columns.FamilyOf(field.Type) == columns.Text {
			field.Type = textType(field.Type, false)
		}
		names[i] = field.Type.String()
	}
	return strings.Join(names, ", ")
}

func (p *plan) call() group.Call {
	ops, sources := make([]string, len(p.Measures)), make([]int, len(p.Measures))
	for i, measure := range p.Measures {
		ops[i], sources[i] = measure.Op, measure.Column
	}
	return group.Call{Name: p.Call, Args: []group.Arg{
		group.Text("operand", "keyed columns"), group.Any("op", ops), group.Text("column types", typesOf(p.input)),
		group.Int("key columns", p.Keys), group.Ints("value columns", sources...),
		group.Int("root", int(p.Target)), exchange.CompressArg(p.Compress),
	}}
}
