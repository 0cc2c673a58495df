package source

import (
	"bytes"
	"compress/gzip"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/klauspost/compress/zstd"

	"rankwise/core/group"
	"rankwise/core/group/grouptest"
	"rankwise/core/mem"
)

func table(rows int) (text []byte) {
	random := rand.New(rand.NewPCG(1, 2))
	for range rows {
		text = fmt.Appendf(text, "id%03d,%d,%.4f\n", random.IntN(100), random.IntN(50_000), random.Float64())
	}
	return text
}

// gzipped makes members of some length, flushed as pigz does if the level is 1.
func gzipped(text []byte, level, member int) []byte {
	var file bytes.Buffer
	for part := range slices.Chunk(text, member) {
		w, _ := gzip.NewWriterLevel(&file, level)
		for piece := range slices.Chunk(part, 20_000) {
			if _, _ = w.Write(piece); level == 1 {
				_ = w.Flush()
			}
		}
		_ = w.Close()
	}
	return file.Bytes()
}

func frames(text []byte, frame int) (file []byte) {
	encoder, _ := zstd.NewWriter(nil)
	for part := range slices.Chunk(text, frame) {
		file = append(encoder.EncodeAll(part, file), "\x50\x2a\x4d\x18\x02\x00\x00\x00ab"...) // and a skippable one
	}
	return file
}

func saved(t *testing.T, name string, content []byte) File {
	path := filepath.Join(t.TempDir(), name)
	if err := os.WriteFile(path, content, 0o600); err != nil {
		t.Fatal(err)
	}
	file, err := Describe(path)
	if err != nil {
		t.Fatal(err)
	}
	return file
}

// readRange gives a range's text, and a little of what follows.
func readRange(r Range, encoding Encoding, bytesRead *atomic.Int64) (own, next []byte, err error) {
	c, err := Open(r, encoding, func(int64) error { return nil })
	if err != nil {
		return nil, nil, err
	}
	defer c.Close()
	for ; c.Length == Unknown && err == nil; c.Advance(len(c.Text())) {
		if err = c.Fill(50_000); err == nil {
			err = c.err
		}
		own = append(own, c.Text()...)
	}
	if err == nil {
		err = c.Extend(100)
	}
	bytesRead.Add(c.BytesRead())
	for err == nil && !c.Last && r.Size < 1<<20 && len(c.Text()) < 3*stepSize { // as for a long record
		err = c.Extend(stepSize)
	}
	return own, slices.Clone(c.Text()), err
}

// readSplit reads a file as two ranges on each of some ranks, and tells how much of it they read.
func readSplit(t *testing.T, file File, encoding Encoding, ranks int, hold int64, twice bool) (text []byte, share float64, errs []error) {
	var bytesRead atomic.Int64
	before, texts, nexts := mem.InUse(), make([][]byte, 2*ranks), make([][]byte, 2*ranks)
	cut := func(i int) int64 { return file.Size * int64(i) / int64(2*ranks) }
	errs = grouptest.Errors(t, ranks, func(g *group.Group) error {
		first := 2 * g.Rank()
		ranges := []*Range{{File: file, From: cut(first), To: cut(first + 1)}, {File: file, From: cut(first + 1), To: cut(first + 2)}}
		prepared, err := Prepare(g, ranges, 2, hold)
		if err != nil {
			return err
		}
		defer prepared.Close()
		for i, r := range ranges {
			if err == nil {
				texts[first+i], nexts[first+i], err = readRange(*r, encoding, &bytesRead)
			}
			if err == nil && twice {
				if again, _, _ := readRange(*r, encoding, &bytesRead); !bytes.Equal(again, texts[first+i]) {
					t.Errorf("range %d differs when read again", first+i)
				}
			}
		}
		bytesRead.Add(g.Counts().FileBytes)
		if err := g.Agree(group.Call{}, err); err != nil {
			return err
		}
		return prepared.Verify()
	})
	for i, next := range nexts {
		if errs[0] == nil && !bytes.HasPrefix(bytes.Join(texts[i+1:], nil), next) {
			t.Errorf("range %d is followed by %q", i, next)
		}
	}
	if leaked := mem.InUse() - before; leaked != 0 {
		t.Errorf("%d bytes leaked", leaked)
	}
	return bytes.Join(texts, nil), float64(bytesRead.Load()) / float64(file.Size), errs
}

