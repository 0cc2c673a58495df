package read

import (
	"bytes"
	"compress/gzip"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"unicode/utf16"

	"github.com/klauspost/compress/zstd"

	"rankwise/core/fault"
	"rankwise/core/group"
	"rankwise/core/group/grouptest"
	"rankwise/core/mem"
)

// packed returns text as a file of that name would hold it.
func packed(t testing.TB, name, text string) []byte {
	switch filepath.Ext(name) {
	case ".gz":
		var out bytes.Buffer
		w, _ := gzip.NewWriterLevel(&out, gzip.BestSpeed)
		if _, err := w.Write([]byte(text)); err != nil || w.Close() != nil {
			t.Fatal(err)
		}
		return out.Bytes()
	case ".zst":
		w, err := zstd.NewWriter(nil, zstd.WithEncoderLevel(zstd.SpeedFastest), zstd.WithEncoderConcurrency(1))
		if err != nil {
			t.Fatal(err)
		}
		return w.EncodeAll([]byte(text), nil)
	}
	return []byte(text)
}

func csvNamed(t testing.TB, name, text string) Options {
	o := csvDefaults()
	o.Files = []string{writeFile(t, t.TempDir(), name, packed(t, name, text))}
	return o
}

func TestSeveralFilesAreOneTable(t *testing.T) {
	folder, from := t.TempDir(), 0
	for i, name := range []string{"a.csv", "b.csv.gz", "c.csv", "d/e/f.csv.zst", "g.csv"} {
		to := from + []int{2, 3000, 0, 9000, 500}[i]
		writeFile(t, folder, name, packed(t, name, "\ufefftitle\n"+numbered(from, to)))
		from = to
	}
	writeFile(t, folder, "empty.csv", "")
	writeFile(t, folder, ".hidden.csv", "not a table")
	o := csvDefaults()
	o.Files, o.Skip, o.Threads = []string{folder + "/**/*.csv*"}, new(int64(1)), 2
	for _, ranks := range []int{1, 2, 3, 7} {
		for nrows, want := range map[int64]int{-1: from, 3: 3, 3002: 3002, 7000: 7000, 1 << 40: from} {
			o.NRows = nrows
			wantNumbered(t, readJoined(t, ranks, o, fine), 0, want)
		}
	}
}

func TestFaultsNameTheirFile(t *testing.T) {
	folder, o := t.TempDir(), csvDefaults()
	first := writeFile(t, folder, "a.csv", numbered(0, 20))
	o.Files = []string{first, writeFile(t, folder, "b.csv", "\nn,y,word\n1,2,3\n")}
	wantMentions(t, readJoined(t, 3, o, fine).Err, "b.csv, line 2:", "a.csv", `"y", not "x"`)
	o.Files[1] = writeFile(t, folder, "c.gz", packed(t, "c.gz", numbered(0, 30_000)+"1,2,3,4\n"))
	wantMentions(t, readJoined(t, 3, o, fine).Err, "c.gz, line 30002:")
}

func TestAllFilesOrNoneHaveRowNames(t *testing.T) {
	for _, rows := range []int{1, 9} { // the head ends in the second file, or in the first
		folder, o := t.TempDir(), csvDefaults()
		bare := writeFile(t, folder, "bare.csv", "a,b\n")
		with := writeFile(t, folder, "with.csv", "a,b\n"+strings.Repeat("r,1,2\n", rows))
		without := writeFile(t, folder, "without.csv", "a,b\n"+strings.Repeat("3,4\n", rows))
		for ranks := 1; ranks < 12; ranks++ {
			for _, o.Files = range [][]string{{with, without}, {without, with}, {bare, with, without}} {
				got := readJoined(t, ranks, o, fine)
				if wantMentions(t, got.Err, with, without, "line 2:", "row names"); strings.Contains(got.Err, "skip") {
					t.Errorf("got %v", got)
				}
			}
			o.Files = []string{with, bare, with}
			column := func(value string) string { return strings.Repeat("|"+value, 2*rows)[1:] }
			wantColumns(t, readJoined(t, ranks, o, fine), "string int64 int64", column("r"), column("1"), column("2"))
		}
	}
}

func TestFilesThatCannotBeRead(t *testing.T) {
	folder := t.TempDir()
	if err := syscall.Mkfifo(folder+"/pipe", 0o600); err != nil {
		t.Fatal(err)
	}
	for path, errno := range map[string]syscall.Errno{
		folder + "/absent.csv": syscall.ENOENT, folder + "/*.csv": syscall.ENOENT, folder: syscall.EISDIR, folder + "/pipe": syscall.ESPIPE,
	} {
		o := csvDefaults()
		o.Files = []string{path}
		err := readEach(t, 3, o, fine, func(int, *Result) { t.Errorf("%s was read", path) })
		if f := fault.From(err); f.Kind != fault.OS || f.Errno != int(errno) || !strings.Contains(f.Message, path) {
			t.Errorf("%s gave %+v", path, f)
		}
	}
}

