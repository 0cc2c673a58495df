package files

import (
	"io"
	"os"
	"path/filepath"
	"sync"
	"syscall"
	"time"

	"github.com/zeebo/xxh3"
	"golang.org/x/sys/unix"
)

// sampleBytes is how much of each end of a file is hashed.
const sampleBytes = 1 << 10

// A Version tells a file from one that later takes its place, on any host. It leaves out the
// device number, which differs between the hosts that mount one file system.
type Version struct {
	Host     uint64 `json:"h"`
	Inode    uint64 `json:"i"`
	Born     int64  `json:"b"` // tells apart files that reuse an inode; 0 where it is not kept
	Modified int64  `json:"m"`
	Ends     uint64 `json:"e"`
	// Appending means that an unfinished append follows the content, and may be cut off again.
	Appending bool `json:"a,omitempty"`
}

var thisHost = sync.OnceValue(func() uint64 {
	name, _ := os.Hostname() // hosts without names count as one, which is the stricter
	return xxh3.HashString(name)
})

// A Reader reads the first bytes of one version of a file. It is for one goroutine.
type Reader struct {
	Size    int64
	Version Version

	path string
	file *os.File
	seen status // at the last check
}

type status struct {
	inode                uint64
	size, born, modified int64
}

func statusOf(file *os.File) (status, error) {
	var s unix.Statx_t
	const wanted = unix.STATX_INO | unix.STATX_SIZE | unix.STATX_BTIME | unix.STATX_MTIME
	if unix.Statx(int(file.Fd()), "", unix.AT_EMPTY_PATH, wanted, &s) != nil { // before Linux 4.11
		var old unix.Stat_t
		err := unix.Fstat(int(file.Fd()), &old)
		return status{inode: old.Ino, size: old.Size, modified: old.Mtim.Nano()}, err
	}
	nanoseconds := func(t unix.StatxTimestamp) int64 { return t.Sec*1e9 + int64(t.Nsec) }
	return status{s.Ino, int64(s.Size), nanoseconds(s.Btime), nanoseconds(s.Mtime)}, nil
}

// Current opens the version that a regular file has now. Its size leaves out an unfinished append.
func Current(path string) (*Reader, error) {
	// Opening a pipe would wait for its writer.
	switch info, err := os.Stat(path); {
	case err != nil:
		return nil, CannotRead(path, err)
	case info.IsDir():
		return nil, Fault(path, syscall.EISDIR, "%s is a folder; name a file, or a pattern such as %s", path, filepath.Join(path, "*.csv"))
	case !info.Mode().IsRegular():
		return nil, Fault(path, syscall.ESPIPE, "%s is not a regular file, so ranks cannot each read their part; save it to a file first", path)
	}
	file, err := os.Open(path)
	if err != nil {
		return nil, CannotRead(path, err)
	}
	r := &Reader{path: path, file: file}
	if r.seen, r.Size, err = finishedSize(file); err == nil {
		r.Version = Version{Host: thisHost(), Inode: r.seen.inode, Born: r.seen.born, Modified: r.seen.modified, Appending: r.Size < r.seen.size}
		r.Version.Ends, err = r.hashEnds()
	}
	if err != nil {
		r.Close()
		return nil, r.explain(err)
	}
	return r, nil
}

// Open opens a version that Current found, in any process, if the file still holds it.
func Open(path string, size int64, version Version) (*Reader, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, CannotRead(path, err)
	}
	r := &Reader{Size: size, Version: version, path: path, file: file}
	if err := r.check(); err != nil {
		r.Close()
		return nil, err
	}
	return r, nil
}

// Close frees the reader.
func (r *Reader) Close() { _ = r.file.Close() }

// ReadAt fills p from the version's content, or fails. It never gives bytes of another version.
func (r *Reader) ReadAt(p []byte, offset int64) (int, error) {
	before := r.seen
	err := r.readAndCheck(p, offset)
	// A file that seems to have grown may have held something else in between.
	if err == nil && r.seen != before {
		first := xxh3.Hash(p)
		if err = r.readAndCheck(p, offset); err == nil && xxh3.Hash(p) != first {
			err = r.changed("was rewritten")
		}
	}
	if err != nil {
		return 0, err
	}
	return len(p), nil
}

func (r *Reader) readAndCheck(p []byte, offset int64) error {
	if _, err := r.file.ReadAt(p, offset); err != nil {
		return r.explain(err)
	}
	return r.check()
}

// check accepts a file that is unchanged or has only grown.
func (r *Reader) check() error {
	// Linux dates a write before it lengthens the file, so an append looks like an edit for a moment.
	for pause := time.Millisecond; pause < time.Second/2; pause *= 2 {
		now, err := statusOf(r.file)
		if err != nil || now == r.seen {
			return r.explain(err)
		}
		v := r.Version
		sameFile := now.inode == v.Inode && (now.born == v.Born || now.born == 0 || v.Born == 0)
		untouched := now.size == r.Size && now.modified == v.Modified
		switch {
		case sameFile && untouched:
			r.seen = now
			return nil
		case now.size < r.Size:
			return r.explain(io.EOF)
		// Another host may have a copy of its own, or number inodes in its own way.
		case !sameFile && (v.Host == thisHost() || !untouched):
			return r.changed("was replaced")
		}
		if ends, err := r.hashEnds(); err != nil {
			return r.explain(err)
		} else if ends != v.Ends {
			break
		}
		if untouched || now.size > r.Size || v.Appending {
			r.seen = now
			return nil
		}
		time.Sleep(pause)
	}
	return r.changed("was rewritten")
}

func (r *Reader) hashEnds() (uint64, error) {
	var ends [2 * sampleBytes]byte
	size := min(r.Size, sampleBytes)
	_, err := r.file.ReadAt(ends[:size], 0)
	if err == nil && r.Size > size {
		_, err = r.file.ReadAt(ends[size:], r.Size-size)
	}
	return xxh3.Hash(ends[:]), err
}

func (r *Reader) explain(err error) error {
	switch err {
	case nil:
		return nil
	case io.EOF:
		return r.changed("shrank")
	}
	return CannotRead(r.path, err)
}

func (r *Reader) changed(how string) error {
	copies := ""
	if r.Version.Host != thisHost() {
		copies = ". If each host has its own copy, make them with their times kept (cp -p, sbcast -p)"
	}
	return Fault(r.path, syscall.EIO, "%s changed while it was being read: it %s; read it again when nothing writes to it%s", r.path, how, copies)
}
