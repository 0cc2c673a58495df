package libnc

import (
	"os"
	"slices"
	"sync"
)

// HDF5 keeps one copy of a file's datasets in a process, and those of strings
// point to the handle that opened them first: once that is closed, opening the
// file again crashes. All who read an HDF5 file therefore share one handle.
var readers struct {
	sync.Mutex
	open []*reader
}

type reader struct {
	*File
	identity os.FileInfo
	users    int
}

func openShared(path string) (*File, error) {
	readers.Lock()
	defer readers.Unlock()
	identity, err := os.Stat(path)
	if err != nil {
		return nil, err
	}
	for _, r := range readers.open {
		if os.SameFile(r.identity, identity) && r.identity.ModTime().Equal(identity.ModTime()) {
			r.users++
			return r.File, nil
		}
	}
	f, err := open(path, false, nil)
	if err == nil && f.Format.IsHDF5() {
		readers.open = append(readers.open, &reader{f, identity, 1})
	}
	return f, err
}

// leaveShared reports whether others still use the file.
func (f *File) leaveShared() bool {
	readers.Lock()
	defer readers.Unlock()
	i := slices.IndexFunc(readers.open, func(r *reader) bool { return r.File == f })
	if i < 0 {
		return false
	}
	if readers.open[i].users--; readers.open[i].users > 0 {
		return true
	}
	readers.open = slices.Delete(readers.open, i, i+1)
	return false
}
