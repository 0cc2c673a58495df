package column

import (
	"github.com/apache/arrow/go/v15/arrow"
	"github.com/apache/arrow/go/v15/arrow/array"
	"github.com/apache/arrow/go/v15/arrow/memory"

	"rankwise/core/mem"
	"rankwise/core/table/scan"
	"rankwise/core/table/value"
)

// Fits is what Append returns when every value does.
const Fits = -1

// Builder collects one column of one batch.
type Builder struct {
	Evidence
	rules  *Rules
	rows   int
	nulls  int
	values buffer // for strings, the offsets
	valid  buffer // absent until there is a null
	text   buffer
	levels *levels

	// Stale means that the values so far cannot be given their final form without their text. The
	// builder goes on gathering evidence and faults, but the column must be read again.
	Stale bool

	kind            Kind
	order           value.Order // in which dates have been read
	lostText        bool        // a value was taken as missing that a string would have kept
	sawNegativeZero bool        // as an integer, which lost its sign
	padded          bool        // some number has whitespace around it
	exponents       bool        // many floats are written with one
	boolSpelling    uint8       // an index of boolWords
}

// NewBuilder returns an empty builder.
func NewBuilder(rules *Rules) Builder {
	b := Builder{rules: rules, kind: rules.Kind, order: rules.Order}
	if !rules.Settled {
		b.order = value.DayFirst
	}
	return b
}

// Append adds one block's values, which are spans of the converter's text. It returns Fits, or the
// index of the first value that is not valid text or does not fit a type that is not inferred.
func (b *Builder) Append(c *Converter, spans []scan.Span) (misfit int, err error) {
	if !b.rules.Settled {
		b.observeFields(c, spans)
	}
	for {
		if b.Stale && b.kind == String {
			b.observeConverted(c, spans)
			return c.firstBadText(spans), nil
		}
		if err := b.begin(c, len(spans)); err != nil {
			return Fits, err
		}
		switch misfit, err = b.convert(c, spans); {
		case err != nil:
			return Fits, err
		case misfit == Fits:
			if !b.rules.Settled {
				b.observeConverted(c, spans)
			}
			return Fits, b.commit(c, len(spans))
		case !b.rules.infers() || b.kind == String:
			return misfit, nil
		}
		if b.observe(c, spans[misfit]); b.facts.kind() == b.kind {
			panic("column: a value fits the kind that refused it")
		}
		if err := b.widen(b.facts.kind()); err != nil {
			return Fits, err
		}
	}
}

// AppendNulls adds rows of a file that lacks the column.
func (b *Builder) AppendNulls(c *Converter, rows int) error {
	if b.Stale && b.kind == String {
		return nil
	}
	if err := b.begin(c, rows); err != nil {
		return err
	}
	fillBits(c.nulls, rows)
	switch values := b.values.bytes(); b.kind {
	case Null:
	case Bool:
		appendBits(mem.As[uint64](values), b.rows, c.nulls, rows, allSet)
	case String, LargeString:
		offsets := b.offsets(rows)
		for i := range offsets {
			offsets[i] = offsets[0]
		}
	default:
		clear(values[b.kind.valueBytes(b.rows):b.kind.valueBytes(b.rows+rows)])
	}
	return b.commit(c, rows)
}

// begin makes room for more rows, none of which is null yet.
func (b *Builder) begin(c *Converter, rows int) error {
	if c.prepare(rows); b.kind == Null {
		return nil
	}
	return c.reserve(&b.values, b.kind.valueBytes(b.rows+rows))
}

func (b *Builder) reserve(rows int, growth float64) error {
	if b.kind == Null {
		return nil
	}
	return b.values.reserve(b.kind.valueBytes(rows), growth)
}

// commit counts the rows that have been written, with the nulls that are in the converter.
func (b *Builder) commit(c *Converter, rows int) error {
	return b.extend(rows, countBits(c.nulls), c.nulls, allSet, c.Growth)
}

// extend counts more rows, which are valid where a bitmap XORed with flip is set.
func (b *Builder) extend(rows, nulls int, bitmap []uint64, flip uint64, growth float64) error {
	if b.nulls+nulls > 0 {
		if err := b.valid.reserve(Bool.valueBytes(b.rows+rows), growth); err != nil {
			return err
		}
		valid := mem.As[uint64](b.valid.bytes())
		if b.nulls == 0 {
			fillWords(valid[:value.Words(b.rows)], allSet)
		}
		appendBits(valid, b.rows, bitmap, rows, flip)
	}
	b.rows, b.nulls = b.rows+rows, b.nulls+nulls
	return nil
}

// Conform gives the rows the form that a column's settled rules call for, or marks them Stale.
func (b *Builder) Conform(rules *Rules) error {
	b.rules = rules
	if b.kind.isText() || b.kind == Null && rules.Kind.isText() {
		b.Stale = b.Stale || rules.naIsText && b.facts.has(sawBareNA)
	}
	b.Stale = b.Stale || b.facts.has(sawOrdered) && b.order != rules.Order
	return b.widen(rules.Kind)
}

