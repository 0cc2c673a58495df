package read

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"rankwise/core/table/scan"
)

// withOptions changes options as the JSON of the C ABI would.
func withOptions(t testing.TB, o Options, changes string) Options {
	if err := json.Unmarshal([]byte("{"+changes+"}"), &o); err != nil {
		t.Fatal(err)
	}
	return o
}

// summary spells a table as "name type: value|value; ...", and then its warnings.
func (s spelled) summary() string {
	if s.Err != "" {
		return "error: " + s.Err
	}
	var columns []string
	for i, name := range s.Names {
		columns = append(columns, fmt.Sprintf("%s %s: %s", name, s.Types[i], strings.ReplaceAll(strings.Join(s.Columns[i], "|"), null, "~")))
	}
	return strings.Join(columns, "; ")
}

type example struct {
	text, options string
	want          string // a summary, or "error"
	says          string // words of the error or the warnings; "" for no warning
}

func checkExamples(t *testing.T, examples []example) {
	for _, e := range examples {
		o := withOptions(t, csvOf(t, e.text), e.options)
		for _, kernel := range scan.Kernels() {
			z, ranks := fine, 1
			if z.kernel = kernel; kernel == scan.Portable {
				z.block, z.batch, ranks = 8, 8, 3
			}
			got := readJoined(t, ranks, o, z)
			said := got.Err + strings.Join(got.Warnings, " ")
			if got.summary() != e.want && (e.want != "error" || got.Err == "") || e.says == "" && said != "" {
				t.Errorf("%.200q with {%s} on %d ranks gave %s %q, want %s", e.text, e.options, ranks, got.summary(), got.Warnings, e.want)
				break
			}
			wantMentions(t, said, strings.Split(e.says, "|")...)
		}
	}
}

func TestTheDialectIsChosen(t *testing.T) {
	const clean = "a int64: 1|3; b float64: 2.5|4"
	checkExamples(t, []example{
		{"a|b\n1|2.5\n3|4\n", "", clean, ""},
		{"a\tb\n1\t2,5\n3\t4\n", "", clean, ""},
		{"a,b\n1,2.5\n3,4\n", `"default_sep": ";"`, clean, ""},
		{"sep=|\r\na|b\r\n1|2.5\r\n3|4\r\n", "", clean, ""},
		{"sep=;\na;b\n1;2,5\n3;4\n", `"sep": ";"`, clean, ""},
		{"a, b\n1, 2.5\n \t\n3, 4\n", "", clean, ""},
		{"a,b\n1,2.5,,\n3,4\n", "", clean, ""},
		{"a,b,,\n1,2.5,,\n3,4\n", "", clean, ""},
		{"Report\n\na;b\n1;2,5\n3;4\n", "", clean, "line 3|skip=2"},
		{"sep=;\nReport;\n;\na;b\n1;2,5\n3;4\n", "", clean, "skip=3"},
		{strings.Repeat("# a note that goes on and on, and on\n", 150) + "a,b,c\n1,2.5,\n3,4,\n", "", clean + "; c null: ~|~", "skip=150"},
		{"1|2.5|\n3|4|\n", `"header": false`, "V1 int64: 1|3; V2 float64: 2.5|4", ""},
		{"1|2.5|\n3|4|\n", `"header": false, "col_names": ["a", "b"]`, clean, ""},
		{"a,\n1,\n2,\n3,\n4,\n5,x\n", "", "a int64: 1|2|3|4|5; V2 string: ~|~|~|~|x", ""},
		{"a,b\n1,2,\n1,2,\n1,2,\n1,2,\n1,2,3\n", "", "error", "line 6|3 fields"},
		{"a;b|c\n1;2|3\n", "", "error", `";"|"|"|sep`},
		{"a;b;c\n1;2;3\n4;5", "", "error", "line 3|fill"},
		{"a;b,c\n1;2,3\n", "", "a;b string: 1;2; c int64: 3", "decimal commas"},
		{"Report\na,b\nx,y\nz,w\n", "", "row.names string: a|x|z; Report string: b|y|w", "skip=1"},
		{"Report\na,b,c\n1,2,3\n", `"skip": 0`, "error", "skip=1"},
		{"a,b\n1,2\n\n3\n", `"blank_lines_skip": false`, "error", "line 4|fill"},
		{"\"a\"\n1\n\n2\n\n", "", "a int64: 1|~|2|~", ""},
		{"a\n1\n\n2\n\n", "", "a int64: 1|2", "2 empty lines|blank_lines_skip=False"},
		{"\na\r\n\r\nx\r\n", "", "a string: x", "1 empty line"},
		{"a\n1\n2\n3\n\n4", "", "a int64: 1|2|3|4", "1 empty line"},
		{"a\n1\n\n2\n3\n", `"nrows": 2`, "a int64: 1|2", ""},
		{"a\n1\n\n2\n\n", `"blank_lines_skip": true`, "a int64: 1|2", ""},
		{"a\n1\n\n2\n", `"blank_lines_skip": false`, "a int64: 1|~|2", ""},
		{"a,a,,a.1,V3\n1,2,3,4,5\n", "", "a int64: 1; a.2 int64: 2; V3.1 int64: 3; a.1 int64: 4; V3 int64: 5", ""},
	})
}

