package value

import (
	"math"
	"math/big"
	"math/rand/v2"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"rankwise/core/table/scan"
)

var (
	point = Format{Dec: '.'}

	integerSyntax = regexp.MustCompile(`^[-+]?[0-9]+$`)
	decimalSyntax = regexp.MustCompile(`^[-+]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][-+]?[0-9]+)?$`)
	hexSyntax     = regexp.MustCompile(`^[-+]?0[xX]([0-9a-fA-F]+\.?[0-9a-fA-F]*|\.[0-9a-fA-F]+)([pP][-+]?[0-9]+)?$`)
	wordSyntax    = regexp.MustCompile(`^[-+]?([iI][nN][fF]([iI][nN][iI][tT][yY])?|[nN][aA][nN])$`)
)

// reference parses with regular expressions and strconv.
func reference(text string) (x float64, isNumber bool) {
	switch {
	case hexSyntax.MatchString(text):
		if !strings.ContainsAny(text, "pP") {
			text += "p0"
		}
	case wordSyntax.MatchString(text) && strings.ContainsAny(text, "aA"):
		return math.NaN(), true
	case !decimalSyntax.MatchString(text) && !wordSyntax.MatchString(text):
		return 0, false
	}
	x, _ = strconv.ParseFloat(text, 64)
	return x, true
}

var isCode = regexp.MustCompile(`^[-+]?0([0-9]|[xX][0-9a-fA-F]+$)`).MatchString

func isInexact(text string) bool {
	if !integerSyntax.MatchString(text) {
		return false
	}
	n, _ := new(big.Int).SetString(text, 10)
	_, accuracy := n.Float64()
	return accuracy != big.Exact
}

func same(a, b float64) bool {
	return math.Float64bits(a) == math.Float64bits(b) || math.IsNaN(a) && math.IsNaN(b)
}

// lay puts values in a buffer with nothing between them, and digits and signs around them.
func lay(values []string) (text []byte, spans []scan.Span) {
	padding := strings.Repeat("-1.e", scan.Padding/4)
	text = []byte(padding)
	for _, v := range values {
		spans = append(spans, scan.Span{Start: uint32(len(text)), End: uint32(len(text) + len(v))})
		text = append(text, v...)
	}
	return append(text, padding...), spans
}

// checkAgainstStrconv checks the parser and every kernel, and returns the most floats that a kernel missed.
func checkAgainstStrconv(t *testing.T, values []string) (mostMissed int) {
	floats, ints := make([]float64, len(values)), make([]int64, len(values))
	isFloat, isInt := make([]bool, len(values)), make([]bool, len(values))
	for i, v := range values {
		var err error
		floats[i], isFloat[i] = reference(v)
		ints[i], err = strconv.ParseInt(v, 10, 64)
		isInt[i] = err == nil && integerSyntax.MatchString(v)
		n := point.Number([]byte(v))
		if n.Spelling != NotANumber != isFloat[i] || isFloat[i] && !same(n.Float, floats[i]) || n.Spelling == Integer != isInt[i] || isInt[i] && n.Int != ints[i] ||
			isFloat[i] && n.Code != isCode(v) || n.Inexact != isInexact(v) {
			t.Fatalf("%q gave %+v, want %v", v, n, floats[i])
		}
	}
	text, spans := lay(values)
	missed := make([]uint64, Words(len(values)))
	for _, scanner := range scan.Kernels() {
		k := KernelFor(scanner)
		check := func(what string, right func(i int) bool) (misses int) {
			for i, v := range values {
				if missed[i/64]>>(i%64)&1 != 0 {
					misses++
				} else if !right(i) {
					t.Fatalf("%s %s is wrong for %q", scanner.Name(), what, v)
				}
			}
			return misses
		}
		wide, doubles := make([]int64, len(values)+Group), make([]float64, len(values)+Group)
		long := k.Int64s(text, spans, wide, missed, Search{})
		check("int64", func(i int) bool {
			return isInt[i] && wide[i] == ints[i] && same(float64(wide[i]), floats[i]) && !isCode(values[i]) && (long || max(ints[i], -ints[i]) <= MaxExact)
		})
		for _, exponents := range []bool{false, true} {
			k.Float64s(text, spans, doubles, missed, Search{}, '.', exponents)
			if misses := check("float64", func(i int) bool {
				return isFloat[i] && same(doubles[i], floats[i]) && !isCode(values[i]) && !isInexact(values[i])
			}); exponents {
				mostMissed = max(mostMissed, misses)
			}
		}
		checkSearches(t, k, values)
	}
	return mostMissed
}

