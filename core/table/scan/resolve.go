package scan

import (
	"math"
	"math/bits"
)

// resolver turns what the kernel saw into structure: it hides the marks inside quotes and
// comments, and leaves in each word the bounds of fields and the ends of records.
type resolver struct {
	*Tokeniser
	firstQuote byte

	text  []byte // the buffer
	start int    // the position of the first word, where a record starts

	inQuote   byte // the open quote character, or 0
	inComment bool
	lastClose int // the position of the latest closing quote
	literal   int // the position of a byte that a backslash has made plain
	// unusual is the position of the first syntax that only the tokeniser reads, or -1.
	unusual int

	sawQuotes, sawDoubled bool
	doubled               []uint64 // for each word, the first quote of each doubled one
}

func (r *resolver) reset(text []byte, start int) {
	r.text, r.start = text, start
	r.inQuote, r.inComment, r.sawQuotes, r.sawDoubled = 0, false, false, false
	r.lastClose, r.literal, r.unusual = -2, -1, -1
}

// resolve rewrites the words, and returns those before any unusual syntax. A spare zero word must follow them.
//
// A record's end is the first byte after its last field: its comment character, CR or LF. The
// marks left are the separators, comment characters and line ends that are not hidden. Between
// whitespace, comments are marked whole, like any other gap between fields.
func (r *resolver) resolve(words []word, kernel *Kernel) []word {
	clear(resized(&r.doubled, len(words)+1))
	for i := 0; i < len(words); i++ {
		for r.inQuote == 0 && !r.inComment && i < len(words) && words[i].quote|words[i].rare == 0 {
			i++
		}
		if i = r.pairQuotes(words, i, kernel); i == len(words) {
			break
		}
		if r.walk(&words[i], r.start+64*i); r.unusual >= 0 {
			words[i].ends &= 1<<((r.unusual-r.start)%64) - 1
			return words[:i+1]
		}
	}
	return words
}

// pairing is what counting quotes carries from word to word. The assembly depends on its layout.
type pairing struct {
	inside     uint64 // all ones inside quotes, else 0
	mayOpen    uint64 // 1 if a quote may open at the next byte
	doubling   uint64 // all ones if quotes can be doubled, else 0
	anyDoubled uint64
}

// pairQuotes resolves words from the first on by counting their quotes, and returns the number of
// the word for which that would be wrong.
func (r *resolver) pairQuotes(words []word, first int, kernel *Kernel) int {
	base := r.start + 64*first
	if first == len(words) || words[first].rare != 0 || r.inComment || r.literal >= base ||
		r.inQuote != r.firstQuote && r.inQuote != 0 || r.inQuote == 0 && words[first].quote == 0 {
		return first
	}
	var p pairing
	if r.inQuote != 0 {
		p.inside = math.MaxUint64
	}
	if first == 0 || words[first-1].marks>>63 != 0 || r.lastClose == base-1 {
		p.mayOpen = 1
	}
	if !r.dialect.Whitespace {
		p.doubling = math.MaxUint64
	}
	stop := first + kernel.pairQuotes(words[first:len(words)+1], r.doubled[first:], &p)
	if stop > first {
		r.inQuote, r.sawQuotes, r.sawDoubled = r.firstQuote&byte(p.inside), true, r.sawDoubled || p.anyDoubled != 0
		if r.doubled[stop-1]>>63 != 0 {
			r.lastClose = r.start + 64*stop - 1
		}
	}
	return stop
}

