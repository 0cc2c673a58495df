// Package inflate decodes DEFLATE streams (RFC 1951) and gzip files (RFC 1952).
//
// Unlike the decoders of other packages, it can begin at any block, even before the text that
// precedes the block is known. That lets many ranks inflate parts of one file at once, in the way of
// Kerbiriou and Chikhi (pugz) and of Knespel and Brunst (rapidgzip).
package inflate

// #cgo CFLAGS: -O2
// #include "inflate.h"
import "C"

import (
	"bytes"
	"errors"
	"io"
	"sync"
	"unsafe"
)

const (
	// WindowSize is how far back a match can reach.
	WindowSize = 32 << 10
	// Slack is how many symbols at the end of a buffer may be scribbled on.
	Slack = C.OUTPUT_SLACK

	inputSlack = C.INPUT_SLACK
	// Reads start small, as often only the first lines are wanted.
	leastRead, mostRead = 8 << 10, 128 << 10
)

// ErrInvalid is the error for data that breaks the format. Data that ends early gives io.ErrUnexpectedEOF.
var ErrInvalid = errors.New("invalid compressed data")

// A Symbol is a byte of text. As a uint16 it may instead be 256 + i, which stands for byte i of the
// unknown window before the place where decoding began.
type Symbol interface{ byte | uint16 }

// A decoder reads blocks from some place in an input of known size.
type decoder struct {
	z      C.inflater
	source io.ReaderAt
	size   int64
	start  int64 // of input, in the source
	filled int
	input  [mostRead + 2*inputSlack]byte
}

// Bit is the position in the input.
func (d *decoder) Bit() int64 { return 8*d.start + int64(d.z.bit) }

// seek goes to the start of a block.
func (d *decoder) seek(bit int64) {
	if bit < 8*d.start || bit > 8*(d.start+int64(d.filled)) {
		d.start, d.filled = bit/8, 0
	}
	d.z.bit, d.z.place = C.size_t(bit-8*d.start), C.AT_BLOCK
}

// fill reads if little input is left. It returns the offset in d.input up to which the inner loops
// may go on: short of the slack that they need, or at the end of the source, into zeros.
func (d *decoder) fill() (limit int, err error) {
	at := int(d.z.bit / 8)
	if end := d.start + int64(d.filled); end < d.size && d.filled-at < 2*inputSlack {
		size := min(max(2*d.filled, leastRead), mostRead)
		d.filled = copy(d.input[:], d.input[at:d.filled])
		d.start, d.z.bit = d.start+int64(at), d.z.bit%8
		fresh := d.input[d.filled:][:min(int64(size-d.filled), d.size-end)]
		if _, err := d.source.ReadAt(fresh, end); err != nil {
			return 0, err
		}
		d.filled += len(fresh)
	}
	if d.start+int64(d.filled) < d.size {
		return d.filled - inputSlack, nil
	}
	if d.Bit() > 8*d.size {
		return 0, io.ErrUnexpectedEOF
	}
	clear(d.input[d.filled:][:2*inputSlack])
	return d.filled + 1, nil
}

// decode adds to out[:at], whose start is as far as matches can reach, until the block ends or about
// limit is reached. out must have Slack symbols from limit on.
func decode[S Symbol](d *decoder, out []S, at, limit int) (int, error) {
	_ = out[limit+Slack-1]
	for at < limit {
		end, err := d.fill()
		if err != nil {
			return at, err
		}
		in, first := (*C.uint8_t)(&d.input[0]), unsafe.Pointer(&out[0])
		if unsafe.Sizeof(out[0]) == 1 {
			at = int(C.inflate_8(&d.z, in, C.size_t(end), (*C.uint8_t)(first), C.size_t(at), C.size_t(limit)))
		} else {
			at = int(C.inflate_16(&d.z, in, C.size_t(end), (*C.uint16_t)(first), C.size_t(at), C.size_t(limit)))
		}
		switch {
		case d.Bit() > 8*d.size:
			return at, io.ErrUnexpectedEOF
		case d.z.place == C.INVALID:
			return at, ErrInvalid
		case d.atBlock() || d.atEnd():
			return at, nil
		}
	}
	return at, nil
}

func (d *decoder) atBlock() bool { return d.z.place == C.AT_BLOCK }
func (d *decoder) atEnd() bool   { return d.z.place == C.AT_END }

// find goes to the first place before a byte that looks like the start of a block with its own codes.
func (d *decoder) find(before int64) (found bool, err error) {
	for before = min(before, d.size); d.Bit()/8 < before; {
		limit, err := d.fill()
		if err != nil {
			return false, err
		}
		limit = int(min(int64(limit), before-d.start))
		if C.inflate_find(&d.z, (*C.uint8_t)(&d.input[0]), C.size_t(limit)); int(d.z.bit/8) < limit {
			return true, nil
		}
	}
	return false, nil
}

// readByte goes on from the next whole byte, and gives io.EOF at the end.
func (d *decoder) readByte() (byte, error) {
	d.z.bit = (d.z.bit + 7) / 8 * 8
	if d.Bit() >= 8*d.size {
		return 0, io.EOF
	}
	if int(d.z.bit/8) >= d.filled {
		if _, err := d.fill(); err != nil {
			return 0, err
		}
	}
	d.z.bit += 8
	return d.input[d.z.bit/8-1], nil
}

type rawState struct {
	decoder
	tail [WindowSize + 4*Slack]byte
}

var rawStates = sync.Pool{New: func() any { return new(rawState) }}

// Raw decodes a stream that has no header into dst. It returns the length of the text and of the
// stream, or io.ErrShortBuffer if the text is longer than dst.
func Raw(dst, src []byte) (written, read int, err error) {
	s := rawStates.Get().(*rawState)
	defer func() { s.source = nil; rawStates.Put(s) }()
	d := &s.decoder
	d.source, d.size, d.start, d.filled = bytes.NewReader(src), int64(len(src)), 0, 0
	d.seek(0)
	for written < len(dst)-Slack && err == nil && !d.atEnd() {
		written, err = decode(d, dst, written, len(dst)-Slack)
	}
	// dst has no slack, so its last bytes are made elsewhere.
	kept := copy(s.tail[:], dst[max(written-WindowSize, 0):written])
	at, limit := kept, kept+len(dst)-written+1
	for at < limit && err == nil && !d.atEnd() {
		at, err = decode(d, s.tail[:], at, limit)
	}
	if written += copy(dst[written:], s.tail[kept:at]); at >= limit && err == nil {
		err = io.ErrShortBuffer
	}
	return written, int((d.Bit() + 7) / 8), err
}
