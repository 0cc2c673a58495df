package scan

import "strings"

// Decode returns the value of a field: unquoted, unescaped and, if strip is set, stripped.
// A value is never longer than its field, so it is written over it; decode a field only once.
func (t *Tokeniser) Decode(text []byte, f Field, strip bool) Span {
	if !f.Quoted() {
		value := f.Span
		if strip {
			value = t.stripped(text, value)
		}
		if f.escaped {
			value = t.unescape(text, value, "")
		}
		return value
	}
	value, open := f.inner, f.inner.Start-uint32(f.quoteLen)
	if f.escaped {
		value = t.unescape(text, value, t.quoteAt(text, int(open)))
	}
	if strip || f.Len() == f.inner.Len()+2*int(f.quoteLen) {
		return value
	}
	end := int(open) + copy(text[open:], value.In(text))
	end += copy(text[end:], text[f.inner.End+uint32(f.quoteLen):f.End])
	blankOut(text[end:f.End])
	return Span{f.Start, uint32(end)}
}

func (t *Tokeniser) stripped(text []byte, s Span) Span {
	for s.Start < s.End && t.classes[text[s.Start]] == blank {
		s.Start++
	}
	for s.Start < s.End && t.classes[text[s.End-1]] == blank {
		if t.dialect.Escapes && followsOddBackslashes(text[s.Start:s.End-1]) {
			break
		}
		s.End--
	}
	return s
}

// unescape decodes the escapes in a span, and those of its enclosing quote if it has one.
func (t *Tokeniser) unescape(text []byte, s Span, quote string) Span {
	raw := s.In(text)
	value := raw[:0]
	for rest := raw; len(rest) > 0; {
		used := 1
		switch backslash := rest[0] == '\\' && len(rest) > 1; {
		case backslash && t.dialect.Escapes:
			var c byte
			c, used = escapedByte(rest)
			value = append(value, c)
		case backslash && t.dialect.Whitespace:
			if !startsWith(rest[1:], quote) {
				value = append(value, '\\')
			}
			value, used = append(value, rest[1]), 2
		case quote != "" && startsWith(rest, quote):
			value, used = append(value, quote...), 2*len(quote)
		default:
			value = append(value, rest[0])
		}
		rest = rest[used:]
	}
	blankOut(raw[len(value):])
	return Span{s.Start, s.Start + uint32(len(value))}
}

// escapedByte decodes the backslash escape that text starts with, and says how long it is.
func escapedByte(text []byte) (c byte, length int) {
	if i := strings.IndexByte("abfnrtv", text[1]); i >= 0 {
		return "\a\b\f\n\r\t\v"[i], 2
	}
	base, first := 8, 1
	if text[1] == 'x' {
		base, first = 16, 2
	}
	code := 0
	for length = first; length < min(len(text), 4) && digitValue(text[length]) < base; length++ {
		code = code*base + digitValue(text[length])
	}
	if length == first {
		return text[1], 2
	}
	return byte(min(code, 0xFF)), length // octal past a byte gives 0xFF, which is never UTF-8
}

func digitValue(c byte) int {
	switch {
	case '0' <= c && c <= '9':
		return int(c - '0')
	case 'a' <= c|0x20 && c|0x20 <= 'f':
		return int(c|0x20-'a') + 10
	}
	return 16
}

// blankOut clears what decoding left behind, so that a block is valid UTF-8 if its values are.
func blankOut(leftover []byte) {
	for i := range leftover {
		leftover[i] = ' '
	}
}
