package read

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"

	"rankwise/core/fault"
	"rankwise/core/group"
	"rankwise/core/group/grouptest"
	"rankwise/core/table/scan"
)

// numbered is a table whose row i is "i,i.5,wi".
func numbered(from, to int) string {
	var text strings.Builder
	text.WriteString("n,x,word\n")
	for i := from; i < to; i++ {
		fmt.Fprintf(&text, "%d,%d.5,w%d\n", i, i, i)
	}
	return text.String()
}

func wantNumbered(t *testing.T, got spelled, from, to int) {
	t.Helper()
	columns := make([][]string, 3)
	for i := from; i < to; i++ {
		n := strconv.Itoa(i)
		columns[0], columns[1], columns[2] = append(columns[0], n), append(columns[1], n+".5"), append(columns[2], "w"+n)
	}
	if !slices.EqualFunc(got.Columns, columns, slices.Equal) {
		t.Errorf("got %v, want rows %d to %d", got, from, to)
	}
}

// checkSplits reads a text whole with the portable kernel, and then cut up at random.
func checkSplits(t *testing.T, folder string, text []byte, seed uint64) {
	r := rand.New(rand.NewPCG(seed, 0))
	o := []Options{Defaults(), csvDefaults(), csvDefaults()}[r.IntN(3)]
	sometimes := func() bool { return r.IntN(6) == 0 }
	o.Header, o.Flush, o.AllowEscapes, o.SkipEmptyRows, o.ParseDates = r.IntN(2) == 0, sometimes(), sometimes(), sometimes(), sometimes()
	if r.IntN(2) == 0 {
		o = asInR(o)
		o.StripWhite, o.BlankLinesSkip, o.Fill = new(sometimes()), new(!sometimes()), new(!sometimes())
	}
	if sometimes() {
		o.NRows = r.Int64N(20)
	}
	if sometimes() {
		o.Skip = new(r.Int64N(4))
	}
	if sometimes() {
		o.CommentChar = "#"
	}
	if sometimes() {
		o.FileEncoding = []string{"latin1", "CP1252", "UTF-16"}[r.IntN(3)]
	}
	if sometimes() {
		o.ColClasses = []*string{new([]string{"factor", "numeric", "logical", "character", "Date"}[r.IntN(5)]), nil}
	}
	o.Files, o.Kernel = slices.Repeat([]string{writeFile(t, folder, "table.txt", text)}, 1+r.IntN(5)/4), scan.Portable.Name()
	want := readJoined(t, 1, o, defaultSizes)
	for n := range 3 {
		z, ranks := fine.withKernel(n), 1+r.IntN(6)
		z.block, z.batch = 1+r.IntN(200), 1+r.Int64N(300)
		o.Kernel, o.Threads = "", 1+r.IntN(3)
		if got := readJoined(t, ranks, o, z); !got.equal(want) {
			t.Fatalf("%q\nwith %+v\non %d ranks, %+v\n got %v\nwant %v", text, o, ranks, z, got, want)
		}
	}
}

func randomText(r *rand.Rand) []byte {
	values := [][]string{
		{"1", "-0", "23", "NA", ""}, {"", "NA", " "}, {"T", "false", "NA"}, {"1", "5000000000"}, {"2", "0x10"},
		{`"a"`, "NA", `"NA"`, `""`, ""}, {"T", "T", "N/A"}, {"1", "2", "3", "07"}, {`"1,200"`, "5", `"1,200.5"`}, {"1.200", "3", "1,5"},
		{"2024-01-02", "2024-01-02 03:04:05", "NULL"}, {"01/02/2024", "03/04/2024", "13/02/2024", "2024-02-29"},
		{"1.5", "9007199254740993", " 2 "}, {" 1", "2 ", "  ", " NA"}, {"9007199254740993", "7"}, {"\"a\nb\"", "\"\n\"", "\"1,2\n3,4\n\"", "é", "5\"", `"x""y"`},
	}
	oddities := []string{"x", "0.5", "\"", "#", "\\", "\n", "\r", ",", " ", "\xff", "'"}
	sep := []string{",", ",", ";", " "}[r.IntN(4)]
	columns := make([][]string, 1+r.IntN(4))
	for i := range columns {
		columns[i] = values[r.IntN(len(values))]
	}
	var text []byte
	for range r.IntN(30) {
		for i, choices := range columns {
			if i > 0 {
				text = append(text, sep...)
			}
			if r.IntN(40) == 0 {
				choices = oddities
			}
			text = append(text, choices[r.IntN(len(choices))]...)
		}
		text = append(text, []string{"\n", "\n", "\r\n", "\r"}[r.IntN(4)]...)
	}
	return text[:max(len(text)-r.IntN(2), 0)]
}

