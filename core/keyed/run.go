package keyed

import (
	"rankwise/core/exchange"
)

// A layout assigns keys to buckets. Each rank owns the same number of consecutive buckets, the
// last of which is kept for the null key, so that merging needs no special case for it.
type layout struct {
	owners   int
	perOwner int
	hashed   []uint32 // all but the null key's buckets, in order
}

const (
	// A bucket of this many rows, its hash table and its groups fit in the second-level cache.
	bucketRows = 8 << 10
	// With more buckets than this, the cache lines being filled while partitioning no longer do.
	maxBuckets = 4 << 10
)

func newLayout(owners, globalRows int) layout {
	l := layout{owners: owners, perOwner: 1 + max(min(globalRows/bucketRows, maxBuckets)/owners, 1)}
	for b := range l.buckets() {
		if (b+1)%l.perOwner != 0 {
			l.hashed = append(l.hashed, uint32(b))
		}
	}
	return l
}

func (l layout) buckets() int { return l.owners * l.perOwner }

// owned is the range of the buckets of count ranks, from first on.
func (l layout) owned(first, count int) span {
	return span{first * l.perOwner, (first + count) * l.perOwner}
}

// assign finds the bucket of each tag, on the given owner or, with AnyOwner, on the one that the
// hash picks. That one depends only on the key and the rank count.
func (l layout) assign(buckets []uint32, tags []uint64, owner int) {
	choices := l.hashed
	if owner != AnyOwner {
		choices = choices[owner*(l.perOwner-1):][:l.perOwner-1]
	}
	buckets = buckets[:len(tags)]
	for i, tag := range tags {
		buckets[i] = choices[scramble(tag)>>32*uint64(len(choices))>>32]
	}
}

func (l layout) nullBucket(owner int) uint32 {
	if owner == AnyOwner {
		owner = l.owners - 1
	}
	return uint32((owner+1)*l.perOwner - 1)
}

// scramble spreads any pattern of integer keys evenly. Its high bits pick the bucket, and its low
// bits the slot in the bucket's table.
func scramble(tag uint64) uint64 {
	tag = (tag ^ tag>>32) * 0xd6e8feb86659fd93
	tag = (tag ^ tag>>32) * 0xd6e8feb86659fd93
	return tag ^ tag>>32
}

// A span is a half-open range of buckets.
type span struct{ from, to int }

func (s span) len() int { return s.to - s.from }

// An extent is a position in a run's columns, or a size.
type extent struct{ rows, bytes int }

func (e extent) plus(other extent) extent  { return extent{e.rows + other.rows, e.bytes + other.bytes} }
func (e extent) minus(other extent) extent { return extent{e.rows - other.rows, e.bytes - other.bytes} }

// A form says which columns a run has.
type form struct {
	tags  bool
	text  bool
	lanes int
}

// A run is rows in bucket order, column by column.
type run struct {
	first  int      // the first bucket
	bounds []extent // where each bucket starts, and where the last one ends

	tags    []uint64 // an integer key, or the hash of a string key
	lengths []uint32 // of string keys
	text    []byte   // string keys, end to end
	lanes   [][]uint64

	arena *exchange.Arena
}

// newRun makes room for rows; the caller sets the bounds.
func newRun(f form, size extent) (run, error) {
	r := run{arena: new(exchange.Arena), lanes: make([][]uint64, f.lanes)}
	if f.tags {
		r.tags = exchange.Make[uint64](r.arena, size.rows)
	}
	if f.text {
		r.lengths, r.text = exchange.Make[uint32](r.arena, size.rows), exchange.Make[byte](r.arena, size.bytes)
	}
	for i := range r.lanes {
		r.lanes[i] = exchange.Make[uint64](r.arena, size.rows)
	}
	if err := r.arena.Err(); err != nil {
		r.free()
		return run{}, err
	}
	return r, nil
}

func (r run) free() {
	if r.arena != nil {
		r.arena.Free()
	}
}

func (r run) span() span { return span{r.first, r.first + len(r.bounds) - 1} }

func (r run) size() extent {
	if len(r.bounds) == 0 {
		return extent{}
	}
	return r.bounds[len(r.bounds)-1].minus(r.bounds[0])
}

// part is a view of some of the run's buckets.
func (r run) part(s span) run {
	r.first, r.bounds, r.arena = s.from, r.bounds[s.from-r.first:s.to-r.first+1], nil
	return r
}

func (r *run) bucketRows(b int) int { return r.bounds[b-r.first+1].rows - r.bounds[b-r.first].rows }

func (r *run) bucket(b int) (start, end extent) { return r.bounds[b-r.first], r.bounds[b-r.first+1] }
