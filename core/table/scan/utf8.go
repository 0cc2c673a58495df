//go:build amd64 || arm64

package scan

import "unicode/utf8"

// utf8Tables drive the vector check of UTF-8, which follows Keiser and Lemire, "Validating UTF-8 in
// less than one instruction per byte". Each bit is one way for two adjacent bytes to be wrong; a
// pair is wrong in that way if the bit is set for all three of its nibbles here.
type utf8Tables struct{ firstHigh, firstLow, secondHigh [16]byte }

var badPairs = func() (t utf8Tables) {
	const every, ascii, continuation, lead = 0xFFFF, 0x00FF, 0x0F00, 0xF000 // sets of nibbles
	for bit, rule := range [8]struct{ firstHigh, firstLow, secondHigh uint16 }{
		{lead, every, ascii | lead},         // a lead with no continuation
		{ascii, every, continuation},        // a continuation with no lead
		{1 << 0xC, 0x0003, continuation},    // C0 and C1: overlong
		{1 << 0xE, 1 << 0x0, 0x0300},        // E0 80 to E0 9F: overlong
		{1 << 0xE, 1 << 0xD, 0x0C00},        // ED A0 to ED BF: surrogates
		{1 << 0xF, 0xFFF0, 0x0E00},          // F4 90 and up: past U+10FFFF
		{1 << 0xF, 0xFFE1, 0x0100},          // F0 8x: overlong; F5 8x and up: past U+10FFFF
		{continuation, every, continuation}, // right only as the third or fourth byte
	} {
		for nibble := range 16 {
			t.firstHigh[nibble] |= byte(rule.firstHigh>>nibble&1) << bit
			t.firstLow[nibble] |= byte(rule.firstLow>>nibble&1) << bit
			t.secondHigh[nibble] |= byte(rule.secondHigh>>nibble&1) << bit
		}
	}
	return t
}()

// inVectors completes a check that judges each byte of text[3:] by the three before it, 64 at a
// time. The first and the last few characters are checked one by one.
func inVectors(check func(text []byte, tables *utf8Tables) bool) func([]byte) bool {
	const lookBack = utf8.UTFMax - 1
	return func(text []byte) bool {
		if len(text) < 2*64 {
			return IsText(text)
		}
		covered := lookBack + (len(text)-lookBack)&^63
		head, tail := lookBack, covered-1
		for head < 2*lookBack && !utf8.RuneStart(text[head]) {
			head++
		}
		for tail > covered-utf8.UTFMax && !utf8.RuneStart(text[tail]) {
			tail--
		}
		return check(text[:covered], &badPairs) && IsText(text[:head]) && IsText(text[tail:])
	}
}
