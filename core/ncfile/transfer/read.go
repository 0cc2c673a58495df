package transfer

import (
	"cmp"
	"slices"

	"rankwise/core/group"
	"rankwise/core/mem"
	"rankwise/core/ncfile/catalog"
	"rankwise/core/ncfile/libnc"
	"rankwise/core/ndarray"
)

// A Read is one rank's part in reading a variable.
type Read struct {
	Selection Selection    `json:"selection"`
	Out       ndarray.View `json:"-"`    // not used for strings
	Text      string       `json:"text"` // Char or String, to read those
	Threads   int          `json:"threads"`
}

func (r Read) check(v *catalog.Variable) (_ *portion, err error) {
	if err := v.Element.CheckSupported(v); err != nil {
		return nil, err
	}
	if err := r.Selection.Check(v, false); err != nil {
		return nil, err
	}
	if r.Text == catalog.String {
		return &portion{Selection: r.Selection}, checkKind(v, catalog.String, ndarray.Uint8)
	}
	if r.Out, err = r.Selection.shaped(r.Out, v); err != nil {
		return nil, err
	}
	if r.Out.Type == ndarray.Bool {
		return nil, libnc.Refusal(libnc.EBadType, "NetCDF has no type bool; read %s as int8", v)
	}
	return &portion{r.Selection, r.Out}, checkKind(v, r.Text, r.Out.Type)
}

// Get reads every rank's selection. Strings are returned, in C order and each
// ended by a null, in a block for the caller to free. For a read-only file the
// group is the caller alone, and several threads may read at once.
func (s *Store) Get(g *group.Group, call group.Call, v *catalog.Variable, r Read) (strings *mem.Block, err error) {
	mine, err := r.check(v)
	if err != nil {
		return nil, err
	}
	t, err := s.begin(g, call, s.drain(), v, mine, offer{threads: r.Threads})
	if err != nil {
		return nil, err
	}
	defer t.end()
	if r.Text == catalog.String {
		strings, t.err = mem.Alloc(0)
	}
	if err = s.read(t, strings); err == nil {
		if s.nc != nil {
			t.err = cmp.Or(libnc.Failed(s.nc.CheckLength(), "read %s", v), t.err)
		}
		err = t.agree()
	}
	if err != nil {
		strings.Free()
		return nil, err
	}
	return strings, nil
}

func (s *Store) read(t *transfer, strings *mem.Block) error {
	if len(t.shares) == 0 {
		return nil
	}
	if err := s.findRoute(t, false); err != nil {
		return err
	}
	switch {
	case s.parallel:
		return t.readInParallel()
	case t.v.Element.Atomic == libnc.String:
		return t.readStrings(strings)
	case t.Direct && t.g.Size() == 1:
		return t.readChunksAlone()
	case t.Direct:
		return t.readChunks()
	}
	return t.readThroughRoot()
}

// A chunkReader is the memory with which one worker decodes chunks.
type chunkReader struct {
	values, scratch []byte
	stored          growing
}

func (t *transfer) chunkReaders() []chunkReader {
	if t.mine == nil {
		return nil
	}
	n := min(t.threads, t.Tiles.count(t.mine.Selection), max(1, roundSize/t.chunkBytes()))
	readers, buffers := make([]chunkReader, n), t.allocateEach(2*n, t.chunkBytes())
	for i := range readers {
		readers[i] = chunkReader{values: buffers[2*i], scratch: buffers[2*i+1]}
	}
	return readers
}

// deliverChunk has fill produce a chunk's values, and gives this rank its part of them.
func (t *transfer) deliverChunk(chunk box, r *chunkReader, fill func(values []byte) error) error {
	p := t.mine.within(chunk)
	if out, ok := t.inPlace(p.data); ok && p.size() == chunk.size() {
		return fill(out)
	}
	if err := fill(r.values); err != nil {
		return err
	}
	return p.copyFrom(t.v.Element.Over(r.values, chunk.shape), chunk.origin)
}

// readChunksAlone has each worker read the chunks that it decodes.
func (t *transfer) readChunksAlone() error {
	readers := t.chunkReaders()
	defer func() {
		for i := range readers {
			readers[i].stored.free()
		}
	}()
	for c := t.Tiles.cursor(t.shares[0]); !c.done && t.err == nil; {
		chunks := c.take(1024)
		t.fail(t.g.Parallel(len(readers), len(chunks), func(worker, i int) error {
			return t.deliverChunk(chunks[i], &readers[worker], func(values []byte) error {
				return t.loadChunk(chunks[i], values, &readers[worker])
			})
		}))
	}
	return nil
}

func (t *transfer) loadChunk(chunk box, values []byte, r *chunkReader) error {
	size, err := t.storedSize(chunk)
	if err != nil {
		return err
	}
	if !t.filtered() && size == len(values)+maskSize {
		_, err := t.dataset.ReadChunk(chunk.origin, values)
		t.count(len(values))
		return libnc.Failed(err, "read %s", t.v)
	}
	stored, err := r.stored.reserve(size)
	if err == nil {
		err = t.readStored(chunk, stored)
	}
	if err != nil {
		return err
	}
	return t.decode(values, stored, r.scratch)
}

// readChunks has rank 0 send each rank its chunks as they are stored, in rounds.
func (t *transfer) readChunks() error {
	readers, fetcher := t.chunkReaders(), &fetcher{transfer: t}
	defer fetcher.free()
	cursors := make([]*cursor, len(t.shares))
	for i, s := range t.shares {
		cursors[i] = t.Tiles.cursor(s)
	}
	perRound := chunksPerRound(t.busiest, t.chunkBytes())
	for slices.ContainsFunc(cursors, func(c *cursor) bool { return !c.done }) {
		wanted := make([][]box, t.g.Size())
		for _, c := range cursors {
			wanted[c.rank] = c.take(perRound)
		}
		stored, err := fetcher.fetch(wanted)
		if err != nil {
			return err
		}
		t.fail(t.g.Parallel(len(readers), len(stored), func(worker, i int) error {
			return t.deliverChunk(wanted[t.g.Rank()][i], &readers[worker], func(values []byte) error {
				return t.decode(values, stored[i], readers[worker].scratch)
			})
		}))
	}
	return nil
}
