package value

import (
	"encoding/binary"
	"math"
	"unsafe"

	"rankwise/core/table/scan"
)

const (
	// ShortString is the most bytes of a value that is copied in one move.
	ShortString = 32

	longestWord = 8
	noLength    = math.MaxUint64
)

// Word is a short text that kernels look for, such as NA. The assembly depends on its layout.
type Word struct {
	// A value matches if it has this length and these first bytes under the mask, or the other length.
	length, bytes, mask, otherLength vector
}

// NoWord matches nothing.
var NoWord = &Word{length: all(noLength), otherLength: all(noLength)}

// NewWord returns a word that matches a text, or nil if that is too long for one.
func NewWord(text string) *Word {
	if len(text) > longestWord {
		return nil
	}
	var bytes [longestWord]byte
	copy(bytes[:], text)
	return &Word{all(uint64(len(text))), all(binary.LittleEndian.Uint64(bytes[:])), all(1<<(8*len(text)) - 1), all(noLength)}
}

// OrEmpty returns a word that matches empty values too.
func (w Word) OrEmpty() *Word {
	w.otherLength = all(0)
	return &w
}

// Matches compares one value, which lies in text with scan.Padding.
func (w *Word) Matches(text []byte, span scan.Span) bool {
	length := uint64(span.End - span.Start)
	return length == w.otherLength[0] || length == w.length[0] && binary.LittleEndian.Uint64(text[span.Start:])&w.mask[0] == w.bytes[0]
}

// Search asks a kernel to set in Found the bit of each value that matches a word. Other bits are left as they are.
type Search struct {
	Word  *Word // nil, where numbers are converted, for no search
	Found []uint64
}

// Find only searches.
func (k *Kernel) Find(text []byte, spans []scan.Span, s Search) {
	k.find(text, wholeGroups(spans), s)
	clearFrom(s.Found, len(spans))
}

// Strings copies values to out from offsets[0] on, and writes their ends after that offset. It takes
// those that the search finds as empty. It returns how many it did: it may stop up to 64 values
// before the last, before one longer than ShortString, or before the end of out.
func (k *Kernel) Strings(text []byte, spans []scan.Span, out []byte, offsets []int32, s Search) (done int) {
	return k.strings(text, spans, out, offsets[:len(spans)+1], s)
}

func findPortable(text []byte, spans []scan.Span, s Search) {
	if s.Word == nil {
		return
	}
	length, bytes, mask, otherLength := s.Word.length[0], s.Word.bytes[0], s.Word.mask[0], s.Word.otherLength[0]
	for i, span := range spans {
		// Not Matches, whose branches would follow the missing values.
		own, first := uint64(span.End-span.Start), binary.LittleEndian.Uint64(text[span.Start:])
		s.Found[i/64] |= (bit(own == length)&bit(first&mask == bytes) | bit(own == otherLength)) << (i % 64)
	}
}

func stringsPortable(text []byte, spans []scan.Span, out []byte, offsets []int32, s Search) (done int) {
	from, to := unsafe.Pointer(unsafe.SliceData(text)), unsafe.Pointer(unsafe.SliceData(out))
	at, space, ends := int(offsets[0]), len(out)-ShortString, offsets[1:][:len(spans)]
	own, other := uint32(s.Word.length[0]), uint32(s.Word.otherLength[0])
	for i, span := range spans {
		switch length := span.End - span.Start; {
		case length > ShortString || at > space:
			return i
		case (length == own || length == other) && s.Word.Matches(text, span):
			s.Found[i/64] |= 1 << (i % 64)
		default:
			CopyShort(unsafe.Add(to, at), unsafe.Add(from, span.Start))
			at += int(length)
		}
		ends[i] = int32(at)
	}
	return len(spans)
}

// CopyShort copies ShortString bytes, which is faster than minding a short value's length.
// The next value overwrites the surplus.
func CopyShort(to, from unsafe.Pointer) {
	type half = [ShortString / 2]byte
	*(*half)(to) = *(*half)(from)
	*(*half)(unsafe.Add(to, ShortString/2)) = *(*half)(unsafe.Add(from, ShortString/2))
}
