package ncfile

import (
	"bufio"
	"io"
	"os"

	"rankwise/core/ncfile/libnc"
)

// checkClassicLength refuses a classic file that is shorter than its header
// says: libnetcdf would read zeros for what is missing. Other files pass.
func checkClassicLength(file *os.File) error {
	length, needed, err := classicLength(file)
	if err == nil && length < needed {
		return refusal(libnc.ETrunc, "cannot open %s: it is truncated, with %d of its %d bytes; "+
			"if its end was just never written, extend it with truncate -s %[3]d", file.Name(), length, needed)
	}
	return err
}

// completeClassic extends a classic file to the length that its header says.
func completeClassic(path string) error {
	file, err := os.OpenFile(path, os.O_RDWR, 0)
	if err != nil {
		return err
	}
	defer file.Close()
	length, needed, err := classicLength(file)
	if err == nil && length < needed {
		return file.Truncate(int64(needed))
	}
	return err
}

// classicLength gives a file's length and, if it is classic, what that should be.
func classicLength(file *os.File) (length, needed int, err error) {
	info, err := file.Stat()
	if err != nil {
		return 0, 0, err
	}
	h := header{in: bufio.NewReader(file), word: 4, offset: 8}
	switch h.number(4) {
	case 'C'<<24 | 'D'<<16 | 'F'<<8 | 1:
		h.offset = 4
	case 'C'<<24 | 'D'<<16 | 'F'<<8 | 2:
	case 'C'<<24 | 'D'<<16 | 'F'<<8 | 5:
		h.word = 8
	default:
		return int(info.Size()), 0, nil
	}
	if needed = h.dataEnd(); h.err != nil {
		err = refusal(libnc.ETrunc, "cannot open %s: its header is truncated or damaged", file.Name())
	}
	return int(info.Size()), needed, err
}

// header reads the header of a classic file. After an error it gives zeros.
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
	h.list(func() { dims = append(dims, h.count()) })
	h.skipAttributes()
	var end, firstRecordEnd, recordSize, recordVariables, lastSize int
	h.list(func() {
		var shape []int
		for n := h.count(); n > 0 && h.err == nil; n-- {
			if id := h.count(); id < len(dims) {
				shape = append(shape, dims[id])
			}
		}
		h.skipAttributes()
		isRecord := len(shape) > 0 && shape[0] == 0
		if isRecord {
			shape = shape[1:]
		}
		size := product(append(shape, h.typeSize()))
		h.number(h.word) // the padded size, which is wrong for large variables
		begin := h.number(h.offset)
		if !isRecord {
			end = max(end, begin+size)
			return
		}
		firstRecordEnd = max(firstRecordEnd, begin+size)
		recordSize, recordVariables, lastSize = recordSize+padded(size), recordVariables+1, size
	})
	if recordVariables == 1 { // the one case without padding
		recordSize = lastSize
	}
	if records > 0 {
		end = max(end, firstRecordEnd+product([]int{records - 1, recordSize}))
	}
	return end
}

// list reads a tagged list whose items each begin with a name.
func (h *header) list(item func()) {
	h.number(4)
	for n := h.count(); n > 0 && h.err == nil; n-- {
		h.skip(h.count())
		item()
	}
}

func (h *header) skipAttributes() {
	h.list(func() { h.skip(product([]int{h.typeSize(), h.count()})) })
}

func (h *header) typeSize() int {
	t := libnc.Type(h.number(4))
	if !t.IsAtomic() {
		h.err = io.ErrUnexpectedEOF
		return 0
	}
	return t.Size()
}

func (h *header) count() int {
	n := h.number(h.word)
	if n < 0 || n > indexLimit {
		h.err, n = io.ErrUnexpectedEOF, 0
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
