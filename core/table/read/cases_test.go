package read

import (
	"bytes"
	"encoding/json"
	"fmt"
	"iter"
	"os"
	"slices"
	"strings"
	"testing"

	"rankwise/core/table/scan"
)

// conformanceCase is a line of testdata/*.jsonl.
type conformanceCase struct {
	Name  string
	Fn    string
	Args  map[string]any
	Text  string
	Bytes []byte `json:"bytes_b64"`
	Grow  struct {
		Head, Body, Tail string
		BodyRows         int `json:"body_rows"`
	}
	Expect struct {
		Error        bool
		Line         int64
		Mentions     string
		Warns        json.RawMessage // a word, or null for no warning
		Names, Types []string
		Columns      [][]any
	}
}

func loadCases(t testing.TB, names ...string) (cases []conformanceCase) {
	for _, name := range names {
		content, err := os.ReadFile("testdata/" + name)
		if err != nil {
			t.Fatal(err)
		}
		decoder := json.NewDecoder(bytes.NewReader(content))
		for decoder.UseNumber(); decoder.More(); {
			var c conformanceCase
			if err := decoder.Decode(&c); err != nil {
				t.Fatal(err)
			}
			c.Bytes = append(c.Bytes, c.Text...)
			cases = append(cases, c)
		}
	}
	return cases
}

// options writes the case's file, and turns its Python arguments into options.
func (c conformanceCase) options(t testing.TB, folder string) Options {
	o := map[string]Options{"read_table": Defaults(), "read_csv": csvDefaults(), "read_csv2": csv2Defaults()}[c.Fn]
	args := map[string]any{}
	for name, value := range c.Args {
		switch value.(type) {
		case string:
			if name == "na_strings" || name == "col_classes" {
				value = []any{value}
			}
		case map[string]any:
			name += "_by_name"
		}
		args[name] = value
	}
	text, err := json.Marshal(args)
	if err == nil {
		err = json.Unmarshal(text, &o)
	}
	if err != nil {
		t.Fatal(err)
	}
	o.Files = []string{writeFile(t, folder, "table.txt", c.Bytes)}
	return o
}

// mismatch says how a result differs from the expected one, if it does.
func (c conformanceCase) mismatch(got spelled) string {
	want := c.Expect
	if want.Error {
		if got.Err == "" || want.Line != 0 && got.Line != want.Line || !strings.Contains(got.Err, want.Mentions) {
			return fmt.Sprintf("got %v, want an error on line %d that mentions %q", got, want.Line, want.Mentions)
		}
		return ""
	}
	if !slices.Equal(got.Names, want.Names) || !slices.Equal(got.Types, want.Types) {
		return fmt.Sprintf("got %v, want %q %v", got, want.Names, want.Types)
	}
	said, word := strings.Join(got.Warnings, " "), strings.Trim(string(want.Warns), `"`)
	if word == "null" && said != "" || word != "null" && word != "*" && !strings.Contains(said, word) {
		return fmt.Sprintf("got the warnings %q, want %s", said, want.Warns)
	}
	for i, column := range want.Columns {
		same := func(got string, want any) bool {
			if number, ok := want.(json.Number); ok && c.Expect.Types[i] == "float64" {
				x, _ := number.Float64()
				return got == spellFloat(x)
			}
			return want == nil && got == null || got == fmt.Sprint(want)
		}
		if !slices.EqualFunc(got.Columns[i], column, same) {
			return fmt.Sprintf("column %d is %.300s, want %.300s", i, fmt.Sprintf("%q", got.Columns[i]), fmt.Sprint(column))
		}
	}
	return ""
}

// grown repeats the body, which the case as written holds three times.
func (c conformanceCase) grown(size int) conformanceCase {
	times, rows := size/len(c.Grow.Body), c.Grow.BodyRows
	c.Bytes = []byte(c.Grow.Head + strings.Repeat(c.Grow.Body, times) + c.Grow.Tail)
	if c.Expect.Line != 0 {
		c.Expect.Line += int64((times - 3) * strings.Count(c.Grow.Body, "\n"))
	}
	c.Expect.Columns = slices.Clone(c.Expect.Columns)
	for i, column := range c.Expect.Columns {
		c.Expect.Columns[i] = append(slices.Repeat(column[:rows], times), column[3*rows:]...)
	}
	return c
}

func thinned(cases []conformanceCase) iter.Seq[conformanceCase] {
	return func(yield func(conformanceCase) bool) {
		for i := 0; i < len(cases) && yield(cases[i]); i += thinning {
		}
	}
}

func checkOnAllKernels(t *testing.T, cases []conformanceCase, z sizes) {
	folder := t.TempDir()
	for c := range thinned(cases) {
		o := c.options(t, folder)
		for _, z.kernel = range scan.Kernels() {
			for _, ranks := range []int{1, 2, 3, 5} {
				o.Threads = 1 + ranks%2
				if problem := c.mismatch(readJoined(t, ranks, o, z)); problem != "" {
					t.Errorf("%s on %d ranks, %s (wide: %v): %s", c.Name, ranks, z.kernel.Name(), z.kernel.Wide, problem)
					break
				}
			}
		}
	}
}

func TestEveryFormOfAKernelCanBeRun(t *testing.T) {
	for n, kernel := range scan.Kernels() {
		if s, err := newSettings(csvOf(t, "a\n"), fine.withKernel(n)); err != nil || s.kernel != kernel {
			t.Errorf("form %d, of %s, is not the one that would run: %v", n, kernel.Name(), err)
		}
	}
}

func TestCases(t *testing.T) {
	checkOnAllKernels(t, loadCases(t, "defaults.jsonl", "cases.jsonl", "grown.jsonl"), fine)
}

func TestGrownCases(t *testing.T) {
	var cases []conformanceCase
	for _, c := range loadCases(t, "grown.jsonl") {
		cases = append(cases, c.grown(300_000))
	}
	checkOnAllKernels(t, cases, defaultSizes)
}

// Wherever a rank's bytes, a block or a batch begin, the result is the same, errors included.
func TestCasesAtEverySplitPoint(t *testing.T) {
	folder := t.TempDir()
	for c := range thinned(loadCases(t, "defaults.jsonl", "cases.jsonl", "grown.jsonl")) {
		o := c.options(t, folder)
		whole := readJoined(t, 1, o, defaultSizes)
		for cut := range int64(min(len(c.Bytes), 100)) {
			z := defaultSizes.withKernel(int(cut))
			z.cuts, z.block, z.batch = []int64{0, cut, cut + 1 + cut%7}, int(1+cut*5%23), 1+cut*3%40
			if got := readJoined(t, 3, o, z); !got.equal(whole) {
				t.Errorf("%s with %+v: got %v, want %v", c.Name, z, got, whole)
				break
			}
		}
	}
}
