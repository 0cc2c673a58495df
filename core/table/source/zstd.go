package source

import (
	"bufio"
	"encoding/binary"
	"io"

	"github.com/klauspost/compress/zstd"
)

const (
	stepSize      = 32 << 10
	maxZstdWindow = 1 << 31 // that of zstd --long=31
)

// zstdArchive can be entered at any frame. Its steps are of one size, counted from the start of
// their frame, and an offset stands for the end of the first step that uses the bytes up to it.
type zstdArchive struct {
	raw     *rawFile
	frame   frame
	decoder *zstd.Decoder
	inFrame bool
	text    []byte
}

func newZstd(raw *rawFile) (*zstdArchive, error) {
	// With one goroutine the decoder reads nothing ahead, as the steps require.
	decoder, err := zstd.NewReader(nil, zstd.WithDecoderConcurrency(1), zstd.WithDecoderLowmem(false), zstd.WithDecoderMaxWindow(maxZstdWindow))
	a := &zstdArchive{raw: raw, decoder: decoder, text: make([]byte, stepSize)}
	a.frame.input = bufio.NewReaderSize(nil, 2*stepSize)
	a.enter(0)
	return a, err
}

func (a *zstdArchive) enter(offset int64) {
	a.frame.input.Reset(a.raw.section(offset, a.raw.Size))
	a.frame.offset, a.inFrame = offset, false
}

func (a *zstdArchive) step() (_ []byte, err error) {
	if !a.inFrame {
		if a.frame.offset > 0 && a.frame.offset >= a.raw.Size {
			return nil, io.EOF
		}
		if err = a.frame.begin(); err == nil {
			err = a.decoder.Reset(&a.frame)
		}
		a.inFrame = true
	}
	filled := 0
	for filled < len(a.text) && err == nil {
		var n int
		n, err = a.decoder.Read(a.text[filled:])
		filled += n
	}
	if err == io.EOF {
		a.inFrame, err = false, nil
	}
	return a.text[:filled], err
}

func (a *zstdArchive) approach(offset int64) error {
	trial, err := newZstd(a.raw)
	if err != nil {
		return err
	}
	defer trial.close()
	entry, err := lastEntry(a.raw, zstdMagic, a.reached(), offset, func(offset int64) bool {
		trial.enter(offset)
		_, err := trial.step()
		return err == nil
	})
	if entry > 0 {
		a.enter(entry)
	}
	return err
}

func (a *zstdArchive) passed(offset int64) bool { return a.reached() >= offset }
func (a *zstdArchive) reached() int64           { return a.frame.offset }
func (a *zstdArchive) beginRange()              {}
func (a *zstdArchive) endRange()                {}
func (a *zstdArchive) close()                   { a.decoder.Close() }

// frame reads the bytes of one frame (RFC 8878, 3.1), which the decoder would run past unnoticed.
type frame struct {
	input    *bufio.Reader
	offset   int64
	left     int64 // of the header or block
	last     bool  // nothing follows that
	checksum int64
}

func (f *frame) begin() error {
	first, err := f.input.Peek(zstd.HeaderMaxSize)
	if err != nil && err != io.EOF {
		return err
	}
	var header zstd.Header
	if err := header.Decode(first); err != nil {
		return err
	}
	f.left, f.last, f.checksum = int64(header.HeaderSize)+int64(header.SkippableSize), header.Skippable, 0
	if header.HasCheckSum {
		f.checksum = 4
	}
	return nil
}

func (f *frame) Read(p []byte) (n int, err error) {
	const headerSize, repeatedByte = 3, 1
	if f.left == 0 && f.last {
		return 0, io.EOF
	}
	if f.left == 0 {
		var bytes []byte
		if bytes, err = f.input.Peek(headerSize); err == nil {
			header := int64(binary.LittleEndian.Uint16(bytes)) | int64(bytes[2])<<16
			if f.left, f.last = headerSize+header>>3, header&1 != 0; header>>1&3 == repeatedByte {
				f.left = headerSize + 1
			}
			f.left += header & 1 * f.checksum
		}
	}
	if err == nil {
		n, err = f.input.Read(p[:min(int64(len(p)), f.left)])
		f.left, f.offset = f.left-int64(n), f.offset+int64(n)
	}
	if err == io.EOF {
		err = io.ErrUnexpectedEOF
	}
	return n, err
}

// beginsWithSmallFrame is the sign of a file of many frames, such as the writers and pzstd make.
func beginsWithSmallFrame(first []byte, fileSize int64) bool {
	var header zstd.Header
	return header.Decode(first) == nil && (header.Skippable || header.HasFCS && header.FrameContentSize < uint64(min(fileSize, farthestEntry)))
}