func TestSplittingChangesNothing(t *testing.T) {
	r, folder := rand.New(rand.NewPCG(1, 2)), t.TempDir()
	for range 400 / thinning {
		checkSplits(t, folder, randomText(r), r.Uint64())
	}
}

func FuzzSplittingChangesNothing(f *testing.F) {
	r, folder := rand.New(rand.NewPCG(3, 4)), f.TempDir()
	for range 32 {
		f.Add(randomText(r), r.Uint64())
	}
	f.Fuzz(func(t *testing.T, text []byte, seed uint64) { checkSplits(t, folder, text, seed) })
}

func TestRecordsInsideQuotesFoolNoRank(t *testing.T) {
	inner := strings.Repeat("7,fake\n", 30_000)
	got := readJoined(t, 8, csvOf(t, "a,b\n1,\""+inner+"\"\n2,x\n"), defaultSizes)
	wantColumns(t, got, "int64 string", "1|2", inner+"|x")

	// Every line here can be taken for the start of a record, and the two readings never meet.
	got = readJoined(t, 7, csvOf(t, "a\n"+strings.Repeat("\"\n\"\n", 501)+"x"), fine)
	wantColumns(t, got, "string", strings.Repeat("\n|", 501)+"x")
}

func TestLateValuesWidenEarlierRows(t *testing.T) {
	for _, c := range []struct{ early, late, kind, want, wantLate string }{
		{"1", "5000000000", "int64", "1", "5000000000"},
		{"-0", "0.5", "float64", "-0", "0.5"},
		{"9007199254740993", "0.5", "string", "9007199254740993", "0.5"},
		{"9007199254740992", "0.5", "float64", "9.007199254740992e+15", "0.5"},
		{"0.5", "9007199254740993", "string", "0.5", "9007199254740993"},
		{"12", "012", "string", "12", "012"},
		{"F", "T", "bool", "false", "true"},
		{`"1,200"`, `"1,200.5"`, "float64", "1200", "1200.5"},
		{"N/A", "1", "int64", null, "1"},
		{"N/A", "x", "string", "N/A", "x"},
		{`""`, "x", "string", "", "x"},
		{"NA", `"x"`, "string", null, "x"},
		{"9007199254740993", "0x1", "string", "9007199254740993", "0x1"},
		{"1.50", "x", "string", "1.50", "x"},
		{"T", "1", "string", "T", "1"},
		{"", "x", "string", null, "x"},
		{" ", "x", "string", " ", "x"},
		{"NA", "x", "string", "NA", "x"},
		{"", "TRUE", "bool", null, "true"},
		{" ", "2", "int64", null, "2"},
	} {
		o := csvOf(t, "k,v\n"+strings.Repeat("0,"+c.early+"\n", 300)+"0,"+c.late+"\n")
		o.Columns = []string{"v"}
		z := fine
		z.block, z.batch = 100, 500
		for _, ranks := range []int{1, 3} {
			wantColumns(t, readJoined(t, ranks, o, z), c.kind, strings.Repeat(c.want+"|", 300)+c.wantLate)
		}
	}
}

func TestEachOfSixteenRanksReadsItsShare(t *testing.T) {
	const ranks = 16
	for name, text := range map[string]string{
		"plain":  numbered(0, 200_000),
		"NA":     "a,b\n" + strings.Repeat("1,NA\n2,NA\n3,FR\n", 200_000), // which is text, also as a piece's first value
		"quoted": "a,b\n" + strings.Repeat("1,\"two, \"\"quoted\"\"\nlines\"\n", 160_000),
	} {
		share := int64(len(text) / ranks)
		err := readEach(t, ranks, csvOf(t, text), defaultSizes, func(rank int, r *Result) {
			if r.BytesRead < share || r.BytesRead > share+8<<10 {
				t.Errorf("%s: rank %d read %d bytes for a share of %d", name, rank, r.BytesRead, share)
			}
		})
		if err != nil {
			t.Fatal(err)
		}
	}
}

func TestWhichRowsEachRankGets(t *testing.T) {
	o := csvOf(t, numbered(0, 10))
	for _, method := range []string{"block", "block0", "block.cyclic"} {
		for _, ranks := range []int{4, 12} {
			o.BalanceMethod = method
			wantNumbered(t, readJoined(t, ranks, o, fine), 0, 10)
		}
	}
	runs := [][2]int64{{3, 8}, {0, 0}, {6, 99}}
	grouptest.Run(t, len(runs), func(g *group.Group) error {
		own, common := o, o
		own.Rows, common.ReadMethod = &runs[g.Rank()], "common"
		for i, options := range []Options{own, common} {
			want := [][2]int64{*own.Rows, {0, 10}}[i]
			r, err := readWith(g, options, fine)
			if err != nil {
				return err
			}
			wantNumbered(t, spell(r), int(want[0]), int(min(want[1], 10)))
			if r.Offset != want[0] || r.GlobalRows != 10 {
				t.Errorf("rank %d starts at %d of %d", g.Rank(), r.Offset, r.GlobalRows)
			}
			r.Release()
		}
		return nil
	})
}

