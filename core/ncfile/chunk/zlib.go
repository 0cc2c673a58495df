package chunk

import (
	"bytes"
	"encoding/binary"
	"errors"
	"hash/adler32"
	"io"
	"math"
	"slices"
	"sync"

	"github.com/klauspost/compress/flate"
)

// flateLevels gives, for each of zlib's levels, the fastest one of the flate
// package that makes real fields no more than a few percent larger.
var flateLevels = [10]int{0, 4, 4, 5, 5, 5, 8, 8, 9, 9}

const (
	// thorough is flate's first level that searches as zlib does. Below it, flate
	// stores a stretch without matches as it is, however uneven its bytes.
	thorough = 7
	// segment is the stretch for which an encoding is chosen: just under flate's block.
	segment = 1<<16 - 2
	// smallChunk is compressed thoroughly at any level, which takes no time to speak of.
	smallChunk = 32 << 10
)

var (
	deflaters [flate.BestCompression - flate.HuffmanOnly + 1]sync.Pool
	inflaters = sync.Pool{New: func() any { return flate.NewReader(nil) }}
)

// sink is a writer into memory of fixed size.
type sink struct {
	room []byte
	used int
}

func (s *sink) Write(data []byte) (int, error) {
	n := copy(s.room[s.used:], data)
	if s.used += n; n < len(data) {
		return n, io.ErrShortBuffer
	}
	return n, nil
}

// deflater returns a writer into out, and what gives it back.
func deflater(level int, out *sink) (w *flate.Writer, release func()) {
	pool := &deflaters[level-flate.HuffmanOnly]
	if w, _ = pool.Get().(*flate.Writer); w == nil {
		w, _ = flate.NewWriter(nil, level) // the level is valid
	}
	w.Reset(out)
	return w, func() { pool.Put(w) }
}

// deflate makes a zlib stream of raw, which consists of so many byte planes.
// Planes differ too much to share Huffman codes, so each ends a block.
func deflate(stored, raw []byte, level, planes int) (int, error) {
	level = flateLevels[min(max(level, 0), 9)]
	if level > 0 && len(raw) <= smallChunk {
		level = max(level, thorough)
	}
	out := &sink{room: stored[:len(stored)-adler32.Size], used: copy(stored, "\x78\x5e")}
	w, release := deflater(level, out)
	defer release()
	if len(raw) < planes<<10 { // a code table would cost more than it gains
		planes = 1
	}
	d := deflation{Writer: w, out: out, fast: level > 0 && level < thorough}
	for plane := range slices.Chunk(raw, len(raw)/planes) {
		pieces := 1
		if d.fast {
			pieces = (len(plane) + segment - 1) / segment
		}
		for piece := range slices.Chunk(plane, (len(plane)+pieces-1)/pieces) {
			if err := d.add(piece, planes > 1); err != nil {
				return 0, err
			}
		}
	}
	err := w.Close()
	binary.BigEndian.PutUint32(stored[out.used:], checksum(raw))
	return out.used + adler32.Size, err
}

// A deflation is a stream in progress. Its Writer keeps an error for the next Flush or Close.
type deflation struct {
	*flate.Writer
	out     *sink
	fast    bool
	pending bool // the last piece did not end its block
}

// add compresses a piece. If Huffman codes alone promise to beat a fast writer,
// their blocks take the place of its own; it may still refer back to the data.
func (d *deflation) add(piece []byte, separate bool) error {
	if constant := bytes.Equal(piece[1:], piece[:len(piece)-1]); constant || !separate && !d.fast {
		d.pending = true
		_, err := d.Write(piece)
		return err
	}
	if d.pending {
		d.pending, _ = false, d.Flush()
	}
	start := d.out.used
	_, _ = d.Write(piece)
	if err := d.Flush(); err != nil {
		return err
	}
	if size := d.out.used - start; !d.fast || size < len(piece)/8 || huffmanSize(piece) > size-size/50 {
		return nil
	}
	d.out.used = start
	huffman, release := deflater(flate.HuffmanOnly, d.out)
	defer release()
	_, _ = huffman.Write(piece)
	return huffman.Flush()
}

// huffmanSize estimates from a sample how long data is under its Huffman code.
func huffmanSize(data []byte) int {
	const step, table = 17, 100 // a prime step, so that it does not follow a grid's columns
	var counts [256]int32
	for i := 0; i < len(data); i += step {
		counts[data[i]]++
	}
	n, bits := float64((len(data)+step-1)/step), 0.0
	for _, count := range counts {
		if count > 0 {
			// A code has at least one bit, and a sample looks more uneven than it is.
			bits += float64(count)*max(1, math.Log2(n/float64(count))) + 0.72
		}
	}
	return int(bits/n*float64(len(data))/8) + table
}

func inflate(raw, stored []byte) error {
	const deflateMethod, presetDictionary = 8, 0x20
	if len(stored) < 6 || stored[0]&0x0f != deflateMethod || stored[1]&presetDictionary != 0 {
		return errors.New("it has no zlib header")
	}
	r := inflaters.Get().(io.Reader)
	defer inflaters.Put(r)
	in, out := bytes.NewBuffer(stored[2:]), &sink{room: raw}
	if err := r.(flate.Resetter).Reset(in, nil); err != nil {
		return err
	}
	if _, err := io.Copy(out, r); err != nil {
		return err
	}
	if out.used != len(raw) || in.Len() < 4 {
		return errLength
	}
	if binary.BigEndian.Uint32(in.Bytes()) != checksum(raw) {
		return errors.New("its checksum is wrong")
	}
	return nil
}
