package keyed

import (
	"math"
	"math/bits"

	"github.com/apache/arrow/go/v15/arrow"
	"github.com/apache/arrow/go/v15/arrow/memory"

	"rankwise/core/columns"
	"rankwise/core/fault"
)

// An output makes a measure's column from the merged states.
type output struct {
	kind  arrow.DataType
	main  int // the state that holds the values
	count int // the state that counts them, or -1 if every key has enough
	least uint64
	// compute replaces the first word of each row's main state by its value; nil leaves it.
	compute func(words [][]uint64, counts []uint64)
	// fits tells whether a row's value is the true one; nil if it always is.
	fits func(r *run, row int) bool
}

// A stateID lets measures share a state.
type stateID struct {
	name   string
	column int
}

func checkMeasure(m Measure, schema *arrow.Schema) error {
	if m.Op == "size" {
		return nil
	}
	if m.Column < 0 || m.Column >= schema.NumFields() {
		return fault.New(fault.Index, "there is no column %d among %d", m.Column, schema.NumFields())
	}
	field := schema.Field(m.Column)
	id, family := field.Type.ID(), columns.FamilyOf(field.Type)
	isInteger := arrow.IsInteger(id) || id == arrow.BOOL
	isNumber := isInteger || family == columns.Floating || family == columns.Decimal
	var isDefined bool
	switch m.Op {
	case "count":
		isDefined = id != arrow.NULL && id != arrow.RUN_END_ENCODED && !arrow.IsUnion(id) // these have no validity bitmap
	case "sum":
		isDefined = isNumber || id == arrow.DURATION
	case "prod":
		isDefined = isInteger || family == columns.Floating
	case "max", "min":
		isDefined = isNumber || family == columns.Signed
	case "band", "bor", "bxor":
		isDefined = isInteger
	case "mean":
		isDefined = isNumber || id == arrow.DURATION || id == arrow.TIMESTAMP
	case "var", "std":
		isDefined = isNumber
	default:
		return fault.New(fault.Value, "unknown op %q for column %q", m.Op, field.Name)
	}
	if !isDefined {
		return fault.New(fault.Type, "op=%q is not defined for column %q, which is %s; cast or drop the column, or give it another op", m.Op, field.Name, field.Type)
	}
	return nil
}

// needsMagnitude reports whether the size of the state depends on that of the values.
func needsMagnitude(op string, t arrow.DataType) bool {
	family := columns.FamilyOf(t)
	return (op == "sum" || op == "var" || op == "std") && family != columns.Floating || family == columns.Decimal && (op == "max" || op == "min" || op == "mean")
}

// use returns the number of a state, which it adds to the row if it is new.
func (p *plan) use(name string, column int, s state) int {
	number, known := p.stateIDs[stateID{name, column}]
	if !known {
		number, s.column, s.first = len(p.states), column, p.words
		p.stateIDs[stateID{name, column}], p.states, p.words = number, append(p.states, s), p.words+len(s.identity)
	}
	return number
}

// useCount returns the state that counts a column's values.
func (p *plan) useCount(column int, known []facts) int {
	if column >= 0 && !known[column].hasNulls {
		column = -1
	}
	return p.use("count", column, counting())
}

