package rows

import (
	"unsafe"

	"github.com/apache/arrow/go/v15/arrow"
	"github.com/apache/arrow/go/v15/arrow/memory"

	"rankwise/core/columns"
)

// takeText returns the offsets and the text of a string or binary array.
func takeText[T int32 | int64](t *taker, sources []arrow.ArrayData, refs []ref) []*memory.Buffer {
	offsets := itemsOf[T](sources, 1)
	texts := each(sources, func(source arrow.ArrayData) []byte { return columns.Bytes(source, 2) })
	starts, startsBuffer := columns.Make[T](t.Builder, len(refs)+1)
	starts[0] = 0
	size := textSize(offsets, refs)
	if checkOffset[T](t, size); t.tooLong {
		return nil
	}
	out, buffer := columns.Make[byte](t.Builder, int(size))
	if len(sources) == 1 {
		copyTextsOfOne(out, starts[1:], offsets[0], texts[0], refs)
	} else {
		copyTexts(out, starts[1:], offsets, texts, refs)
	}
	return []*memory.Buffer{startsBuffer, buffer}
}

func textSize[T int32 | int64](offsets [][]T, refs []ref) (size int64) {
	if len(offsets) == 1 {
		only := offsets[0]
		for _, r := range refs {
			size += int64(only[r+1] - only[r])
		}
		return size
	}
	for _, r := range refs {
		own := offsets[r.source()]
		size += int64(own[r.row()+1] - own[r.row()])
	}
	return size
}

func copyTexts[T int32 | int64](out []byte, ends []T, offsets [][]T, texts [][]byte, refs []ref) {
	end, ends := 0, ends[:len(refs)]
	for i, r := range refs {
		own := offsets[r.source()]
		end += copyText(out, end, texts[r.source()], int(own[r.row()]), int(own[r.row()+1]))
		ends[i] = T(end)
	}
}

func copyTextsOfOne[T int32 | int64](out []byte, ends, offsets []T, text []byte, refs []ref) {
	end, ends := 0, ends[:len(refs)]
	for i, r := range refs {
		end += copyText(out, end, text, int(offsets[r]), int(offsets[r+1]))
		ends[i] = T(end)
	}
}

// copyText may overrun out, as columns.Make allows: for a short value, a move of fixed size is
// several times faster than copy.
func copyText(out []byte, at int, text []byte, start, stop int) int {
	if stop-start <= 16 && start+16 <= len(text) {
		*(*[2]uint64)(unsafe.Add(unsafe.Pointer(unsafe.SliceData(out)), at)) = *(*[2]uint64)(unsafe.Pointer(&text[start]))
	} else if stop > start {
		copy(out[at:], text[start:stop])
	}
	return stop - start
}
