package read

import (
	"bytes"
	"math"

	"rankwise/core/fault"
	"rankwise/core/table/column"
	"rankwise/core/table/scan"
	"rankwise/core/table/source"
)

// nowhere is a position that is not known.
const nowhere = -1

// guessBytes is how much text a guess at a piece's first record goes by.
const guessBytes = 16 << 10

// outcome is what other ranks need to know of a piece. Positions are those of its cursor.
// It travels as its bytes.
type outcome struct {
	File      int
	First     bool  // it starts its file, so Start is no guess
	Start     int64 // of its first record, or nowhere if it saw none begin
	End       int64 // the start of the first record after its own, or nowhere if it stopped early
	Length    int64 // of its text, or source.Unknown
	Limit     int64 // the most rows that it may take
	Rows      int64 // before any failure
	EmptyRows scan.EmptyRows
	Failed    bool
}

// piece is a range of one file that one goroutine reads. It owns the records that start in it.
type piece struct {
	outcome
	source  source.Range
	reached int64 // in the file
	number  int   // among all ranks' pieces
	batches []*batch
	failure *failure

	// What is kept of the batches whose rows were dropped, which are the last: by column, their
	// evidence and the levels of factors.
	dropped []column.Evidence
	levels  map[int]*column.LevelSet

	// cursor reads batches again, for whichever worker has the piece.
	cursor *source.Cursor
	worker int
}

// failure is why a piece stopped. It counts only once the piece's start is proved.
type failure struct {
	err error // complete as it is; or else
	// problem lies at a position whose line is still to be counted.
	problem  string
	position int64
	inValue  bool // and not in the shape of a record
}

func (j *job) newPiece(file int, from, to int64) *piece {
	p := &piece{source: source.Range{File: j.layout.Files[file], From: from, To: to}}
	p.outcome = outcome{File: file, First: from == 0, Start: nowhere, Limit: math.MaxInt64}
	if j.NRows >= 0 {
		p.Limit = j.NRows
	}
	return p
}

func (p *piece) discard() {
	for _, b := range p.batches {
		b.free()
	}
	for _, levels := range p.levels {
		levels.Free()
	}
	p.batches, p.failure, p.dropped, p.levels = nil, nil, nil, nil
	p.Rows, p.EmptyRows, p.Failed = 0, scan.EmptyRows{}, false
}

// readPiece converts some columns of a piece, from its Start or else from a guess. What is wrong
// with the file is kept as the piece's failure; only what must stop the whole read is returned.
func (j *job) readPiece(worker int, p *piece, columns []columnPlan) error {
	p.discard()
	p.End, p.Length, p.reached = nowhere, source.Unknown, p.source.Size
	cursor, err := j.open(worker, p.source)
	if err == nil {
		defer j.close(cursor)
		if err = j.findStart(p, cursor); err == nil && p.Start != nowhere {
			err = j.readBatches(worker, p, cursor, columns)
		}
		p.Length, p.reached = cursor.Length, cursor.Reached()
	}
	if fault.Is(err, fault.Parse) || fault.Is(err, fault.OS) {
		p.failure, err = &failure{err: err}, nil
	}
	p.Failed = p.failure != nil
	return naming(p.source.Path, err)
}

// findStart moves the cursor to the piece's first record.
func (j *job) findStart(p *piece, cursor *source.Cursor) error {
	switch {
	case p.First:
		r := newRecordReader(j.layout.shapeOf(p.File).settings, p.source.Path, cursor)
		if err := r.skipTop(); err != nil {
			return err
		}
		if j.Header {
			found, err := r.next()
			if found && j.layout.Model != nil {
				err = j.layout.Model.check(r)
			}
			if err != nil {
				return err
			}
			r.pass()
		}
	case p.Start != nowhere:
		return cursor.SkipTo(p.Start)
	default:
		if found, err := j.guessStart(j.layout.shapeOf(p.File), cursor); !found {
			return err
		}
	}
	p.Start = cursor.Position
	return nil
}

// guessStart moves to what looks like the first record, if any line ends in the cursor's range.
func (j *job) guessStart(sh *shape, cursor *source.Cursor) (found bool, err error) {
	for {
		text := cursor.Text()
		at := bytes.IndexAny(text, "\r\n")
		if at < 0 {
			at = len(text)
		}
		if cursor.Advance(at); cursor.Length != source.Unknown && cursor.Position >= cursor.Length {
			return false, nil
		}
		if next, ended := scan.NextLine(cursor.Text(), 0, cursor.Last); ended {
			cursor.Advance(next)
			break
		}
		if err := cursor.Next(j.blockSize(sh)); err != nil {
			return false, err
		}
	}
	if err := cursor.Fill(j.blockSize(sh)); err != nil {
		return false, err
	}
	text := cursor.Text()
	size := min(len(text), max(guessBytes, 64*sh.Width))
	cursor.Advance(scan.GuessStart(sh.dialect, sh.Width+sh.Trailing, text[:size]))
	return true, nil
}

func (j *job) readBatches(worker int, p *piece, cursor *source.Cursor, columns []columnPlan) error {
	mostText := j.sizes.batch
	if j.keepRows < math.MaxInt64 {
		mostText = min(mostText, j.sizes.passing)
	}
	for p.Rows < p.Limit && p.failure == nil {
		if cursor.PastRange() || cursor.Last && len(cursor.Text()) == 0 {
			p.End = max(cursor.Position, cursor.Length+1)
			break
		}
		b := newBatch(columns, cursor.Position)
		p.batches = append(p.batches, b)
		var err error
		p.failure, err = j.worker(worker).fill(b, p, cursor, p.Limit-p.Rows, mostText)
		b.text = cursor.Position - b.start
		p.Rows += b.rows
		p.EmptyRows.Add(b.emptyRows)
		if err != nil {
			return err
		}
		if b.rows == 0 {
			b.free()
			p.batches = p.batches[:len(p.batches)-1]
		} else if len(columns) > 0 && (p.dropped != nil || j.kept.Add(b.rows)-b.rows >= j.keepRows) {
			if err := p.drop(b); err != nil {
				return err
			}
		}
	}
	return nil
}

// drop frees a batch's values. It can still be read again.
func (p *piece) drop(b *batch) error {
	defer b.free()
	if p.dropped == nil {
		p.dropped, p.levels = make([]column.Evidence, len(b.columns)), map[int]*column.LevelSet{}
	}
	for i := range b.columns {
		p.dropped[i].Then(&b.columns[i].Evidence)
		if levels := b.columns[i].Levels(); levels != nil {
			if p.levels[i] == nil {
				p.levels[i] = &column.LevelSet{}
			}
			if err := p.levels[i].AddCopy(levels); err != nil {
				return err
			}
		}
	}
	return nil
}
