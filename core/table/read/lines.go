package read

import (
	"cmp"
	"slices"

	"rankwise/core/exchange"
	"rankwise/core/table/column"
	"rankwise/core/table/source"
)

// Lines are counted only for a message, by the ranks that hold the text before its place.

// located is a place in the files as the user knows it.
type located struct {
	File int
	Line int64
	Text []byte // that stands there, cut short if it is long
}

// raise is an agreement that also takes the first of this rank's pieces that failed, if any did.
// It returns the fault that is earliest in the files.
func (j *job) raise(failed *piece, local error) error {
	type report struct {
		Place     column.Place
		NeedsLine bool
	}
	var mine *report
	if failed != nil {
		mine = &report{column.Place{Piece: int32(failed.number), Position: failed.failure.position}, failed.failure.err == nil}
	}
	first, err := exchange.MergeValue(j.g, j.step("columns"), local, mine, func(lower, higher *report) (*report, error) { return cmp.Or(lower, higher), nil })
	if err != nil || first == nil {
		return err
	}
	var places []located
	if first.NeedsLine {
		if places, err = j.locate([]column.Place{first.Place}); err != nil {
			return err
		}
	}
	if mine != nil && *mine == *first {
		if err = failed.failure.err; err == nil {
			err = parseError(failed.source.Path, places[0].Line, failed.failure.problem)
		}
	}
	return j.g.Agree(j.step("fault"), err)
}

// locate finds the file, line and text of some places, which all ranks pass alike.
func (j *job) locate(places []column.Place) ([]located, error) {
	files := make([]int, len(places))
	for _, p := range j.pieces {
		for i, place := range places {
			if p.number == int(place.Piece) {
				files[i] = p.File
			}
		}
	}
	files, err := exchange.ReduceInts(j.g, j.step("lines"), nil, files, exchange.Max)
	if err != nil {
		return nil, err
	}
	add := func(sum, more []located) ([]located, error) {
		for i := range more {
			sum[i].Line, sum[i].Text = sum[i].Line+more[i].Line, append(sum[i].Text, more[i].Text...)
		}
		return sum, nil
	}
	byPiece := make([][]located, len(j.pieces))
	err = j.g.Parallel(j.Threads, len(j.pieces), func(worker, task int) (err error) {
		byPiece[task], err = j.locateIn(worker, j.pieces[task], places, files)
		return err
	})
	found := make([]located, len(places))
	for _, counts := range byPiece {
		found, _ = add(found, counts)
	}
	found, err = exchange.MergeValue(j.g, j.step("lines"), err, found, add)
	for i := range found {
		found[i].File, found[i].Line = files[i], found[i].Line+1
	}
	return found, err
}

// locateIn counts the line ends that one piece has before each place, and takes the text of those that are its own.
func (j *job) locateIn(worker int, p *piece, places []column.Place, files []int) ([]located, error) {
	var order []int
	for i, place := range places {
		if files[i] == p.File && p.number <= int(place.Piece) && p.Start != nowhere {
			order = append(order, i)
		}
	}
	if order == nil {
		return nil, nil
	}
	end := func(i int) int64 {
		if p.number < int(places[i].Piece) {
			return p.End
		}
		return places[i].Position
	}
	slices.SortFunc(order, func(a, b int) int { return cmp.Compare(end(a), end(b)) })
	cursor, err := j.open(worker, p.source)
	if err != nil {
		return nil, err
	}
	defer j.close(cursor)
	if !p.First {
		err = cursor.SkipTo(p.Start)
	}
	found, counter := make([]located, len(places)), lineCounter{cursor: cursor, block: j.sizes.block}
	for _, i := range order {
		if err = cmp.Or(err, counter.countTo(end(i))); err != nil {
			return nil, err
		}
		if found[i].Line = counter.lines; p.number == int(places[i].Piece) {
			length := min(int(places[i].Length), 2*longestExcerpt)
			err = readAtLeast(cursor, length)
			found[i].Text = slices.Clone(cursor.Text()[:min(length, len(cursor.Text()))])
		}
	}
	return found, err
}

type lineCounter struct {
	cursor  *source.Cursor
	block   int
	lines   int64
	afterCR bool
}

// countTo moves the cursor on to a position.
func (c *lineCounter) countTo(end int64) (err error) {
	for cursor := c.cursor; err == nil && cursor.Position < end; err = cursor.Next(c.block) {
		text := cursor.Text()
		if text = text[:min(int64(len(text)), end-cursor.Position)]; len(text) > 0 {
			if c.lines += countLineEnds(text); c.afterCR && text[0] == '\n' {
				c.lines--
			}
			c.afterCR = text[len(text)-1] == '\r'
		}
		if cursor.Advance(len(text)); cursor.Position == end || cursor.Last {
			break
		}
	}
	return err
}
