package source

import (
	"io"

	"rankwise/core/files"
)

// rawFile reads a file's bytes and counts them. It reads rather than maps them, because a mapped
// file that shrinks kills the process, and its pages count as the process's memory.
type rawFile struct {
	File
	handle    *files.Reader
	bytesRead int64
}

// section reads the bytes from next up to end.
type section struct {
	file      *rawFile
	next, end int64
}

func (f *rawFile) section(from, to int64) *section { return &section{f, from, min(to, f.Size)} }

func (s *section) Read(p []byte) (int, error) {
	if s.next >= s.end {
		return 0, io.EOF
	}
	n, err := s.file.ReadAt(p[:min(int64(len(p)), s.end-s.next)], s.next)
	s.next += int64(n)
	return n, err
}

func (f *rawFile) ReadAt(p []byte, offset int64) (int, error) {
	n, err := f.handle.ReadAt(p, offset)
	f.bytesRead += int64(n)
	return n, err
}

// text is the UTF-8 of a range of a file, and then of the rest of the file.
type text interface {
	// inside reads the range, and beyond what follows once inside has ended.
	inside(p []byte) (int, error)
	beyond(p []byte) (int, error)
	// skip passes over up to n bytes of the range, if it can without reading them.
	skip(n int64) int64
	// reached is the offset in the file up to which bytes have become text.
	reached() int64
	close()
}

// plainText is a range of a file that is not compressed.
type plainText struct {
	own, rest         *section
	ownText, restText io.Reader
}

func openPlain(raw *rawFile, from, to int64, encoding Encoding) (text, error) {
	first, err := io.ReadAll(raw.section(0, int64(len(utf8Mark))))
	if err != nil {
		return nil, err
	}
	encoding, markLength, err := encoding.forFile(raw.Path, first)
	if err != nil {
		return nil, err
	}
	for _, cut := range []*int64{&from, &to} {
		if *cut <= int64(markLength) {
			*cut = int64(markLength)
		} else if *cut, err = encoding.characterAt(raw, *cut); err != nil {
			return nil, err
		}
	}
	own, rest := raw.section(from, to), raw.section(to, raw.Size)
	return &plainText{own, rest, encoding.decode(own), encoding.decode(rest)}, nil
}

func (t *plainText) inside(p []byte) (int, error) { return t.ownText.Read(p) }
func (t *plainText) beyond(p []byte) (int, error) { return t.restText.Read(p) }
func (t *plainText) close()                       {}

func (t *plainText) skip(n int64) int64 {
	if t.ownText != io.Reader(t.own) {
		return 0
	}
	n = min(n, t.own.end-t.own.next)
	t.own.next += n
	return n
}

func (t *plainText) reached() int64 {
	if t.own.next < t.own.end {
		return t.own.next
	}
	return t.rest.next
}
