package read

import (
	"math"
	"slices"

	"rankwise/core/mem"
	"rankwise/core/table/source"
)

// proof is where the pieces that have been proved end.
type proof struct {
	pieces int
	rows   int64
	limit  int64 // the most rows that there may be
	start  int64 // of the first record in the next piece
}

func newProof(nrows int64) proof {
	if nrows < 0 {
		nrows = math.MaxInt64
	}
	return proof{limit: nrows, start: nowhere}
}

// correction is what is to be done about one piece.
type correction struct {
	discard bool // no row of the table starts in it
	reread  bool // from start, up to limit
	start   int64
	limit   int64
}

// extend checks each piece's start against the end of the piece before, from each file's first
// piece on, which guessed nothing. It reports whether all are proved, and if so the number of the
// first that failed, or -1.
//
// After a wrong guess the check goes on from that piece's end all the same: a misread piece nearly
// always falls back into step, so one round mends all. At worst each round proves one piece more.
func (before proof) extend(pieces []outcome) (after proof, corrections []correction, proved bool, failed int) {
	corrections, proved, failed = make([]correction, len(pieces)), true, -1
	wanted, start := before.limit-before.rows, before.start
	for i, p := range pieces {
		if p.First || start == nowhere {
			start = p.Start
		}
		switch {
		case wanted == 0 || failed >= 0:
			corrections[i].discard = true
			continue
		case !p.First && p.Length != source.Unknown && start > p.Length:
			corrections[i].discard = true
			start -= p.Length
			continue
		case start != p.Start:
			corrections[i], proved = correction{reread: true, start: start, limit: p.Limit}, false
		case !proved:
		case p.Rows > wanted || p.Rows == wanted && p.Failed && p.Limit > wanted:
			corrections[i], proved = correction{reread: true, start: start, limit: wanted}, false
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
	return proof{before.pieces + len(pieces), before.limit - wanted, before.limit, start}, corrections, proved, failed
}

// readPieces reads this rank's pieces of a window until every rank's are proved. It returns the
// earliest fault in the files on all ranks.
func (j *job) readPieces(pieces []*piece) error {
	for unread := pieces; ; {
		err := checkHeap(len(unread) * (pieceCost + builderCost*len(j.plans)))
		if err == nil {
			err = j.g.Parallel(j.Threads, len(unread), func(worker, task int) error { return j.readPiece(worker, unread[task], j.plans) })
		}
		mine := make([]outcome, len(pieces))
		for i, p := range pieces {
			mine[i] = p.outcome
		}
		// A wrong start anywhere can move all that follow, so each rank checks the whole chain.
		byRank, err := j.g.Share(j.step("boundaries"), err, mem.BytesOf(mine))
		if err != nil {
			return err
		}
		outcomes, firstMine := mem.As[outcome](slices.Concat(byRank...)), len(mem.As[outcome](slices.Concat(byRank[:j.g.Rank()]...)))
		after, corrections, proved, failed := j.proof.extend(outcomes)

		unread = nil
		for i, p := range pieces {
			p.number = j.proof.pieces + firstMine + i
			switch c := corrections[firstMine+i]; {
			case c.reread:
				p.Start, p.Limit = c.start, c.limit
				unread = append(unread, p)
			case c.discard && proved:
				p.discard()
				p.Start = nowhere
			}
		}
		if failed >= 0 {
			var own *piece
			if i := failed - firstMine; 0 <= i && i < len(pieces) {
				own = pieces[i]
			}
			return j.raise(own, nil)
		}
		if proved {
			j.accept(outcomes, corrections, pieces, firstMine)
			j.proof = after
			return nil
		}
	}
}

// accept numbers the rows of this rank's proved pieces, and counts all ranks' empty ones.
func (j *job) accept(outcomes []outcome, corrections []correction, mine []*piece, firstMine int) {
	row := j.proof.rows
	for i, o := range outcomes {
		if corrections[i].discard {
			continue
		}
		if own := i - firstMine; 0 <= own && own < len(mine) {
			first := row
			for _, b := range mine[own].batches {
				b.firstRow, first = first, first+b.rows
			}
		}
		row += o.Rows
		j.emptyRows.Add(o.EmptyRows)
	}
}
