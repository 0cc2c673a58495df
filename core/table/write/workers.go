package write

import (
	"sync"
	"sync/atomic"

	"rankwise/core/group"
	"rankwise/core/mem"
)

// workers turn one rank's chunks into bytes, on its threads.
type workers struct {
	g      *group.Group
	chunks []chunk
	codec  codec
	desks  []desk
}

// desk is what one worker reuses from chunk to chunk.
type desk struct {
	memory     *mem.Block
	tile       tile
	compressor compressor
	_          [64]byte // keeps the next worker's desk off these cache lines
}

func newWorkers(g *group.Group, threads int, codec codec) *workers {
	return &workers{g: g, codec: codec, desks: make([]desk, max(threads, 1))}
}

func (w *workers) release() {
	for i := range w.desks {
		w.desks[i].memory.Free()
		w.desks[i].compressor.release()
	}
}

// prepare makes the tile large enough for a chunk, and returns room for the chunk's text.
func (d *desk) prepare(c chunk) (room []byte, err error) {
	size := c.bound + slack
	if d.memory == nil || len(d.memory.Bytes) < 2*size {
		d.memory.Free()
		if d.memory, err = mem.Alloc(2 * size); err != nil {
			return nil, err
		}
	}
	d.tile.text = d.memory.Bytes[:size:size]
	return d.memory.Bytes[size:], nil
}

// bytes is what a chunk puts in the file. It is valid until the worker's next chunk.
func (w *workers) bytes(worker int, c chunk) ([]byte, error) {
	desk := &w.desks[worker]
	room, err := desk.prepare(c)
	if err != nil {
		return nil, err
	}
	text, err := c.format(room, &desk.tile)
	if err != nil || w.codec == plain {
		return text, err
	}
	return desk.compressor.compress(w.codec, text)
}

// measure gives the size of what write will write.
func (w *workers) measure() (int64, error) {
	var total atomic.Int64
	err := w.g.Parallel(len(w.desks), len(w.chunks), func(worker, task int) error {
		c := w.chunks[task]
		if w.codec != plain {
			// Only compressing tells, and keeping the result would take unbounded memory.
			data, err := w.bytes(worker, c)
			total.Add(int64(len(data)))
			return err
		}
		desk := &w.desks[worker]
		_, err := desk.prepare(c)
		if err == nil {
			total.Add(int64(c.measure(&desk.tile)))
		}
		return err
	})
	return total.Load(), err
}

// write puts the chunks in the file from start, and returns their size.
func (w *workers) write(file *target, start int64) (int64, error) {
	places := newQueue(start)
	// Each worker draws its own chunks, so that none is drawn and then skipped after an error,
	// which would leave the later ones waiting for their place.
	var drawn atomic.Int64
	err := w.g.Parallel(len(w.desks), min(len(w.desks), len(w.chunks)), func(worker, _ int) error {
		finished := false
		defer func() {
			if !finished {
				places.abandon()
			}
		}()
		for task := int(drawn.Add(1) - 1); task < len(w.chunks); task = int(drawn.Add(1) - 1) {
			if err := w.g.Poll(worker); err != nil {
				return err
			}
			data, err := w.bytes(worker, w.chunks[task])
			if err != nil {
				return err
			}
			offset, ok := places.take(task, len(data))
			if !ok {
				return nil // the worker that gave up has the error
			}
			if err := file.writeAt(data, offset); err != nil {
				return err
			}
		}
		finished = true
		return nil
	})
	return places.end - start, err
}

// queue gives chunks their places in the file, each as soon as those before it know their sizes.
type queue struct {
	changed   sync.Cond
	next      int
	end       int64
	abandoned bool
}

func newQueue(start int64) *queue {
	return &queue{changed: sync.Cond{L: new(sync.Mutex)}, end: start}
}

func (q *queue) take(number, size int) (offset int64, ok bool) {
	q.changed.L.Lock()
	defer q.changed.L.Unlock()
	for q.next != number && !q.abandoned {
		q.changed.Wait()
	}
	offset = q.end
	q.next, q.end = q.next+1, q.end+int64(size)
	q.changed.Broadcast()
	return offset, !q.abandoned
}

func (q *queue) abandon() {
	q.changed.L.Lock()
	defer q.changed.L.Unlock()
	q.abandoned = true
	q.changed.Broadcast()
}