func TestOneArchiveIsSharedAndChecked(t *testing.T) {
	const rows = 60_000
	text := numbered(0, rows)
	for _, name := range []string{"t.csv.gz", "t.csv.zst"} {
		o := csvNamed(t, name, text)
		for _, ranks := range []int{1, 2, 5} {
			wantNumbered(t, readJoined(t, ranks, o, defaultSizes), 0, rows)
		}
		whole := packed(t, name, text)
		spoiled := slices.Clone(whole)
		spoiled[len(whole)-2] ^= 1
		for _, c := range []struct {
			content []byte
			word    string
		}{
			{whole[:len(whole)/2], "truncated"}, {whole[:len(whole)-1], "truncated"}, {whole[:2], "truncated"}, {nil, "truncated"},
			{spoiled, "damaged"}, {[]byte(text), "damaged"},
		} {
			o.Files[0] = writeFile(t, t.TempDir(), name, c.content)
			wantMentions(t, readJoined(t, 3, o, defaultSizes).Err, name, c.word)
		}
		o.Files[0], o.NRows = writeFile(t, t.TempDir(), name, whole[:len(whole)/2]), 1000
		wantNumbered(t, readJoined(t, 3, o, defaultSizes), 0, 1000)

		// Archives may be joined end to end, and a late value makes each rank go over its text again.
		o.Files[0], o.NRows = writeFile(t, t.TempDir(), name, append(whole, packed(t, name, "late,0,0\n")...)), -1
		if got := readJoined(t, 3, o, defaultSizes); got.Types[0] != "string" || got.Columns[0][rows-1] != "59999" || got.Columns[0][rows] != "late" {
			t.Errorf("got %v", got)
		}
	}
}

func TestArchivesGoToDifferentRanks(t *testing.T) {
	folder, o := t.TempDir(), csvDefaults()
	var sizes []int64
	for i, name := range []string{"a.gz", "b.gz", "c.gz"} {
		content := packed(t, name, numbered(100_000+i*40_000, 140_000+i*39_500))
		o.Files, sizes = append(o.Files, writeFile(t, folder, name, content)), append(sizes, int64(len(content)))
	}
	_ = readEach(t, 3, o, defaultSizes, func(rank int, r *Result) {
		if rank > 0 && r.BytesRead != sizes[rank] {
			t.Errorf("rank %d read %d bytes, and its file has %d", rank, r.BytesRead, sizes[rank])
		}
	})
}

func inUTF16(units []uint16) (text []byte) {
	for _, unit := range units {
		text = append(text, byte(unit), byte(unit>>8))
	}
	return text
}

func TestUTF16(t *testing.T) {
	sound := utf16.Encode([]rune("\ufeffa,b\r\n🙂,\ufffd\r\n"))
	for _, name := range []string{"t.csv", "t.csv.gz"} {
		for ranks := 1; ranks < 12; ranks++ {
			wantColumns(t, readJoined(t, ranks, csvNamed(t, name, string(inUTF16(sound))), fine), "string string", "🙂", "\ufffd")
		}
	}
	wantMentions(t, readJoined(t, 3, csvOf(t, inUTF16(append(sound, 'x', ',', 0xD800, '\n'))), fine).Err, "line 3:", "file_encoding")
	wantMentions(t, readJoined(t, 3, csvOf(t, append(inUTF16(append(sound, 'x', ',')), 'x')), fine).Err, "line 3:", "file_encoding")
	o := csvOf(t, inUTF16(sound))
	o.FileEncoding = "UTF-16BE"
	wantMentions(t, readJoined(t, 2, o, fine).Err, "line 1:", "file_encoding")
}

// disturbed reads on two ranks, runs a function once rank 0 has begun on its share, and then reads again undisturbed.
func disturbed(t *testing.T, text string, disturb func(path string) (undo func())) error {
	o, next := csvOf(t, text), csvOf(t, numbered(0, 5))
	errs := make([]error, 2)
	grouptest.Each(t, 2, func(g *group.Group) {
		own := o
		var undo func()
		own.Progress = func(int64, int64) {
			if g.Rank() == 0 && undo == nil {
				undo = disturb(o.Files[0])
			}
		}
		readAndRelease := func(o Options) error {
			return g.Do(group.Caller{}, func() error {
				r, err := Table(g, o)
				if err == nil {
					r.Release()
				}
				return err
			})
		}
		if errs[g.Rank()] = readAndRelease(own); undo != nil {
			undo()
		}
		if err := readAndRelease(next); err != nil {
			t.Errorf("the next read failed: %v", err)
		}
	})
	if errs[0] == nil || errs[1] == nil || errs[0].Error() != errs[1].Error() {
		t.Fatalf("the ranks have the errors %v", errs)
	}
	wantMentions(t, errs[0].Error(), o.Files[0])
	return errs[0]
}

func TestFileThatShrinks(t *testing.T) {
	err := disturbed(t, numbered(0, 100_000), func(path string) func() {
		if err := os.Truncate(path, 200_000); err != nil {
			t.Error(err)
		}
		return func() {}
	})
	wantMentions(t, err.Error(), "shrank")
}

func TestMemoryRunningOut(t *testing.T) {
	err := disturbed(t, numbered(0, 100_000), func(string) func() { return mem.Restrict(mem.InUse() + 100_000) })
	if !fault.Is(err, fault.Memory) {
		t.Errorf("got %v", err)
	}
}

// Wherever memory runs out, all ranks get that error, and TestMain finds nothing leaked.
func TestMemoryRunningOutAtAnyPoint(t *testing.T) {
	o := csvOf(t, numbered(0, 400)+"late,NA,last\n")
	o.ColClasses, o.ReadMethod = []*string{nil, nil, new("factor")}, "common"
	z := fine
	z.block = 256
	for limit := int64(0); ; limit += 1100 {
		lift := mem.Restrict(mem.InUse() + limit)
		err := readEach(t, 3, o, z, func(int, *Result) {})
		if lift(); err == nil {
			break
		}
		if !fault.Is(err, fault.Memory) || !strings.Contains(err.Error(), o.Files[0]) {
			t.Fatalf("with %d bytes: %v", limit, err)
		}
	}
}