// checkSearches compares what each of a kernel's functions finds with ==.
func checkSearches(t *testing.T, k *Kernel, values []string) {
	text, spans := lay(values)
	missed, space := make([]uint64, Words(len(values))), len(values)+Group
	for n, word := range []string{"NA", "", values[0][:min(len(values[0]), longestWord)]} {
		sought, orEmpty := NewWord(word), n == 0
		if orEmpty {
			sought = sought.OrEmpty()
		}
		matches := func(v string) bool { return v == word || orEmpty && v == "" }
		for name, run := range map[string]func(Search){
			"Find":      func(s Search) { k.Find(text, spans, s) },
			"Int64s":    func(s Search) { k.Int64s(text, spans, make([]int64, space), missed, s) },
			"Float64s":  func(s Search) { k.Float64s(text, spans, make([]float64, space), missed, s, '.', false) },
			"exponents": func(s Search) { k.Float64s(text, spans, make([]float64, space), missed, s, '.', true) },
		} {
			found := make([]uint64, len(missed))
			if run(Search{sought, found}); !slices.Equal(found, bitsWhere(values, len(values), matches)) {
				t.Fatalf("%s found %q at %x in %.200q", name, word, found, values)
			}
		}

		// The first word gets ample room, and the others run out of it.
		memory := make([]byte, len(text)+2*Group*ShortString)
		out, offsets, found := memory[:len(memory)>>n], make([]int32, len(values)+1), make([]uint64, len(missed))
		done := k.Strings(text, spans, out, offsets, Search{sought, found})
		short := slices.IndexFunc(append(slices.Clone(values), string(memory)), func(v string) bool { return len(v) > ShortString })
		if k == &portable && done > short || n == 0 && done <= short-64 || !slices.Equal(found, bitsWhere(values, done, matches)) || strings.Trim(string(memory[len(out):]), "\x00") != "" {
			t.Fatalf("Strings did %d of %.200q, and found %q at %x", done, values, word, found)
		}
		for i, v := range values[:done] {
			if got := string(out[offsets[i]:offsets[i+1]]); matches(v) && got != "" || !matches(v) && got != v {
				t.Fatalf("Strings copied %q as %q", v, got)
			}
		}
	}
}

// bitsWhere has a bit for each value, which is set if it is among the first n and passes the test.
func bitsWhere(values []string, n int, test func(string) bool) []uint64 {
	bitmap := make([]uint64, Words(len(values)))
	for i, v := range values[:n] {
		if test(v) {
			bitmap[i/64] |= 1 << (i % 64)
		}
	}
	return bitmap
}

var edgeValues = strings.Split(`,-,+,.,-.,0,-0,+0,-0.0,00,007,-01,+00.5,0;,0:,-0000000001,012345678901234567,5.,.5,1..2,1.2.3,--1,+-1,1-,1e,1e+,e+05,.e+05,1e+05,1E-99,-e-05,1e+0x,1e-7,e-7,-e+7,1ee-7,1e-e,1e55,1e+-7,1e/05,`+
	`NA,-NA,+NA,0NA,NAN,N,nan,-NaN,inf,-Infinity,infinit,0x,0x.,0x.8,0X1p-1074,0x1p1024,0x1e+05,1_0,1 2,99999999,100000000,2147483647,2147483648,`+
	`-2147483648,-2147483649,4503599627370496,9007199254740993,9999999999999999,9223372036854775807,9223372036854775808,`+
	`-9223372036854775808,18446744073709551616,18446744073709551617,000000000000000000000001,999999999999999999999999,`+
	`9007199254740993.0,9007199254740993.0000001,1e23,8.41e21,5e-324,2e-324,1.7976931348623159e308,1e99999999999999999999,`+
	`0e99999,1e-400,.00000000000000000000001,........,1.......2.......3.......`, ",")

