package chunk

import (
	"encoding/binary"
	"errors"
	"hash/adler32"
	"io"
	"slices"
	"sync"

	"github.com/klauspost/compress/flate"

	"rankwise/core/inflate"
)

// Up to zlib's level 5, deflateQuickly makes real fields no more than a few
// percent larger than zlib does. Above, the flate package searches as zlib does.
var (
	quickDepths = [10]int{1: 2, 2, 3, 3, 8}
	flateLevels = [10]int{0, 7, 7, 7, 7, 7, 8, 8, 9, 9}
	deflaters   [flate.BestCompression + 1]sync.Pool
)

// smallChunk is compressed thoroughly at any level, which takes no time to speak of.
const smallChunk = 32 << 10

// zlibEncode makes a zlib stream of raw, which consists of so many byte planes.
// Planes differ too much to share Huffman codes, so each ends a block.
func zlibEncode(stored, raw []byte, level, planes int) (n int, err error) {
	level = min(max(level, 0), 9)
	if len(raw) < planes<<10 { // a code table would cost more than it gains
		planes = 1
	}
	header := copy(stored, "\x78\x5e")
	if body := stored[header : len(stored)-adler32.Size]; quickDepths[level] > 0 && len(raw) > smallChunk {
		n = deflateQuickly(body, raw, planes, quickDepths[level])
	} else {
		n, err = deflateThoroughly(body, raw, planes, flateLevels[level])
	}
	binary.BigEndian.PutUint32(stored[header+n:], checksum(raw))
	return header + n + adler32.Size, err
}

// sink is a writer into memory of fixed size.
type sink struct {
	bytes []byte
	used  int
}

func (s *sink) Write(data []byte) (int, error) {
	n := copy(s.bytes[s.used:], data)
	if s.used += n; n < len(data) {
		return n, io.ErrShortBuffer
	}
	return n, nil
}

func deflateThoroughly(out, text []byte, planes, level int) (int, error) {
	w, _ := deflaters[level].Get().(*flate.Writer)
	if w == nil {
		w, _ = flate.NewWriter(nil, level) // the level is valid
	}
	defer deflaters[level].Put(w)
	written := &sink{bytes: out}
	w.Reset(written)
	// The writer keeps an error for Close.
	pending := false
	for plane := range slices.Chunk(text, len(text)/planes) {
		constant := isConstant(plane) // those in a row can share a block
		if pending && !constant {
			_ = w.Flush()
		}
		if _, _ = w.Write(plane); !constant && planes > 1 {
			_ = w.Flush()
		}
		pending = constant
	}
	err := w.Close()
	return written.used, err
}

func zlibDecode(raw, stored []byte) error {
	const deflateMethod, presetDictionary = 8, 0x20
	if len(stored) < 6 || stored[0]&0x0f != deflateMethod || stored[1]&presetDictionary != 0 {
		return errors.New("it has no zlib header")
	}
	written, read, err := inflate.Raw(raw, stored[2:])
	switch {
	case err != nil:
		return err
	case written != len(raw) || len(stored) < 2+read+adler32.Size:
		return errLength
	case binary.BigEndian.Uint32(stored[2+read:]) != checksum(raw):
		return errors.New("its checksum is wrong")
	}
	return nil
}
