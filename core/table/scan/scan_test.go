package scan

import (
	"bytes"
	"encoding/csv"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
)

// dialectOf makes a dialect from random bits.
func dialectOf(bits uint16) Dialect {
	on := func(bit int) bool { return bits>>bit&1 != 0 }
	return Dialect{
		Whitespace: bits&3 == 1, Sep: ",,\t "[bits&3],
		Quotes:  [][]string{{`"`}, {`"`, `'`}, nil, {`"`}, {`"`, `'`}, {`'`, `"`, "~"}, {"é"}, {`"`}}[bits>>2&7],
		Comment: []string{"", "#"}[bits>>5&1], Fill: !on(6), StripWhite: on(7), KeepBlankLines: on(8),
		SkipEmptyRows: on(9), Flush: on(10), Escapes: on(11) && on(12),
	}
}

// scanAll describes the rows and the fault of a text that is read a block at a time.
func scanAll(text []byte, d Dialect, width, block int, kernel *Kernel) (lines []string) {
	// The padding is made of special characters, which must have no effect.
	padding := bytes.Repeat([]byte("\"\n,\\"), Padding/4)
	buffer := slices.Concat(padding, text, padding)
	s, end := NewScanner(d, width, kernel), Padding+len(text)
	for from, to := Padding, Padding; from < end; {
		to = min(max(to+1, from+block), end)
		next, fault := s.Scan(Input{Buffer: buffer, From: from, To: to, Last: to == end, Stop: from + block, MaxRows: 1 + block/3})
		rows := make([]string, s.Rows())
		allText := s.AllText()
		for column := range width {
			for row, span := range s.Column(column) {
				rows[row] += fmt.Sprintf("%q", span.In(buffer))
				if allText && !IsText(span.In(buffer)) {
					rows[row] += " passed for text"
				}
			}
		}
		lines = append(lines, rows...)
		if fault != nil {
			return append(lines, fmt.Sprint(*fault))
		}
		from = next
	}
	return lines
}

func checkKernelsAgainstTokeniser(t *testing.T, text []byte, dialect uint16, width, block uint8) {
	d, w := dialectOf(dialect), 1+int(width%4)
	want := scanAll(text, d, w, len(text)+1, nil)
	for _, kernel := range append(Kernels(), nil) {
		for _, size := range []int{1 + int(block), len(text) + 1} {
			if got := scanAll(text, d, w, size, kernel); !slices.Equal(got, want) {
				t.Fatalf("%v in blocks of %d, width %d, %+v\ntext %q\n got %v\nwant %v", kernel, size, w, d, text, got, want)
			}
		}
	}
}

// randomTable is mostly well formed, so that the scan gets far, with an odd piece here and there.
func randomTable(r *rand.Rand, d Dialect, width int) []byte {
	pick := func(choices ...string) string { return choices[r.IntN(len(choices))] }
	odd := func() string {
		return pick(`"`, `'`, "#", " ", "\t", ",", "\n", "\r", "\r\n", `\`, `\\`, `\"`, `""`, "é", "\xc3", `\x41`, "~")
	}
	sep, oddity := string(d.Sep), 2+r.IntN(60)
	var text strings.Builder
	for range r.IntN(40) {
		for field := range width {
			if d.Whitespace {
				sep = pick(" ", "  ", "\t", " \t ")
			}
			if field > 0 {
				text.WriteString(sep)
			}
			switch r.IntN(6) {
			case 0:
				text.WriteString(`"` + pick("", "a"+sep+"b", "\n", "it's #1\r\n", strings.Repeat("long ", r.IntN(30))) + `"`)
			case 1:
				if d.Whitespace {
					text.WriteString(pick(`'a "b"'`, `"c\\"`, `"d\e"`))
				} else {
					text.WriteString(`"` + strings.Repeat(pick(`""`, `x""`, `é, ""so"" `), r.IntN(40)) + `"`)
				}
			default:
				text.WriteString(pick("1", "-2.5", "word", "NA", "", "5\"", "o'er"))
			}
			if r.IntN(oddity) == 0 {
				text.WriteString(odd())
			}
		}
		text.WriteString(pick("\n", "\n", "\n", "\r\n", "\r", "\n\n", "# don't \"\n", "\n#\r\n"))
	}
	return []byte(text.String()[:max(text.Len()-r.IntN(2), 0)])
}

func TestKernelsAgreeWithTheTokeniser(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 2))
	for range 1500 {
		dialect, width := uint16(r.Uint32()), uint8(r.IntN(4))
		checkKernelsAgainstTokeniser(t, randomTable(r, dialectOf(dialect), 1+int(width)), dialect, width, uint8(r.Uint32()))
	}
}

