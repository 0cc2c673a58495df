package read

import (
	"bytes"
	"math"
	"slices"

	"rankwise/core/table/column"
	"rankwise/core/table/scan"
	"rankwise/core/table/source"
)

// batch is consecutive rows of a piece, on their way to being one Arrow record batch.
type batch struct {
	start     int64 // the position of its first record
	text      int64 // its length
	rows      int64
	firstRow  int64 // in the table, once the piece is proved
	emptyRows scan.EmptyRows
	columns   []column.Builder // nil once they are freed
	reading   []int            // the columns to fill, unless that is all
}

func newBatch(plans []columnPlan, start int64) *batch {
	b := &batch{start: start, columns: make([]column.Builder, len(plans))}
	for i, plan := range plans {
		b.columns[i] = column.NewBuilder(plan.Rules)
	}
	return b
}

func (b *batch) free() {
	for i := range b.columns {
		b.columns[i].Free()
	}
	b.columns = nil
}

// filling yields the indices of the columns to fill.
func (b *batch) filling(yield func(int) bool) {
	for i := 0; b.reading == nil && i < len(b.columns) && yield(i); i++ {
	}
	slices.Values(b.reading)(yield)
}

// conform gives the columns their settled rules. It empties those that must be read again, and returns them.
func (b *batch) conform(plans []columnPlan) (stale []int, err error) {
	dropped := b.columns == nil
	if dropped {
		b.columns = make([]column.Builder, len(plans))
	}
	for i, plan := range plans {
		if !dropped {
			if err := b.columns[i].Conform(plan.Rules); err != nil {
				return nil, err
			}
		}
		if dropped || b.columns[i].Stale {
			b.columns[i].Free()
			b.columns[i], stale = column.NewBuilder(plan.Rules), append(stale, i)
		}
	}
	return stale, nil
}

// worker is the scratch space of one goroutine.
type worker struct {
	*job
	number    int
	shape     *shape // for which the scanner was made
	scanner   *scan.Scanner
	converter *column.Converter
}

func (j *job) worker(number int) *worker {
	if j.workers[number] == nil {
		j.workers[number] = &worker{job: j, number: number, converter: column.NewConverter(&j.syntax, j.kernel)}
	}
	return j.workers[number]
}

const widestBlocks = 64

// blockSize grows with a wide table, whose columns would else be visited for a few values each. It
// grows more slowly beyond 3 MiB, as the scanner needs several times the block.
func (j *job) blockSize(sh *shape) int {
	return j.sizes.block * max(min(1+sh.Width/128, 24), min(1+sh.Width/1024, widestBlocks))
}

// fill adds the cursor's records to a batch, until that has the most rows or text or the range ends.
func (w *worker) fill(b *batch, p *piece, cursor *source.Cursor, mostRows, mostText int64) (*failure, error) {
	if sh := w.layout.shapeOf(p.File); sh != w.shape {
		w.shape, w.scanner = sh, scan.NewScanner(sh.dialect, sh.Width, w.kernel)
		w.converter.Scanner = w.scanner
	}
	defer w.converter.EndBatch()
	block := w.blockSize(w.shape)
	for b.rows < mostRows && cursor.Position-b.start < mostText {
		if err := cursor.Fill(block); err != nil {
			return nil, err
		}
		if cursor.PastRange() || cursor.Last && len(cursor.Text()) == 0 {
			break
		}
		in := scan.Input{
			Buffer: cursor.Buffer, From: cursor.From, To: cursor.To, Last: cursor.Last,
			Stop: cursor.From + block, MaxRows: int(min(mostRows-b.rows, math.MaxInt32)),
		}
		if cursor.Length != source.Unknown {
			in.Stop = cursor.From + int(min(cursor.Length+1-cursor.Position, int64(block)))
		}
		next, fault := w.scanner.Scan(in)

		done := float64(cursor.Position - b.start + int64(next-in.From))
		expected := min(float64(cursor.Position-b.start+cursor.Remaining()), float64(mostText)+float64(block))
		w.converter.BatchText = int64(expected)
		if failed, err := w.convert(b, p, cursor, expected/max(done, 1), mostRows); failed != nil || err != nil {
			return failed, err
		}
		if fault != nil {
			line := cursor.Buffer[fault.At:cursor.To]
			if end := bytes.IndexAny(line, "\r\n"); end >= 0 {
				line = line[:end]
			}
			problem := w.syntaxProblem(fault.Status, line, fault.Fields, w.shape.Width, w.layout.Hint)
			return &failure{problem: problem, position: positionOf(cursor, fault.At)}, nil
		}
		if next == in.From {
			if failed, err := w.completeRecord(cursor); failed != nil || err != nil {
				return failed, err
			}
		}
		cursor.Advance(next - in.From)
		if err := w.g.Poll(w.number); err != nil {
			return nil, err
		}
	}
	for i := range b.filling {
		if err := b.columns[i].SortLevels(func() error { return w.g.Poll(w.number) }); err != nil {
			return nil, err
		}
	}
	return nil, nil
}

func positionOf(cursor *source.Cursor, index int) int64 {
	return cursor.Position + int64(index-cursor.From)
}

// completeRecord reads more of a record that the text so far does not hold whole.
func (w *worker) completeRecord(cursor *source.Cursor) (*failure, error) {
	if space := w.sizes.record + 1 - len(cursor.Text()); space > 0 {
		return nil, cursor.Extend(space)
	}
	quote := w.scanner.OpenQuote()
	return &failure{problem: w.longRecordProblem(quote >= 0), position: positionOf(cursor, max(quote, cursor.From))}, nil
}

// convert appends the scanned block to a batch that is expected to grow by some factor yet.
// It fails at the block's earliest bad value.
func (w *worker) convert(b *batch, p *piece, cursor *source.Cursor, growth float64, mostRows int64) (first *failure, err error) {
	const margin = 1.03
	b.emptyRows.Add(w.scanner.EmptyRows)
	rows := w.scanner.Rows()
	if rows == 0 {
		return nil, nil
	}
	w.converter.Text, w.converter.Origin = cursor.Buffer, positionOf(cursor, 0)
	w.converter.Growth = max(margin*min(growth, float64(mostRows)/float64(b.rows+int64(rows))), 1)
	for i := range b.filling {
		plan, builder, misfit := w.plans[i], &b.columns[i], column.Fits
		var spans []scan.Span
		if plan.source == fileName {
			err = builder.AppendRepeated(w.converter, p.source.Path, w.scanner.Rows())
		} else if field := w.shape.field(plan.source); field < 0 {
			err = builder.AppendNulls(w.converter, w.scanner.Rows())
		} else {
			spans = w.scanner.Column(field)
			misfit, err = builder.Append(w.converter, spans)
		}
		if err != nil {
			return nil, err
		}
		if misfit == column.Fits {
			continue
		}
		if position := positionOf(cursor, int(spans[misfit].Start)); first == nil || position < first.position {
			first = &failure{problem: w.valueProblem(plan, spans[misfit].In(cursor.Buffer)), position: position, inValue: true}
			rows = misfit
		}
	}
	b.rows += int64(rows)
	return first, nil
}