// widen turns the rows so far into another kind, or drops them and marks the column Stale.
func (b *Builder) widen(to Kind) error {
	from := b.kind
	switch b.kind = to; {
	case from == to:
	case b.rows == 0:
		b.values.free() // so that it is sized afresh
		b.sawNegativeZero = false
	case from == Null && !(to == String && b.lostText):
		if err := b.reserve(b.rows, 1); err != nil {
			return err
		}
		clear(b.values.bytes()[:to.valueBytes(b.rows)])
		return b.settleBlanks()
	case from == Int64 && to == Float64 && !b.sawNegativeZero:
		integers, floats := mem.As[int64](b.values.bytes())[:b.rows], mem.As[float64](b.values.bytes())
		for i, n := range integers {
			floats[i] = float64(n)
		}
	default:
		b.Free()
		b.Stale, b.rows, b.nulls = true, 0, 0
	}
	return nil
}

// settleBlanks decides the empty values that were met while the kind was Null. Under na_strings
// they were kept as empty strings, and are null in every other kind.
func (b *Builder) settleBlanks() error {
	if b.kind == String {
		return nil
	}
	size := Bool.valueBytes(b.rows)
	if err := b.valid.reserve(size, 1); err != nil {
		return err
	}
	clear(b.valid.bytes()[:size])
	b.nulls = b.rows
	return nil
}

// Absorb moves the rows of another builder to the end of this one. Both must conform to the same
// rules, and be small enough for their text to keep within its offsets.
func (b *Builder) Absorb(next *Builder) error {
	defer next.Free()
	const growth = 2
	if err := b.reserve(b.rows+next.rows, growth); err != nil {
		return err
	}
	switch from := next.values.bytes(); b.kind {
	case Null:
	case Bool:
		appendBits(mem.As[uint64](b.values.bytes()), b.rows, mem.As[uint64](from), next.rows, 0)
	case String, LargeString:
		offsets := b.offsets(next.rows)
		for i, end := range mem.As[int32](from)[1 : next.rows+1] {
			offsets[i+1] = offsets[0] + end
		}
		if err := b.text.reserve(int(offsets[next.rows]), growth); err != nil {
			return err
		}
		copy(b.text.bytes()[offsets[0]:offsets[next.rows]], next.text.bytes())
	default:
		copy(b.values.bytes()[b.kind.valueBytes(b.rows):], from[:b.kind.valueBytes(next.rows)])
	}
	if next.nulls == 0 {
		return b.extend(next.rows, 0, make([]uint64, value.Words(next.rows)), allSet, growth)
	}
	return b.extend(next.rows, next.nulls, mem.As[uint64](next.valid.bytes()), 0, growth)
}

// Finish hands the column over to Arrow. Its rules must be settled, and it must not be Stale.
func (b *Builder) Finish() (arrow.Array, error) {
	defer b.Free()
	if b.kind == Null {
		return array.NewNull(b.rows), nil
	}
	if err := b.reserve(b.rows, 1); err != nil {
		return nil, err
	}
	used, textUsed := b.kind.valueBytes(b.rows), -1
	if b.kind == String || b.kind == LargeString {
		textUsed = int(b.offsets(0)[0])
		if err := b.text.reserve(0, 1); err != nil {
			return nil, err
		}
	}
	if b.kind == LargeString {
		used *= 2
		if err := b.values.reserve(used, 1); err != nil {
			return nil, err
		}
		narrow, wide := mem.As[int32](b.values.bytes()), mem.As[int64](b.values.bytes())
		for i := b.rows; i >= 0; i-- { // from the back, where a wider offset overwrites only those already done
			wide[i] = int64(narrow[i])
		}
	}
	buffers := []*memory.Buffer{nil, b.values.handOver(used)}
	if b.nulls > 0 {
		buffers[0] = b.valid.handOver(Bool.valueBytes(b.rows))
	}
	if textUsed >= 0 {
		buffers = append(buffers, b.text.handOver(textUsed))
	}
	return newArray(b.rules.DataType(), b.rows, buffers, b.nulls), nil
}

// newArray takes the buffers over.
func newArray(dataType arrow.DataType, rows int, buffers []*memory.Buffer, nulls int) arrow.Array {
	data := array.NewData(dataType, rows, buffers, nil, nulls, 0)
	defer data.Release()
	for _, buffer := range buffers {
		if buffer != nil {
			buffer.Release()
		}
	}
	return array.MakeFromData(data)
}

// Free gives up the builder's memory.
func (b *Builder) Free() {
	b.values.free()
	b.valid.free()
	b.text.free()
	b.levels.free()
	b.levels = nil
}
