package keyed

import (
	"math/bits"

	"rankwise/core/exchange"
)

// A merger reduces the rows of one bucket at a time to a row for each key, through an
// open-addressing table. Groups keep the order in which their keys first appear.
type merger struct {
	*plan
	poller
	buckets span     // those that this thread merges
	base    extent   // where their groups go in out
	slots   []uint32 // a group's number plus one, or zero
	ends    []int    // where each group's string starts in the bucket's text, and the last one ends

	out   *run
	start extent // of the current bucket in out
	size  extent // of its groups so far

	// One block of rows.
	keys   [blockRows][]byte
	groups [blockRows]uint32
}

// merge reduces runs over the same buckets, folding each key's rows in the order of the runs.
func (p *plan) merge(runs []run) (run, error) {
	// Where each bucket would start if no key were repeated.
	worst := run{first: runs[0].first, bounds: make([]extent, len(runs[0].bounds))}
	for _, r := range runs {
		for i, bound := range r.bounds {
			worst.bounds[i] = worst.bounds[i].plus(bound.minus(r.bounds[0]))
		}
	}
	var scratch exchange.Arena
	defer scratch.Free()
	mergers := p.newMergers(worst, &scratch)
	if err := scratch.Err(); err != nil {
		return run{}, err
	}
	out, err := newRun(p.form, worst.size())
	if err != nil {
		return run{}, err
	}
	out.first, out.bounds = worst.first, make([]extent, len(worst.bounds))

	err = p.g.Parallel(len(mergers), len(mergers), func(worker, task int) error {
		m := mergers[task]
		m.poller, m.out, m.start = poller{group: p.g, worker: worker}, &out, m.base
		for b := m.buckets.from; b < m.buckets.to; b++ {
			if err := m.mergeBucket(runs, b, worst.bucketRows(b)); err != nil {
				return err
			}
			out.bounds[b+1-out.first] = m.start
		}
		return nil
	})
	if err != nil {
		out.free()
		return run{}, err
	}
	for _, m := range mergers[1:] {
		m.closeGap()
	}
	return out, nil
}

// newMergers gives each thread consecutive buckets, with about the same number of rows.
func (p *plan) newMergers(worst run, scratch *exchange.Arena) []*merger {
	rows, all := worst.size().rows, worst.span()
	mergers := make([]*merger, p.tasksFor(rows))
	b := all.from
	for i := range mergers {
		m := &merger{plan: p, buckets: span{from: b}, base: worst.bounds[b-all.from]}
		largest := 0
		for ; b < all.to && (i == len(mergers)-1 || worst.bounds[b-all.from].rows < rows*(i+1)/len(mergers)); b++ {
			largest = max(largest, worst.bucketRows(b))
		}
		m.buckets.to, m.slots = b, exchange.Make[uint32](scratch, tableSize(largest))
		if p.form.text {
			m.ends = exchange.Make[int](scratch, largest+1)
		}
		mergers[i] = m
	}
	return mergers
}

// closeGap moves a thread's groups down to follow those of the thread before.
func (m *merger) closeGap() {
	bounds := m.out.part(m.buckets).bounds
	to, from, end := bounds[0], m.base, m.start
	copy(m.out.tags[to.rows:], m.out.tags[from.rows:end.rows])
	for _, words := range m.out.lanes {
		copy(words[to.rows:], words[from.rows:end.rows])
	}
	if m.form.text {
		copy(m.out.lengths[to.rows:], m.out.lengths[from.rows:end.rows])
		copy(m.out.text[to.bytes:], m.out.text[from.bytes:end.bytes])
	}
	for i := 1; i < len(bounds); i++ {
		bounds[i] = bounds[i].minus(from).plus(to)
	}
}

// tableSize keeps a table at most a quarter full: a probe that goes on is a mispredicted branch.
func tableSize(rows int) int { return 4 << bits.Len(uint(rows)) }

func (m *merger) mergeBucket(runs []run, bucket, rows int) error {
	if rows == 0 {
		return nil
	}
	m.slots, m.size = m.slots[:tableSize(rows)], extent{}
	clear(m.slots)
	if m.form.text {
		m.ends[0] = 0
	}
	for i := range runs {
		r := &runs[i]
		at, end := r.bucket(bucket)
		for at.rows < end.rows {
			from, to := at.rows, min(at.rows+blockRows, end.rows)
			known := m.size.rows
			if m.form.text {
				for i, length := range r.lengths[from:to] {
					m.keys[i], at.bytes = r.text[at.bytes:][:length], at.bytes+int(length)
				}
				m.groupStrings(r.tags[from:to], m.keys[:])
			} else {
				m.groupIntegers(r.tags[from:to])
			}
			for l := range m.lanes {
				totals := m.out.lanes[l][m.start.rows:][:m.size.rows]
				fill(totals[known:], m.lanes[l].identity)
				m.lanes[l].fold(totals, m.groups[:to-from], r.lanes[l][from:to])
			}
			at.rows = to
			if err := m.poll(to - from); err != nil {
				return err
			}
		}
	}
	m.start = m.start.plus(m.size)
	return nil
}

// groupIntegers finds or adds the group of each key.
func (m *merger) groupIntegers(keys []uint64) {
	slots, mask := m.slots, uint64(len(m.slots)-1)
	known, count := m.out.tags[m.start.rows:], uint32(m.size.rows)
	groups := m.groups[:len(keys)]
	for i, key := range keys {
		// Whether a key is new cannot be predicted, so this does not branch on it: the key is
		// written as the next group, and an empty slot is taken to lead there.
		known[count] = key
		for slot := scramble(key) & mask; ; slot = (slot + 1) & mask {
			entry := slots[slot]
			isNew := uint32((uint64(entry) - 1) >> 63)
			entry |= (count + 1) & -isNew
			if known[entry-1] == key {
				slots[slot], groups[i], count = entry, entry-1, count+isNew
				break
			}
		}
	}
	m.size.rows = int(count)
}

// groupStrings finds or adds the group of each key.
// Bytes are compared only where whole hashes are equal, so a long shared prefix costs nothing.
func (m *merger) groupStrings(hashes []uint64, keys [][]byte) {
	slots, mask, ends := m.slots, uint64(len(m.slots)-1), m.ends
	known, knownLengths, knownText := m.out.tags[m.start.rows:], m.out.lengths[m.start.rows:], m.out.text[m.start.bytes:]
	count := uint32(m.size.rows)
	groups := m.groups[:len(hashes)]
	for i, hash := range hashes {
		key, slot := keys[i], hash&mask
		entry := slots[slot]
		for entry != 0 && (known[entry-1] != hash || string(knownText[ends[entry-1]:ends[entry]]) != string(key)) {
			slot = (slot + 1) & mask
			entry = slots[slot]
		}
		if entry == 0 {
			known[count], knownLengths[count] = hash, uint32(len(key))
			ends[count+1] = ends[count] + copy(knownText[ends[count]:], key)
			count++
			slots[slot], entry = count, count
		}
		groups[i] = entry - 1
	}
	m.size = extent{int(count), ends[count]}
}

func fill(words []uint64, value uint64) {
	for i := range words {
		words[i] = value
	}
}