func TestMarksAreChosenWhereverTheEvidenceLies(t *testing.T) {
	ones, long := strings.Repeat("1|", 3000), func(row string) string { return strings.Repeat(row, 3000) }
	for _, e := range []example{
		{"k;v\n" + long("0;1\n") + "0;2.5\n", `"columns": ["v"]`, "v float64: " + ones + "2.5", ""},
		{"k\tv\n" + long("0\t1\n") + "0\t2,5\n", `"columns": ["v"], "col_classes": ["numeric"]`, "v float64: " + ones + "2.5", ""},
		{"k;v\n" + long("0;1,000\n") + "0;1,000.5\n", `"columns": ["v"]`, "v float64: " + strings.Repeat("1000|", 3000) + "1000.5", ""},
		{"k,v\n" + long("0,1\n") + "0,Total\n", `"columns": ["v"]`, "v string: " + ones + "Total", `line 3002|"Total"`},
	} {
		got := readJoined(t, 3, withOptions(t, csvOf(t, e.text), e.options), defaultSizes)
		if wantMentions(t, strings.Join(got.Warnings, ""), strings.Split(e.says, "|")...); got.summary() != e.want {
			t.Errorf("%.30q gave %v", e.text, got)
		}
	}
	checkExamples(t, []example{
		{"a;b\n1,200;x\n", "", "a float64: 1.2; b string: x", ""},
		{"a;b\n1.200;x\n", "", "a string: 1.200; b string: x", "thousands|dec"},
		{"a\tb\n1,200\tx\n", "", "a string: 1,200; b string: x", "thousands"},
		{"a;b\n1.200;1.200,5\n", "", "a int64: 1200; b float64: 1200.5", ""},
		{"a;b\n1.200;192.168.100.200\n", `"dec": ","`, "a string: 1.200; b string: 192.168.100.200", "thousands"},
		{"a;b\n1 200,5;612 345 678\n", "", "a float64: 1200.5; b string: 612 345 678", "thousands"},
		{"a,b\n\"1,200,300\",\"1,5\"\n", "", "a int64: 1200300; b string: 1,5", `dec=","`},
		{"a\n\"1,200\"\n\"1,200.5\"\n", `"col_classes": ["float32"]`, "a float32: 1200|1200.5", ""},
		{"a\n7\n\"1,200\"\n", `"col_classes": ["numeric"]`, "error", "line 3|thousands"},
		{"a\n\"1,200.5\"\n", `"thousands": ""`, "a string: 1,200.5", ""},
	})
}

func TestIdsWithPointsProveNoMark(t *testing.T) {
	checkExamples(t, []example{
		{"id\tw\n12.345.678\t1.200\n", "", "id string: 12.345.678; w float64: 1.2", `"id"|dec=","`},
		{"id\tw\n12.345.678\t1.200\n", `"dec": ","`, "id int64: 12345678; w int64: 1200", ""},
		{"ip\tw\n192.168.100.200\t1.200\n10.0.0.1\t2\n", "", "ip string: 192.168.100.200|10.0.0.1; w float64: 1.2|2", ""},
		{"ip;w\n192.168.100.200;1.5\n", "", "ip string: 192.168.100.200; w float64: 1.5", `"ip"`},
		{"ip;w\n192.168.100.200;1.200,5\n", "", "ip string: 192.168.100.200; w float64: 1200.5", `"ip"|thousands`},
		{"n\tk\n1.200\tx\n12.345.678\ty\n", "", "n int64: 1200|12345678; k string: x|y", ""},
		{"n\tk\n-2.345.678\tx\n", "", "n int64: -2345678; k string: x", ""},
		{"n\tk\n12.345.678\t1\n", `"col_classes": ["numeric"]`, "n float64: 1.2345678e+07; k float64: 1", ""},
		{"n;k\n12.345.678;x\n", "", "n int64: 12345678; k string: x", ""},
	})
}

