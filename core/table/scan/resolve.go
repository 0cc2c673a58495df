package scan

import "math/bits"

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
}

// hidden is what quotes and comments cover in one word.
type hidden struct {
	quoted       uint64
	comment      uint64 // from the comment character up to the line end
	commentStart uint64
	commentEnd   uint64 // the line ends of comments
}

func (r *resolver) reset(text []byte, start int) {
	*r = resolver{
		Tokeniser: r.Tokeniser, firstQuote: r.firstQuote, text: text, start: start,
		lastClose: -2, literal: -1, unusual: -1,
	}
}

// resolve rewrites the words, and returns those before any unusual syntax. A spare zero word must follow them.
//
// A record's end is the first byte after its last field: its comment character, CR or LF. Between
// separators, the bounds are all those bytes and the separators. Between whitespace they are each
// field's first byte and the byte after its last.
func (r *resolver) resolve(words []word) []word {
	whitespace := r.dialect.Whitespace
	afterMark, afterCR, afterField := uint64(1), uint64(0), uint64(0)
	for i := range words {
		w := &words[i]
		marks, ends := w.marks, w.cr|w.ends&^(w.cr<<1|afterCR)
		inField := ^marks
		if w.quote|w.rare != 0 || r.inQuote != 0 || r.inComment {
			if quoted, ok := r.pairQuotes(w, &words[:i+2][i+1], r.start+64*i, afterMark); ok {
				marks, ends, inField = marks&^quoted, ends&^quoted, inField|quoted
			} else {
				h := r.walk(w, r.start+64*i)
				marks = marks&^(h.quoted|h.comment) | h.commentStart
				ends = ends&^(h.quoted|h.commentEnd) | h.commentStart
				inField = inField&^h.comment | h.quoted
				if r.unusual >= 0 {
					words = words[:i+1]
					ends &= 1<<((r.unusual-r.start)%64) - 1
				}
			}
		}
		if whitespace {
			marks, afterField = inField^(inField<<1|afterField), inField>>63
		}
		afterMark, afterCR = w.marks>>63, w.cr>>63
		w.marks, w.ends = marks, ends
		if i+1 == len(words) {
			break
		}
	}
	return words
}

// pairQuotes finds the quoted bytes of a word by counting quotes. That is right only if every
// quote opens a field, closes one or is doubled, which it checks.
func (r *resolver) pairQuotes(w, next *word, base int, afterMark uint64) (quoted uint64, ok bool) {
	if w.rare != 0 || r.inComment || r.inQuote != 0 && r.inQuote != r.firstQuote || r.literal >= base {
		return 0, false
	}
	quoted = prefixXor(w.quote)
	if r.inQuote != 0 {
		quoted = ^quoted
	}
	opening, closing := w.quote&quoted, w.quote&^quoted
	mayOpen, mayClose := w.marks<<1|afterMark, w.marks>>1|next.marks<<63
	var doubled uint64
	if !r.dialect.Whitespace {
		doubled = closing & (w.quote>>1 | next.quote<<63)
		mayOpen |= closing << 1
		if r.lastClose == base-1 {
			mayOpen |= 1
		}
	}
	if opening&^mayOpen|closing&^(mayClose|doubled) != 0 {
		return 0, false
	}
	r.inQuote = r.firstQuote & byte(int64(quoted)>>63)
	r.lastClose = base + 63*int(closing>>63)
	r.sawQuotes = true
	r.sawDoubled = r.sawDoubled || doubled != 0
	return quoted, true
}

func prefixXor(x uint64) uint64 {
	x ^= x << 1
	x ^= x << 2
	x ^= x << 4
	x ^= x << 8
	x ^= x << 16
	return x ^ x<<32
}

// walk visits a word's special bytes in order. It reads comments, stray quotes and all kinds of quote.
func (r *resolver) walk(w *word, base int) (h hidden) {
	if r.inQuote != 0 {
		h.quoted = ^uint64(0)
	}
	if r.inComment {
		h.comment = ^uint64(0)
	}
	for events := w.quote | w.rare | w.ends | w.cr; events != 0 && r.unusual < 0; events &= events - 1 {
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
	return h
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
	case r.classes[next]&fieldEnd == 0:
		r.unusual = at
	}
	return true
}
