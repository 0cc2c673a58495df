package source

import (
	"slices"

	"rankwise/core/exchange"
	"rankwise/core/fault"
	"rankwise/core/files"
	"rankwise/core/group"
	"rankwise/core/inflate"
	"rankwise/core/mem"
)

// prepared is what Prepare has learnt of a range.
type prepared struct {
	// bit and window are a place at or before the range's first block. Without a window there is none.
	bit    int64
	window []byte
	held   *held
	sums   checksums

	relayed *relayed // for a Sequential file, in place of all the above
}

// A link is what some ranges in a row tell the next: where they end, and their last text.
type link struct {
	opens      bool // they include the start of their last file
	empty      bool // no block begins in them
	broken     bool // one did not begin where the one before it ended
	start, end int64
	window     [inflate.WindowSize]uint16 // in terms of the window at start
}

// then adds the ranges that follow.
func (l *link) then(next *link) {
	switch {
	case next.opens || l.empty:
		*l = *next
	case !next.empty:
		before := l.window
		for i, symbol := range next.window {
			if l.window[i] = symbol; symbol >= 256 {
				l.window[i] = before[symbol-256]
			}
		}
		l.end, l.broken = next.end, l.broken || next.broken || l.end != next.start
	}
}

// Prepared is the ranges of compressed files that ranks or threads share.
type Prepared struct {
	g   *group.Group
	all []*Range
	// ranges are those of gzip files, and connected says whether any rank has inflated some ahead.
	ranges    []*Range
	connected bool
}

// Prepare lets ranges in the middle of a compressed file be read without inflating all that is before
// them. Collective. The ranges of all ranks must follow each other, from the start of each file. It
// keeps up to hold bytes for the first cursor of each range. Close the result after Verify.
func Prepare(g *group.Group, ranges []*Range, threads int, hold int64) (*Prepared, error) {
	p := &Prepared{g: g, all: ranges}
	var sequential []*Range
	for _, r := range ranges {
		switch {
		case r.From == 0 && r.To >= r.Size:
		case r.Sequential:
			sequential = append(sequential, r)
		case r.extension() == ".gz":
			p.ranges = append(p.ranges, r)
		}
	}
	err := p.findBlocks(threads, hold)
	if err == nil {
		err = relay(g, sequential, hold)
	}
	if err != nil {
		p.Close()
		return nil, err
	}
	return p, nil
}

// findBlocks inflates each range of a gzip file from the first place in it that looks like a block,
// with symbols for what it copies from the unknown text before. A scan over the ranks then gives each
// that text, and proves that it began where the range before it ended. What cannot be held is inflated
// again. Where the proof fails, as in a damaged file, a cursor starts from the file's beginning.
func (p *Prepared) findBlocks(threads int, hold int64) error {
	g := p.g
	// Files of many small members need none of this.
	lackMember := make([]int, len(p.ranges)+1)
	err := p.forEach(threads, func(_, i int, raw *rawFile) error {
		if from := p.ranges[i].From; from > 0 {
			member, err := lastMember(raw, max(from-nearMember, 0), from)
			if member == 0 {
				lackMember[i] = 1
			}
			return err
		}
		return nil
	})
	needed, err := exchange.ReduceInts(g, group.Call{Name: "read: members"}, err, []int{slices.Max(lackMember)}, exchange.Max)
	if p.connected = err == nil && needed[0] > 0; !p.connected {
		return err
	}

	links := make([]link, len(p.ranges))
	err = p.forEach(threads, func(worker, i int, raw *rawFile) error {
		r := p.ranges[i]
		r.prepared = &prepared{sums: checksums{Unread: true}}
		return r.inflateAhead(raw, &links[i], hold/int64(len(links)), func() error { return g.Poll(worker) })
	})
	return p.connect(links, err)
}

// nearMember is how much of a file is sooner inflated twice than prepared.
const nearMember = 512 << 10

func (p *Prepared) forEach(threads int, work func(worker, i int, raw *rawFile) error) error {
	return p.g.Parallel(threads, len(p.ranges), func(worker, i int) error {
		r := p.ranges[i]
		handle, err := files.Open(r.Path, r.Size, r.Version)
		if err != nil {
			return err
		}
		defer handle.Close()
		raw := &rawFile{File: r.File, handle: handle}
		defer func() { p.g.CountFileBytes(raw.bytesRead) }()
		return work(worker, i, raw)
	})
}

