// Package source gives the text of files, or of byte ranges of them, as UTF-8.
package source

import (
	"path/filepath"
	"strings"

	"rankwise/core/files"
)

// File is a file as it was when the read began. What is appended to it later is not read, and any
// other change is an error.
type File struct {
	Path    string
	Size    int64
	Version files.Version
	// Sequential means that a range costs as much as all the file up to its end: it may be one zstd frame.
	Sequential bool `json:",omitempty"`
}

// Compressed reports whether the name ends in .gz or .zst.
func (f File) Compressed() bool { return f.extension() == ".gz" || f.extension() == ".zst" }

func (f File) extension() string { return strings.ToLower(filepath.Ext(f.Path)) }

// List finds the files that paths and glob patterns name. A path that exists is not a pattern.
func List(patterns []string) ([]File, error) {
	var found []File
	for _, pattern := range patterns {
		paths, err := files.Match(pattern)
		if err != nil {
			return nil, err
		}
		for _, path := range paths {
			file, err := Describe(path)
			if err != nil {
				return nil, err
			}
			found = append(found, file)
		}
	}
	return found, nil
}

// Describe takes a file as it is now, and refuses one of a format that is not text.
func Describe(path string) (File, error) {
	reader, err := files.Current(path)
	if err != nil {
		return File{}, err
	}
	defer reader.Close()
	file := File{Path: path, Size: reader.Size, Version: reader.Version}
	first := make([]byte, min(file.Size, signatureBytes))
	if _, err := reader.ReadAt(first, 0); err != nil {
		return File{}, err
	}
	file.Sequential = file.extension() == ".zst" && !beginsWithSmallFrame(first, file.Size)
	return file, file.checkFormat(first)
}
