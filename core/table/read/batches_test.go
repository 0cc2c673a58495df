package read

import (
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"rankwise/core/fault"
	"rankwise/core/group"
	"rankwise/core/group/grouptest"
	"rankwise/core/mem"
)

// scanJoined scans on some ranks, and joins the batches in the order that they came.
func scanJoined(t testing.TB, ranks int, o Options, batchBytes int64) (whole spelled, batches int) {
	t.Helper()
	o.BatchBytes = &batchBytes
	parts := make([][]spelled, ranks)
	errs := grouptest.Errors(t, ranks, func(g *group.Group) error {
		s, err := scanWith(g, o, fine)
		if err != nil {
			return err
		}
		defer s.Close()
		for warnings := s.Warnings; len(parts[g.Rank()]) < s.Count; warnings = nil {
			r, err := s.Next(g)
			if err != nil {
				return err
			}
			r.Warnings = append(warnings, r.Warnings...)
			parts[g.Rank()] = append(parts[g.Rank()], spell(r))
			r.Release()
		}
		return nil
	})
	if errs[0] != nil {
		return spelled{Err: errs[0].Error(), Line: fault.From(errs[0]).Line}, 0
	}
	whole = spelled{Names: parts[0][0].Names, Types: parts[0][0].Types, Columns: make([][]string, len(parts[0][0].Names))}
	for step := range parts[0] {
		whole.Warnings = append(whole.Warnings, parts[0][step].Warnings...)
		for rank := range ranks {
			part := parts[rank][step]
			if !slices.Equal(part.Names, whole.Names) || !slices.Equal(part.Types, whole.Types) {
				t.Fatalf("batch %d on rank %d is %v, but the first %v", step, rank, part, whole)
			}
			for c := range whole.Columns {
				whole.Columns[c] = append(whole.Columns[c], part.Columns[c]...)
			}
		}
	}
	return whole, len(parts[0])
}

func TestBatchesAndRowsAreThoseOfTheWholeTable(t *testing.T) {
	r, folder, tables := rand.New(rand.NewPCG(9, 10)), t.TempDir(), 0
	const rounds = 250 / thinning
	for range rounds {
		text := randomText(r)
		o := csvDefaults()
		o.Files = slices.Repeat([]string{writeFile(t, folder, "t.csv", text)}, 1+r.IntN(4)/3)
		o.Fill, o.Threads, o.NRows = new(true), 1+r.IntN(2), []int64{-1, -1, 7}[r.IntN(3)]
		if r.IntN(2) == 0 {
			o.ColClasses = []*string{new([]string{"character", "character", "factor", "numeric", "Date"}[r.IntN(5)])}
		}
		want, ranks := readJoined(t, 1, o, defaultSizes), 1+r.IntN(3)
		got, _ := scanJoined(t, ranks, o, 1+r.Int64N(60))
		if want.Err != "" && got.Err != "" {
			continue
		}
		if tables++; !got.equal(want) {
			t.Fatalf("%q\nwith %+v\n got %v\nwant %v", text, o, got, want)
		}
		z, total := fine, int64(len(want.Columns[0]))
		z.passing, z.block = 10, 10
		grouptest.Run(t, ranks, func(g *group.Group) error {
			own, start := o, int64(g.Rank())*(total/2+1)%(total+2)
			own.Rows = &[2]int64{start, start + 2}
			result, err := readWith(g, own, z)
			if err != nil {
				return err
			}
			defer result.Release()
			for c, column := range spell(result).Columns {
				if !slices.Equal(column, want.Columns[c][min(start, total):min(start+2, total)]) || result.GlobalRows != total || result.Offset != min(start, total) {
					t.Errorf("%q with rows=%v gave %v of %v", text, own.Rows, spell(result), want)
				}
			}
			return nil
		})
	}
	if tables < rounds/4 {
		t.Errorf("only %d of the texts were tables", tables)
	}
}

func TestDeclaredBatchesNeedNoFirstPass(t *testing.T) {
	o := withOptions(t, csvOf(t, numbered(0, 20_000)+"late,0,0\n"), `"col_classes": ["int64", "numeric", "character"], "batch_bytes": 10000`)
	grouptest.Run(t, 2, func(g *group.Group) error {
		s, err := Scan(g, o)
		for batch := 1; err == nil; batch++ {
			var r *Result
			if r, err = s.Next(g); err == nil {
				if r.Release(); r.BytesRead > int64(batch+1)*13_000 {
					t.Errorf("%d bytes were read for %d batches", r.BytesRead, batch)
				}
			} else if batch != s.Count || fault.From(err).Line != 20_002 {
				t.Errorf("batch %d of %d gave %v", batch, s.Count, err)
			}
		}
		return nil
	})
}

