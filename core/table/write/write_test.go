package write

import (
	"bytes"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/apache/arrow/go/v15/arrow"
	"github.com/apache/arrow/go/v15/arrow/array"
	"github.com/apache/arrow/go/v15/arrow/memory"
	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"

	"rankwise/core/fault"
	"rankwise/core/group"
	"rankwise/core/group/grouptest"
	"rankwise/core/mem"
	"rankwise/core/rows"
)

const header = `"a" "b"` + "\n"

// numbered has the rows `i "row i"`, and their text. The last string is given.
func numbered(t *testing.T, rows int, last string) (arrow.Record, string) {
	var numbers, words []string
	var text strings.Builder
	for i := range rows {
		word := fmt.Sprintf(`"row %d"`, i)
		if i == rows-1 {
			word = last
		}
		numbers, words = append(numbers, fmt.Sprint(i)), append(words, word)
		fmt.Fprintln(&text, i, word)
	}
	return batchOf(
		parse(t, arrow.PrimitiveTypes.Int32, "["+strings.Join(numbers, ",")+"]"),
		parse(t, arrow.BinaryTypes.String, "["+strings.Join(words, ",")+"]"),
	), text.String()
}

// writeSplit writes a table from so many ranks, in many chunks on three threads each.
func writeSplit(t *testing.T, ranks int, whole arrow.Record, options Options) []error {
	defer func(old int) { chunkBytes = old }(chunkBytes)
	chunkBytes, options.Threads = 500, 3
	before := mem.InUse()
	errs := grouptest.Errors(t, ranks, func(g *group.Group) error {
		run := rows.Block.Run(whole.NumRows(), g.Rank(), ranks)
		middle := run.Start + run.Len()/3
		return Table(g, whole.Schema(), []arrow.Record{whole.NewSlice(run.Start, middle), whole.NewSlice(middle, run.Stop)}, options)
	})
	if leaked := mem.InUse() - before; leaked != 0 {
		t.Errorf("%d bytes leaked", leaked)
	}
	return errs
}

func inFolder(t *testing.T, name string) Options {
	options := Defaults()
	options.File = filepath.Join(t.TempDir(), name)
	return options
}

func content(t *testing.T, path string) string {
	data, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	var reader io.Reader = bytes.NewReader(data)
	switch filepath.Ext(path) {
	case ".gz":
		reader, err = gzip.NewReader(reader)
	case ".zst":
		reader, err = zstd.NewReader(reader)
	}
	if err == nil {
		data, err = io.ReadAll(reader)
	}
	if err != nil {
		t.Fatal(err)
	}
	return string(data)
}

func must(t *testing.T, errs ...error) {
	t.Helper()
	for _, err := range errs {
		if err != nil {
			t.Fatal(err)
		}
	}
}

func TestRowsLandInRankOrderAndAppend(t *testing.T) {
	for _, name := range []string{"t.txt", "t.txt.gz", "t.txt.zst"} {
		for _, rows := range []int{0, 2, 500} {
			whole, text := numbered(t, rows, `"end"`)
			for _, ranks := range []int{1, 2, 3, 5} {
				options := inFolder(t, name)
				must(t, writeSplit(t, ranks, whole, options)...)
				options.Append, options.Header = true, false
				must(t, writeSplit(t, ranks, whole, options)...)
				if got := content(t, options.File); got != header+text+text {
					t.Errorf("%s, %d rows on %d ranks: got %.80q", name, rows, ranks, got)
				}
			}
		}
	}
}

func TestAnArchiveOfNoTextIsValid(t *testing.T) {
	whole, _ := numbered(t, 0, "")
	for name, magic := range map[string]string{"t.gz": "\x1f\x8b", "t.zst": "\x28\xb5\x2f\xfd"} {
		options := inFolder(t, name)
		options.Header = false
		must(t, writeSplit(t, 2, whole, options)...)
		if stored, _ := os.ReadFile(options.File); !bytes.HasPrefix(stored, []byte(magic)) || content(t, options.File) != "" {
			t.Errorf("%s holds %q", name, stored)
		}
	}
}

func TestAppendingFinishesTheLastLine(t *testing.T) {
	whole, text := numbered(t, 3, `"end"`)
	options := inFolder(t, "t.txt")
	options.Append, options.Header = true, false
	must(t, os.WriteFile(options.File, []byte(`7 "old"`), 0o600))
	must(t, writeSplit(t, 2, whole, options)...)
	if got := content(t, options.File); got != `7 "old"`+"\n"+text {
		t.Errorf("got %q", got)
	}
}

func TestAFailedWriteLeavesTheFileAsItWas(t *testing.T) {
	whole, _ := numbered(t, 500, `"ends in \\"`)
	for _, appending := range []bool{false, true} {
		for _, ranks := range []int{1, 3} {
			options := inFolder(t, "t.txt")
			options.Append = appending
			must(t, os.WriteFile(options.File, []byte("a b"), 0o600))
			for _, err := range writeSplit(t, ranks, whole, options) {
				if !fault.Is(err, fault.Value) || fault.From(err).Rank != ranks-1 {
					t.Errorf("got %v", err)
				}
			}
			files, _ := os.ReadDir(filepath.Dir(options.File))
			if got := content(t, options.File); got != "a b" || len(files) != 1 {
				t.Errorf("append=%v: the file holds %.40q, in a folder of %v", appending, got, files)
			}
		}
	}
}

