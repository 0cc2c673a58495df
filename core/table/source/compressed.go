package source

import (
	"bufio"
	"errors"
	"io"
	"math"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"

	"rankwise/core/fault"
)

const (
	stepSize      = 32 << 10
	maxZstdWindow = 1 << 31 // that of zstd --long=31
)

// compressedText is a range of a compressed file.
//
// Such a file can only be read from its start, so a rank discards the text before its range and
// keeps only its share. The text is made in steps of one size, and an offset in the file stands
// for the end of the first step that uses the bytes up to it. Every rank takes the same steps, so
// all agree where a range's text begins.
type compressedText struct {
	raw      *section
	buffered *bufio.Reader
	decoded  io.Reader
	release  func()
	to       int64

	step    []byte
	pending []byte // what is left of the step
	err     error  // what follows it
}

func openCompressed(raw *rawFile, from, to int64, encoding Encoding, poll func() error) (text, error) {
	t := &compressedText{raw: raw.section(0, raw.Size), release: func() {}, to: to, step: make([]byte, stepSize)}
	t.buffered = bufio.NewReaderSize(t.raw, 2*stepSize)
	if to >= raw.Size {
		t.to = math.MaxInt64 // the last bytes may be used well before their text is out
	}
	err := t.start(encoding)
	for err == nil && t.err == nil && t.reached() < from {
		t.advance()
		t.pending, err = nil, poll()
	}
	if err != nil {
		t.close()
		return nil, err
	}
	return t, nil
}

func (t *compressedText) start(encoding Encoding) error {
	expanded, err := t.decompressor()
	if err != nil {
		return t.damaged(err)
	}
	peeking := bufio.NewReaderSize(archive{expanded, t}, 16)
	first, err := peeking.Peek(len(utf8Mark))
	if err != nil && err != io.EOF {
		return err
	}
	encoding, markLength, err := encoding.forFile(t.raw.file.Path, first)
	_, _ = peeking.Discard(markLength) // it has been peeked
	t.decoded = encoding.decode(peeking)
	return err
}

func (t *compressedText) decompressor() (io.Reader, error) {
	switch {
	case t.raw.file.Size == 0:
		return nil, io.ErrUnexpectedEOF
	case t.raw.file.extension() == ".gz":
		return gzip.NewReader(t.buffered)
	}
	// With one goroutine the decoder reads nothing ahead, as the steps require.
	decoder, err := zstd.NewReader(t.buffered, zstd.WithDecoderConcurrency(1), zstd.WithDecoderLowmem(false), zstd.WithDecoderMaxWindow(maxZstdWindow))
	if err == nil {
		t.release = decoder.Close
	}
	return decoder, err
}

// archive names the file in a decompressor's errors.
type archive struct {
	io.Reader
	text *compressedText
}

func (a archive) Read(p []byte) (int, error) {
	n, err := a.Reader.Read(p)
	if err != nil && err != io.EOF {
		err = a.text.damaged(err)
	}
	return n, err
}

func (t *compressedText) damaged(cause error) error {
	if known, ok := errors.AsType[*fault.Error](cause); ok {
		return known
	}
	file, what := t.raw.file, "damaged, or not a "+t.raw.file.extension()+" file"
	if errors.Is(cause, io.ErrUnexpectedEOF) {
		what = "truncated"
	}
	err := fault.New(fault.Parse, "cannot decompress %s: it is %s (%v); fetch or write it again", file.Path, what, cause)
	err.Also, err.Path = fault.OS, file.Path
	return err
}

func (t *compressedText) advance() {
	filled := 0
	for filled < len(t.step) && t.err == nil {
		var n int
		n, t.err = t.decoded.Read(t.step[filled:])
		filled += n
	}
	t.pending = t.step[:filled]
}

func (t *compressedText) inside(p []byte) (int, error) {
	if len(t.pending) == 0 && t.reached() >= t.to {
		return 0, io.EOF
	}
	return t.beyond(p)
}

func (t *compressedText) beyond(p []byte) (int, error) {
	if len(t.pending) == 0 {
		if t.err != nil {
			return 0, t.err
		}
		t.advance()
	}
	n := copy(p, t.pending)
	t.pending = t.pending[n:]
	return n, nil
}

func (t *compressedText) skip(int64) int64 { return 0 }
func (t *compressedText) reached() int64   { return t.raw.next - int64(t.buffered.Buffered()) }
func (t *compressedText) close()           { t.release() }
