// Package value converts the text of fields: one at a time for the whole grammar, and a column
// at a time, with vector kernels, for the common spellings.
package value

import (
	"bytes"
	"math"
	"strconv"
	"unsafe"
)

// Format is how a file spells numbers.
type Format struct {
	Dec       byte
	Thousands string // may be empty
}

// Spelling is the form in which a number is written.
type Spelling uint8

// The spellings. Only Integer fits an integer column.
const (
	NotANumber  Spelling = iota
	Integer              // decimal digits within int64
	WideInteger          // decimal digits beyond it
	HexInteger
	Real // with a decimal mark or an exponent, or Inf or NaN
)

// Number is a parsed number.
type Number struct {
	Spelling Spelling
	Int      int64   // set for an Integer
	Float    float64 // correctly rounded
	Inexact  bool    // a decimal integer that Float does not equal
	Code     bool    // a digit follows a leading zero, or it is a HexInteger, as in postcodes and ids
}

// MaxExact is the integer up to which a float64 holds them all.
const MaxExact = 1 << 53

// Trim removes ASCII whitespace from both ends.
func Trim(text []byte) []byte {
	isSpace := func(c byte) bool { return c == ' ' || '\t' <= c && c <= '\r' }
	for len(text) > 0 && isSpace(text[0]) {
		text = text[1:]
	}
	for len(text) > 0 && isSpace(text[len(text)-1]) {
		text = text[:len(text)-1]
	}
	return text
}

// Bool parses a logical value.
func Bool(text []byte) (truth, ok bool) {
	switch string(text) {
	case "T", "TRUE", "true", "True":
		return true, true
	case "F", "FALSE", "false", "False":
		return false, true
	}
	return false, false
}

// Number parses text that has no whitespace around it.
func (f Format) Number(text []byte) Number {
	negative := len(text) > 0 && text[0] == '-'
	if negative || len(text) > 0 && text[0] == '+' {
		text = text[1:]
	}
	if f.Thousands != "" {
		var scratch [64]byte
		text = withoutThousands(scratch[:0], text, f.Thousands)
	}
	n, magnitude := f.unsigned(text)
	if n.Spelling == Integer {
		n.Int = int64(magnitude)
		if magnitude > 1<<63 || magnitude == 1<<63 && !negative {
			n.Spelling = WideInteger
		}
	}
	if negative && !math.IsNaN(n.Float) {
		n.Int, n.Float = -n.Int, -n.Float
	}
	return n
}

// withoutThousands drops the marks if they group the leading digits by threes or, as in India,
// by twos before the last three. Otherwise it leaves them, and the text is no number.
func withoutThousands(scratch, text []byte, mark string) []byte {
	first, rest := leadingDigits(text, 10)
	if len(first) == 0 || len(first) > 3 || first[0] == '0' {
		return text
	}
	plain, group := append(scratch, first...), first
	for bytes.HasPrefix(rest, []byte(mark)) {
		if group, rest = leadingDigits(rest[len(mark):], 10); len(group) != 2 && len(group) != 3 {
			return text
		}
		plain = append(plain, group...)
	}
	if len(group) != 3 {
		return text
	}
	return append(plain, rest...)
}

func digitValue(c byte) uint64 {
	if c-'0' <= 9 {
		return uint64(c - '0')
	}
	return uint64(c|0x20-'a') + 10
}

func leadingDigits(text []byte, base uint64) (digits, rest []byte) {
	n := 0
	for n < len(text) && digitValue(text[n]) < base {
		n++
	}
	return text[:n], text[n:]
}

// notation is a way to write digits and an exponent.
type notation struct {
	base         uint64
	fit          int // how many digits always fit a uint64
	exponentMark byte
	digitWeight  int // what one digit adds to the exponent
	prefix       string
	integer      Spelling
}

var (
	decimal     = notation{10, 19, 'e', 1, "", Integer}
	hexadecimal = notation{16, 16, 'p', 4, "0x", HexInteger}
)