// inflateAhead fills a range's link, and holds what it may of the text.
func (r *Range) inflateAhead(raw *rawFile, l *link, hold int64, poll func() error) (err error) {
	buffer := make([]uint16, inflate.WindowSize+gzipStep+inflate.Slack)
	g, isLast := inflate.NewGzip(raw, raw.Size, buffer), r.To >= r.Size
	if l.opens = r.From == 0; l.opens {
		g.BeginMember(0)
	} else if found, err := inflate.FindBlock(g, r.From, r.To); !found {
		l.empty = true
		return unlessDamage(err)
	}
	l.start = g.Bit()
	h := &held{start: r.From, from: r.From}
	r.prepared.held = h
	holding, whole := hold >= segmentBytes, 0 // the runs that end with a block
	defer func() { h.runs = h.runs[:whole] }()
	// As in a cursor, the first range has at least a byte order mark.
	for made := 0; !g.Done() && (l.opens && made < len(utf8Mark) || isLast || !atCut(g, r.To)) && (holding || !isLast); {
		symbols, trailer, err := g.Step(gzipStep)
		if err == nil {
			err = poll()
		}
		if l.broken = err != nil; l.broken {
			return unlessDamage(err)
		}
		made += len(symbols)
		if holding = holding && h.add(g, symbols, hold); holding && (g.AtBlock() || g.Done()) {
			whole, h.end, h.trailer, holding = len(h.runs), g.Bit(), trailer, trailer == nil
		}
	}
	h.packer.Restore(g)
	l.end = g.Bit()
	copy(l.window[:], g.Window())
	return nil
}

// unlessDamage drops the errors of a decoder. It may have begun at no block; if not, a cursor will meet them.
func unlessDamage(err error) error {
	if _, ours := err.(*fault.Error); ours {
		return err
	}
	return nil
}

// connect gives each range the place where those before it end.
func (p *Prepared) connect(links []link, local error) error {
	mine := link{empty: true}
	for i := range links {
		mine.then(&links[i])
	}
	before, err := ofLowerRanks(p.g, "read: windows", local, link{empty: true}, mine, (*link).then)
	if err != nil {
		return err
	}
	for i, r := range p.ranges {
		own := r.prepared
		known := links[i].opens || before.opens && !before.broken
		if known {
			own.window = make([]byte, inflate.WindowSize)
		}
		if known && !links[i].opens {
			own.bit = before.end
			for i, symbol := range before.window {
				own.window[i] = byte(symbol)
			}
		}
		if !known || own.held != nil && (own.held.isEmpty() || !links[i].opens && links[i].start != own.bit) {
			own.held.free()
			own.held = nil
		}
		before.then(&links[i])
	}
	return nil
}

// ofLowerRanks combines, in order, the values of the ranks before this one. They hold no pointers.
func ofLowerRanks[T any](g *group.Group, step string, local error, nothing, mine T, then func(first, next *T)) (*T, error) {
	// A message is of a run of ranks: their values but for the last's, and then all of them.
	decode := func(message []byte) []T {
		pair := make([]T, 2)
		copy(mem.BytesOf(pair), message)
		return pair
	}
	var arena exchange.Arena
	defer arena.Free()
	merged, err := exchange.NewLink(g, false, &arena).Merge(group.Call{Name: step}, local, exchange.ToPrefixes, mem.BytesOf([]T{nothing, mine}),
		func(lower, higher []byte) ([]byte, error) {
			pair, next := decode(lower), decode(higher)
			pair[0] = pair[1]
			then(&pair[0], &next[0])
			then(&pair[1], &next[1])
			return mem.BytesOf(pair), nil
		})
	return &decode(merged)[0], err
}

// Verify checks the text that cursors have read against the checksums that span ranges. Collective.
func (p *Prepared) Verify() error {
	if !p.connected {
		return nil
	}
	var mine checksums
	for _, r := range p.ranges {
		mine = mine.then(r.prepared.sums)
	}
	lower, err := ofLowerRanks(p.g, "read: checksums", nil, checksums{}, mine, func(first, next *checksums) { *first = first.then(*next) })
	if err != nil {
		return err
	}
	sums := *lower
	sums.Wrong = false // that is for the lower rank to say
	for _, r := range p.ranges {
		if sums = sums.then(r.prepared.sums); sums.Wrong && err == nil {
			err = damaged(r.File, errChecksum)
		}
	}
	return p.g.Agree(group.Call{Name: "read: verified"}, err)
}

// Close frees the text that no cursor has taken.
func (p *Prepared) Close() {
	for _, r := range p.all {
		if r.prepared != nil {
			r.prepared.held.free()
			r.prepared.relayed.free()
			r.prepared.held, r.prepared.relayed = nil, nil
		}
	}
}
