package source

import (
	"bytes"
	"io"
)

// farthestEntry is how far before a range a member or frame is looked for.
const farthestEntry = 4 << 20

// lastEntry gives the last offset between two others at which a member or frame begins, or 0.
// The magic number alone would be chance once in a few megabytes, so each place is also tried.
func lastEntry(raw *rawFile, magic string, after, before int64, begins func(offset int64) bool) (int64, error) {
	after = max(after, before-farthestEntry)
	buffer := make([]byte, 64<<10)
	for end := before; end > after+1; {
		start := max(after+1, end-int64(len(buffer)-len(magic)))
		n, err := io.ReadFull(raw.section(start, end+int64(len(magic)-1)), buffer)
		if err != nil && err != io.ErrUnexpectedEOF && err != io.EOF {
			return 0, err
		}
		for at := n; ; at += len(magic) - 1 {
			if at = bytes.LastIndex(buffer[:at], []byte(magic)); at < 0 {
				break
			} else if begins(start + int64(at)) {
				return start + int64(at), nil
			}
		}
		end = start
	}
	return 0, nil
}