func TestEdgeValues(t *testing.T) {
	checkAgainstStrconv(t, edgeValues)
	for _, v := range edgeValues { // alone, each takes the loop for its own length
		checkAgainstStrconv(t, []string{v})
	}
}

func TestCommonSpellingsAreRightAndSeldomMissed(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 2))
	for name, spell := range map[string]func() string{
		"integers":    func() string { return strconv.FormatInt(r.Int64()>>(14+r.IntN(45))*int64(1-2*r.IntN(2)), 10) },
		"short":       func() string { return strconv.FormatFloat(r.NormFloat64()*100, 'f', r.IntN(11), 64) },
		"every digit": func() string { return strconv.FormatFloat(r.NormFloat64()*math.Pow10(r.IntN(9)), 'f', -1, 64) },
		"short exponents": func() string {
			return strconv.FormatFloat(r.NormFloat64(), 'f', r.IntN(17), 64) + "e-" + strconv.Itoa(r.IntN(12))
		},
		"exponents": func() string {
			return strconv.FormatFloat(r.NormFloat64()*math.Pow10(r.IntN(180)-90), 'e', r.IntN(19), 64)
		},
	} {
		values := make([]string, 20_000)
		for i := range values {
			values[i] = spell()
		}
		if missed := checkAgainstStrconv(t, values); missed > len(values)/100 {
			t.Errorf("%s: a kernel missed %d of %d", name, missed, len(values))
		}
	}
}

func TestShortIntegersAreNeverMissed(t *testing.T) {
	r := rand.New(rand.NewPCG(7, 8))
	for count := 1; count < 200; count++ { // with every length of a last group
		values := make([]string, count)
		for i := range values {
			values[i] = []string{"", "-", "+"}[r.IntN(3)] + strconv.Itoa(1+r.IntN(int(wholePowers[1+r.IntN(7)])-1))
		}
		checkAgainstStrconv(t, values)
		text, spans := lay(values)
		for _, scanner := range scan.Kernels() {
			missed := make([]uint64, Words(count))
			if KernelFor(scanner).Int64s(text, spans, make([]int64, count+Group), missed, Search{}); slices.Max(missed) != 0 {
				t.Fatalf("%s missed %x of %q", scanner.Name(), missed, values)
			}
		}
	}
}

func TestLongStrings(t *testing.T) {
	r := rand.New(rand.NewPCG(9, 10))
	for range 200 {
		values := make([]string, 1+r.IntN(200))
		for i := range values {
			values[i] = strings.Repeat("NA"+strconv.Itoa(i), 100)[:r.IntN(1<<r.IntN(9))]
		}
		for _, scanner := range scan.Kernels() {
			checkSearches(t, KernelFor(scanner), values)
		}
	}
}

// The hardest numbers to round are those next to the midpoint of two doubles.
func TestNearTies(t *testing.T) {
	r := rand.New(rand.NewPCG(3, 4))
	var values []string
	for range 3000 {
		x := (1 + r.Float64()) * math.Pow(2, float64(r.IntN(140)-60))
		tie := new(big.Float).SetPrec(80).SetFloat64(x)
		tie.Add(tie, big.NewFloat((math.Nextafter(x, math.Inf(1))-x)/2))
		for digits := 16; digits <= 22; digits++ {
			values = append(values, tie.Text('e', digits), tie.Text('g', digits))
		}
	}
	checkAgainstStrconv(t, values)
}

