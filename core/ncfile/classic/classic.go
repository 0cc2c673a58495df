// Package classic reads as much of a classic NetCDF header as says how long the
// file must be. libnetcdf does not check that: it reads zeros for what is missing.
package classic

import (
	"bufio"
	"errors"
	"io"
	"math"
)

// ErrHeader is the error for a header that ends early or makes no sense.
var ErrHeader = errors.New("its header is truncated or damaged")

// huge is longer than any file. Sizes stop growing there, so that no sum overflows.
const huge = 1 << 60

// typeSizes is indexed by the code of a type.
var typeSizes = [...]int{0, 1, 1, 2, 4, 4, 8, 1, 2, 4, 8, 8}

// Length is the end of the last value of a classic file, and 0 for any other file.
func Length(file io.ReaderAt) (int, error) {
	h := header{in: bufio.NewReader(io.NewSectionReader(file, 0, math.MaxInt64)), word: 4, offset: 8}
	switch h.number(4) {
	case 'C'<<24 | 'D'<<16 | 'F'<<8 | 1:
		h.offset = 4
	case 'C'<<24 | 'D'<<16 | 'F'<<8 | 2:
	case 'C'<<24 | 'D'<<16 | 'F'<<8 | 5:
		h.word = 8
	default:
		return 0, nil
	}
	if length := h.dataEnd(); h.err == nil {
		return length, nil
	}
	return 0, ErrHeader
}

// A header is being read. After an error it gives zeros.
type header struct {
	in           *bufio.Reader
	word, offset int // the sizes of a count and of a position
	err          error
}

// dataEnd reads the rest of the header, and gives the end of the last value.
func (h *header) dataEnd() int {
	records := h.number(h.word)
	if records < 0 || h.word == 4 && records == 1<<32-1 { // streamed: the count is not known
		records = 0
	}
	var dims []int
	h.list(func() { dims = append(dims, h.count(h.word)) })
	h.skipAttributes()
	var end, firstRecordEnd, recordSize, recordVariables, lastSize int
	h.list(func() {
		size, isRecord := 1, false
		for i, n := 0, h.count(h.word); i < n && h.err == nil; i++ {
			switch id := h.count(h.word); {
			case id >= len(dims):
				h.err = ErrHeader
			case i == 0 && dims[id] == 0:
				isRecord = true
			default:
				size = times(size, dims[id])
			}
		}
		h.skipAttributes()
		size = times(size, h.typeSize())
		h.number(h.word) // the padded size, which is wrong for large variables
		begin := h.count(h.offset)
		if !isRecord {
			end = max(end, begin+size)
			return
		}
		firstRecordEnd = max(firstRecordEnd, begin+size)
		recordSize, recordVariables, lastSize = min(recordSize+padded(size), huge), recordVariables+1, size
	})
	if recordVariables == 1 { // the one case without padding
		recordSize = lastSize
	}
	if records > 0 {
		end = max(end, firstRecordEnd+times(records-1, recordSize))
	}
	return end
}

// list reads a tagged list whose items each begin with a name.
func (h *header) list(item func()) {
	h.number(4)
	for n := h.count(h.word); n > 0 && h.err == nil; n-- {
		h.skip(h.count(h.word))
		item()
	}
}

func (h *header) skipAttributes() {
	h.list(func() { h.skip(times(h.typeSize(), h.count(h.word))) })
}

func (h *header) typeSize() int {
	code := h.number(4)
	if code == 0 || code >= len(typeSizes) {
		h.err = ErrHeader
		return 0
	}
	return typeSizes[code]
}

// count reads a number that cannot be negative.
func (h *header) count(size int) int {
	n := h.number(size)
	if n < 0 || n > huge {
		h.err, n = ErrHeader, 0
	}
	return n
}

func (h *header) number(size int) (n int) {
	for ; size > 0 && h.err == nil; size-- {
		var b byte
		b, h.err = h.in.ReadByte()
		n = n<<8 | int(b)
	}
	return n
}

func (h *header) skip(size int) {
	if h.err == nil {
		_, h.err = h.in.Discard(padded(size))
	}
}

func padded(size int) int { return (size + 3) &^ 3 }

func times(a, b int) int {
	if b > 0 && a > huge/b {
		return huge
	}
	return a * b
}