func TestRangesOfAnArchiveMakeUpItsText(t *testing.T) {
	text := table(30_000)
	for name, content := range map[string][]byte{
		"one.gz": gzipped(text, 6, len(text)), "flushed.gz": gzipped(text, 1, len(text)), "stored.gz": gzipped(text, 0, len(text)),
		"three.gz": gzipped(text, 6, 200_000), "many.gz": gzipped(text, 6, 3000),
		"one.zst": frames(text, len(text)), "many.zst": frames(text, 40_000),
	} {
		file := saved(t, name, content)
		for _, ranks := range []int{1, 3, 8} {
			for _, hold := range []int64{0, 1 << 30} {
				if got, _, errs := readSplit(t, file, Encoding{}, ranks, hold, true); !bytes.Equal(got, text) || errs[0] != nil {
					t.Errorf("%s on %d ranks, holding %d: %d of %d bytes, %v", name, ranks, hold, len(got), len(text), errs[0])
				}
			}
		}
	}
}

func TestMarksAndEncodingsAtEveryCut(t *testing.T) {
	latin, _ := ParseEncoding("latin1")
	for _, c := range []struct {
		stored, want string
		encoding     Encoding
	}{
		{utf8Mark + strings.Repeat("é,", 99), strings.Repeat("é,", 99), Encoding{}},
		{strings.Repeat("\xe9,", 99), strings.Repeat("é,", 99), latin},
		{"\xff\xfe" + strings.Repeat("\xe9\x00", 99), strings.Repeat("é", 99), Encoding{followsMark: true}},
		{"a", "a", Encoding{}},
	} {
		for _, member := range []int{1, 2, 101, 1000} {
			for name, content := range map[string][]byte{"t.gz": gzipped([]byte(c.stored), 6, member), "t.zst": frames([]byte(c.stored), member)} {
				if got, _, errs := readSplit(t, saved(t, name, content), c.encoding, 7, 1<<30, false); string(got) != c.want || errs[0] != nil {
					t.Errorf("%s in parts of %d: got %q, %v", name, member, got, errs[0])
				}
			}
		}
	}
}

func TestALargeArchiveIsReadAboutOnce(t *testing.T) {
	text := table(1_000_000)
	for name, content := range map[string][]byte{"one.gz": gzipped(text, 2, len(text)), "many.gz": gzipped(text, 2, 200_000), "many.zst": frames(text, 200_000), "one.zst": frames(text, len(text))} {
		file := saved(t, name, content)
		if got, share, errs := readSplit(t, file, Encoding{}, 3, 1<<30, false); !bytes.Equal(got, text) || share > 1.6 || errs[0] != nil {
			t.Errorf("%s: %d of %d bytes, from %.2f times the file: %v", name, len(got), len(text), share, errs[0])
		}
		// What cannot be held is inflated again, but not from the file's start.
		for _, ranks := range []int{2, 3} {
			if got, share, _ := readSplit(t, file, Encoding{}, ranks, 2*segmentBytes, false); !bytes.Equal(got, text) || share > 2.3 && !file.Sequential {
				t.Errorf("%s, holding little on %d ranks: %d of %d bytes, from %.2f times the file", name, ranks, len(got), len(text), share)
			}
		}
	}
}

func TestDamageIsFoundInAnyRange(t *testing.T) {
	text, random := table(20_000), rand.New(rand.NewPCG(3, 4))
	for _, member := range []int{len(text), len(text) / 2} {
		sound := gzipped(text, 6, member)
		for i := range 60 {
			content, at := slices.Clone(sound), 10+random.IntN(len(sound)-10)
			if i < 8 {
				at = len(sound) - 1 - i
			}
			content[at] ^= 1 << random.IntN(8)
			got, _, errs := readSplit(t, saved(t, "t.gz", content), Encoding{}, 3, int64(i%2)<<30, false)
			if errs[0] == nil && (i < 8 || !bytes.Equal(got, text)) || errs[0] != nil && !strings.Contains(errs[0].Error(), "cannot decompress") {
				t.Errorf("damage at %d of %d: %v", at, len(sound), errs[0])
			}
		}
	}
}
