package read

import (
	"math"
	"slices"

	"rankwise/core/group"
	"rankwise/core/table/source"
)

// ruling is what is to be done about one piece.
type ruling struct {
	discard bool // no row of the table starts in it
	reread  bool // from start, up to limit
	start   int64
	limit   int64
}

// judge checks each piece's start against the end of the piece before, from each file's first
// piece on, which guessed nothing. It reports whether all are proved, and if so the number of the
// first that failed, or -1.
//
// After a wrong guess the check goes on from that piece's end all the same: a misread piece nearly
// always falls back into step, so one round mends all. At worst each round proves one piece more.
func judge(pieces []outcome, nrows int64) (rulings []ruling, proved bool, failed int) {
	rulings, proved, failed = make([]ruling, len(pieces)), true, -1
	wanted := nrows
	if nrows < 0 {
		wanted = math.MaxInt64
	}
	start := int64(nowhere)
	for i, p := range pieces {
		if p.First || start == nowhere {
			start = p.Start
		}
		switch {
		case wanted == 0 || failed >= 0:
			rulings[i].discard = true
			continue
		case !p.First && p.Length != source.Unknown && start > p.Length:
			rulings[i].discard = true
			start -= p.Length
			continue
		case start != p.Start:
			rulings[i], proved = ruling{reread: true, start: start, limit: p.Limit}, false
		case !proved:
		case p.Rows > wanted || p.Rows == wanted && p.Failed && p.Limit > wanted:
			rulings[i], proved = ruling{reread: true, start: start, limit: wanted}, false
			wanted = 0
		case p.Failed:
			failed = i
		default:
			wanted -= p.Rows
		}
		if start = nowhere; p.End != nowhere {
			start = p.End - p.Length
		}
	}
	return rulings, proved, failed
}

// readPieces reads this rank's pieces until every rank's are proved. It returns the earliest
// fault in the files on all ranks.
func (j *job) readPieces() error {
	for unread := j.pieces; ; {
		err := j.g.Parallel(j.Threads, len(unread), func(worker, task int) error {
			return j.readPiece(worker, unread[task], j.layout.Columns)
		})
		var mine []outcome
		for _, p := range j.pieces {
			mine = append(mine, p.outcome)
		}
		byRank, err := group.ShareValue(j.g, j.step("boundaries"), err, mine)
		if err != nil {
			return err
		}
		outcomes, firstMine := slices.Concat(byRank...), len(slices.Concat(byRank[:j.g.Rank()]...))
		rulings, proved, failed := judge(outcomes, j.NRows)

		unread = nil
		for i, p := range j.pieces {
			switch r := rulings[firstMine+i]; {
			case r.reread:
				p.Start, p.Limit = r.start, r.limit
				unread = append(unread, p)
			case r.discard && proved:
				p.discard()
				p.Start = nowhere
			}
		}
		if failed >= 0 {
			return j.raise(outcomes[failed], failed-firstMine)
		}
		if proved {
			for i, p := range outcomes {
				if !rulings[i].discard {
					j.vacancies.Add(p.Vacancies)
				}
			}
			return nil
		}
	}
}

// raise makes the error of a piece that failed, given its number among this rank's
// pieces. Lines are counted only now, by the ranks that hold the text before it.
func (j *job) raise(o outcome, failed int) error {
	var failure *failure
	if 0 <= failed && failed < len(j.pieces) {
		failure = j.pieces[failed].failure
	}
	counts := make([]int64, len(j.pieces))
	err := j.g.Parallel(j.Threads, len(j.pieces), func(worker, task int) (err error) {
		switch p := j.pieces[task]; {
		case !o.NeedsLine || p.File != o.File || p.Start == nowhere:
		case task != failed:
			counts[task], err = j.countLines(worker, p, p.End)
		default:
			counts[task], err = j.countLines(worker, p, failure.position)
		}
		return err
	})
	byRank, err := group.ShareValue(j.g, j.step("lines"), err, sum(counts))
	if err != nil {
		return err
	}
	switch {
	case failure == nil:
	case failure.err != nil:
		err = failure.err
	default:
		err = parseError(j.layout.Files[o.File].Path, 1+sum(byRank), failure.problem)
	}
	return j.g.Agree(j.step("fault"), err)
}

func sum(counts []int64) (total int64) {
	for _, count := range counts {
		total += count
	}
	return total
}

// countLines counts the line ends from a piece's start, or its file's, up to a position.
func (j *job) countLines(worker int, p *piece, end int64) (lines int64, err error) {
	cursor, err := j.open(worker, p.source)
	if err != nil {
		return 0, err
	}
	defer j.close(cursor)
	if !p.First {
		err = cursor.SkipTo(p.Start)
	}
	for afterCR := false; err == nil && cursor.Position < end; err = cursor.Next(j.blockSize()) {
		text := cursor.Text()
		if text = text[:min(int64(len(text)), end-cursor.Position)]; len(text) > 0 {
			if lines += countLineEnds(text); afterCR && text[0] == '\n' {
				lines--
			}
			afterCR = text[len(text)-1] == '\r'
		}
		if cursor.Advance(len(text)); cursor.Position == end || cursor.Last {
			break
		}
	}
	return lines, err
}
