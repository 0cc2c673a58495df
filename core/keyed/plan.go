package keyed

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"

	"github.com/apache/arrow/go/v15/arrow"

	"rankwise/core/exchange"
	"rankwise/core/fault"
	"rankwise/core/group"
	"rankwise/core/operator"
)

// A plan is what all ranks work out alike before any row moves.
type plan struct {
	Options
	g       *group.Group
	schema  *arrow.Schema
	wideKey bool // some rank's string keys have 64-bit offsets
	layout  layout
	form    form

	// lanes holds a lane for each value column, then the presence lanes, then the guards' lanes.
	lanes    []lane
	presence map[int]int // by column, its lane
	guards   []guard
}

// A survey is what the plan needs to know of one rank's rows. The lists are by value column.
type survey struct {
	Rows     int
	WideKey  bool
	HasNulls []bool
	Bounds   []float64 // of the integer sums
}

func newPlan(g *group.Group, parts []Part, options Options) (*plan, error) {
	p := &plan{Options: options, g: g, presence: map[int]int{}}
	if err := p.check(parts); err != nil {
		return nil, p.agree(err)
	}
	surveys, err := group.ShareValue(g, p.call(), nil, p.survey(parts))
	if err != nil {
		return nil, err
	}
	all := survey{HasNulls: make([]bool, len(p.Ops)), Bounds: make([]float64, len(p.Ops))}
	for _, s := range surveys {
		all.Rows, p.wideKey = all.Rows+s.Rows, p.wideKey || s.WideKey
		for i := range p.Ops {
			all.HasNulls[i], all.Bounds[i] = all.HasNulls[i] || s.HasNulls[i], all.Bounds[i]+s.Bounds[i]
		}
	}
	for i, op := range p.Ops {
		column := i + 1
		if all.HasNulls[i] {
			p.presence[column] = len(p.lanes)
			p.lanes = append(p.lanes, presenceLane(column))
		}
		if f := familyOf(p.schema.Field(column).Type); f != floating && (op == operator.Prod || all.Bounds[i] >= safeSum) {
			p.guards = append(p.guards, newGuard(column, f, op))
		}
	}
	for _, guard := range p.guards {
		p.lanes = append(p.lanes, guard.lane)
	}
	p.layout = newLayout(g.Size(), all.Rows)
	p.form = form{tags: true, text: isText(p.schema.Field(0).Type), lanes: len(p.lanes)}
	return p, nil
}

// check looks at this rank's arguments, and makes the value lanes.
func (p *plan) check(parts []Part) error {
	if len(parts) == 0 || int(parts[0].Batch.NumCols()) != len(p.Ops)+1 {
		return fault.New(fault.Value, "a keyed reduction needs a batch with a key column and a column for each operator")
	}
	p.schema = parts[0].Batch.Schema()
	for _, part := range parts {
		if typesOf(part.Batch.Schema()) != typesOf(p.schema) {
			return fault.New(fault.Value, "the batches of a keyed reduction must have the same column types")
		}
		if part.Owner != AnyOwner && (part.Owner < 0 || part.Owner >= p.g.Size()) {
			return fault.New(fault.Value, "the owner %d of a batch is not a rank", part.Owner)
		}
	}
	if key := p.schema.Field(0); !isText(key.Type) && !arrow.IsInteger(key.Type.ID()) {
		return fault.New(fault.Type, "the key column %q is %s; keys must be strings or integers", key.Name, key.Type)
	}
	for i, op := range p.Ops {
		field := p.schema.Field(i + 1)
		values, ok := valueLane(i+1, familyOf(field.Type), op)
		if !ok {
			return fault.New(fault.Type, "op=%q is not defined for column %q, which is %s; cast or drop the column, or give op as a dict by column", op, field.Name, field.Type)
		}
		p.lanes = append(p.lanes, values)
	}
	return p.Target.Check(p.g)
}

func (p *plan) survey(parts []Part) survey {
	s := survey{HasNulls: make([]bool, len(p.Ops)), Bounds: make([]float64, len(p.Ops))}
	for _, part := range parts {
		keyID := part.Batch.Column(0).DataType().ID()
		s.WideKey = s.WideKey || keyID != arrow.STRING && keyID != arrow.BINARY
		s.Rows += int(part.Batch.NumRows())
		// Arrow counts a column's nulls when first asked, which must not be by two threads at once.
		part.Batch.Column(0).NullN()
		for i, op := range p.Ops {
			column := part.Batch.Column(i + 1)
			s.HasNulls[i] = column.NullN() > 0 || s.HasNulls[i]
			if op == operator.Sum && familyOf(column.DataType()) != floating {
				s.Bounds[i] += sumBound(column)
			}
		}
	}
	return s
}

// typesOf lists the column types. The three layouts of strings count as one.
func typesOf(schema *arrow.Schema) string {
	names := make([]string, schema.NumFields())
	for i := range names {
		t := schema.Field(i).Type
		if isText(t) {
			t, _ = textTypes(t)
		}
		names[i] = t.String()
	}
	return strings.Join(names, ", ")
}

func (p *plan) call() group.Call {
	return group.Call{Name: p.Target.Reduction(), Args: []group.Arg{
		group.Text("operand", "keyed columns"), group.Any("op", p.Ops), group.Text("column types", typesOf(p.schema)),
		group.Int("root", int(p.Target)), exchange.CompressArg(p.Compress),
	}}
}

// agree spreads the first of the errors that is not nil.
func (p *plan) agree(errs ...error) error {
	return p.g.Agree(group.Call{Name: p.Target.Reduction()}, cmp.Or(errs...))
}

// checkOverflow looks at rows that are fully merged.
func (p *plan) checkOverflow(r run) error {
	if r.size().rows == 0 {
		return nil
	}
	for i, guard := range p.guards {
		column, coarse := guard.lane.column, r.lanes[len(p.lanes)-len(p.guards)+i]
		for row, total := range r.lanes[column-1][:r.size().rows] {
			if !guard.fits(total, coarse[row]) {
				return fault.New(fault.Overflow, "the %s of %q for key %s does not fit in 64 bits; convert the values to floats",
					p.Ops[column-1], p.schema.Field(column).Name, p.spellKey(r, row))
			}
		}
	}
	return nil
}

func (p *plan) spellKey(r run, row int) string {
	for owner := 1; owner*p.layout.perOwner < len(r.bounds); owner++ {
		if end := owner * p.layout.perOwner; r.bounds[end-1].rows <= row && row < r.bounds[end].rows {
			return "null"
		}
	}
	switch {
	case p.form.text:
		start := 0
		for _, length := range r.lengths[:row] {
			start += int(length)
		}
		return fmt.Sprintf("%.80q", r.text[start:][:r.lengths[row]])
	case familyOf(p.schema.Field(0).Type) == unsigned:
		return strconv.FormatUint(r.tags[row], 10)
	}
	return strconv.FormatInt(int64(r.tags[row]), 10)
}

// dropWorkingColumns stops hashes and guards from travelling, once all merging is done.
func (p *plan) dropWorkingColumns() {
	p.form.tags, p.form.lanes = !p.form.text, len(p.lanes)-len(p.guards)
}
