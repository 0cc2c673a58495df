// Package source gives the text of files, or of byte ranges of them, as UTF-8.
package source

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"

	"rankwise/core/fault"
)

// File is a file as it was when the read began. What is appended to it later is not read.
type File struct {
	Path string
	Size int64
}

// Compressed reports whether the name ends in .gz or .zst.
func (f File) Compressed() bool { return f.extension() == ".gz" || f.extension() == ".zst" }

func (f File) extension() string { return strings.ToLower(filepath.Ext(f.Path)) }

// List finds the files that paths and glob patterns name. A path that exists is not a pattern.
func List(patterns []string) ([]File, error) {
	var files []File
	for _, pattern := range patterns {
		paths := []string{pattern}
		if _, err := os.Lstat(pattern); err != nil && strings.ContainsAny(pattern, wildcards) {
			if paths = glob(pattern); len(paths) == 0 {
				return nil, osFault(pattern, syscall.ENOENT, "no file matches %s", pattern)
			}
		}
		for _, path := range paths {
			file, err := describe(path)
			if err != nil {
				return nil, err
			}
			files = append(files, file)
		}
	}
	return files, nil
}

func describe(path string) (File, error) {
	info, err := os.Stat(path)
	switch {
	case err != nil:
		return File{}, cannotRead(path, err)
	case info.IsDir():
		return File{}, osFault(path, syscall.EISDIR, "%s is a folder; name a file, or a pattern such as %s", path, filepath.Join(path, "*.csv"))
	case !info.Mode().IsRegular():
		return File{}, osFault(path, syscall.ESPIPE, "%s is not a regular file, so ranks cannot each read their part; save it to a file first", path)
	}
	return File{path, info.Size()}, nil
}

func cannotRead(path string, err error) error {
	if onPath, ok := errors.AsType[*fs.PathError](err); ok {
		err = onPath.Err
	}
	errno, _ := errors.AsType[syscall.Errno](err)
	return osFault(path, errno, "cannot read %s: %v", path, err)
}

func osFault(path string, errno syscall.Errno, format string, args ...any) error {
	err := fault.New(fault.OS, format, args...)
	err.Path, err.Errno = path, int(errno)
	return err
}