func TestALinkAndTheFilesModeSurvive(t *testing.T) {
	whole, text := numbered(t, 3, `"end"`)
	options := inFolder(t, "link")
	real := filepath.Join(filepath.Dir(options.File), "real")
	must(t, os.WriteFile(real, []byte("old"), 0o600), os.Symlink("real", options.File))
	must(t, writeSplit(t, 2, whole, options)...)
	info, err := os.Stat(real)
	if must(t, err); content(t, real) != header+text || info.Mode().Perm() != 0o600 {
		t.Errorf("the linked file holds %q, with mode %v", content(t, real), info.Mode())
	}
}

func TestPathsThatCannotBeWritten(t *testing.T) {
	whole, _ := numbered(t, 3, `"end"`)
	folder := t.TempDir()
	must(t, syscall.Mkfifo(folder+"/pipe", 0o600), os.Symlink("loop", folder+"/loop"))
	for name, errno := range map[string]syscall.Errno{"": syscall.EISDIR, "/no/t": syscall.ENOENT, "/pipe": syscall.ESPIPE, "/loop": syscall.ELOOP} {
		options := Defaults()
		options.File = folder + name
		for _, err := range writeSplit(t, 2, whole, options) {
			if err == nil || fault.From(err).Errno != int(errno) || !strings.Contains(err.Error(), options.File) {
				t.Errorf("%q: got %v, want %v", name, err, errno)
			}
		}
	}
}

func TestRanksMustHaveOneSchema(t *testing.T) {
	options := inFolder(t, "t.txt")
	columns := []arrow.Array{parse(t, arrow.PrimitiveTypes.Int8, `[1]`), parse(t, arrow.BinaryTypes.String, `["x"]`)}
	for _, err := range grouptest.Errors(t, 2, func(g *group.Group) error {
		batch := batchOf(columns[g.Rank()])
		return Table(g, batch.Schema(), []arrow.Record{batch}, options)
	}) {
		if !fault.Is(err, fault.Mismatch) {
			t.Errorf("got %v", err)
		}
	}
}

func TestRowsOfOneRankAreFormattedByAll(t *testing.T) {
	defer func(old int) { chunkBytes = old }(chunkBytes)
	chunkBytes = 300
	whole, text := numbered(t, 2000, `"end"`)
	for holder := range 3 {
		options := inFolder(t, "t.txt")
		grouptest.Run(t, 3, func(g *group.Group) error {
			mine := whole.NewSlice(0, whole.NumRows()*int64(oneIf(g.Rank() == holder)))
			err := Table(g, whole.Schema(), []arrow.Record{mine}, options)
			if written := int(g.Counts().FileBytes); err == nil && written < len(text)/4 {
				err = fmt.Errorf("rank %d wrote only %d of %d bytes", g.Rank(), written, len(text))
			}
			return err
		})
		if got := content(t, options.File); got != header+text {
			t.Errorf("from rank %d: got %.80q", holder, got)
		}
	}
}

func TestInvalidDataOnOneRankKeepsAllInStep(t *testing.T) {
	options := inFolder(t, "t.txt")
	dataType := &arrow.DictionaryType{IndexType: arrow.PrimitiveTypes.Int8, ValueType: arrow.BinaryTypes.String}
	grouptest.Run(t, 2, func(g *group.Group) error {
		indices := parse(t, dataType.IndexType, fmt.Sprintf("[%d]", 9*g.Rank()))
		invalid := batchOf(array.NewDictionaryArray(dataType, indices, parse(t, dataType.ValueType, `["x", "y"]`)))
		if err := Table(g, invalid.Schema(), []arrow.Record{invalid}, options); err == nil || fault.From(err).Rank != 1 {
			return fmt.Errorf("got %v", err)
		}
		valid := batchOf(indices)
		return Table(g, valid.Schema(), []arrow.Record{valid}, options)
	})
}

func TestLongStringsAreMeasuredAndStayOnTheirRanks(t *testing.T) {
	const count = 300
	var numbers, words []string
	var text strings.Builder
	for i := range count {
		word := strings.Repeat(`long \"é\" `, 2+i%13)
		numbers, words = append(numbers, fmt.Sprint(i*i)), append(words, `"`+word+`"`)
		if i%7 == 0 {
			fmt.Fprintln(&text, i*i, "NA")
		} else {
			fmt.Fprintln(&text, i*i, words[i])
		}
	}
	// The nulls keep their text, as Arrow allows.
	valid, full := make([]byte, count/8+1), parse(t, arrow.BinaryTypes.String, "["+strings.Join(words, ",")+"]").Data()
	for i := range count {
		valid[i/8] |= byte(min(i%7, 1)) << (i % 8)
	}
	buffers := append([]*memory.Buffer{memory.NewBufferBytes(valid)}, full.Buffers()[1:]...)
	whole := batchOf(
		parse(t, arrow.PrimitiveTypes.Int32, "["+strings.Join(numbers, ",")+"]"),
		array.MakeFromData(array.NewData(full.DataType(), count, buffers, nil, array.UnknownNullCount, 0)),
	)
	if chunks := newText(whole.Schema(), Defaults(), contents{}).rows([]arrow.Record{whole}); savedByMeasuring(chunks) <= 0 {
		t.Fatal("these rows would be sent")
	}
	for _, ranks := range []int{2, 3, 5} {
		options := inFolder(t, "t.txt")
		must(t, writeSplit(t, ranks, whole, options)...)
		options.Append = true
		must(t, writeSplit(t, ranks, whole, options)...)
		if got := content(t, options.File); got != header+text.String()+text.String() {
			t.Errorf("on %d ranks: got %.200q", ranks, got)
		}
	}
}
