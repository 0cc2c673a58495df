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
	space    []byte // what is left of the last
	packer   inflate.Packer
	runs     []run
	end      int64            // the bit that follows the runs
	trailer  *inflate.Trailer // if a member ends there

	from     int64 // the offset of runs[0]
	resolver *inflate.Resolver
}

// A run is symbols in a segment, which come from the file's bytes up to an offset.
type run struct {
	inflate.Run
	segment int
	to      int64
}

// add keeps the decoder's last step, unless that would take more than the most memory.
func (h *held) add(g *inflate.Gzip[uint16], symbols []uint16, most int64) bool {
	if len(h.space) <= 2*len(symbols) {
		if int64(len(h.segments)+1)*segmentBytes > most {
			return false
		}
		segment, err := mem.Alloc(segmentBytes)
		if err != nil {
			return false
		}
		h.segments, h.space = append(h.segments, segment), segment.Bytes
	}
	stored := h.packer.Store(g, symbols, h.space)
	h.runs, h.space = append(h.runs, run{stored, len(h.segments) - 1, g.Bit() / 8}), h.space[stored.Size():]
	return true
}

// resolve takes the window before the text, and gives the one after it.
func (h *held) resolve(window []byte) []byte {
	h.resolver = inflate.NewResolver(window)
	last, lacking := make([]byte, inflate.WindowSize), inflate.WindowSize
	prepend := func(text []byte) {
		count := min(lacking, len(text))
		lacking -= copy(last[lacking-count:], text[len(text)-count:])
	}
	for i := len(h.runs) - 1; i >= 0 && lacking > 0; i-- {
		prepend(h.resolver.Resolve(h.runs[i].Run))
	}
	prepend(window)
	return last
}

// next gives the next text, and frees the segments before it.
func (h *held) next() ([]byte, *inflate.Trailer) {
	r := h.runs[0]
	if r.segment > 0 {
		h.segments[r.segment-1].Free()
	}
	text := h.resolver.Resolve(r.Run)
	if h.from, h.runs = r.to, h.runs[1:]; h.isEmpty() {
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
