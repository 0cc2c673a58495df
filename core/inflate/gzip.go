package inflate

import (
	"encoding/binary"
	"errors"
	"io"
)

// ErrHeader is the error for what should begin a member of a gzip file, and does not.
var ErrHeader = errors.New("invalid gzip header")

// A Trailer ends a member. It has the CRC-32 of the member's text, and its length modulo 2^32.
type Trailer struct{ CRC, Size uint32 }

// Gzip decodes the members of a gzip file into a buffer, a step at a time. Checksums are the caller's
// to verify, who alone can know the text before the place where it began.
type Gzip[S Symbol] struct {
	decoder
	buffer      []S
	history, at int // buffer[history:at] is what matches can reach
	done        bool
	Padded      bool  // zeros follow the last member that was read
	err         error // in what follows the last step
}

// NewGzip returns a decoder that must next be given a place to begin. Its buffer begins with the
// window, and needs some space between that and the Slack at its end.
func NewGzip[S Symbol](source io.ReaderAt, size int64, buffer []S) *Gzip[S] {
	return &Gzip[S]{decoder: decoder{source: source, size: size}, buffer: buffer}
}

// BeginMember goes to the header of a member.
func (g *Gzip[S]) BeginMember(offset int64) {
	g.BeginBlock(8*offset, nil)
	g.err = g.readHeader()
}

// BeginBlock goes to a block, or to the end of the file, after the given text.
func (g *Gzip[S]) BeginBlock(bit int64, window []S) {
	g.seek(bit)
	g.history, g.at, g.done, g.err = WindowSize-len(window), WindowSize, bit > 0 && bit >= 8*g.size, nil
	copy(g.buffer[g.history:], window)
}

// FindBlock goes to the first place from one byte up to another that looks like a dynamic block.
// It can be wrong, so the block must be shown to follow the one before.
func FindBlock(g *Gzip[uint16], from, to int64) (bool, error) {
	g.BeginBlock(8*from, nil)
	g.history = 0
	for i := range g.buffer[:WindowSize] {
		g.buffer[i] = uint16(256 + i)
	}
	return g.find(to)
}

// Done reports whether the file has ended.
func (g *Gzip[S]) Done() bool { return g.done }

// AtBlock reports whether the next step begins a block.
func (g *Gzip[S]) AtBlock() bool { return g.atBlock() && g.err == nil && !g.done }

// AtDynamicBlock reports whether the next step begins a block of the kind that FindBlock finds.
func (g *Gzip[S]) AtDynamicBlock() bool {
	if !g.AtBlock() {
		return false
	}
	_, g.err = g.fill()
	return g.err == nil && binary.LittleEndian.Uint16(g.input[g.z.bit/8:])>>(g.z.bit%8+1)&3 == 2
}

// Window is the last WindowSize symbols. Those from before the member's start mean nothing.
func (g *Gzip[S]) Window() []S { return g.buffer[g.at-WindowSize : g.at] }

// Step decodes about so many symbols, but not past the end of a block. If that ends a member, it
// gives the trailer too. At the end of the file it gives io.EOF.
func (g *Gzip[S]) Step(most int) (symbols []S, trailer *Trailer, err error) {
	if g.err != nil {
		return nil, nil, g.err
	}
	if g.done {
		return nil, nil, io.EOF
	}
	if g.at >= len(g.buffer)-Slack {
		copy(g.buffer, g.Window())
		g.history, g.at = max(g.history-(g.at-WindowSize), 0), WindowSize
	}
	from, limit := g.at, min(g.at+most, len(g.buffer)-Slack)
	at, err := decode(&g.decoder, g.buffer[g.history:], from-g.history, limit-g.history)
	if g.at = g.history + at; err == nil && g.atEnd() {
		trailer, err = g.endMember()
	}
	if err != nil {
		g.err = err
		return nil, nil, err
	}
	return g.buffer[from:g.at], trailer, nil
}

func (g *Gzip[S]) endMember() (*Trailer, error) {
	var fields [8]byte
	if err := g.read(fields[:]); err != nil {
		return nil, err
	}
	// Zeros may pad a file, as on a tape.
	next, err := g.readByte()
	g.Padded = next == 0 && err == nil
	for next == 0 && err == nil {
		next, err = g.readByte()
	}
	switch g.history = g.at; {
	case err == io.EOF:
		g.done = true
	case err != nil:
		g.err = err
	case g.Padded:
		g.err = ErrHeader
	default:
		g.z.bit -= 8
		g.err = g.readHeader()
	}
	return &Trailer{binary.LittleEndian.Uint32(fields[:]), binary.LittleEndian.Uint32(fields[4:])}, nil
}

// readHeader follows RFC 1952, 2.3.
func (g *Gzip[S]) readHeader() error {
	const hasCRC, hasExtra, hasName, hasComment, reserved = 2, 4, 8, 16, 0xe0
	var fixed [10]byte
	err := g.read(fixed[:3])
	if err == nil && string(fixed[:3]) != "\x1f\x8b\x08" {
		return ErrHeader
	}
	if err == nil {
		err = g.read(fixed[3:])
	}
	flags, word := fixed[3], fixed[:2]
	if err == nil && flags&reserved != 0 {
		return ErrHeader
	}
	if err == nil && flags&hasExtra != 0 {
		if err = g.read(word); err == nil {
			err = g.read(make([]byte, binary.LittleEndian.Uint16(word)))
		}
	}
	for _, text := range []byte{hasName, hasComment} {
		for word[0] = flags & text; err == nil && word[0] != 0; {
			err = g.read(word[:1])
		}
	}
	if err == nil && flags&hasCRC != 0 {
		err = g.read(word)
	}
	g.seek(g.Bit())
	return err
}

func (g *Gzip[S]) read(p []byte) (err error) {
	for i := 0; i < len(p) && err == nil; i++ {
		p[i], err = g.readByte()
	}
	if err == io.EOF {
		return io.ErrUnexpectedEOF
	}
	return err
}
