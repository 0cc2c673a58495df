package files

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
)

const wildcards = "*?["

// Match gives the paths that a path or a glob pattern names. A path that exists is not a pattern.
func Match(pattern string) ([]string, error) {
	if _, err := os.Lstat(pattern); err == nil || !strings.ContainsAny(pattern, wildcards) {
		return []string{pattern}, nil
	}
	paths := glob(pattern)
	if len(paths) == 0 {
		return nil, Fault(pattern, syscall.ENOENT, "no file matches %s", pattern)
	}
	return paths, nil
}

// glob gives the sorted paths that match as in a shell: ** stands for any depth of folders, and
// wildcards pass over hidden files and folders.
func glob(pattern string) []string {
	paths := matches("", strings.Split(strings.ReplaceAll(pattern, "[!", "[^"), "/"))
	slices.Sort(paths)
	return slices.Compact(paths)
}

// matches finds the parts of a pattern in a folder, which is "" or ends in a slash.
func matches(folder string, parts []string) (paths []string) {
	part, rest := parts[0], parts[1:]
	if !strings.ContainsAny(part, wildcards) {
		return within(folder+part, rest)
	}
	if part == "**" && len(rest) > 0 {
		paths = matches(folder, rest)
	}
	entries, _ := os.ReadDir(folder + ".") // what is no folder, or cannot be listed, holds no match
	for _, entry := range entries {
		name := entry.Name()
		switch matched, _ := filepath.Match(part, name); { // nor does a malformed pattern
		case !matched || name[0] == '.' && part[0] != '.':
		case part == "**" && entry.IsDir(): // never a link, which could lead in a circle
			paths = append(paths, matches(folder+name+"/", parts)...)
		case part != "**" || len(rest) == 0:
			paths = append(paths, within(folder+name, rest)...)
		}
	}
	return paths
}

// within finds the rest of a pattern under a path, or if there is no rest, the path itself.
func within(path string, rest []string) []string {
	if len(rest) > 0 {
		return matches(path+"/", rest)
	}
	if _, err := os.Lstat(path); err != nil {
		return nil
	}
	return []string{path}
}
