package write

import (
	"slices"

	"rankwise/core/fault"
	"rankwise/core/group"
	"rankwise/core/mem"
)

// workers turn one rank's chunks into the file's bytes, on its threads.
type workers struct {
	g       *group.Group
	file    *target
	codec   codec
	threads []scratch
	outputs []output
}

// scratch is what one thread reuses from chunk to chunk.
type scratch struct {
	tile           tile
	tileText, text buffer
	compressor     compressor
	_              [64]byte // keeps the next thread's off these cache lines
}

// An output holds a chunk's bytes until their place in the file is known.
type output struct {
	buffer
	data   []byte
	offset int64
}

// A buffer is memory off the Go heap that only grows.
type buffer struct{ block *mem.Block }

// take returns size bytes, and forgets what the buffer held.
func (b *buffer) take(size int) (_ []byte, err error) {
	if b.block == nil || len(b.block.Bytes) < size {
		b.block.Free()
		// Chunks differ a little in size, and fresh memory is dear.
		if b.block, err = mem.Alloc(max(size, min(2*size, chunkBytes+slack))); err != nil {
			return nil, err
		}
	}
	return b.block.Bytes[:size:size], nil
}

func newWorkers(g *group.Group, threads int, file *target) *workers {
	return &workers{g: g, file: file, codec: codecOf(file.File), threads: make([]scratch, max(threads, 1))}
}

func (w *workers) release() {
	for i := range w.threads {
		w.threads[i].tileText.block.Free()
		w.threads[i].text.block.Free()
	}
	for _, o := range w.outputs {
		o.block.Free()
	}
}

// check refuses the first string that cannot be written.
func (w *workers) check(chunks []chunk) error {
	if w.file.QMethod != "escape" {
		return nil
	}
	return w.g.Parallel(len(w.threads), len(chunks), func(worker, task int) error {
		return chunks[task].check(&w.threads[worker].tile)
	})
}

// advance writes the outputs of the last round, and makes those of the next. It does both chunk by
// chunk, since a file system may let only one thread at a time write to a file.
func (w *workers) advance(chunks []chunk) error {
	if missing := len(chunks) - len(w.outputs); missing > 0 {
		w.outputs = slices.Grow(w.outputs, missing)[:len(chunks)]
	}
	return w.g.Parallel(len(w.threads), len(w.outputs), func(worker, task int) (err error) {
		o := &w.outputs[task]
		if err = w.write(o); err == nil && task < len(chunks) {
			o.data, err = w.threads[worker].encode(chunks[task], w.codec, &o.buffer)
		}
		return err
	})
}

func (w *workers) write(o *output) (err error) {
	if len(o.data) > 0 {
		err = w.file.writeAt(o.data, o.offset)
	}
	o.data = nil
	return err
}

// writeInBackground writes the outputs. The workers must be left alone until wait has returned.
func (w *workers) writeInBackground() (wait func() error) {
	done := make(chan error, 1)
	go func() {
		done <- fault.Guard(func() (err error) {
			for i := 0; i < len(w.outputs) && err == nil; i++ {
				err = w.write(&w.outputs[i])
			}
			return err
		})
	}()
	return func() error { return <-done }
}

// encode makes in a buffer what a chunk puts in the file.
func (s *scratch) encode(c chunk, codec codec, into *buffer) (_ []byte, err error) {
	textBuffer := into
	if codec != plain {
		textBuffer = &s.text
	}
	if s.tile.text, err = s.tileText.take(c.bound + slack); err != nil {
		return nil, err
	}
	text, err := textBuffer.take(c.bound + slack)
	if err != nil {
		return nil, err
	}
	if text = c.format(text, &s.tile); codec == plain {
		return text, nil
	}
	dst, err := into.take(compressedBound(len(text)))
	if err != nil {
		return nil, err
	}
	return s.compressor.compress(codec, dst, text)
}

// size is that of the outputs.
func (w *workers) size() (size int) {
	for _, o := range w.outputs {
		size += len(o.data)
	}
	return size
}

// place lays the outputs one after another from an offset in the file.
func (w *workers) place(offset int64) {
	for i := range w.outputs {
		w.outputs[i].offset = offset
		offset += int64(len(w.outputs[i].data))
	}
}