// pairQuotesPortable takes every second quote to close the one before. That is right if each
// opens a field, closes one or is doubled; it stops at a word where that is not so.
func pairQuotesPortable(words []word, doubled []uint64, p *pairing) int {
	for i := range len(words) - 1 {
		w, next := &words[i], &words[i+1]
		quoted := prefixXor(w.quote) ^ p.inside
		opening, closing := w.quote&quoted, w.quote&^quoted
		twice := closing & (w.quote>>1 | next.quote<<63) & p.doubling
		beforeOpening, beforeMark := w.marks|twice, w.marks>>1|next.marks<<63
		if opening&^(beforeOpening<<1|p.mayOpen)|closing&^(beforeMark|twice)|w.rare != 0 {
			return i
		}
		w.marks, w.ends, doubled[i] = w.marks&^quoted, w.ends&^quoted, twice
		p.inside, p.mayOpen, p.anyDoubled = uint64(int64(quoted)>>63), beforeOpening>>63, p.anyDoubled|twice
	}
	return len(words) - 1
}

func prefixXor(x uint64) uint64 {
	x ^= x << 1
	x ^= x << 2
	x ^= x << 4
	x ^= x << 8
	x ^= x << 16
	return x ^ x<<32
}

// hidden is what quotes and comments cover in one word.
type hidden struct {
	quoted       uint64
	comment      uint64 // from the comment character up to the line end
	commentStart uint64
	commentEnd   uint64 // the line ends of comments
}

// walk resolves a word by visiting its special bytes in order. It reads comments, stray quotes and all kinds of quote.
func (r *resolver) walk(w *word, base int) {
	var h hidden
	if r.inQuote != 0 {
		h.quoted = ^uint64(0)
	}
	if r.inComment {
		h.comment = ^uint64(0)
	}
	for events := w.quote | w.rare | w.ends; events != 0 && r.unusual < 0; events &= events - 1 {
		bit, at := events&-events, base+bits.TrailingZeros64(events)
		fromHere := -bit
		switch class := r.classes[r.text[at]]; {
		case at == r.literal:
		case r.inComment:
			if class == lineEnd {
				r.inComment = false
				h.comment ^= fromHere
				h.commentEnd |= bit
			}
		case class == escape:
			r.unusual = at
		case r.inQuote != 0:
			if r.closes(at) {
				r.inQuote, r.lastClose = 0, at
				h.quoted ^= fromHere
			}
		case class == comment:
			r.inComment = true
			h.comment ^= fromHere
			h.commentStart |= bit
		case class == quoteLead && r.opens(at):
			r.inQuote, r.sawQuotes = r.text[at], true
			h.quoted ^= fromHere
		}
	}
	w.marks = w.marks&^(h.quoted|h.comment) | h.commentStart
	w.ends = w.ends&^(h.quoted|h.commentEnd) | h.commentStart
	if r.dialect.Whitespace {
		w.marks |= h.comment
	}
}

// opens reports whether a quote character outside quotes opens one.
func (r *resolver) opens(at int) bool {
	before := at
	for before > r.start && r.classes[r.text[before-1]] == blank {
		before--
	}
	if before > r.start && r.classes[r.text[before-1]]&fieldEnd == 0 {
		return r.lastClose == at-1
	}
	if before < at {
		r.unusual = at
	}
	return true
}

// closes reports whether a special byte inside quotes closes them. The first of a doubled quote
// does, and the second opens them again.
func (r *resolver) closes(at int) bool {
	c, next := r.text[at], r.text[at+1]
	switch {
	case c != r.inQuote:
		if c == '\\' && r.dialect.Whitespace {
			r.literal = at + 1
			if next == r.inQuote {
				r.unusual = at
			}
		}
		return false
	case next == c && !r.dialect.Whitespace:
		r.sawDoubled = true
		r.doubled[(at-r.start)/64] |= 1 << ((at - r.start) % 64)
	case r.classes[next]&fieldEnd == 0:
		r.unusual = at
	}
	return true
}

// markEdges replaces the marks of the gaps between fields by marks on each field's first byte and
// the byte after its last.
func markEdges(words []word) {
	inGap := uint64(1)
	for i := range words {
		gaps := words[i].marks
		words[i].marks, inGap = gaps^(gaps<<1|inGap), gaps>>63
	}
}