func TestRandomCharacters(t *testing.T) {
	r := rand.New(rand.NewPCG(5, 6))
	for range 500 {
		values, longest := make([]string, 1+r.IntN(150)), 1+r.IntN(30)
		for i := range values {
			for range r.IntN(min(longest, 4+i/4) + 1) { // a kernel changes loop part of the way
				if r.IntN(6) == 0 {
					values[i] += []string{".", ".", "-", "+", "e", "e-", "E+", "/", ":", "x", "\xb0", "\x00"}[r.IntN(12)]
				} else {
					values[i] += strconv.Itoa(r.IntN(10))
				}
			}
		}
		checkAgainstStrconv(t, values)
	}
}

func FuzzNumbers(f *testing.F) {
	for i := range len(edgeValues) - 3 {
		f.Add(strings.Join(edgeValues[i:i+3], ","))
	}
	f.Add("1,-20,+300,0,-0,07,,NA,99999999,-9999999,+,5,123456789")
	f.Fuzz(func(t *testing.T, values string) {
		if len(values) < 700 { // strconv is no reference for longer ones
			checkAgainstStrconv(t, strings.Split(values, ","))
		}
	})
}

func TestVeryLongNumbers(t *testing.T) {
	zeros := strings.Repeat("0", 30_000)
	for text, want := range map[string]float64{
		"1" + zeros + "e-30000":           1,
		"0." + zeros + "25e30001":         2.5,
		"9007199254740993." + zeros:       9007199254740992,
		"9007199254740993." + zeros + "1": 9007199254740994,
		"0x1" + zeros + "p-120001":        0.5,
		"1" + zeros:                       math.Inf(1),
	} {
		if got := point.Number([]byte(text)).Float; got != want {
			t.Errorf("%.30s… gave %v, want %v", text, got, want)
		}
	}
}

func TestThousands(t *testing.T) {
	for _, f := range []Format{{'.', ","}, {',', "."}, {',', "\u202f"}} {
		local := strings.NewReplacer(".", string(f.Dec), ",", f.Thousands)
		for text, want := range map[string]float64{"1,200": 1200, "-12,345,678.5": -12345678.5, "1,20,000": 120000, "123": 123, "1200": 1200, "0.5": 0.5} {
			if n := f.Number([]byte(local.Replace(text))); n.Float != want || n.Spelling == Integer == strings.Contains(text, ".") {
				t.Errorf("%q under %q gave %+v", text, f, n)
			}
		}
		for _, text := range []string{"1,2", "1,20", "1,2000", "1200,000", ",200", "1,", "1,,200", "0,200", "1.200,5"} {
			if n := f.Number([]byte(local.Replace(text))); n.Spelling != NotANumber {
				t.Errorf("%q under %q gave %+v", text, f, n)
			}
		}
	}
}

func TestExactTypes(t *testing.T) {
	for text, want := range map[string]Int128{
		"1.5": {150, 0}, "-0.01": {math.MaxUint64, -1}, "+1.500": {150, 0}, "15e-1": {150, 0}, ".5": {50, 0}, "0e99": {}, "010.0e0": {1000, 0},
		"184467440737095516.16": {0, 1}, "-184467440737095516.16": {0, -1},
	} {
		if got, ok := point.Decimal([]byte(text), 20, 2); !ok || got != want {
			t.Errorf("%s gave %v, %v", text, got, ok)
		}
	}
	for _, text := range []string{"1.001", "1000", "1e3", "1e999999999", "1e-999999999", "nan", "inf", "0x1", "1/2", "-", ""} {
		if _, ok := point.Decimal([]byte(text), 5, 2); ok {
			t.Errorf("%q passed for a decimal(5, 2)", text)
		}
	}
	// This is just above halfway between two float32s, and its nearest double is exactly halfway.
	text := []byte("16777217.00000000001")
	if got, ok := point.Float32(text, point.Number(text).Float); !ok || got != 16777218 {
		t.Errorf("got %v", got)
	}
	if got, ok := point.Uint64([]byte("18446744073709551615")); !ok || got != math.MaxUint64 {
		t.Errorf("got %v", got)
	}
}
