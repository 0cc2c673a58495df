package files

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"unicode/utf8"
)

func must(t *testing.T, errs ...error) {
	t.Helper()
	if err := errors.Join(errs...); err != nil {
		t.Fatal(err)
	}
}

func TestDestinationIsWhereWritingArrives(t *testing.T) {
	t.Chdir(t.TempDir())
	must(t, os.MkdirAll("deep/er", 0o777), os.Symlink("deep/er", "folder"),
		os.Symlink("../new", "deep/er/second"), os.Symlink("folder/second", "first"))
	for _, name := range []string{"first", "folder/../new", "deep/new"} {
		path, err := Destination(name)
		must(t, err, os.WriteFile("draft", []byte(name), 0o666), os.Rename("draft", path))
		if text, err := os.ReadFile("deep/new"); string(text) != name || !filepath.IsAbs(path) {
			t.Errorf("%s led to %s, and deep/new holds %q (%v)", name, path, text, err)
		}
		must(t, os.Remove("deep/new"))
	}
}

func TestDestinationRefusesALoop(t *testing.T) {
	t.Chdir(t.TempDir())
	must(t, os.Symlink("loop", "loop"))
	if _, err := Destination("loop"); !errors.Is(err, syscall.ELOOP) {
		t.Errorf("got %v", err)
	}
}

func TestDraftIsHiddenAndKeepsPermissions(t *testing.T) {
	folder := t.TempDir()
	longest := filepath.Join(folder, strings.Repeat("€", 85))
	must(t, os.WriteFile(longest, nil, 0o666), os.Chmod(longest, 0o640))
	file, err := Create(longest)
	must(t, err)
	defer file.Close()
	info, err := file.Stat()
	must(t, err)
	if name := info.Name(); filepath.Dir(file.Name()) != folder || name[0] != '.' || !utf8.ValidString(name) {
		t.Errorf("the draft is %q", file.Name())
	}
	if info.Mode().Perm() != 0o640 {
		t.Errorf("the draft has mode %v", info.Mode())
	}
}

func TestProtectionIsRespected(t *testing.T) {
	if os.Geteuid() == 0 {
		t.Skip("root may write anywhere")
	}
	folder := t.TempDir()
	path := filepath.Join(folder, "kept")
	must(t, os.WriteFile(path, nil, 0o444))
	if _, err := Create(path); !errors.Is(err, syscall.EACCES) {
		t.Errorf("a protected file: got %v", err)
	}
	must(t, os.Chmod(path, 0o644), os.Chmod(folder, 0o555))
	defer os.Chmod(folder, 0o755)
	if _, err := Create(path); !errors.Is(err, ErrFolder) {
		t.Errorf("a protected folder: got %v", err)
	}
}
