package chunk

import (
	"bytes"
	"encoding/binary"
	"errors"
	"hash/adler32"
	"io"
	"sync"

	"github.com/klauspost/compress/flate"
)

var flateLevels = [10]int{0, 5, 5, 6, 7, 7, 8, 9, 9, 9}

var (
	deflaters [11]sync.Pool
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

func deflate(stored, raw []byte, level, planes int) (int, error) {
	level = flateLevels[min(max(level, 0), 9)]
	out := &sink{room: stored[:len(stored)-4], used: copy(stored, "\x78\x5e")}
	w, _ := deflaters[level].Get().(*flate.Writer)
	if w == nil {
		w, _ = flate.NewWriter(nil, level)
	}
	defer deflaters[level].Put(w)
	w.Reset(out)
	w.Write(raw)
	err := w.Close()
	binary.BigEndian.PutUint32(stored[out.used:], adler32.Checksum(raw))
	return out.used + 4, err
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
	if binary.BigEndian.Uint32(in.Bytes()) != adler32.Checksum(raw) {
		return errors.New("its checksum is wrong")
	}
	return nil
}
