package read

import (
	"strings"
	"testing"
)

func TestOptionsThatDoNotFitTheFileAreNamed(t *testing.T) {
	table, csv, csv2 := asInR(Defaults()), asInR(csvDefaults()), asInR(csv2Defaults())
	table.Header = true
	for _, c := range []struct {
		options  Options
		text     string
		mentions []string
	}{
		{csv, "a;b\n1;2\n", []string{`sep=";"`, "read_csv2"}},
		{csv, "a;b\n1,5;2\n3,5;4\n", []string{`sep=";"`, "read_csv2"}},
		{csv, "a;b\n1,5;2,5\n", []string{`sep=";"`, "read_csv2"}},
		{csv, "\"a\";\"b\"\n\"x\";2\n", []string{`sep=";"`, "read_csv2"}},
		{csv, "a;b\n1;2\n1;2\n1;2\n1;2\n1,5;2\n", []string{"line 6", `sep=";"`}},
		{csv, "a\tb\n1\t2\n", []string{`sep="\t"`}},
		{csv, "a|b\n1|2\n", []string{`sep="|"`}},
		{csv2, "a,b\n1,2\n", []string{`sep=","`}},
		{table, "a,b\n1,2\n", []string{`sep=","`}},
		{table, "a,b\nNew York City,2\nRome,3\n", []string{`sep=","`}},
		{table, "a\tb\nNew York\t2\nRome\t3\n", []string{`sep="\t"`}},
		{csv, "Sales\na,b,c\n1,2,3\n", []string{"line 2", "skip=1"}},
		{csv, "Sales\n\nby month\na,b,c\n1,2,3\n", []string{"line 4", "skip=3"}},
		{csv, "1\n2\n3\n4\n5\n6\na,b,c\n1,2,3\n", []string{"line 7", "skip=6"}},
		{csv, "Sales\na,b,c\n1,2,3\n4,5,6\nEnd of report\n", []string{"line 2", "skip=1"}},
		{csv, string(packed(t, "t.gz", numbered(0, 99))), []string{".gz or .zst"}},
		{csv, "Sales\na,b\n1,2\n", []string{"row names", "line 2", "skip=1"}},
		{csv, "Sales,,\r\n,,\r\na,b,c\r\n1,2,3\r\n", []string{"line 3", "skip=2"}},
		{table, "Sales of the year\na b\n1 2\n", []string{"line 2", "skip=1"}},
		{csv, "sep=;\na;b;c\n1;2;3\n", []string{"skip=1", `sep=";"`}},
		{csv2, "sep=;\na;b\n1;2\n", []string{"line 2", "skip=1"}},
		{csv2, "sep=;\na;b;c;d\n1;2;3;4\n", []string{"line 2", "skip=1"}},
		{csv, "a,b\n1,2\n,\n3,4\n,\n", []string{"2 rows", "skip_empty_rows"}},
		{csv, "a,b\n1,2,\n3,4,\n", []string{"end with a separator"}},
		{csv, ",,\na,b,c\n1,2,3\n", []string{"line 2", "skip=1"}},
		{csv, "Sales, by month\na,b,c\n1,2,3\n", []string{"row names", "line 2", "skip=1"}},
		{csv, "Sales\na;b;c\n1;2;3\n4;5;6\n", []string{"line 2", "skip=1", `sep=";"`}},
		{csv, "Sales\n\na;b\n1,5;2\n4,5;5\n", []string{"line 3", "skip=2", `sep=";"`}},
		{csv, "a, b\n1, NA\n2, 3\n", []string{"strip_white"}},
		{csv, "a,b\n1,2\n  \n3,4\n\t\n", []string{"2 lines", "strip_white"}},
		{csv, "a,b\ncaf\xe9,1\n", []string{"file_encoding", "CP1252"}},
	} {
		c.options.Files = csvOf(t, c.text).Files
		got := readJoined(t, 2, c.options, fine)
		wantMentions(t, got.Err+strings.Join(got.Warnings, "\n")+" ", c.mentions...)
	}
}

func TestDecimalCommasTakenForSeparatorsAreNamed(t *testing.T) {
	checkExamples(t, []example{
		{"n;cost, EUR\nA;1,5\nB;2,25\n", "", "n;cost string: A;1|B;2; EUR int64: 5|25", `decimal commas|sep=";"`},
		{"A\t1,5\nB\t2,25\n", `"header": false`, "V1 string: A\t1|B\t2; V2 int64: 5|25", `sep="\t"`},
		{"n;cost,EUR\nA;1,5\n", `"sep": ","`, "n;cost string: A;1; EUR int64: 5", ""},
		{"a;b,c\nx;y,5\n", "", "a;b string: x;y; c int64: 5", ""},
	})
}

func TestOrdinaryFilesGetNoWarning(t *testing.T) {
	for _, text := range []string{
		"a,b\n1,2\n", "name\n\"Smith, J\"\n\"Lee, K\"\n", "a\nx;y\nz\n", ",a\n1,2\n", "a,b\nx;y,1\n", "a,b\nr1,1,2\n", "a,b\n\"\",\"\"\n",
		"a,b\nr1,x,y\nr2,z,w\n", "a,b\nr1,NA,NA\nr2,1,2\n", "tags\nx;y\nz;w\n", "a, b\n1, 2\n", "a,b\n1, x\n", "a\n \nx\n",
	} {
		if got := readJoined(t, 2, csvOf(t, text), fine); got.Err != "" || got.Warnings != nil {
			t.Errorf("%q gave %v", text, got)
		}
	}
}

func TestDataIsNotTakenForAHeaderBelowATitle(t *testing.T) {
	table := Defaults()
	table.Header = true
	for text, o := range map[string]Options{
		"a,b\n" + strings.Repeat("r,1,2\n", 6) + "r,1,2,3,4\n": asInR(csvDefaults()),
		"a,b\n1,2,\n3,4,\n":       asInR(csvDefaults()),
		"a;b\n1,5;2,5\n3,5;4,5\n": asInR(csvDefaults()),
		"a\tb\n1\t\n\t2\n":        table,
	} {
		o.Files = csvOf(t, text).Files
		if got := readJoined(t, 2, o, fine); got.Err == "" || strings.Contains(got.Err+strings.Join(got.Warnings, ""), "skip=") {
			t.Errorf("%q gave %v", text, got)
		}
	}
}

func TestSkipEmptyRows(t *testing.T) {
	o := csvOf(t, ",,\na,b\n,\n1,x\n,,,,\n2,\n,\n3,z\n,")
	o.SkipEmptyRows = true
	got := readJoined(t, 3, o, fine)
	if wantColumns(t, got, "int64 string", "1|2|3", "x|"+null+"|z"); got.Warnings != nil {
		t.Errorf("got %v", got)
	}
	o.NRows = 2
	wantColumns(t, readJoined(t, 3, o, fine), "int64 string", "1|2", "x|"+null)
}
