package execctx

import (
	"encoding/binary"
	"math"
	"math/bits"

	"github.com/zeebo/xxh3"

	"rankwise/core/fault"
)

// IterationSeed is the seed of the generator in an iteration. It is a hash, since any sum of the two would give
// neighbouring seeds the same streams in other iterations.
func (c Context) IterationSeed(iteration int64) uint64 {
	if !c.SeedPerIteration {
		return uint64(c.Seed)
	}
	key := binary.LittleEndian.AppendUint64(nil, uint64(c.Seed))
	return xxh3.Hash(binary.LittleEndian.AppendUint64(key, uint64(iteration)))
}

// A Field has one random number for each global position, whichever rank asks for it.
//
// It is Philox4x64-10 (Salmon and others, 2011) with the seed and the stream as its key. The uniform numbers are
// those of NumPy's Philox in order; the normal ones come from counters that those never reach.
type Field struct {
	key    [2]uint64
	normal bool
	block  uint64 // the counter that values came from, or 0
	values [4]float64
}

// Field returns the numbers of a stream: uniform in [0, 1), or standard normal.
func (c Context) Field(stream uint64, normal bool) *Field {
	return &Field{key: [2]uint64{uint64(c.Seed), stream}, normal: normal}
}

// At is the number at a position.
func (f *Field) At(position int64) float64 {
	if block := uint64(position)/4 + 1; block != f.block {
		f.draw(block)
	}
	return f.values[position&3]
}

// FillBox stores, in C order, the numbers of a box of count cells at start in a grid of that shape.
func (f *Field) FillBox(values []float64, shape, start, count []int) error {
	if len(start) != len(shape) || len(count) != len(shape) {
		return fault.New(fault.Value, "shape, start and the array must have the same number of dimensions")
	}
	f.fillBox(values, 0, shape, start, count)
	return nil
}

func (f *Field) fillBox(values []float64, outer int64, shape, start, count []int) {
	switch {
	case len(values) == 0:
	case len(shape) == 0:
		values[0] = f.At(outer)
	case len(shape) == 1:
		first := outer*int64(shape[0]) + int64(start[0])
		for i := range values {
			values[i] = f.At(first + int64(i))
		}
	default:
		step := len(values) / count[0]
		for i := range count[0] {
			f.fillBox(values[i*step:][:step], outer*int64(shape[0])+int64(start[0]+i), shape[1:], start[1:], count[1:])
		}
	}
}

// FillAt stores the numbers of the listed positions.
func (f *Field) FillAt(values []float64, positions []int) error {
	if len(values) != len(positions) {
		return fault.New(fault.Value, "there are %d positions, and an array of %d", len(positions), len(values))
	}
	for i, position := range positions {
		values[i] = f.At(int64(position))
	}
	return nil
}

func (f *Field) draw(block uint64) {
	f.block = block
	counter := [4]uint64{block}
	if f.normal {
		counter[1] = 1
	}
	for i, word := range philox(counter, f.key) {
		f.values[i] = float64(word>>11) / (1 << 53)
	}
	if f.normal {
		f.values[0], f.values[1] = boxMuller(f.values[0], f.values[1])
		f.values[2], f.values[3] = boxMuller(f.values[2], f.values[3])
	}
}

func boxMuller(u, v float64) (float64, float64) {
	radius := math.Sqrt(-2 * math.Log(1-u))
	sin, cos := math.Sincos(2 * math.Pi * v)
	return radius * cos, radius * sin
}

func philox(counter [4]uint64, key [2]uint64) [4]uint64 {
	a, b, c, d := counter[0], counter[1], counter[2], counter[3]
	k0, k1 := key[0], key[1]
	for range 10 {
		hi0, lo0 := bits.Mul64(0xD2E7470EE14C6C93, a)
		hi1, lo1 := bits.Mul64(0xCA5A826395121157, c)
		a, b, c, d = hi1^b^k0, lo1, hi0^d^k1, lo0
		k0, k1 = k0+0x9E3779B97F4A7C15, k1+0xBB67AE8584CAA73B
	}
	return [4]uint64{a, b, c, d}
}