func TestTypesAndNullsWithNoOptions(t *testing.T) {
	checkExamples(t, []example{
		{"a,b,c\n1,1,1\n-01.5,0x1F,99999999999999999999\n", "", "a string: 1|-01.5; b string: 1|0x1F; c string: 1|99999999999999999999", ""},
		{"a,b\n\\N,None\n2, NULL\nnull,3\n", "", "a int64: ~|2|~; b int64: ~|~|3", ""},
		{"a,b,c\nNA,None,\"\"\n,NA,\"\"\n", "", "a null: ~|~; b string: None|NA; c string: |", ""},
		{"a,b\nNA,NA\n\"x\",\"x\"\n\"\",y\n", `"col_classes": ["factor"]`, "a dictionary: ~|x|; b dictionary: NA|x|y", ""},
		{"\"a\",\"b\"\n\"1\",\"2\"\n\"\",\"NA\"\n", "", "a int64: 1|~; b int64: 2|~", ""},
		{"\"a\",\"b\",\"n\"\n\"1\",\"true\",1\n\"NA\",\"false\",2\n", "", "a string: 1|NA; b string: true|false; n int64: 1|2", ""},
		{"\"a\",\"b\",\n\"1.10\",\"TRUE\",\n", "", "a float64: 1.1; b bool: true", ""},
		{"a,\"b\"\n\"1.10\",\"TRUE\"\n", "", "a string: 1.10; b string: TRUE", ""},
		{"a,b\n\"1.10\",\"TRUE\"\n", "", "a float64: 1.1; b bool: true", ""},
		{"a\n\"1,200.50\"\n\"\"\n", "", "a float64: 1200.5|~", ""},
		{"k,\"a, b\"\nx,\"1,200.50\"\n", "", "k string: x; a, b float64: 1200.5", ""},
		{"a\n1\n2\nx\ny\n", "", "a string: 1|2|x|y", ""},
		{"a\n1\n2\n007\n3\nx\n", "", "a string: 1|2|007|3|x", ""},
	})
}

func TestArrowTypes(t *testing.T) {
	as := func(class string) string { return fmt.Sprintf(`"col_classes": [%q]`, class) }
	checkExamples(t, []example{
		{"a\n-128\nN/A\n007\n", as("int8"), "a int8: -128|~|7", ""},
		{"a\n1\n256\n", as("uint8"), "error", "line 3|uint8"},
		{"a\n18446744073709551615\n1\n", as("uint64"), "a uint64: 18446744073709551615|1", ""},
		{"a\n1\n-1\n", as("uint64"), "error", "line 3"},
		{"a\n0.1\n1e39\n", as("float32"), "error", "line 3"},
		{"a\n1.5\nNA\n-20\n", as("decimal128(4, 2)"), "a decimal: 1.5|~|-20", ""},
		{"a\n1.005\n", as("decimal128(4, 2)"), "error", "line 2|decimal"},
		{"a\nx\nyz\n", as("large_string"), "a large_string: x|yz", ""},
		{"a\n2024-07-01 12:00:00\n2024-01-01 12:00:00\n2024-01-01 12:00:00Z\n", as("timestamp[s, tz=Europe/Paris]"), "a timestamp: 2024-07-01T10:00:00|2024-01-01T11:00:00|2024-01-01T12:00:00", ""},
		{"a\n2024-10-27 02:30:00\n", as("timestamp[s, tz=Europe/Paris]"), "error", "line 2|exactly once"},
		{"a\n2024-01-01 00:00:00.0005\n", as("timestamp[ms]"), "error", "line 2|too precise"},
		{"a\n1\n", as("timestamp[s, tz=Mars/Olympus]"), "error", "col_classes|Mars"},
	})
}

