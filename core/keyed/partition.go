package keyed

import (
	"iter"
	"math"

	"github.com/zeebo/xxh3"

	"rankwise/core/exchange"
	"rankwise/core/fault"
)

// A piece is some consecutive rows of a part.
type piece struct {
	Part
	from, rows int
	hashes     []uint64 // of string keys, kept from the counting pass
}

// A partitioner sorts one thread's stripe of the rows into buckets. It counts them in one pass and
// moves them in a second.
type partitioner struct {
	*plan
	poller
	pieces  []piece
	cursors []extent // by bucket: first its size, then where its next row goes

	// One block of rows.
	keys    [blockRows][]byte
	tags    [blockRows]uint64
	words   [blockRows]uint64
	buckets [blockRows]uint32
	places  [blockRows]int
}

// partition sorts rows into buckets, keeping their order within each.
func (p *plan) partition(pieces []piece) (run, error) {
	var scratch exchange.Arena
	defer scratch.Free()
	stripes := p.stripe(pieces, &scratch)
	if err := scratch.Err(); err != nil {
		return run{}, err
	}
	eachStripe := func(visit func(s *partitioner, block piece) error) error {
		return p.g.Parallel(len(stripes), len(stripes), func(worker, task int) error {
			s := stripes[task]
			s.poller = poller{group: p.g, worker: worker}
			for block := range blocks(s.pieces) {
				if err := visit(s, block); err != nil {
					return err
				}
			}
			return nil
		})
	}
	if err := eachStripe((*partitioner).count); err != nil {
		return run{}, err
	}
	bounds, end := make([]extent, p.layout.buckets()+1), extent{}
	for b := range p.layout.buckets() {
		for _, s := range stripes {
			s.cursors[b], end = end, end.plus(s.cursors[b])
		}
		bounds[b+1] = end
	}
	out, err := newRun(p.form, end)
	if err != nil {
		return run{}, err
	}
	out.bounds = bounds
	if err := eachStripe(func(s *partitioner, block piece) error { return s.move(block, &out) }); err != nil {
		out.free()
		return run{}, err
	}
	return out, nil
}

// stripe divides the rows among threads, and makes room for their hashes.
func (p *plan) stripe(pieces []piece, scratch *exchange.Arena) []*partitioner {
	rows := countRows(pieces)
	var hashes []uint64
	if p.form.text {
		hashes = exchange.Make[uint64](scratch, rows)
	}
	stripes := make([]*partitioner, p.tasksFor(rows))
	for i := range stripes {
		s := &partitioner{plan: p, cursors: make([]extent, p.layout.buckets())}
		s.pieces, pieces = takeRows(pieces, rows/len(stripes)+1)
		for j := 0; j < len(s.pieces) && hashes != nil; j++ {
			s.pieces[j].hashes, hashes = hashes[:s.pieces[j].rows], hashes[s.pieces[j].rows:]
		}
		stripes[i] = s
	}
	return stripes
}

// blocks cuts pieces into ones of at most blockRows.
func blocks(pieces []piece) iter.Seq[piece] {
	return func(yield func(piece) bool) {
		for _, whole := range pieces {
			for done := 0; done < whole.rows; done += blockRows {
				block := piece{Part: whole.Part, from: whole.from + done, rows: min(blockRows, whole.rows-done)}
				if whole.hashes != nil {
					block.hashes = whole.hashes[done:][:block.rows]
				}
				if !yield(block) {
					return
				}
			}
		}
	}
}

func (s *partitioner) count(block piece) error {
	if !s.form.text {
		_, buckets := s.classify(block)
		for _, b := range buckets {
			s.cursors[b].rows++
		}
		return s.poll(block.rows)
	}
	keys := s.keys[:block.rows]
	readText(block.Batch.Column(0), block.from, keys)
	for i, key := range keys {
		if len(key) > math.MaxUint32 {
			return fault.New(fault.Value, "a key is %d bytes long; keys must be shorter than 4 GiB", len(key))
		}
		block.hashes[i] = xxh3.Hash(key)
	}
	_, buckets := s.classify(block)
	for i, b := range buckets {
		s.cursors[b].rows++
		s.cursors[b].bytes += len(keys[i])
	}
	return s.poll(block.rows)
}

// classify returns the tag and the bucket of each row. All null keys get the same tag.
func (s *partitioner) classify(block piece) (tags []uint64, buckets []uint32) {
	column := block.Batch.Column(0)
	if tags = block.hashes; !s.form.text {
		tags = widen(column, block.from, s.tags[:block.rows])
	}
	s.layout.assign(s.buckets[:], tags, block.Owner)
	if column.NullN() > 0 {
		tags = append(s.tags[:0], tags...)
		null := s.layout.nullBucket(block.Owner)
		eachNull(column, block.from, block.rows, func(i int) { tags[i], s.buckets[i] = 0, null })
	}
	return tags, s.buckets[:block.rows]
}

func (s *partitioner) move(block piece, out *run) error {
	tags, buckets := s.classify(block)
	places := s.places[:block.rows]
	advance(s.cursors, buckets, places)
	scatter(out.tags, places, tags)
	for i := range s.lanes {
		scatter(out.lanes[i], places, s.lanes[i].read(block.Batch, block.from, s.words[:block.rows]))
	}
	if s.form.text {
		keys := s.keys[:block.rows]
		readText(block.Batch.Column(0), block.from, keys)
		for i, key := range keys {
			cursor := &s.cursors[buckets[i]]
			out.lengths[places[i]] = uint32(len(key))
			cursor.bytes += copy(out.text[cursor.bytes:], key)
		}
	}
	return s.poll(block.rows)
}

func advance(cursors []extent, buckets []uint32, places []int) {
	places = places[:len(buckets)]
	for i, b := range buckets {
		places[i] = cursors[b].rows
		cursors[b].rows++
	}
}

func scatter(dst []uint64, places []int, words []uint64) {
	words = words[:len(places)]
	for i, place := range places {
		dst[place] = words[i]
	}
}
