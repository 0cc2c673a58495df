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
	// Stale means that the column has widened to a kind that its earlier values cannot be turned
	// into without their text. It goes on gathering evidence and faults, but must be read again.
	Stale bool

	declared bool
	rows     int
	nulls    int
	values   buffer // for strings, the offsets
	valid    buffer // absent until there is a null
	text     buffer
	levels   *Levels

	sawWhitespace   bool // as a value, which a string would have kept
	sawNegativeZero bool // as an integer, which lost its sign
	padded          bool // some number has whitespace around it
	exponents       bool // many floats are written with one
	boolSpelling    int  // an index of boolWords
}

// NewBuilder returns a builder of the declared kind, or with Unknown one that infers it.
func NewBuilder(declared Kind) Builder {
	return Builder{Evidence: Evidence{Kind: declared}, declared: declared != Unknown}
}

// Append adds one block's values, which are spans of the converter's text. It returns Fits, or the
// index of the first value that is not valid text or does not fit a declared kind.
func (b *Builder) Append(c *Converter, spans []scan.Span) (misfit int, err error) {
	for {
		if b.Stale && b.Kind == String {
			return c.firstBadText(spans), nil
		}
		if err := b.reserve(b.rows+len(spans), c.Growth); err != nil {
			return Fits, err
		}
		c.prepare(len(spans))
		switch misfit, err = b.convert(c, spans); {
		case err != nil:
			return Fits, err
		case misfit == Fits:
			return Fits, b.commit(c, len(spans))
		case b.declared || b.Kind == String:
			return misfit, nil
		}
		if err := b.Widen(join(b.Kind, kindOf(spans[misfit].In(c.Text), c.format))); err != nil {
			return Fits, err
		}
	}
}

func (b *Builder) reserve(rows int, growth float64) error {
	if b.Kind == Unknown {
		return nil
	}
	return b.values.reserve(b.Kind.valueBytes(rows), growth)
}

// commit counts the rows that convert has written, with the nulls that it left in the converter.
func (b *Builder) commit(c *Converter, rows int) error {
	nulls := countBits(c.nulls)
	if b.nulls+nulls > 0 {
		if err := b.valid.reserve(Bool.valueBytes(b.rows+rows), c.Growth); err != nil {
			return err
		}
		valid := mem.As[uint64](b.valid.bytes())
		if b.nulls == 0 {
			fillWords(valid[:value.Words(b.rows)], allSet)
		}
		appendBits(valid, b.rows, c.nulls, rows, allSet)
	}
	b.rows, b.nulls = b.rows+rows, b.nulls+nulls
	return nil
}

// Widen turns the rows so far into a wider kind, or marks the column Stale.
func (b *Builder) Widen(to Kind) error {
	from := b.Kind
	if b.Kind = to; from == to {
		return nil
	}
	if b.rows > 0 && to == String && (from != Unknown || b.sawWhitespace) {
		b.Stale = true
		b.Free()
		return nil
	}
	if b.rows == 0 {
		b.values.free() // so that it is sized afresh
		b.sawNegativeZero = false
		return nil
	}
	if err := b.reserve(b.rows, 1); err != nil {
		return err
	}
	b.Stale = b.Stale || to == Float64 && b.sawNegativeZero
	switch values := b.values.bytes(); {
	case from == Unknown:
		clear(values[:to.valueBytes(b.rows)])
		return b.settleBlanks()
	case to == Int64:
		widenInPlace[int32, int64](values, b.rows)
	case from == Int32:
		widenInPlace[int32, float64](values, b.rows)
	default:
		widenInPlace[int64, float64](values, b.rows)
	}
	return nil
}

// settleBlanks decides the empty values that were met while the kind was Unknown. They were kept
// as empty strings, and are null in every other kind.
func (b *Builder) settleBlanks() error {
	if b.Kind == String {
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

// widenInPlace works from the back, where a wider value overwrites only those already done.
func widenInPlace[From int32 | int64, To int64 | float64](values []byte, rows int) {
	from, to := mem.As[From](values)[:rows], mem.As[To](values)[:rows]
	for i := rows - 1; i >= 0; i-- {
		to[i] = To(from[i])
	}
}

// Finish hands the column over to Arrow. It must be neither Unknown nor Stale.
func (b *Builder) Finish() (arrow.Array, error) {
	defer b.Free()
	if b.Kind == String {
		if err := b.text.reserve(0, 1); err != nil {
			return nil, err
		}
	}
	buffers := []*memory.Buffer{nil, b.values.handOver(b.Kind.valueBytes(b.rows))}
	if b.nulls > 0 {
		buffers[0] = b.valid.handOver(Bool.valueBytes(b.rows))
	}
	if b.Kind == String {
		buffers = append(buffers, b.text.handOver(int(mem.As[int32](buffers[1].Bytes())[b.rows])))
	}
	return newArray(b.Kind.DataType(), b.rows, buffers, b.nulls), nil
}

// Empty returns a column with no rows.
func Empty(kind Kind) (arrow.Array, error) {
	b := NewBuilder(kind)
	if err := b.reserve(0, 1); err != nil {
		return nil, err
	}
	clear(b.values.bytes())
	return b.Finish()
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
	b.levels.Free()
}
