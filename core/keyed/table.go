package keyed

import (
	"math"
	"math/bits"

	"rankwise/core/exchange"
)

// A block is up to blockRows rows, as views or in scratch memory.
type block struct {
	rows  int
	words [][]uint64
	text  [blockRows][]byte
}

// A table is an open-addressing hash table that folds rows into a row for each key. It appends its
// groups to a run, in the order in which their keys first appear.
//
// It looks up one word for each row, the tag, and then compares the keys a column at a time. A key
// of one word is its own tag. Of two keys with one tag, the later takes the next tag that is free.
type table struct {
	*plan
	out   *run
	start int // the row of out that is group 0
	size  int // in groups

	slots []uint32 // a group's number plus one, or zero
	tags  []uint64 // by group
	dense denseIndex

	// For one block.
	blockTags [blockRows]uint64
	groups    [blockRows]uint32
	firsts    [blockRows + 1]uint16 // the rows that began groups, or that collided
	totals    [][]uint64
}

// tagMask lets tests make tags collide.
var tagMask uint64 = math.MaxUint64

// newTable makes a table for at most so many groups. The arena tells whether that failed.
func (p *plan) newTable(groups int, arena *exchange.Arena) *table {
	return &table{
		plan: p, totals: make([][]uint64, p.words),
		slots: exchange.Make[uint32](arena, slotsFor(groups)), tags: exchange.Make[uint64](arena, groups+1),
	}
}

// slotsFor keeps a table at most a quarter full: a probe that goes on is a mispredicted branch.
func slotsFor(groups int) int { return 4 << bits.Len(uint(groups)) }

// reset empties the table, whose groups will go to out from row start on.
func (t *table) reset(out *run, start, groups int) {
	t.out, t.start, t.size = out, start, 0
	t.resize(groups)
}

// resize gives the table the slots for so many groups.
func (t *table) resize(groups int) {
	t.slots = t.slots[:slotsFor(groups)]
	clear(t.slots)
	mask := uint64(len(t.slots) - 1)
	for group, tag := range t.tags[:t.size] {
		slot := spread(tag) & mask
		for t.slots[slot] != 0 {
			slot = (slot + 1) & mask
		}
		t.slots[slot] = uint32(group + 1)
	}
}

// spread picks a tag's slot. It has nothing in common with the hash that picked the bucket.
func spread(tag uint64) uint64 {
	high, low := bits.Mul64(tag^tag>>29, 0x9e3779b97f4a7c15)
	return high ^ low>>32
}

// add folds a block's rows into their groups.
func (t *table) add(b *block) {
	groups := t.groups[:b.rows]
	if !t.findKnown(b, groups) {
		t.findOrBegin(b, groups)
	}
	for i := range t.states {
		s := &t.states[i]
		totals := t.totals[:len(s.identity)]
		for w := range totals {
			totals[w] = t.out.words[s.first+w][t.start:]
		}
		s.fold(totals, groups, b.words[s.first:])
	}
}

// findOrBegin finds the groups of any block.
func (t *table) findOrBegin(b *block, groups []uint32) {
	known, tags := t.size, b.words[0]
	isExact := t.keyWords == 1 && !t.hasText()
	if !isExact {
		tags = t.mix(b)
	}
	if t.find(tags, groups); t.size > known {
		next, count := uint32(known), 0
		for row, group := range groups {
			isFirst := (uint64(group^next) - 1) >> 63
			t.firsts[count] = uint16(row)
			next, count = next+uint32(isFirst), count+int(isFirst)
		}
		t.begin(b, known, t.firsts[:count])
	}
	if !isExact && !t.allMatch(b, groups) {
		t.separate(b, tags, groups)
	}
}

// mixed adds a word to a tag.
func mixed(tag, word uint64) uint64 {
	high, low := bits.Mul64(tag, 0xd6e8feb86659fd93)
	return (high ^ low) + word
}

// mix makes one tag of each key's words.
func (t *table) mix(b *block) []uint64 {
	tags := t.blockTags[:b.rows]
	copy(tags, b.words[0])
	for _, words := range b.words[1:t.keyWords] {
		for i, word := range words[:len(tags)] {
			tags[i] = mixed(tags[i], word)
		}
	}
	for i := 0; i < len(tags) && tagMask != math.MaxUint64; i++ {
		tags[i] &= tagMask
	}
	return tags
}

// find finds or adds the group of each tag.
func (t *table) find(tags []uint64, groups []uint32) {
	slots, mask := t.slots, uint64(len(t.slots)-1)
	known, count := t.tags, uint32(t.size)
	groups = groups[:len(tags)]
	for i, tag := range tags {
		// Whether a tag is new cannot be predicted, so this does not branch on it: the tag is
		// written as the next group, and an empty slot is taken to lead there.
		known[count] = tag
		for slot := spread(tag) & mask; ; slot = (slot + 1) & mask {
			entry := slots[slot]
			isNew := uint32((uint64(entry) - 1) >> 63)
			entry |= (count + 1) & -isNew
			if known[entry-1] == tag {
				slots[slot], groups[i], count = entry, entry-1, count+isNew
				break
			}
		}
	}
	t.size = int(count)
}

// begin writes the keys of new groups, from the given one on, and starts their states.
func (t *table) begin(b *block, group int, firsts []uint16) {
	at := t.start + group
	for w, words := range b.words[:t.keyWords] {
		keys := t.out.words[w][at:][:len(firsts)]
		for i, row := range firsts {
			keys[i] = words[row]
		}
	}
	if t.hasText() {
		ends := t.out.ends[at:]
		for i, row := range firsts {
			ends[i+1] = ends[i] + copy(t.out.text[ends[i]:], b.text[row])
		}
	}
	for _, s := range t.states {
		for w, identity := range s.identity {
			fill(t.out.words[s.first+w][at:][:len(firsts)], identity)
		}
	}
}

func (t *table) allMatch(b *block, groups []uint32) bool {
	var differences uint64
	for w, words := range b.words[:t.keyWords] {
		keys, words := t.out.words[w][t.start:], words[:len(groups)]
		for i, group := range groups {
			differences |= keys[group] ^ words[i]
		}
	}
	for i := 0; i < len(groups) && t.hasText(); i++ {
		if string(t.out.textOf(t.start+int(groups[i]))) != string(b.text[i]) {
			return false
		}
	}
	return differences == 0
}

// separate finds the right groups of the rows whose tags led to another key's.
func (t *table) separate(b *block, tags []uint64, groups []uint32) {
	for row := range groups {
		for !t.matches(b, row, t.start+int(groups[row])) {
			known := t.size
			tags[row]++
			if t.find(tags[row:row+1], groups[row:]); t.size > known {
				t.begin(b, known, []uint16{uint16(row)})
			}
		}
	}
}

func (t *table) matches(b *block, row, at int) bool {
	for w, words := range b.words[:t.keyWords] {
		if t.out.words[w][at] != words[row] {
			return false
		}
	}
	return !t.hasText() || string(t.out.textOf(at)) == string(b.text[row])
}
