package read

import (
	"fmt"
	"math"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/apache/arrow/go/v15/arrow"
	"github.com/apache/arrow/go/v15/arrow/array"

	"rankwise/core/fault"
	"rankwise/core/group"
	"rankwise/core/group/grouptest"
	"rankwise/core/mem"
	"rankwise/core/rows"
	"rankwise/core/table/scan"
)

// TestMain fails the run if any read, finished or failed, has kept memory.
func TestMain(m *testing.M) {
	status := m.Run()
	if status == 0 && mem.InUse() != 0 {
		fmt.Printf("FAIL: %d bytes were never freed\n", mem.InUse())
		status = 1
	}
	os.Exit(status)
}

const null = "<null>"

// spelled is a table, or the error in its place, in a form that compares with ==.
type spelled struct {
	Names, Types []string
	Columns      [][]string
	Warnings     []string
	Err          string
	Line         int64
}

func (s spelled) equal(other spelled) bool { return reflect.DeepEqual(s, other) }

func (s spelled) String() string {
	if s.Err != "" {
		return s.Err
	}
	return fmt.Sprintf("%.600s", fmt.Sprintf("%q %v %q %q", s.Names, s.Types, s.Columns, s.Warnings))
}

func spellFloat(x float64) string {
	if math.IsInf(x, 1) {
		return "Inf"
	}
	return strconv.FormatFloat(x, 'g', -1, 64)
}

func spellValue(a arrow.Array, i int) string {
	if a.IsNull(i) || a.DataType() == arrow.Null {
		return null
	}
	switch a := a.(type) {
	case *array.String:
		return strings.Clone(a.Value(i))
	case *array.LargeString:
		return strings.Clone(a.Value(i))
	case *array.Dictionary:
		return spellValue(a.Dictionary(), a.GetValueIndex(i))
	case *array.Float64:
		return spellFloat(a.Value(i))
	case *array.Timestamp:
		unit := a.DataType().(*arrow.TimestampType).Unit
		return strings.TrimSuffix(a.Value(i).ToTime(unit).Format("2006-01-02T15:04:05.000000"), ".000000")
	}
	return a.ValueStr(i)
}

func levelsOf(factor arrow.Array) (levels []string) {
	dictionary := factor.(*array.Dictionary).Dictionary()
	for i := range dictionary.Len() {
		levels = append(levels, spellValue(dictionary, i))
	}
	return levels
}

func spell(r *Result) spelled {
	s := spelled{Warnings: r.Warnings, Columns: make([][]string, r.Schema.NumFields())}
	for c, field := range r.Schema.Fields() {
		s.Names = append(s.Names, field.Name)
		s.Types = append(s.Types, strings.Replace(field.Type.Name(), "utf8", "string", 1))
		for _, batch := range r.Batches {
			for i := range int(batch.NumRows()) {
				s.Columns[c] = append(s.Columns[c], spellValue(batch.Column(c), i))
			}
		}
	}
	return s
}

// fine shares even the smallest file among all ranks.
var fine = func() sizes {
	z := defaultSizes
	z.rankShare, z.thread = 1, 1
	return z
}()

// withKernel takes the nth of all forms that this CPU has, counting round and round.
func (z sizes) withKernel(n int) sizes {
	kernels := scan.Kernels()
	z.kernel = kernels[n%len(kernels)]
	return z
}

// readEach reads on some ranks and passes each rank's result to a function.
func readEach(t testing.TB, ranks int, o Options, z sizes, use func(rank int, r *Result)) error {
	t.Helper()
	errs := grouptest.Errors(t, ranks, func(g *group.Group) error {
		r, err := readWith(g, o, z)
		if err == nil {
			defer r.Release()
			use(g.Rank(), r)
		}
		return err
	})
	for rank, err := range errs {
		if fmt.Sprint(err) != fmt.Sprint(errs[0]) || fault.Is(err, fault.Internal) {
			t.Fatalf("rank %d has the error %v, and rank 0 %v\n%s", rank, err, errs[0], fault.From(fmt.Errorf("%w", err)).Traceback)
		}
	}
	return errs[0]
}

// readJoined reads on some ranks, checks that each has its share under one schema, and joins the shares.
func readJoined(t testing.TB, ranks int, o Options, z sizes) spelled {
	t.Helper()
	parts := make([]spelled, ranks)
	err := readEach(t, ranks, o, z, func(rank int, r *Result) {
		parts[rank] = spell(r)
		want := rows.Method(o.BalanceMethod).Run(r.GlobalRows, rank, ranks)
		if rows := int64(len(parts[rank].Columns[0])); r.Offset != want.Start || rows != want.Len() || len(r.Batches) == 0 {
			t.Errorf("rank %d has %d rows from %d in %d batches, want %v", rank, rows, r.Offset, len(r.Batches), want)
		}
	})
	if err != nil {
		f := fault.From(err)
		return spelled{Err: strings.TrimPrefix(f.Message, fmt.Sprintf("rank %d: ", f.Rank)), Line: f.Line}
	}
	whole := parts[0]
	for rank, part := range parts[1:] {
		if !slices.Equal(part.Names, whole.Names) || !slices.Equal(part.Types, whole.Types) || !slices.Equal(part.Warnings, whole.Warnings) {
			t.Fatalf("rank %d has %v, but rank 0 %v", rank+1, part, whole)
		}
		for c := range whole.Columns {
			whole.Columns[c] = append(whole.Columns[c], part.Columns[c]...)
		}
	}
	return whole
}

func writeFile[T string | []byte](t testing.TB, folder, name string, content T) string {
	t.Helper()
	path := filepath.Join(folder, name)
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func csvDefaults() Options {
	o := Defaults()
	o.Call, o.Header, o.DefaultSep, o.Quote, o.CommentChar = "read_csv", true, ",", `"`, ""
	return o
}

func csv2Defaults() Options {
	o := csvDefaults()
	o.Call, o.DefaultSep = "read_csv2", ";"
	return o
}

// asInR gives R's value to each option that the reader would choose.
func asInR(o Options) Options {
	dec := "."
	if o.DefaultSep == ";" {
		dec = ","
	}
	o.Sep, o.Dec, o.Thousands, o.NAStrings, o.Skip = new(o.DefaultSep), &dec, new(""), []string{"NA"}, new(int64(0))
	o.Fill, o.StripWhite, o.CheckNames = new(o.DefaultSep != ""), new(false), new(true)
	return o
}

// csvOf returns the options that read a new file with this content.
func csvOf[T string | []byte](t testing.TB, content T) Options {
	o := csvDefaults()
	o.Files = []string{writeFile(t, t.TempDir(), "table.csv", content)}
	return o
}

func wantColumns(t testing.TB, got spelled, types string, columns ...string) {
	t.Helper()
	var joined []string
	for _, column := range got.Columns {
		joined = append(joined, strings.Join(column, "|"))
	}
	if strings.Join(got.Types, " ") != types || !slices.Equal(joined, columns) {
		t.Errorf("got %v, want %s %.600q", got, types, columns)
	}
}

func wantMentions(t testing.TB, message string, words ...string) {
	t.Helper()
	for _, word := range words {
		if !strings.Contains(message, word) {
			t.Errorf("%q does not mention %q", message, word)
		}
	}
}
