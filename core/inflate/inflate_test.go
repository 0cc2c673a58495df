package inflate

import (
	"bytes"
	"compress/flate"
	"compress/gzip"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"testing"

	"rankwise/core/mem"
)

// samples have long codes, short and far matches, runs, and nothing to gain.
func samples() [][]byte {
	random := rand.New(rand.NewPCG(1, 2))
	var table, skewed, runs, noise []byte
	for range 20_000 {
		table = fmt.Appendf(table, "id%03d,%d,%.4f\n", random.IntN(100), random.IntN(50_000), random.Float64())
		for range 8 {
			skewed, noise = append(skewed, byte(random.ExpFloat64()*4)), append(noise, byte(random.Uint32()))
		}
	}
	for period := 1; period < 40; period++ {
		for _, length := range []int{3, 9, 17, 33, 258, 700} {
			runs = append(runs, bytes.Repeat(noise[len(runs):][:period], length+1)[:period+length]...)
		}
	}
	return [][]byte{nil, []byte("a"), table[:300], table, skewed, runs, noise, make([]byte, 1<<20), append(noise[:70_000:70_000], table...)}
}

func deflated(text []byte, level int) []byte {
	var out bytes.Buffer
	w, _ := flate.NewWriter(&out, level)
	_, _ = w.Write(text)
	_ = w.Close()
	return out.Bytes()
}

func gzipped(text []byte) []byte {
	var out bytes.Buffer
	w := gzip.NewWriter(&out)
	w.Name, w.Comment, w.Extra = "name", "comment", []byte("ab\x00\x00")
	_, _ = w.Write(text)
	_ = w.Close()
	return out.Bytes()
}

func TestRaw(t *testing.T) {
	for i, text := range samples() {
		for _, level := range []int{flate.HuffmanOnly, 0, 1, 6} {
			stream, dst := deflated(text, level), make([]byte, len(text))
			if n, read, err := Raw(dst, append(stream, 1, 2, 3, 4)); err != nil || read != len(stream) || !bytes.Equal(dst[:n], text) {
				t.Errorf("sample %d, level %d: %d bytes from %d of %d: %v", i, level, n, read, len(stream), err)
			}
			if _, _, err := Raw(dst, stream[:len(stream)-1]); err == nil {
				t.Errorf("sample %d, level %d: a cut stream passed", i, level)
			}
			if _, _, err := Raw(dst[:len(dst)/2], stream); len(text) > 0 && err != io.ErrShortBuffer {
				t.Errorf("sample %d, level %d: in half the space, %v", i, level, err)
			}
		}
	}
}

func FuzzAgreesWithPackageFlate(f *testing.F) {
	for _, text := range samples() {
		f.Add(deflated(text[:min(len(text), 3000)], 6))
	}
	f.Fuzz(agreesWithPackageFlate)
}

func agreesWithPackageFlate(t *testing.T, stream []byte) {
	const most = 1 << 16
	want, wantErr := io.ReadAll(io.LimitReader(flate.NewReader(bytes.NewReader(stream)), most))
	dst := make([]byte, most)
	n, _, err := Raw(dst, stream)
	if len(want) < most && ((err == nil) != (wantErr == nil) || err == nil && !bytes.Equal(dst[:n], want)) {
		t.Fatalf("%x gives %d bytes and %v, want %d and %v", stream, n, err, len(want), wantErr)
	}
}

func TestDamagedStreams(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	for _, text := range samples() {
		sound := deflated(text[:min(len(text), 3000)], 6)
		for range 300 {
			stream := bytes.Clone(sound)
			stream[random.IntN(min(len(stream), 1<<random.IntN(12)))] ^= 1 << random.IntN(8)
			agreesWithPackageFlate(t, stream)
		}
	}
}

func readAll[S Symbol](g *Gzip[S]) (symbols []S, trailers []Trailer, err error) {
	for !g.Done() {
		step, trailer, err := g.Step(5000)
		if err != nil {
			return nil, nil, err
		}
		if symbols = append(symbols, step...); trailer != nil {
			trailers = append(trailers, *trailer)
		}
	}
	return symbols, trailers, nil
}

func open[S Symbol](file []byte) *Gzip[S] {
	return NewGzip(bytes.NewReader(file), int64(len(file)), make([]S, 3*WindowSize))
}