func TestNRowsIsSharedAndReadsNoFurther(t *testing.T) {
	text := numbered(0, 200_000)
	o := csvOf(t, text+"\"never closed")
	o.NRows = 30_000
	wantNumbered(t, readJoined(t, 3, o, defaultSizes), 0, 30_000)
	_ = readEach(t, 3, o, defaultSizes, func(rank int, r *Result) {
		if r.BytesRead == 0 || r.BytesRead > int64(len(text)/3) {
			t.Errorf("rank %d read %d of %d bytes", rank, r.BytesRead, len(text))
		}
	})
}

func TestColumnsSkipsTheOthers(t *testing.T) {
	o := csvOf(t, "a,b c,d\n1,x,\xff\n2,y,\xff\n")
	o.Columns = []string{"b c", "a"}
	wantColumns(t, readJoined(t, 2, o, fine), "string int64", "x|y", "1|2")
	o.Columns = []string{"b.c"}
	wantMentions(t, readJoined(t, 2, o, fine).Err, "columns", `did you mean "b c"`)
	o.Columns = []string{"a", "a"}
	wantMentions(t, readJoined(t, 2, o, fine).Err, "columns", "twice")
}

func TestThousandsAndNumericNAStrings(t *testing.T) {
	o := csvOf(t, "a;b;c\n1.200;1.200,5;-999\n7;-999;-999,0\n")
	o.Sep, o.Dec, o.Thousands, o.NAStrings = new(";"), new(","), new(""), []string{"-999"}
	wantColumns(t, readJoined(t, 2, o, fine), "string string float64", "1.200|7", "1.200,5|"+null, null+"|-999")
	o.Thousands = new(".")
	wantColumns(t, readJoined(t, 2, o, fine), "int64 float64 float64", "1200|7", "1200.5|"+null, null+"|-999")
}

func TestNAStringsAreFoundInEveryBlockAndKind(t *testing.T) {
	const rows = 1500
	r := rand.New(rand.NewPCG(5, 6))
	values := []struct{ written, read string }{
		{"12", "12"}, {"123456789", "123456789"}, {"5000000000", "5000000000"}, {" 7", "7"}, {"1.5", "1.5"},
		{"0.30000000000000004", "0.30000000000000004"}, {"TRUE", "true"}, {"NAN.", "NAN."}, {strings.Repeat("long", 9), strings.Repeat("long", 9)},
	}
	for _, naStrings := range [][]string{{"NA"}, {"", "NA"}, {"not available", "-", "n/a"}, {"-999"}, {" -999"}, {"8 bytes."}} {
		var text strings.Builder
		want := make([][]string, len(values))
		for range rows {
			for i, v := range values {
				if r.IntN(1+5*i) == 0 && r.IntN(2) == 0 {
					v.written, v.read = naStrings[r.IntN(len(naStrings))], null
				}
				want[i] = append(want[i], v.read)
				text.WriteString(v.written + ",")
			}
			text.WriteString("0\n")
		}
		o, z := csvOf(t, text.String()), fine
		o.Header, o.NAStrings, z.block = false, naStrings, 10_000
		for _, z.kernel = range scan.Kernels() {
			got := readJoined(t, 2, o, z)
			for i := range want {
				if got.Err != "" || !slices.Equal(got.Columns[i], want[i]) {
					t.Fatalf("%s (wide: %v), na_strings %q: column %d of %v", z.kernel.Name(), z.kernel.Wide, naStrings, i, got)
				}
			}
		}
	}
}

func TestFactorsShareOneSortedDictionary(t *testing.T) {
	text, levels := "f,none\n", []string{"", "Z", "é", "🙂", "\uffff"}
	for i := range 300 {
		levels = append(levels, strconv.Itoa(i))
	}
	for _, level := range levels {
		text += level + ",NA\n"
	}
	o := csvOf(t, text+"NA,NA\n")
	o.ColClasses, o.NAStrings, o.Threads = []*string{new("factor")}, []string{"NA"}, 2
	for _, ranks := range []int{1, 2, 5} {
		if got := readJoined(t, ranks, o, fine); !slices.Equal(got.Columns[0], append(slices.Clone(levels), null)) {
			t.Errorf("got %v", got)
		}
		_ = readEach(t, ranks, o, fine, func(rank int, r *Result) {
			for _, batch := range r.Batches {
				if got := levelsOf(batch.Column(0)); !slices.Equal(got, slices.Sorted(slices.Values(levels))) {
					t.Errorf("rank %d of %d has the levels %q", rank, ranks, got)
				}
			}
		})
	}
}

