package source

import (
	"rankwise/core/inflate"
	"rankwise/core/mem"
)

// segmentBytes is how much held text is allocated, and freed again, at a time.
const segmentBytes = 4 << 20

// held is the first blocks of a range of a gzip file, inflated before the text ahead of them was known.
type held struct {
	start    int64 // of the range
	segments []*mem.Block
	runs     []run
	end      int64            // the bit that follows the runs
	last     []uint16         // the window there
	trailer  *inflate.Trailer // if a member ends there

	from     int64 // the offset of runs[0]
	resolver *inflate.Resolver
	text     []byte
}

// A run is symbols in a segment, which come from the file's bytes up to an offset.
type run struct {
	symbols []uint16
	segment int
	to      int64
}

// resolve takes the window before the text, and gives the one after it.
func (h *held) resolve(window []byte) []byte {
	h.resolver, h.text = inflate.NewResolver(window), make([]byte, gzipStep)
	last := make([]byte, inflate.WindowSize)
	h.resolver.Resolve(last, h.last)
	return last
}

// next gives the next text, and frees the segments before it.
func (h *held) next() ([]byte, *inflate.Trailer) {
	r := &h.runs[0]
	if r.segment > 0 {
		h.segments[r.segment-1].Free()
	}
	text := h.text[:min(len(h.text), len(r.symbols))]
	h.resolver.Resolve(text, r.symbols)
	if r.symbols = r.symbols[len(text):]; len(r.symbols) == 0 {
		h.from, h.runs = r.to, h.runs[1:]
	}
	if h.isEmpty() {
		return text, h.trailer
	}
	return text, nil
}

func (h *held) isEmpty() bool  { return len(h.runs) == 0 }
func (h *held) reached() int64 { return h.from }

func (h *held) free() {
	if h != nil {
		for _, segment := range h.segments {
			segment.Free()
		}
	}
}