func TestDatesAndTimes(t *testing.T) {
	const dates, parse = `"col_classes": ["Date"]`, `"parse_dates": true`
	checkExamples(t, []example{
		{"d\n01/02/2024\n03/04/2024\n12/25/2023\n", dates, "d date32: 2024-01-02|2024-03-04|2023-12-25", ""},
		{"d\n1 Feb 2024\n\"March 5, 2024\"\n03.03.2024\n", dates, "d date32: 2024-02-01|2024-03-05|2024-03-03", ""},
		{"d\n25/12/2023\n12/25/2023\n", dates, "error", "line 2|date_format"},
		{"d\n01/02/24\n", dates, "error", "line 2|date_format"},
		{"d\n2024-01-01 10:00\n", dates, "error", "time of day"},
		{"d\n1/2/2024 1:30 PM\n1/13/2024 0:00\n", `"col_classes": ["POSIXct"]`, "d timestamp: 2024-01-02T13:30:00|2024-01-13T00:00:00", ""},
		{"d\n2024-01-01\nNA\n2024-01-01 10:00:00\n", parse, "d timestamp: 2024-01-01T00:00:00|~|2024-01-01T10:00:00", ""},
		{"d\n2024-01-01 10:00:00\n2024-01-01 10:00:00Z\n", parse, "d string: 2024-01-01 10:00:00|2024-01-01 10:00:00Z", "zone"},
		{"d\n2024-01-01 10:00:00.0000001\n9999-12-31\n", parse, "d string: 2024-01-01 10:00:00.0000001|9999-12-31", "nanoseconds"},
		{"d\n2024-01-01\n2024-01-02\n2023-02-29\n", parse, "d string: 2024-01-01|2024-01-02|2023-02-29", "line 4"},
		{"d\n2024-01-01\n", "", "d string: 2024-01-01", ""},
		{"d,e\n01/02/24,x\n", `"date_format": "%d/%m/%y"`, "d date32: 2024-02-01; e string: x", ""},
		{"d,e\n20240201,1\n", `"date_format_by_name": {"d": "%Y%m%d"}`, "d date32: 2024-02-01; e int64: 1", ""},
		{"d,e\n20240201,1\n", `"date_format": "%Y%m%d"`, "d int64: 20240201; e int64: 1", "date_format"},
		{"d\n2024-02-01\n", `"date_format_by_name": {"d": "%Y%m%d"}`, "error", "line 2|date_format"},
	})
}

func TestFactorsOfManyLevels(t *testing.T) {
	r := rand.New(rand.NewPCG(7, 8))
	values := []string{"k"}
	for i := range 90_000 / thinning {
		level := fmt.Sprintf("id%x", r.Int64()>>r.IntN(50))
		switch i % 50 {
		case 0:
			level = values[r.IntN(len(values))]
		case 2, 3:
			level = "id" + fmt.Sprint(1e11 + r.IntN(3000))[:8+r.IntN(5)]
		case 1:
			level = strings.Repeat("é", r.IntN(300)) + level[:2+r.IntN(2)]
		}
		values = append(values, level)
	}
	o := withOptions(t, csvOf(t, strings.Join(values, "\n")), `"col_classes": ["factor"]`)
	levels := slices.Compact(slices.Sorted(slices.Values(values[1:])))
	for _, ranks := range []int{1, 3} {
		_ = readEach(t, ranks, o, defaultSizes, func(_ int, r *Result) {
			if got := spell(r).Columns[0]; !slices.Equal(got, values[1+r.Offset:][:len(got)]) || !slices.Equal(levelsOf(r.Batches[0].Column(0)), levels) {
				t.Errorf("the values or levels are wrong on %d ranks", ranks)
			}
		})
	}
}

// FuzzDialectChoice checks that a sound table of several columns is read as it stands, and that
// whatever is chosen for other text is what those options give when they are named.
func FuzzDialectChoice(f *testing.F) {
	for _, c := range loadCases(f, "defaults.jsonl") {
		f.Add(c.Bytes)
	}
	folder := f.TempDir()
	f.Fuzz(func(t *testing.T, text []byte) {
		o := csvDefaults()
		o.Files = []string{writeFile(t, folder, "table.csv", text)}
		s, err := newSettings(o, fine)
		if err != nil {
			t.Fatal(err)
		}
		sampled := sample{s, "table.csv", text, 1, true, new([]scan.Field)}
		chosen, _, err := sampled.choose()
		if err == nil && sampled.isTable() && chosen.choice.Sep != "," && !separatorLine.Match(text) {
			t.Fatalf("%q was split at %q", text, chosen.choice.Sep)
		}
		got := readJoined(t, 1, o, defaultSizes)
		if split := readJoined(t, 3, o, fine); !split.equal(got) {
			t.Fatalf("%q gave %v on one rank, and %v on three", text, got, split)
		}
		if err == nil && got.Err == "" && len(text) < headRead/2 && scan.IsText(text) && !strings.Contains(string(text), "\ufeff") {
			o.Sep = &chosen.choice.Sep
			if named := readJoined(t, 1, o, defaultSizes); named.summary() != got.summary() {
				t.Fatalf("%q gave %v, but %v with sep=%q", text, got, named, *o.Sep)
			}
		}
	})
}
