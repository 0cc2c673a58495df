package source

import (
	"cmp"
	"errors"
	"io"
	"math"

	"rankwise/core/fault"
)

// An archive gives the bytes that a compressed file stands for, a step at a time.
//
// An offset in the file stands for a place between two steps, which is the same from wherever the
// archive was entered. So all ranks agree where the text of a range begins.
type archive interface {
	// step gives bytes that are valid until the next step, perhaps none; at the end, io.EOF.
	step() ([]byte, error)
	// passed reports whether the next step belongs to the ranges from an offset on.
	passed(offset int64) bool
	// approach jumps ahead to a place short of an offset, if it can find one.
	approach(offset int64) error
	// beginRange and endRange are called around the steps of the range.
	beginRange()
	endRange()
	reached() int64
	close()
}

// compressedText is a range of a compressed file.
type compressedText struct {
	archive
	file              File
	to                int64
	pending           []byte // what is left of the step
	ended             bool   // the range has
	ownText, restText io.Reader
}

func openCompressed(raw *rawFile, r Range, encoding Encoding, poll func() error) (_ text, err error) {
	t := &compressedText{file: r.File, to: r.To}
	if r.To >= r.Size {
		t.to = math.MaxInt64 // the last bytes may be used well before their text is out
	}
	if r.extension() == ".gz" {
		t.archive = newGzip(raw, r)
	} else if t.archive, err = newZstdOrRelayed(raw, r); err != nil {
		return nil, err
	}
	if err := t.start(r.From, encoding, poll); err != nil {
		t.close()
		return nil, t.damaged(err)
	}
	return t, nil
}

func (t *compressedText) start(from int64, encoding Encoding, poll func() error) error {
	// The steps that hold a byte order mark are always the first range's.
	for len(t.pending) < len(utf8Mark) {
		first, err := t.step()
		if err == io.EOF {
			break
		} else if err = cmp.Or(err, poll()); err != nil {
			return err
		}
		t.pending = append(t.pending, first...)
	}
	encoding, markLength, err := encoding.forFile(t.file.Path, t.pending)
	if err != nil {
		return err
	}
	t.pending = t.pending[markLength:]
	t.ownText, t.restText = encoding.decode(readerOf(t.readOwn)), encoding.decode(readerOf(t.readRest))
	if encoding.mark != "" {
		// A step of UTF-16 may end within a character, so the first range takes all.
		if t.to = math.MaxInt64; from > 0 {
			t.pending, t.ended, t.restText = nil, true, t.ownText
		}
		return nil
	}
	if from == 0 {
		return nil
	}
	for t.pending, err = nil, t.approach(from); err == nil && !t.passed(from); {
		if _, err = t.step(); err == nil {
			err = poll()
		}
	}
	if t.beginRange(); err == io.EOF {
		return nil
	}
	return err
}

type readerOf func([]byte) (int, error)

func (read readerOf) Read(p []byte) (int, error) { return read(p) }

func (t *compressedText) readOwn(p []byte) (n int, err error) {
	if t.ended {
		return 0, io.EOF
	}
	if err = io.EOF; len(t.pending) > 0 || !t.passed(t.to) {
		n, err = t.readRest(p)
	}
	if t.ended = err == io.EOF; t.ended {
		t.endRange()
	}
	return n, err
}

func (t *compressedText) readRest(p []byte) (n int, err error) {
	if len(t.pending) == 0 {
		if t.pending, err = t.step(); err != nil && err != io.EOF {
			return 0, t.damaged(err)
		}
	}
	n = copy(p, t.pending)
	t.pending = t.pending[n:]
	return n, err
}

func (t *compressedText) inside(p []byte) (int, error) { return t.ownText.Read(p) }
func (t *compressedText) beyond(p []byte) (int, error) { return t.restText.Read(p) }
func (t *compressedText) skip(int64) int64             { return 0 }

func (t *compressedText) damaged(cause error) error {
	if known, ok := errors.AsType[*fault.Error](cause); ok {
		return known
	}
	return damaged(t.file, cause)
}

func damaged(file File, cause error) error {
	what := "damaged, or not a " + file.extension() + " file"
	if errors.Is(cause, io.ErrUnexpectedEOF) {
		what = "truncated"
	}
	err := fault.New(fault.Parse, "cannot decompress %s: it is %s (%v); fetch or write it again", file.Path, what, cause)
	err.Also, err.Path = fault.OS, file.Path
	return err
}
