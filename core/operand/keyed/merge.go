package keyed

import (
	"math/bits"

	"rankwise/core/operand/wire"
)

// A merger reduces the rows of one bucket at a time to a row for each key, through an
// open-addressing table. Groups keep the order in which their keys first appear.
type merger struct {
	*plan
	out   run
	start extent // of the current bucket in out
	size  extent // of its groups so far

	slots  []uint32 // a group's number plus one, or zero
	ends   []int    // where each group's string starts in the bucket's text, and the last one ends
	groups [blockRows]uint32
}

// merge reduces runs over the same buckets, folding each key's rows in the order of the runs.
func (p *plan) merge(runs []run) (run, error) {
	buckets := runs[0].span()
	var total extent
	sizes := make([]int, buckets.len())
	largest := 0
	for _, r := range runs {
		total = total.plus(r.size())
		for i := range sizes {
			sizes[i] += r.bounds[i+1].rows - r.bounds[i].rows
			largest = max(largest, sizes[i])
		}
	}

	var scratch wire.Arena
	defer scratch.Free()
	m := &merger{plan: p}
	slots := wire.Make[uint32](&scratch, tableSize(largest))
	if p.form.text {
		m.ends = wire.Make[int](&scratch, largest+1)
	}
	err := scratch.Err()
	if err == nil {
		m.out, err = newRun(p.form, total)
	}
	if err != nil {
		return run{}, err
	}

	m.out.first, m.out.bounds = buckets.from, make([]extent, 1, len(sizes)+1)
	for i, rows := range sizes {
		if rows > 0 {
			if err := m.mergeBucket(runs, buckets.from+i, slots[:tableSize(rows)]); err != nil {
				m.out.free()
				return run{}, err
			}
		}
		m.out.bounds = append(m.out.bounds, m.start)
	}
	return m.out, nil
}

// tableSize keeps a table at most a quarter full: a probe that goes on is a mispredicted branch.
func tableSize(rows int) int { return 4 << bits.Len(uint(rows)) }

func (m *merger) mergeBucket(runs []run, bucket int, slots []uint32) error {
	clear(slots)
	m.slots, m.size = slots, extent{}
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
				at.bytes += m.groupStrings(r.tags[from:to], r.lengths[from:to], r.text[at.bytes:])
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

// groupStrings finds or adds the group of each key, and returns how much of the text they took.
// Bytes are compared only where whole hashes are equal, so a long shared prefix costs nothing.
func (m *merger) groupStrings(hashes []uint64, lengths []uint32, text []byte) int {
	slots, mask, ends := m.slots, uint64(len(m.slots)-1), m.ends
	known, knownLengths, knownText := m.out.tags[m.start.rows:], m.out.lengths[m.start.rows:], m.out.text[m.start.bytes:]
	count, used := uint32(m.size.rows), 0
	groups := m.groups[:len(hashes)]
	for i, hash := range hashes {
		key := text[used:][:lengths[i]]
		used += len(key)
		slot := hash & mask
		entry := slots[slot]
		for entry != 0 && (known[entry-1] != hash || string(knownText[ends[entry-1]:ends[entry]]) != string(key)) {
			slot = (slot + 1) & mask
			entry = slots[slot]
		}
		if entry == 0 {
			known[count], knownLengths[count] = hash, lengths[i]
			ends[count+1] = ends[count] + copy(knownText[ends[count]:], key)
			count++
			slots[slot], entry = count, count
		}
		groups[i] = entry - 1
	}
	m.size = extent{int(count), ends[count]}
	return used
}

func fill(words []uint64, value uint64) {
	for i := range words {
		words[i] = value
	}
}
