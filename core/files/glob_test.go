package files

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestGlobs(t *testing.T) {
	t.Chdir(t.TempDir())
	for _, path := range []string{"a.csv", ".b.csv", "x/a.csv", "x/y/c.txt", ".copies/a.csv"} {
		if os.MkdirAll(filepath.Dir(path), 0o700) != nil || os.WriteFile(path, nil, 0o600) != nil {
			t.Fatal(path)
		}
	}
	if err := os.Symlink("x", "link"); err != nil {
		t.Fatal(err)
	}
	for pattern, want := range map[string]string{
		"*.csv":       "a.csv",
		".*.csv":      ".b.csv",
		"*/a.csv":     "link/a.csv x/a.csv",
		".*/a.csv":    ".copies/a.csv",
		"**/*.csv":    "a.csv x/a.csv",
		"**/**/*.txt": "x/y/c.txt",
		"x/**":        "x/a.csv x/y/c.txt",
		"link/**/?.*": "link/a.csv link/y/c.txt",
		"[!x].csv":    "a.csv",
		"[a.csv":      "",
	} {
		if got := strings.Join(glob(pattern), " "); got != want {
			t.Errorf("%s matches %q, want %q", pattern, got, want)
		}
	}
}
