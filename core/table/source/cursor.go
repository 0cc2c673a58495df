package source

import (
	"io"

	"rankwise/core/files"
	"rankwise/core/mem"
	"rankwise/core/table/scan"
)

// Unknown is the Length of a range whose end has not been reached.
const Unknown = -1

const (
	// leastBeyond is the first read past a range's end, where only the rest of one record is wanted.
	leastBeyond = 1 << 10
	// mostAtOnce bounds the time between polls.
	mostAtOnce = 16 << 20
)

// Range is some of a file's bytes.
type Range struct {
	File
	From, To int64

	prepared *prepared
}

// Cursor moves through the text of a range, and on past its end if asked. Positions count bytes of
// UTF-8 from the start of the range.
type Cursor struct {
	// Buffer[From:To] is the text from Position on that has been read. It has scan.Padding around it.
	Buffer   []byte
	From, To int
	Position int64
	// Length is that of the range's text, or Unknown.
	Length int64
	// Last means that the file ends at To.
	Last bool

	own    Range
	raw    rawFile
	text   text
	block  *mem.Block
	poll   func(advanced int64) error
	polled int64 // how far the file had been used at the last poll
	err    error // met while reading ahead, and held back until its text is wanted
}

// Open returns a cursor at the start of a range. During long work it tells poll how many more of
// the range's bytes it has used, and stops on its error.
func Open(r Range, encoding Encoding, poll func(advanced int64) error) (*Cursor, error) {
	handle, err := files.Open(r.Path, r.Size, r.Version)
	if err != nil {
		return nil, err
	}
	c := &Cursor{From: scan.Padding, To: scan.Padding, Length: Unknown, own: r, raw: rawFile{File: r.File, handle: handle}, poll: poll, polled: r.From}
	if r.Compressed() {
		c.text, err = openCompressed(&c.raw, r, encoding, func() error { return poll(0) })
	} else {
		c.text, err = openPlain(&c.raw, r.From, r.To, encoding)
	}
	if err == nil {
		c.block, err = mem.Alloc(2 * scan.Padding)
	}
	if err != nil {
		c.Close()
		return nil, err
	}
	c.Buffer = c.block.Bytes
	return c, nil
}

// Close frees the cursor.
func (c *Cursor) Close() {
	if c.text != nil {
		c.text.close()
	}
	c.raw.handle.Close()
	c.block.Free()
}

// Text returns what has been read from Position on.
func (c *Cursor) Text() []byte { return c.Buffer[c.From:c.To] }

// Advance moves past n bytes of Text.
func (c *Cursor) Advance(n int) {
	c.From += n
	c.Position += int64(n)
}

// PastRange reports whether a record that starts at Position belongs to a later range. One that
// starts exactly at the end is this range's, as the line end before it is.
func (c *Cursor) PastRange() bool { return c.Length != Unknown && c.Position > c.Length }

// BytesRead returns how many bytes of the file have been read.
func (c *Cursor) BytesRead() int64 { return c.raw.bytesRead }

// Reached returns an offset in the file such that a range up to it has all the text read so far.
func (c *Cursor) Reached() int64 { return min(c.text.reached()+1, c.own.Size) }

// Remaining estimates how much of the range's text lies after Position.
func (c *Cursor) Remaining() int64 {
	if c.Length != Unknown {
		return max(c.Length-c.Position, 0)
	}
	reached, made := c.text.reached(), c.Position+int64(c.To-c.From)
	expansion := float64(made) / float64(max(reached-c.own.From, 1))
	return int64(c.To-c.From) + int64(expansion*float64(max(c.own.To-reached, 0)))
}

// Fill reads until Text has size bytes or the range ends.
func (c *Cursor) Fill(size int) error {
	if c.Length != Unknown || c.err != nil || c.To-c.From >= size {
		return nil
	}
	return c.read(size)
}

// Extend makes Text longer, by up to its own length, unless the file ends there.
func (c *Cursor) Extend(atMost int) error {
	had := c.To - c.From
	for c.To-c.From == had && !c.Last {
		if c.err != nil {
			return c.err
		}
		if err := c.read(had + min(max(had, leastBeyond), atMost)); err != nil {
			return err
		}
	}
	return nil
}

// read stops early at the end of the range.
func (c *Cursor) read(size int) error {
	c.From, c.To = scan.Padding, scan.Padding+copy(c.Buffer[scan.Padding:], c.Text())
	if need := size + 2*scan.Padding; need > len(c.Buffer) {
		if err := c.block.Resize(need); err != nil {
			return err
		}
		c.Buffer = c.block.Bytes
	}
	read := c.text.beyond
	if c.Length == Unknown {
		read = c.text.inside
	}
	for end := c.From + size; c.To < end; {
		n, err := read(c.Buffer[c.To:min(end, c.To+mostAtOnce)])
		c.To += n
		before := c.polled
		c.polled = max(min(c.text.reached(), c.own.To), before)
		if err := c.poll(c.polled - before); err != nil {
			return err
		}
		switch {
		case err == nil:
			continue
		case err != io.EOF:
			c.err = err
		case c.Length == Unknown:
			c.Length, c.Last = c.Position+int64(c.To-c.From), c.own.To >= c.own.Size
		default:
			c.Last = true
		}
		break
	}
	return nil
}

// SkipTo moves forward to a position, or to the end of the file.
func (c *Cursor) SkipTo(position int64) error {
	const readAtOnce = 64 << 10
	for {
		c.Advance(int(min(position-c.Position, int64(c.To-c.From))))
		if c.Position < position && c.Length == Unknown {
			c.Position += c.text.skip(position - c.Position)
		}
		if c.Position == position || c.Last {
			return nil
		}
		if err := c.Next(int(min(position-c.Position, readAtOnce))); err != nil {
			return err
		}
	}
}

// Next reads more text: up to size bytes of it in the range, and a little at a time beyond.
func (c *Cursor) Next(size int) error {
	had := c.To - c.From
	if err := c.Fill(size); err != nil || c.To-c.From > had {
		return err
	}
	return c.Extend(size)
}
