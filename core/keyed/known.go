package keyed

import "slices"

// findKnown is the path of few keys: it finds the groups of a block whose keys are all in the table
// already, and gives up if one is not.
func (t *table) findKnown(b *block, groups []uint32) bool {
	switch keys := t.out.words; {
	case t.hasText() || t.keyWords > 2 || t.size == 0:
		return false
	case t.keyWords == 2:
		return t.findKnownPairs(keys[0][t.start:][:t.size], keys[1][t.start:], b.words[0], b.words[1], groups)
	case t.dense.covers(t.tags[:t.size]):
		return t.dense.find(b.words[0], groups)
	default:
		return findKnownWords(t.slots, t.tags, b.words[0], groups)
	}
}

func findKnownWords(slots []uint32, known, words []uint64, groups []uint32) bool {
	mask, words := uint64(len(slots)-1), words[:len(groups)]
	for i, word := range words {
		for slot := spread(word); ; slot++ {
			group := slots[slot&mask] - 1
			if int(group) >= len(known) { // the slot is empty
				return false
			}
			if known[group] == word {
				groups[i] = group
				break
			}
		}
	}
	return true
}

// findKnownPairs tries each key's first slot without a branch, so that the waits for memory overlap.
func (t *table) findKnownPairs(knownFirsts, knownSeconds, firsts, seconds []uint64, groups []uint32) bool {
	firstSlots(t.slots, firsts, seconds, groups)
	count, isKnown := listOthers(&t.firsts, knownFirsts, knownSeconds, firsts, seconds, groups)
	if !isKnown {
		return false
	}
	mask := uint64(len(t.slots) - 1)
	for _, row := range t.firsts[:count] {
		for slot := spread(mixed(firsts[row], seconds[row])) + 1; ; slot++ {
			group := t.slots[slot&mask] - 1
			if int(group) >= len(knownFirsts) {
				return false
			}
			if (knownFirsts[group]^firsts[row])|(knownSeconds[group]^seconds[row]) == 0 {
				groups[row] = group
				break
			}
		}
	}
	return true
}

func firstSlots(slots []uint32, firsts, seconds []uint64, groups []uint32) {
	mask, firsts, seconds := uint64(len(slots)-1), firsts[:len(groups)], seconds[:len(groups)]
	for i, first := range firsts {
		groups[i] = slots[spread(mixed(first, seconds[i]))&mask] - 1
	}
}

// listOthers lists the rows whose group has another key. It gives up at one that has no group.
func listOthers(rows *[blockRows + 1]uint16, knownFirsts, knownSeconds, firsts, seconds []uint64, groups []uint32) (count uint64, ok bool) {
	knownSeconds, firsts, seconds = knownSeconds[:len(knownFirsts)], firsts[:len(groups)], seconds[:len(groups)]
	for i, group := range groups {
		if int(group) >= len(knownFirsts) {
			return 0, false
		}
		difference := (knownFirsts[group] ^ firsts[i]) | (knownSeconds[group] ^ seconds[i])
		rows[count%blockRows] = uint16(i)
		count += (difference | -difference) >> 63
	}
	return count, true
}

// A denseIndex finds the groups of keys that lie close together, as small integers do, without hashing.
type denseIndex struct {
	groups []uint32 // plus one, by key less the lowest; its capacity limits the range
	lowest uint64
	held   int // the groups before this one are in it
	tried  int // how many there were when the range was last chosen
}

// covers brings the index up to date with the keys of all groups, if they fit.
func (d *denseIndex) covers(keys []uint64) bool {
	for ; d.held < len(keys); d.held++ {
		if at := keys[d.held] - d.lowest; at < uint64(len(d.groups)) {
			d.groups[at] = uint32(d.held + 1)
			continue
		}
		if cap(d.groups) == 0 || len(keys) < 2*d.tried { // which keeps the time linear
			return false
		}
		d.tried = len(keys)
		lowest := slices.Min(keys)
		width := slices.Max(keys) - lowest
		if width >= uint64(min(cap(d.groups)/2, 64*len(keys))) {
			return false
		}
		d.groups, d.lowest, d.held = d.groups[:2*width+1], lowest-width/2, 0
		clear(d.groups)
		return d.covers(keys)
	}
	return true
}

func (d *denseIndex) find(keys []uint64, groups []uint32) bool {
	index, lowest, groups := d.groups, d.lowest, groups[:len(keys)]
	for i, key := range keys {
		at := key - lowest
		if at >= uint64(len(index)) || index[at] == 0 {
			return false
		}
		groups[i] = index[at] - 1
	}
	return true
}
