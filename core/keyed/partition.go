package keyed

import (
	"iter"

	"github.com/apache/arrow/go/v15/arrow"

	"rankwise/core/columns"
	"rankwise/core/exchange"
	"rankwise/core/rows"
)

// A piece is consecutive rows of the input, or of groups that have been made of it.
type piece struct {
	arrays     []arrow.ArrayData // the keys first
	folded     *run              // the groups' states; nil for the input
	owner      int
	from, rows int
}

func countRows(pieces []piece) (rows int) {
	for _, piece := range pieces {
		rows += piece.rows
	}
	return rows
}

// split cuts a list of pieces after so many rows.
func split(pieces []piece, rows int) (head, rest []piece) {
	for i, next := range pieces {
		if next.rows > rows {
			first, second := next, next
			first.rows, second.from, second.rows = rows, next.from+rows, next.rows-rows
			return append(pieces[:i:i], first), append([]piece{second}, pieces[i+1:]...)
		}
		rows -= next.rows
	}
	return pieces, nil
}

// divide cuts a list of pieces into so many with equally many rows.
func divide(pieces []piece, count int) (lists [][]piece) {
	for ; count > 0; count-- {
		var head []piece
		head, pieces = split(pieces, countRows(pieces)/count)
		lists = append(lists, head)
	}
	return lists
}

// blocks cuts pieces into ones of at most blockRows.
func blocks(pieces []piece) iter.Seq[piece] {
	return func(yield func(piece) bool) {
		for _, whole := range pieces {
			for done := 0; done < whole.rows; done += blockRows {
				block := whole
				if block.from, block.rows = whole.from+done, min(blockRows, whole.rows-done); !yield(block) {
					return
				}
			}
		}
	}
}

// A reader turns Arrow rows into words, a block at a time.
type reader struct {
	*plan
	poller
	block   block
	scratch []uint64
	pieces  [blockRows][]byte // of text
}

func (p *plan) newReader(worker int) *reader {
	return &reader{
		plan: p, poller: poller{group: p.g, worker: worker},
		block: block{words: make([][]uint64, p.words)}, scratch: make([]uint64, p.words*min(blockRows, p.globalRows+1)),
	}
}

// read returns a piece of at most blockRows as a block, which lasts until the next.
func (r *reader) read(from piece) *block {
	b := &r.block
	b.rows = from.rows
	for w := range b.words {
		b.words[w] = r.scratch[w*b.rows:][:b.rows]
	}
	r.readKeys(from.arrays, from.from)
	if from.folded != nil {
		for w := r.keyWords; w < r.words; w++ {
			b.words[w] = from.folded.words[w][from.from:][:b.rows]
		}
		return b
	}
	for i := range r.states {
		s := &r.states[i]
		words := b.words[s.first:][:len(s.identity)]
		if s.column < 0 {
			s.read(nil, 0, words)
			continue
		}
		s.read(from.arrays[s.column], from.from, words)
		columns.EachNull(from.arrays[s.column], from.from, b.rows, func(row int) {
			for w, identity := range s.identity {
				words[w][row] = identity
			}
		})
	}
	return b
}

// partition sorts rows into buckets, keeping their order within each. It counts them in one pass,
// and moves them in a second.
func (r *reader) partition(pieces []piece) (run, error) {
	var scratch exchange.Arena
	defer scratch.Free()
	buckets := exchange.Make[uint32](&scratch, countRows(pieces))
	if err := scratch.Err(); err != nil {
		return run{}, err
	}
	nextRow, nextByte, err := r.count(pieces, buckets)
	if err != nil {
		return run{}, err
	}
	out, err := r.newRun(len(buckets), nextByte[r.buckets()])
	if err != nil {
		return run{}, err
	}
	out.bounds = append(out.bounds, nextRow...)

	var places [blockRows]int
	for from := range blocks(pieces) {
		b, to := r.read(from), buckets[:from.rows]
		for i, bucket := range to {
			places[i] = nextRow[bucket]
			nextRow[bucket]++
		}
		for w, words := range b.words {
			scatter(out.words[w], places[:b.rows], words)
		}
		for i := 0; i < b.rows && r.hasText(); i++ {
			nextByte[to[i]] += copy(out.text[nextByte[to[i]]:], b.text[i])
			out.ends[places[i]+1] = nextByte[to[i]]
		}
		if err := r.poll(b.rows); err != nil {
			out.free()
			return run{}, err
		}
		buckets = buckets[b.rows:]
	}
	return out, nil
}

// count fills in each row's bucket, and returns where each bucket's rows and text start.
func (r *reader) count(pieces []piece, buckets []uint32) (rowStarts, byteStarts []int, err error) {
	rowStarts, byteStarts = make([]int, r.buckets()+1), make([]int, r.buckets()+1)
	var hasher rows.Hasher
	var hashes [blockRows]uint64
	for from := range blocks(pieces) {
		first, choices := uint32(0), r.buckets()
		if from.owner != AnyOwner {
			first, choices = uint32(from.owner*r.perOwner), r.perOwner
		}
		hasher.Hash(from.arrays[:r.Keys], from.from, hashes[:from.rows])
		for i, hash := range hashes[:from.rows] {
			bucket := first + rows.Owner(hash, choices)
			buckets[i] = bucket
			rowStarts[bucket+1]++
		}
		if r.hasText() {
			for i, text := range r.readText(from.arrays, from.from, from.rows) {
				byteStarts[buckets[i]+1] += len(text)
			}
		}
		if err := r.poll(from.rows); err != nil {
			return nil, nil, err
		}
		buckets = buckets[from.rows:]
	}
	for b := range r.buckets() {
		rowStarts[b+1] += rowStarts[b]
		byteStarts[b+1] += byteStarts[b]
	}
	return rowStarts, byteStarts, nil
}

func scatter(dst []uint64, places []int, words []uint64) {
	words = words[:len(places)]
	for i, place := range places {
		dst[place] = words[i]
	}
}
