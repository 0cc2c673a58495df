// Package chunk turns the values of an HDF5 chunk into the bytes that a file
// stores and back, as HDF5's shuffle, deflate and zstd filters would.
package chunk

import (
	"errors"
	"fmt"
)

// Method is a compression method.
type Method int

const (
	None Method = iota
	Zlib
	Zstd
)

// A Pipeline is the filters of one variable, in the order they are applied.
type Pipeline struct {
	Shuffle int // the item size to shuffle by; 0 for no shuffle filter
	Method  Method
	Level   int // on the scale of the method's reference library
}

// Bound is the most that Encode makes of n bytes.
func Bound(n int) int { return n + n/64 + 256 }

// Encode filters raw into stored, which has Bound(len(raw)) bytes, and
// returns the length used. Scratch is as long as raw.
func (p Pipeline) Encode(stored, raw, scratch []byte) (int, error) {
	planes := 1
	if p.Shuffle > 1 {
		shuffle(scratch, raw, p.Shuffle)
		raw, planes = scratch[:len(raw)], p.Shuffle
	}
	switch p.Method {
	case Zlib:
		return zlibEncode(stored, raw, p.Level, planes)
	case Zstd:
		return zstdEncode(stored, raw, p.Level)
	}
	return copy(stored, raw), nil
}

// Decode fills raw from stored. Bit i of skipped is set if the chunk did not
// pass filter i. Scratch is as long as raw.
func (p Pipeline) Decode(raw, stored, scratch []byte, skipped uint32) error {
	shuffled := p.Shuffle > 1 && skipped&1 == 0
	if p.Shuffle > 0 {
		skipped >>= 1
	}
	into := raw
	if shuffled {
		into = scratch[:len(raw)]
	}
	var err error
	switch {
	case p.Method == None || skipped&1 != 0:
		if copy(into, stored); len(stored) != len(into) {
			err = errLength
		}
	case p.Method == Zlib:
		err = zlibDecode(into, stored)
	default:
		err = zstdDecode(into, stored)
	}
	if err != nil {
		return fmt.Errorf("a stored chunk is damaged (%w)", err)
	}
	if shuffled {
		unshuffle(raw, into, p.Shuffle)
	}
	return nil
}

var errLength = errors.New("it has the wrong length")