func (p *plan) newOutput(m Measure, known []facts) output {
	switch m.Op {
	case "size":
		return output{kind: arrow.PrimitiveTypes.Int64, main: p.useCount(-1, known), count: -1}
	case "count":
		return output{kind: arrow.PrimitiveTypes.Int64, main: p.useCount(m.Column, known), count: -1}
	}
	t, size := p.input.Field(m.Column).Type, known[m.Column].size
	family := columns.FamilyOf(t)
	out := output{kind: t, count: -1, least: 1}
	use := func(s state) { out.main = p.use(m.Op, m.Column, s) }
	isMax, sumWords := m.Op == "max", wordsFor(size+bits.Len(uint(p.globalRows)))
	switch op := m.Op; {
	case op == "mean" && (t.ID() == arrow.DURATION || t.ID() == arrow.TIMESTAMP):
		use(exactSum(2))
		out.count, out.compute = p.useCount(m.Column, known), computeMeanTimes
	case op == "mean" && family == columns.Decimal:
		out.main, out.count = p.use("sum", m.Column, exactSum(sumWords)), p.useCount(m.Column, known)
		out.kind = arrow.PrimitiveTypes.Float64
		out.compute = func(words [][]uint64, counts []uint64) { computeMeanDecimals(words, counts, unitOf(t)) }
	case op == "mean":
		out.main, out.count = p.use("float sum", m.Column, floatSum()), p.useCount(m.Column, known)
		out.kind, out.compute = arrow.PrimitiveTypes.Float64, computeMeans
	case op == "var" || op == "std":
		s := floatMoments()
		if family == columns.Decimal || size > exactFloatBits {
			s = wideMoments(wordsFor(size + 1))
		}
		out.kind, out.least = arrow.PrimitiveTypes.Float64, 2
		out.main, out.count = p.use("moments", m.Column, s), p.useCount(m.Column, known)
		out.compute = func(words [][]uint64, _ []uint64) { computeSpreads(words, unitOf(t), op == "std") }
	case op == "sum" && family == columns.Floating:
		out.main = p.use("float sum", m.Column, floatSum())
	case op == "sum":
		use(exactSum(sumWords))
		if out.kind = totalType(t); sumWords > 1 {
			out.fits = func(r *run, row int) bool {
				return fitsIn(out.kind, r.words[p.states[out.main].first:][:sumWords], row)
			}
		}
	case op == "prod" && family == columns.Floating:
		use(floatProduct())
	case op == "prod":
		use(oneWord(1, foldProduct[uint64]))
		out.kind = totalType(t)
		out.fits = p.productFits(out, p.use("estimate", m.Column, floatProduct()))
	case op == "band":
		use(oneWord(math.MaxUint64, foldAnd))
	case op == "bor":
		use(oneWord(0, foldOr))
	case op == "bxor":
		use(oneWord(0, foldXor))
	case family == columns.Decimal:
		use(wideExtreme(wordsFor(size), isMax))
	case family == columns.Floating:
		use(extreme(isMax, math.Inf(-1), math.Inf(1)))
	case family == columns.Signed:
		use(extreme[int64](isMax, math.MinInt64, math.MaxInt64))
	default:
		use(extreme[uint64](isMax, 0, math.MaxUint64))
	}
	if known[m.Column].hasNulls {
		out.count = p.useCount(m.Column, known)
	}
	return out
}

// totalType is the type of an exact sum or product.
func totalType(t arrow.DataType) arrow.DataType {
	switch id := t.ID(); {
	case id == arrow.DECIMAL128:
		return &arrow.Decimal128Type{Precision: 38, Scale: t.(arrow.DecimalType).GetScale()}
	case id == arrow.DECIMAL256:
		return &arrow.Decimal256Type{Precision: 76, Scale: t.(arrow.DecimalType).GetScale()}
	case id == arrow.DURATION:
		return t
	case arrow.IsUnsignedInteger(id):
		return arrow.PrimitiveTypes.Uint64
	}
	return arrow.PrimitiveTypes.Int64
}

// productFits compares an integer product with one in floating point. Wrapping gives the right
// product whenever the true one fits, and otherwise one that is at least 2^64 away. NaN comes only
// from infinity times zero, where the true product is zero.
func (p *plan) productFits(out output, estimate int) func(r *run, row int) bool {
	return func(r *run, row int) bool {
		word := r.words[p.states[out.main].first][row]
		product := float64(int64(word))
		if out.kind.ID() == arrow.UINT64 {
			product = float64(word)
		}
		distance := math.Abs(math.Float64frombits(r.words[p.states[estimate].first][row]) - product)
		return distance < 1<<62 || math.IsNaN(distance)
	}
}

// array makes the output's column for some rows of a merged run.
func (p *plan) array(b *columns.Builder, out output, r *run, from, n int) arrow.ArrayData {
	main := p.states[out.main]
	words := r.columns(main.first, len(main.identity), from, n)
	buffers := []*memory.Buffer{nil, nil}
	var counts []uint64
	if out.count >= 0 {
		counts = r.words[p.states[out.count].first][from:][:n]
		if out.least > 1 || p.states[out.count].column >= 0 {
			buffers[0] = b.Bitmap(n, func(row int) bool { return counts[row] >= out.least })
		}
	}
	switch {
	case out.compute != nil: // on a copy, since measures share states
		values, buffer := columns.Make[uint64](b, n)
		copy(values, words[0])
		words[0], buffers[1] = values, buffer
		out.compute(words, counts)
	case columns.FamilyOf(out.kind) == columns.Decimal:
		buffers[1] = wideBuffer(b, out.kind, words)
	default:
		buffers[1] = b.Narrow(out.kind, words[0])
	}
	return b.Data(out.kind, n, buffers)
}