func FuzzKernelsAgreeWithTheTokeniser(f *testing.F) {
	r := rand.New(rand.NewPCG(3, 4))
	for range 64 {
		dialect, width := uint16(r.Uint32()), uint8(r.IntN(4))
		f.Add(randomTable(r, dialectOf(dialect), 1+int(width)), dialect, width, uint8(r.Uint32()))
	}
	f.Fuzz(checkKernelsAgainstTokeniser)
}

func TestReadsWhatEncodingCSVWrites(t *testing.T) {
	r := rand.New(rand.NewPCG(5, 6))
	var text bytes.Buffer
	var want []string
	writer := csv.NewWriter(&text)
	for range 2000 {
		record, line := make([]string, 3), ""
		for i := range record {
			for range r.IntN(12) {
				record[i] += []string{`"`, ",", "\n", " ", "é", "some words", `\`, "#"}[r.IntN(8)]
			}
			line += fmt.Sprintf("%q", record[i])
		}
		if err := writer.Write(record); err != nil {
			t.Fatal(err)
		}
		want = append(want, line)
	}
	writer.Flush()
	for _, kernel := range Kernels() {
		if got := scanAll(text.Bytes(), Dialect{Sep: ',', Quotes: []string{`"`}}, 3, 5000, kernel); !slices.Equal(got, want) {
			t.Errorf("%s reads other values", kernel.name)
		}
	}
}

func TestCommonFilesNeedNoTokeniser(t *testing.T) {
	comma := Dialect{Sep: ',', Quotes: []string{`"`}}
	table := Dialect{Whitespace: true, Quotes: []string{`"`, `'`}, Comment: "#"}
	for body, d := range map[string]Dialect{
		"1,NA,\n":                    comma,
		"1,2,3\r\n":                  comma,
		"\"a\"\"b\",\"\n,\",5\" x\n": comma,
		"  1 \t 'a b'  \"it's\" # don't\r\n\n# note\n": table,
	} {
		for _, kernel := range Kernels() {
			buffer := slices.Concat(make([]byte, Padding), bytes.Repeat([]byte(body), 100), make([]byte, Padding))
			s := NewScanner(d, 3, kernel)
			s.Scan(Input{Buffer: buffer, From: Padding, To: len(buffer) - Padding, Stop: math.MaxInt, MaxRows: 1000})
			if len(s.regular) != 100 {
				t.Errorf("%s took %d of 100 rows like %q", kernel.name, len(s.regular), body)
			}
		}
	}
}

func checkIsText(t *testing.T, text []byte) {
	for _, kernel := range Kernels() {
		if got := kernel.isText(text); got != IsText(text) {
			t.Fatalf("%s says %v of %q", kernel.name, got, text)
		}
	}
}

func TestIsTextAtEveryPosition(t *testing.T) {
	r := rand.New(rand.NewPCG(7, 8))
	edges := []byte{0, 1, 0x7F, 0x80, 0x8F, 0x90, 0x9F, 0xA0, 0xBF, 0xC0, 0xC1, 0xC2, 0xDF, 0xE0, 0xE1, 0xED, 0xEF, 0xF0, 0xF1, 0xF4, 0xF5, 0xFF}
	for _, filler := range []string{"a", "é", "€", "🙂a"} {
		for at := range 200 {
			for range 60 {
				text := bytes.Repeat([]byte(filler), 206/len(filler))
				if r.IntN(4) == 0 {
					text = text[:at]
				}
				for i := at; i < min(at+1+r.IntN(4), len(text)); i++ {
					text[i] = edges[r.IntN(len(edges))]
				}
				checkIsText(t, text)
			}
		}
	}
	for _, first := range edges {
		for _, second := range edges {
			for _, rest := range []string{"", "\x80", "\xBF\xBF", "\x80\x80\x80"} {
				checkIsText(t, slices.Concat(bytes.Repeat([]byte("a"), 65), []byte{first, second}, []byte(rest), bytes.Repeat([]byte("a"), 90)))
			}
		}
	}
}

func FuzzIsText(f *testing.F) {
	f.Add([]byte(strings.Repeat("aé€🙂", 20)))
	f.Add([]byte(strings.Repeat("plain", 40)))
	f.Fuzz(checkIsText)
}

func TestGuessStart(t *testing.T) {
	d := Dialect{Sep: ',', Quotes: []string{`"`}}
	for _, c := range []struct{ before, records string }{
		{"", "1,plain\n2,text\n"},
		{"", "1,\"two\nlines\"\n2,x\n"},
		{"", "1,bolt 2\"\n2,nut\n3,bolt 3\"\n4,nut\n"},
		{"looks, regular\"\n", "1,\"two\nlines\"\n2,x\n"},
		{"rest \"\"of\"\" it\nand more\"\n", "1,\"x\"\n"},
	} {
		if got := GuessStart(d, 2, []byte(c.before+c.records)); got != len(c.before) {
			t.Errorf("guessed %d in %q, want %d", got, c.before+c.records, len(c.before))
		}
	}
}
