package files

import (
	"bytes"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

func check(t *testing.T, errs ...error) {
	t.Helper()
	for _, err := range errs {
		if err != nil {
			t.Fatal(err)
		}
	}
}

func TestWhichChangesAReaderAccepts(t *testing.T) {
	content, then := bytes.Repeat([]byte("0123456789"), 1000), time.Unix(1e9, 0)
	edited := bytes.Clone(content)
	edited[5000] = 'x'
	replace := func(data []byte, modified time.Time) func(string) {
		return func(path string) {
			check(t, os.WriteFile(path+"2", data, 0o600), os.Chtimes(path+"2", then, modified), os.Rename(path+"2", path))
		}
	}
	rewrite := func(data []byte) func(string) {
		return func(path string) { check(t, os.WriteFile(path, data, 0o600)) }
	}
	for name, c := range map[string]struct {
		change          func(path string)
		here, elsewhere bool
	}{
		"untouched":            {func(string) {}, true, true},
		"grown":                {rewrite(append(bytes.Clone(content), 'x')), true, true},
		"cut":                  {rewrite(content[:9000]), false, false},
		"edited":               {rewrite(edited), false, false},
		"rewritten longer":     {rewrite(append([]byte("x"), content...)), false, false},
		"replaced":             {replace(edited, time.Now()), false, false},
		"replaced by longer":   {replace(append(bytes.Clone(edited), 'x'), then), false, false},
		"copied with its time": {replace(content, then), false, true},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			path := filepath.Join(t.TempDir(), "t")
			check(t, os.WriteFile(path, content, 0o600), os.Chtimes(path, then, then))
			first, err := Current(path)
			check(t, err)
			defer first.Close()
			c.change(path)
			for host, want := range []bool{c.here, c.elsewhere} {
				version := first.Version
				version.Host += uint64(host)
				later, err := Open(path, first.Size, version)
				if (err == nil) != want {
					t.Errorf("on host %d: %v", host, err)
				} else if want {
					later.Close()
				}
			}
			got := make([]byte, first.Size)
			if _, err := first.ReadAt(got, 0); err == nil && !bytes.Equal(got, content) {
				t.Error("a reader that was open gave another version")
			}
		})
	}
}

func TestAnAppendThatStopsAtAnyStepLeavesWhatWasThere(t *testing.T) {
	path := filepath.Join(t.TempDir(), "t")
	never := func() error { return os.ErrDeadlineExceeded }
	for steps := range 6 {
		check(t, os.WriteFile(path, []byte("old\n"), 0o600))
		a, err := BeginAppend(path, never)
		check(t, err)
		write := func(at int64) error { _, err := a.File.WriteAt(bytes.Repeat([]byte("x"), 100), at); return err }
		for _, step := range []func() error{
			func() error { return a.Reserve(204, false) },
			func() error { return write(104) },
			func() error { return write(4) },
			func() error { return a.Reserve(304, true) },
			func() error { return write(204) },
		}[:steps] {
			check(t, step())
		}
		joined, err := Join(path)
		check(t, err, a.File.Close())
		if _, err := BeginAppend(path, never); err != os.ErrDeadlineExceeded {
			t.Fatalf("an append began while a writer of the last was alive: %v", err)
		}
		reader, err := Current(path)
		check(t, err, joined.Close())

		next, err := BeginAppend(path, never)
		check(t, err, next.Reserve(8, false))
		_, err = next.File.WriteAt([]byte("new\n"), next.Start)
		check(t, err, next.Commit(8), next.File.Close())
		seen := make([]byte, reader.Size)
		_, err = reader.ReadAt(seen, 0)
		reader.Close()
		if stored, _ := os.ReadFile(path); err != nil || string(seen) != "old\n" || string(stored) != "old\nnew\n" {
			t.Errorf("after %d steps: read %q (%v), then stored %q", steps, seen, err, stored)
		}
	}
}

func TestAnAppendNoticesAWriterThatTakesNoLock(t *testing.T) {
	path := filepath.Join(t.TempDir(), "t")
	a, err := BeginAppend(path, nil)
	check(t, err, os.WriteFile(path, []byte("theirs\n"), 0o600))
	defer a.File.Close()
	if err := a.Reserve(10, false); err == nil || !strings.Contains(err.Error(), "another program") {
		t.Errorf("got %v", err)
	}
	check(t, a.Undo())
	if stored, _ := os.ReadFile(path); string(stored) != "theirs\n" {
		t.Errorf("the file holds %q", stored)
	}
}
