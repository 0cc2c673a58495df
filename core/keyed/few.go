package keyed

import (
	"slices"

	"github.com/zeebo/xxh3"

	"rankwise/core/exchange"
)

// While the keys are this few and this short, one table holds them in cache, and partitioning
// would only slow things down.
var fewKeys = 8 << 10

const (
	fewKeysText = 512 << 10
	nullGroup   = 0 // kept out of the table
)

// A condenser folds input rows straight into one table.
type condenser struct {
	merger
	owner   int
	hasNull bool

	// One block of rows.
	tags  [blockRows]uint64
	words [blockRows]uint64
}

// condense merges rows from the front of pieces, for as long as they have few keys and one owner.
// It returns the groups in their buckets, and the number of rows that went into them.
func (p *plan) condense(pieces []piece) (run, int, error) {
	room := min(fewKeys, countRows(pieces)) + blockRows + 1
	table, err := newRun(p.form, extent{room, fewKeysText})
	if err != nil {
		return run{}, 0, err
	}
	defer table.free()
	c := &condenser{merger: merger{plan: p, poller: poller{group: p.g}, out: &table}, owner: pieces[0].Owner}
	c.slots, c.ends = exchange.Make[uint32](table.arena, tableSize(room)), exchange.Make[int](table.arena, room+1)
	if err := table.arena.Err(); err != nil {
		return run{}, 0, err
	}
	clear(c.slots)
	c.size.rows, c.ends[nullGroup], c.ends[nullGroup+1], table.tags[nullGroup] = 1, 0, 0, 0
	for i := range p.lanes {
		fill(table.lanes[i], p.lanes[i].identity)
	}

	rows := 0
	for block := range blocks(pieces) {
		if block.Owner != c.owner || c.size.rows > fewKeys || !c.findGroups(block) {
			break
		}
		for i := range p.lanes {
			words := p.lanes[i].read(block.Batch, block.from, c.words[:block.rows])
			p.lanes[i].fold(table.lanes[i], c.groups[:block.rows], words)
		}
		rows += block.rows
		if err := c.poll(block.rows); err != nil {
			return run{}, 0, err
		}
	}
	groups, err := c.intoBuckets()
	return groups, rows, err
}

// findGroups finds the group of each row, unless the block's keys might not fit.
func (c *condenser) findGroups(block piece) bool {
	column, keys, tags := block.Batch.Column(0), c.keys[:block.rows], c.tags[:block.rows]
	if c.form.text {
		readText(column, block.from, keys)
		bytes := c.size.bytes
		for i, key := range keys {
			tags[i], bytes = xxh3.Hash(key), bytes+len(key)
		}
		if bytes > fewKeysText {
			return false
		}
	} else {
		copy(tags, widen(column, block.from, tags))
	}

	// Null keys are taken out of the block for the lookup, and put back afterwards.
	present, isNull := block.rows, [blockRows]bool{}
	eachNull(column, block.from, block.rows, func(i int) { isNull[i], present = true, present-1 })
	if present < block.rows {
		for i, kept := 0, 0; i < block.rows; i++ {
			if !isNull[i] {
				keys[kept], tags[kept], kept = keys[i], tags[i], kept+1
			}
		}
	}
	if c.form.text {
		c.groupStrings(tags[:present], keys)
	} else {
		c.groupIntegers(tags[:present])
	}
	for i := block.rows - 1; i >= present; i-- { // the rows before the first null are in place
		if isNull[i] {
			c.groups[i], c.hasNull = nullGroup, true
		} else {
			present--
			c.groups[i] = c.groups[present]
		}
	}
	return true
}

// intoBuckets sorts the table's groups as partition would.
func (c *condenser) intoBuckets() (run, error) {
	table, buckets := c.out, make([]uint32, c.size.rows)
	c.layout.assign(buckets, table.tags[:c.size.rows], c.owner)
	buckets[nullGroup] = c.layout.nullBucket(c.owner)
	first := nullGroup + 1
	if c.hasNull {
		first = nullGroup
	}
	keyOf := func(group int) []byte {
		if !c.form.text {
			return nil
		}
		return table.text[c.ends[group]:c.ends[group+1]]
	}

	bounds := make([]extent, c.layout.buckets()+1)
	for group := first; group < len(buckets); group++ {
		bounds[buckets[group]+1] = bounds[buckets[group]+1].plus(extent{1, len(keyOf(group))})
	}
	for b := range c.layout.buckets() {
		bounds[b+1] = bounds[b+1].plus(bounds[b])
	}
	out, err := newRun(c.form, bounds[len(bounds)-1])
	if err != nil {
		return run{}, err
	}
	out.bounds = slices.Clone(bounds)
	for group := first; group < len(buckets); group++ {
		at := &bounds[buckets[group]]
		out.tags[at.rows] = table.tags[group]
		for i, words := range table.lanes {
			out.lanes[i][at.rows] = words[group]
		}
		if c.form.text {
			out.lengths[at.rows] = uint32(copy(out.text[at.bytes:], keyOf(group)))
		}
		*at = at.plus(extent{1, len(keyOf(group))})
	}
	return out, nil
}
