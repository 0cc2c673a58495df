package scan

import "unsafe"

// Column returns the values of one column of the block, as spans of the input's buffer. They last
// until the next call. Values are decoded in place, so ask for each column only once.
func (s *Scanner) Column(column int) []Span {
	spans := resized(&s.spans, s.Rows())
	regular := spans[:len(s.regular)]
	if len(regular) > 0 {
		if s.tokeniser.dialect.Whitespace {
			gather(regular, s.regular, s.bounds[2*column:], 0)
		} else {
			gather(regular, s.regular, s.bounds[column:], 1)
		}
		s.decode(regular)
	}
	// Open a gap for each tokenised row, from the back.
	end := len(regular)
	for i := len(s.tokenised) - 1; i >= 0; i-- {
		row := s.tokenised[i]
		if before := row - i; before < end {
			copy(spans[row+1:], spans[before:end])
			end = before
		}
		spans[row] = s.tokenisedSpans[i*s.width+column]
	}
	return spans
}

// gather makes a span from the two bounds at each row's index, which starts gap bytes after the
// first. Both were checked to exist when the row was taken.
func gather(spans []Span, rows, bounds []uint32, gap uint64) {
	base := unsafe.Pointer(unsafe.SliceData(bounds))
	pairs := unsafe.Slice((*uint64)(unsafe.Pointer(unsafe.SliceData(spans))), len(rows))
	pair := func(row uint32) uint64 { return *(*uint64)(unsafe.Add(base, 4*uintptr(row))) + gap }
	for len(rows) >= 4 && len(pairs) >= 4 {
		pairs[0], pairs[1], pairs[2], pairs[3] = pair(rows[0]), pair(rows[1]), pair(rows[2]), pair(rows[3])
		rows, pairs = rows[4:], pairs[4:]
	}
	for i, row := range rows {
		pairs[i] = pair(row)
	}
}

// decode unquotes and strips fields of regular rows, whose quotes are their first and last bytes.
func (s *Scanner) decode(spans []Span) {
	t, text := s.tokeniser, s.in.Buffer
	strip := t.dialect.StripWhite && !t.dialect.Whitespace
	if !strip && !s.resolver.sawQuotes {
		return
	}
	anyQuoted := false
	for i, span := range spans {
		if t.classes[text[span.Start]] == quoteLead {
			spans[i], anyQuoted = Span{span.Start + 1, span.End - 1}, true
		} else if strip {
			spans[i] = t.stripped(text, span)
		}
	}
	if anyQuoted && s.resolver.sawDoubled {
		s.AllText() // while the block is whole: squeezing leaves stale bytes behind
		s.kernel.squeeze(text, spans, s.resolver.doubled, uint32(s.in.From))
	}
}

// Quoted reports whether a value that Column gave stood in quotes.
func (s *Scanner) Quoted(value Span) bool {
	return s.tokeniser.classes[s.in.Buffer[value.Start-1]]&(separator|blank|lineEnd) == 0
}

// AllText reports whether every value of the block is known to be UTF-8 with no NUL. If not, the
// bad bytes may yet lie in a comment or another column.
func (s *Scanner) AllText() bool {
	if !s.checked {
		kernel := s.kernel
		if kernel == nil {
			kernel = Portable
		}
		s.checked, s.isText = true, kernel.isText(s.in.Buffer[s.in.From:s.next])
	}
	return s.isText
}