func TestBatchesAndFewRowsHoldLittleMemory(t *testing.T) {
	const rows = 200_000 // which take 5 MB
	text := numbered(0, rows)
	for _, name := range []string{"t.csv", "t.csv.gz"} {
		o, z := csvNamed(t, name, text), defaultSizes
		lift := mem.Restrict(mem.InUse() + 2_500_000)
		got, batches := scanJoined(t, 2, o, 100_000)
		if got.Err != "" || batches < len(text)/250_000 || len(slices.Compact(slices.Sorted(slices.Values(got.Columns[2])))) != rows || len(got.Columns[2]) != rows {
			t.Errorf("%s came in %d batches: %v", name, batches, got)
		}
		o.Rows, z.passing = &[2]int64{150_000, 150_010}, 100_000
		err := readEach(t, 2, o, z, func(_ int, r *Result) { wantNumbered(t, spell(r), 150_000, 150_010) })
		if lift(); err != nil {
			t.Error(err)
		}
	}
}

func TestFilesJoinedByName(t *testing.T) {
	folder, o := t.TempDir(), csvDefaults()
	writeFile(t, folder, "0.csv", "")
	first, second := writeFile(t, folder, "1.csv", "a,b,flag\n1,x,true\n2,y,false\n"), writeFile(t, folder, "2.csv", "c;a;\n7;3.5;\n")
	writeFile(t, folder, "3.csv", "d\n")
	o.Files, o.UnionByName, o.Filename = []string{folder + "/*.csv"}, true, new("from")
	want := "a float64: 1|2|3.5; b string: x|y|~; flag bool: true|false|~; c int64: ~|~|7; d null: ~|~|~; from dictionary: " + strings.Join([]string{first, first, second}, "|")
	for _, ranks := range []int{1, 2, 5} {
		scanned, _ := scanJoined(t, ranks, o, 7)
		if got := readJoined(t, ranks, o, fine); got.summary() != want || scanned.summary() != want {
			t.Errorf("got %s, and in batches %s", got.summary(), scanned.summary())
		}
	}
	o.Filename = new("c")
	wantMentions(t, readJoined(t, 2, o, fine).Err, "filename", `"c"`)
	o.Files, o.Filename, o.UnionByName = []string{first, writeFile(t, folder, "4.csv", "b,a\nx,1\n")}, nil, false
	wantMentions(t, readJoined(t, 2, o, fine).Err, "4.csv", "union_by_name")
}

func TestJoinedFilesWithOtherDecimalMarksChangeNoValue(t *testing.T) {
	for _, c := range []struct{ first, second, want, warning string }{
		{"a,b\n1.5,1\n", "a;b\n1.200;2\n", "a string: 1.5|1.200; b int64: 1|2", "decimal mark"},
		{"a;b\n1.200,5;1\n", "a,b\n1.200,2\n", "a string: 1.200,5|1.200; b int64: 1|2", "decimal mark"},
		{"a;b\n1,5;1\n", "a,b\n3,2\n", "a float64: 1.5|3; b int64: 1|2", ""},
		{"a;b\n3;1\n", "a,b\n1.5,2\n", "a float64: 3|1.5; b int64: 1|2", ""},
	} {
		folder, o := t.TempDir(), csvDefaults()
		o.Files, o.UnionByName = []string{writeFile(t, folder, "1.csv", c.first), writeFile(t, folder, "2.csv", c.second)}, true
		for _, ranks := range []int{1, 3} {
			scanned, _ := scanJoined(t, ranks, o, 7)
			got := readJoined(t, ranks, o, fine)
			if got.summary() != c.want || scanned.summary() != c.want || (c.warning == "") != (len(got.Warnings) == 0) {
				t.Errorf("%q and %q: got %s with %q, and in batches %s", c.first, c.second, got.summary(), got.Warnings, scanned.summary())
			}
			wantMentions(t, strings.Join(got.Warnings, " "), c.warning)
		}
	}
}

func TestSmallFilesShareABatch(t *testing.T) {
	o := csvOf(t, numbered(0, 3))
	o.Files = slices.Repeat(o.Files, 500)
	_ = readEach(t, 1, o, defaultSizes, func(_ int, r *Result) {
		if got := spell(r); len(r.Batches) != 1 || !slices.Equal(got.Columns[2], slices.Repeat([]string{"w0", "w1", "w2"}, 500)) {
			t.Errorf("got %d batches: %v", len(r.Batches), got)
		}
	})
}