// unsigned parses a number without its sign. An integer's magnitude saturates.
func (f Format) unsigned(text []byte) (n Number, magnitude uint64) {
	form := &decimal
	if len(text) > 2 && text[0] == '0' && text[1]|0x20 == 'x' {
		form, text = &hexadecimal, text[2:]
	}
	whole, rest := leadingDigits(text, form.base)
	n.Spelling = form.integer
	var fraction []byte
	if len(rest) > 0 && rest[0] == f.Dec {
		n.Spelling = Real
		fraction, rest = leadingDigits(rest[1:], form.base)
	}
	if len(whole)+len(fraction) == 0 {
		if form == &decimal {
			return nonFinite(text), 0
		}
		return Number{}, 0
	}
	exponent, ok := 0, true
	if len(rest) > 0 {
		n.Spelling = Real
		if exponent, ok = parseExponent(rest[1:]); !ok || rest[0]|0x20 != form.exponentMark {
			return Number{}, 0
		}
	}
	exponent -= form.digitWeight * len(fraction)
	n.Code = n.Spelling == HexInteger || form == &decimal && len(whole) > 1 && whole[0] == '0'
	if whole = withoutLeadingZeros(whole); len(whole) == 0 {
		fraction = withoutLeadingZeros(fraction)
	}

	magnitude, ok = math.MaxUint64, false
	if len(whole)+len(fraction) <= form.fit {
		magnitude = accumulate(accumulate(0, whole, form.base), fraction, form.base)
		if form == &decimal {
			n.Float, ok = scale(magnitude, exponent)
		}
	}
	if !ok {
		n.Float = form.round(whole, fraction, exponent)
	}
	if n.Spelling == Integer && magnitude > MaxExact {
		var scratch [32]byte
		n.Inexact = !bytes.Equal(strconv.AppendFloat(scratch[:0], n.Float, 'f', 0, 64), whole)
	}
	return n, magnitude
}

func withoutLeadingZeros(digits []byte) []byte {
	for len(digits) > 0 && digits[0] == '0' {
		digits = digits[1:]
	}
	return digits
}

func accumulate(sum uint64, digits []byte, base uint64) uint64 {
	for _, c := range digits {
		sum = sum*base + digitValue(c)
	}
	return sum
}

// parseExponent saturates far beyond what the digits of the longest field could make up for.
func parseExponent(text []byte) (int, bool) {
	sign := 1
	if len(text) > 0 && (text[0] == '-' || text[0] == '+') {
		if text[0] == '-' {
			sign = -1
		}
		text = text[1:]
	}
	digits, rest := leadingDigits(text, 10)
	exponent := 0
	for _, c := range digits {
		exponent = min(10*exponent+int(c-'0'), 1<<40)
	}
	return sign * exponent, len(digits) > 0 && len(rest) == 0
}

func nonFinite(text []byte) Number {
	switch is := func(word string) bool { return len(text) == len(word) && bytes.EqualFold(text, []byte(word)) }; {
	case is("inf") || is("infinity"):
		return Number{Spelling: Real, Float: math.Inf(1)}
	case is("nan"):
		return Number{Spelling: Real, Float: math.Float64frombits(0x7FF8 << 48)}
	}
	return Number{}
}

// round has strconv round significant digits times a power. strconv loses its place in very long
// input, so digits past those that can decide a rounding are reduced to "some" or "none".
func (form *notation) round(whole, fraction []byte, exponent int) float64 {
	const decisive = 780
	var scratch [64]byte
	text := append(append(scratch[:0], form.prefix...), '0')
	space, inexact := decisive, false
	for _, digits := range [][]byte{whole, fraction} {
		kept := min(len(digits), space)
		text, space = append(text, digits[:kept]...), space-kept
		exponent += form.digitWeight * (len(digits) - kept)
		inexact = inexact || len(withoutLeadingZeros(digits[kept:])) > 0
	}
	if inexact {
		text, exponent = append(text, '1'), exponent-form.digitWeight
	}
	text = strconv.AppendInt(append(text, form.exponentMark), int64(exponent), 10)
	rounded, _ := strconv.ParseFloat(unsafe.String(&text[0], len(text)), 64) // its only error is overflow, with ±Inf
	return rounded
}