func TestProgressRisesToTheTotal(t *testing.T) {
	text := numbered(0, 50_000)
	o := csvOf(t, text)
	var reports []int64
	o.Progress = func(done, total int64) {
		if reports = append(reports, done); total != int64(len(text)) {
			t.Errorf("the total is %d, want %d", total, len(text))
		}
	}
	readJoined(t, 1, o, defaultSizes)
	if len(reports) < 2 || !slices.IsSorted(reports) || reports[len(reports)-1] != int64(len(text)) {
		t.Errorf("the reports were %v", reports)
	}
}

func TestBadOptionsAreNamed(t *testing.T) {
	for name, spoil := range map[string]func(*Options){
		"sep":            func(o *Options) { o.Sep = new("é") },
		"quote":          func(o *Options) { o.Quote = "," },
		"comment_char":   func(o *Options) { o.CommentChar = "\n" },
		"dec":            func(o *Options) { o.Dec = new("") },
		"thousands":      func(o *Options) { o.Dec, o.Thousands = new("."), new(".") },
		"skip":           func(o *Options) { o.Skip = new(int64(-1)) },
		"file":           func(o *Options) { o.Files = nil },
		"col_names":      func(o *Options) { o.ColNames = []string{} },
		"col_classes":    func(o *Options) { o.ColClasses = []*string{new("raw")} },
		"columns":        func(o *Options) { o.Columns = []string{} },
		"read_method":    func(o *Options) { o.ReadMethod = "all" },
		"balance_method": func(o *Options) { o.BalanceMethod = "even" },
		"rows":           func(o *Options) { o.Rows = &[2]int64{2, 1} },
		"kernel":         func(o *Options) { o.Kernel = "abacus" },
	} {
		o := csvOf(t, numbered(0, 3))
		spoil(&o)
		if err := readEach(t, 2, o, fine, func(int, *Result) {}); !fault.Is(err, fault.Value) || !strings.Contains(err.Error(), name) {
			t.Errorf("a bad %s gave %v", name, err)
		}
	}
}

func TestRanksThatDifferAreTold(t *testing.T) {
	o := csvOf(t, numbered(0, 3))
	for _, err := range grouptest.Errors(t, 3, func(g *group.Group) error {
		own := o
		own.Skip = new(int64(g.Rank() / 2))
		_, err := Table(g, own)
		return err
	}) {
		if !fault.Is(err, fault.Mismatch) || !strings.Contains(err.Error(), "skip") {
			t.Errorf("got %v", err)
		}
	}
}

func TestLimits(t *testing.T) {
	const width = 100_000
	row := strings.Repeat("1,", width-1) + "x\n"
	got := readJoined(t, 2, csvOf(t, strings.Repeat(row, 4)), defaultSizes)
	if len(got.Names) != width || got.Names[width-2] != "1.99998" || !slices.Equal(got.Columns[width-1], []string{"x", "x", "x"}) {
		t.Errorf("got %v", got)
	}
	tooWide := strings.Repeat(",", MaxColumns) + "\n"
	wantMentions(t, readJoined(t, 2, csvOf(t, tooWide), defaultSizes).Err, "line 1:", "1000000")
	wantMentions(t, readJoined(t, 2, csvOf(t, numbered(0, 9)+tooWide), defaultSizes).Err, "line 11:", "1000000")

	z := defaultSizes
	z.record = 300_000
	field := strings.Repeat("long\n", 50_000)
	for rows, line := range map[int]string{0: "line 2:", 9: "line 11:"} {
		if got := readJoined(t, 3, csvOf(t, numbered(0, rows)+`1,2,"`+field+"\"\n"), z); got.Err != "" || got.Columns[2][rows] != field {
			t.Errorf("got %v", got)
		}
		wantMentions(t, readJoined(t, 3, csvOf(t, numbered(0, rows)+`1,2,"`+field+field+"\"\n"), z).Err, line, "300000 bytes", "quote")
		wantMentions(t, readJoined(t, 3, csvOf(t, numbered(0, rows)+strings.Repeat("x", 400_000)), z).Err, line, "300000 bytes")
	}
}

// Strings have 32-bit offsets, so a rank's column past 2 GiB must come as several batches.
func TestBatchesKeepStringsWithinTheirOffsets(t *testing.T) {
	if most := defaultSizes.batch + int64(defaultSizes.record+2*widestBlocks*defaultSizes.block); most >= 1<<31 {
		t.Errorf("a batch may hold %d bytes", most)
	}
	z := defaultSizes
	z.block, z.batch = 1000, 10_000
	text := numbered(0, 10_000)
	_ = readEach(t, 1, csvOf(t, text), z, func(_ int, r *Result) {
		if wantNumbered(t, spell(r), 0, 10_000); len(r.Batches) < len(text)/11_000 {
			t.Errorf("%d bytes came in %d batches", len(text), len(r.Batches))
		}
	})
}
