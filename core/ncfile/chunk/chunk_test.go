package chunk

import (
	"bytes"
	"compress/flate"
	"compress/zlib"
	"hash/adler32"
	"io"
	"math"
	"math/rand/v2"
	"testing"

	"rankwise/core/mem"
)

// mixed makes stretches of noise, of few values, of one value and of repeats.
func mixed(rng *rand.Rand, n int) []byte {
	data := make([]byte, 0, n)
	for len(data) < n {
		kind, value := rng.IntN(4), byte(rng.Int())
		for range min(1+rng.IntN(n), n-len(data)) {
			switch {
			case kind == 0:
				value = byte(rng.Int())
			case kind == 1:
				value = byte(rng.IntN(40) * 6)
			case kind == 2 && len(data) > 1000:
				value = data[len(data)-1000]
			}
			data = append(data, value)
		}
	}
	return data
}

func encode(t testing.TB, p Pipeline, raw []byte) []byte {
	stored := make([]byte, Bound(len(raw)))
	n, err := p.Encode(stored, raw, make([]byte, len(raw)))
	if err != nil {
		t.Fatalf("%+v on %d bytes: %v", p, len(raw), err)
	}
	return stored[:n]
}

func TestKernelsEqualTheirPortableTwins(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 1))
	for _, size := range []int{2, 3, 4, 8} {
		for n := 1; n < 100; n++ {
			items := make([]byte, n*size)
			for i := range items {
				items[i] = byte(rng.Int())
			}
			planes, want, back := make([]byte, len(items)), make([]byte, len(items)), make([]byte, len(items))
			shuffle(planes, items, size)
			shufflePortably(want, items, size, 0)
			if unshuffle(back, want, size); !bytes.Equal(planes, want) || !bytes.Equal(back, items) {
				t.Fatalf("%d items of %d bytes", n, size)
			}
		}
	}
}

func TestChecksumIsAdler32(t *testing.T) {
	for _, data := range [][]byte{mixed(rand.New(rand.NewPCG(2, 2)), 20000), bytes.Repeat([]byte{0xff}, 20000)} {
		for n := 0; n <= len(data); n += 1 + n/9 {
			if got, want := checksum(data[:n]), adler32.Checksum(data[:n]); got != want {
				t.Fatalf("%d bytes: got %x, want %x", n, got, want)
			}
		}
	}
}

func TestRoundTrip(t *testing.T) {
	rng := rand.New(rand.NewPCG(3, 3))
	for range 150 {
		p := Pipeline{Shuffle: []int{0, 1, 2, 4, 8}[rng.IntN(5)], Method: Method(rng.IntN(3)), Level: rng.IntN(8)}
		size := max(p.Shuffle, 1)
		planes := mixed(rng, size*(1+rng.IntN(1<<rng.IntN(20)/size+1)))
		raw, back := make([]byte, len(planes)), make([]byte, len(planes))
		unshufflePortably(raw, planes, size, 0)
		stored := encode(t, p, raw)
		if err := p.Decode(back, stored, make([]byte, len(raw)), 0); err != nil || !bytes.Equal(back, raw) {
			t.Fatalf("%+v on %d bytes: %v", p, len(raw), err)
		}
		if p.Method != Zlib {
			continue
		}
		independent, err := zlib.NewReader(bytes.NewReader(stored))
		if err == nil {
			back, err = io.ReadAll(independent)
		}
		if err != nil || !bytes.Equal(back, planes) {
			t.Fatalf("package zlib disagrees with %+v on %d bytes: %v", p, len(raw), err)
		}
	}
}

func FuzzDeflate(f *testing.F) {
	rng := rand.New(rand.NewPCG(6, 6))
	for range 20 {
		f.Add(mixed(rng, 1+rng.IntN(3000)), uint8(rng.Int()))
	}
	skewed := []byte{} // counts that grow as Fibonacci's make the longest codes
	for value, a, b := byte(0), 1, 1; value < 22; value, a, b = value+1, b, a+b {
		skewed = append(skewed, bytes.Repeat([]byte{value}, a)...)
	}
	rng.Shuffle(len(skewed), func(i, j int) { skewed[i], skewed[j] = skewed[j], skewed[i] })
	f.Add(skewed, uint8(0))
	f.Fuzz(func(t *testing.T, seed []byte, repeats uint8) {
		text := bytes.Clone(seed)
		for i := range int(repeats) * len(seed) / 4 { // near repeats, to reach beyond the window
			text = append(text, seed[i%len(seed)]+byte(i/len(seed)*(i%7/6)))
		}
		if len(text) == 0 {
			return
		}
		out := make([]byte, Bound(len(text)))
		back, err := io.ReadAll(flate.NewReader(bytes.NewReader(out[:deflateQuickly(out, text, 1, 3)])))
		if err != nil || !bytes.Equal(back, text) {
			t.Fatalf("%d bytes: %v", len(text), err)
		}
	})
}

func TestDamageIsAnError(t *testing.T) {
	raw := mixed(rand.New(rand.NewPCG(4, 4)), 4000)
	for _, method := range []Method{None, Zlib, Zstd} {
		p := Pipeline{4, method, 4}
		stored := encode(t, p, raw)
		decodes := func(stored []byte, n int) bool { return p.Decode(make([]byte, n), stored, make([]byte, n), 0) == nil }
		if decodes(stored, len(raw)-4) || decodes(stored, len(raw)+4) {
			t.Errorf("%+v: a chunk of the wrong length passes", p)
		}
		for n := range len(stored) {
			if decodes(stored[:n], len(raw)) {
				t.Errorf("%+v: the first %d of %d bytes pass", p, n, len(stored))
			}
		}
	}
}

func field(noise float64, decimals float64) []byte {
	rng, values := rand.New(rand.NewPCG(5, 5)), make([]float32, 1<<18)
	for i := range values {
		smooth := 280 + 15*math.Sin(float64(i%512)/85)*math.Cos(float64(i/512)/128)
		values[i] = float32(math.Round((smooth+noise*rng.NormFloat64())*decimals) / decimals)
	}
	return mem.BytesOf(values)
}

// Rounded values leave the low bytes uneven yet without matches.
func TestUnevenBytesAreCompressed(t *testing.T) {
	raw := field(0.05, 100)
	fast, best := len(encode(t, Pipeline{4, Zlib, 4}, raw)), len(encode(t, Pipeline{4, Zlib, 6}, raw))
	if fast > best+best/20 {
		t.Errorf("level 4 makes %d bytes, and level 6 %d", fast, best)
	}
}

func BenchmarkZlib(b *testing.B) {
	p, raw := Pipeline{4, Zlib, 4}, field(0.05, 1e9)
	stored, out, scratch := encode(b, p, raw), make([]byte, Bound(len(raw))), make([]byte, len(raw))
	b.Run("encode", func(b *testing.B) {
		for b.SetBytes(int64(len(raw))); b.Loop(); {
			_, _ = p.Encode(out, raw, scratch)
		}
	})
	b.Run("decode", func(b *testing.B) {
		for b.SetBytes(int64(len(raw))); b.Loop(); {
			_ = p.Decode(out[:len(raw)], stored, scratch, 0)
		}
	})
}
