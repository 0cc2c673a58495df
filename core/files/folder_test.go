package files

import (
	"os"
	"path/filepath"
	"syscall"
	"testing"
)

func writeFolder(t *testing.T, name, content string) FolderDraft {
	d, err := DraftFolder(name, ".txt")
	check(t, err, os.Mkdir(d.Path+"/k=1", 0o700), os.WriteFile(d.Path+"/k=1/a"+d.Ending, []byte(content), 0o600))
	return d
}

func wantOnly(t *testing.T, name, content string) {
	t.Helper()
	parts, err := Parts([]string{name})
	check(t, err)
	if stored, _ := os.ReadFile(parts[0].Path); len(parts) != 1 || string(stored) != content || filepath.Dir(parts[0].Below) != "/k=1" {
		t.Errorf("%s is %v, which begins with %q", name, parts, stored)
	}
}

func TestAFolderIsReplacedWhole(t *testing.T) {
	defer func(real func(a, b string) error) { exchange = real }(exchange)
	for _, exchange = range []func(a, b string) error{exchange, func(a, b string) error { return syscall.EINVAL }} {
		t.Chdir(t.TempDir())
		check(t, writeFolder(t, "t", "first").Publish())
		second := writeFolder(t, "t/", "second")
		wantOnly(t, "t", "first")
		check(t, second.Publish())
		writeFolder(t, "t", "third").Discard()
		wantOnly(t, "t", "second")
		if entries, _ := os.ReadDir("."); len(entries) != 1 {
			t.Errorf("left %v", entries)
		}
	}
}

func TestAKillBetweenTwoRenamesLosesNothing(t *testing.T) {
	t.Chdir(t.TempDir())
	check(t, writeFolder(t, "t", "old").Publish(), os.Rename("t", asideName("t")))
	wantOnly(t, "t", "old")
	writeFolder(t, "t", "new").Discard()
	if wantOnly(t, "t", "old"); exists(asideName("t")) {
		t.Error("the next write did not put the folder back")
	}
}

func TestAFileThatAppearsDuringAWriteIsKept(t *testing.T) {
	t.Chdir(t.TempDir())
	check(t, writeFolder(t, "t", "old").Publish())
	d := writeFolder(t, "t", "new")
	check(t, os.WriteFile("t/.notes", nil, 0o600))
	if d.Publish() == nil || !exists("t/.notes") {
		t.Error("the folder was replaced")
	}
	wantOnly(t, "t", "old")
}