func TestMembersAndTheirChecksums(t *testing.T) {
	var file []byte
	for _, text := range samples() {
		file = append(file, gzipped(text)...)
	}
	g := open[byte](append(file, 0, 0, 0))
	g.BeginMember(0)
	got, trailers, err := readAll(g)
	if err != nil || !bytes.Equal(got, bytes.Join(samples(), nil)) {
		t.Fatal(len(got), err)
	}
	for i, text := range samples() {
		var first, second Checksum
		first.Add(text[:len(text)/3])
		second.Add(text[len(text)/3:])
		if !first.Then(second).Matches(trailers[i]) {
			t.Errorf("the checksum of sample %d is wrong", i)
		}
	}
	small := gzipped([]byte("some text"))
	for size := range len(small) {
		g = open[byte](small[:size])
		g.BeginMember(0)
		if _, _, err := readAll(g); err != io.ErrUnexpectedEOF {
			t.Errorf("cut to %d bytes: %v", size, err)
		}
	}
}

// fromTheMiddle stores and resolves the later part of a text, and says how many bytes that took for each.
func fromTheMiddle(t *testing.T, text []byte, step int) (bytesEach float64) {
	file := gzipped(text)
	g := open[uint16](file)
	if found, err := FindBlock(g, int64(len(file)/8), int64(len(file))); !found {
		t.Fatal(err)
	}
	var packer Packer
	var runs []Run
	made, size := 0, 0
	for !g.Done() {
		symbols, _, err := g.Step(step)
		if err != nil {
			t.Fatal(err)
		}
		run := packer.Store(g, symbols, make([]byte, 2*len(symbols)))
		runs, made, size = append(runs, run), made+len(symbols), size+run.Size()
	}
	window := append(make([]byte, WindowSize), text[:len(text)-made]...)[len(text)-made:]
	resolver, got := NewResolver(window), []byte{}
	for _, run := range runs {
		got = append(got, resolver.Resolve(run)...)
	}
	if len(got) < len(text)/2 || !bytes.Equal(got, text[len(text)-made:]) {
		t.Fatalf("the last %d of %d bytes differ", len(got), len(text))
	}
	packer.Restore(g)
	if last := resolver.Resolve(Run{stored: mem.BytesOf(g.Window())}); !bytes.HasSuffix(text, last) {
		t.Fatal("the last window differs")
	}
	return float64(size) / float64(made)
}

// labelled has a label in every row, which is copied for ever, and so many odd bytes on their own.
func labelled(seed uint64, label string, rows, odd int) (text []byte) {
	random := rand.New(rand.NewPCG(seed, 5))
	for range rows {
		text = fmt.Appendf(text, "%s%d,%d\n", label, random.IntN(3), random.IntN(4))
	}
	for range odd {
		text[random.IntN(len(text))] = byte(random.Uint32())
	}
	return text
}

func TestTextFromTheMiddleTakesAboutAByteEach(t *testing.T) {
	for _, label := range []string{"id", "café", "東京"} {
		if each := fromTheMiddle(t, labelled(1, label, 400_000, 0), 5000); each > 1.3 {
			t.Errorf("%.2f bytes each with the label %s", each, label)
		}
	}
}

func TestTextThatUsesAnAlias(t *testing.T) {
	text := labelled(1, "id", 400_000, 0)
	for value := range 256 { // each more than a window after the last, so some are aliases by then
		text = append(append(text, text[1000*value:][:WindowSize+value]...), byte(value))
	}
	fromTheMiddle(t, text, 5000)
}

func FuzzAliases(f *testing.F) {
	for i, label := range []string{"", "id", "\x08\x00\xff", "a label of very many bytes, each of which needs an alias of its own"} {
		f.Add(uint64(i), label, uint8(40*i), uint16(1000*i))
		f.Add(uint64(i), label, uint8(255), uint16(i))
	}
	f.Fuzz(func(t *testing.T, seed uint64, label string, odd uint8, step uint16) {
		fromTheMiddle(t, labelled(seed, label[:min(len(label), 100)], 200_000, int(odd)), 500+int(step))
	})
}

// BenchmarkFile inflates the gzip file that RANKWISE_BENCH_GZIP names.
func BenchmarkFile(b *testing.B) {
	file, err := os.ReadFile(os.Getenv("RANKWISE_BENCH_GZIP"))
	if err != nil {
		b.Skip(err)
	}
	b.Run("bytes", func(b *testing.B) { benchmark(b, open[byte](file)) })
	b.Run("symbols", func(b *testing.B) { benchmark(b, open[uint16](file)) })
}

func benchmark[S Symbol](b *testing.B, g *Gzip[S]) {
	g.buffer = make([]S, 8*WindowSize)
	for b.Loop() {
		size := 0
		for g.BeginMember(0); !g.Done(); {
			step, _, err := g.Step(1 << 20)
			if size += len(step); err != nil {
				b.Fatal(err)
			}
		}
		b.SetBytes(int64(size))
	}
}
