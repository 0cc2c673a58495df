package write

import (
	"fmt"
	"math"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/apache/arrow/go/v15/arrow"
	"github.com/apache/arrow/go/v15/arrow/array"
	"github.com/apache/arrow/go/v15/arrow/memory"
)

func parse(t testing.TB, dataType arrow.DataType, values string) arrow.Array {
	parsed, _, err := array.FromJSON(memory.DefaultAllocator, dataType, strings.NewReader(values), array.WithUseNumber())
	if err != nil {
		t.Fatal(dataType, err)
	}
	return parsed
}

func batchOf(columns ...arrow.Array) arrow.Record {
	fields := make([]arrow.Field, len(columns))
	for i, column := range columns {
		fields[i] = arrow.Field{Name: string(rune('a' + i)), Type: column.DataType(), Nullable: true}
	}
	return array.NewRecord(arrow.NewSchema(fields, nil), columns, -1)
}

// spell formats rows in exactly the space that their bound promises.
func spell(t testing.TB, batch arrow.Record, options Options) (string, error) {
	var all []byte
	for _, c := range newText(batch.Schema(), options, contents{}).rows([]arrow.Record{batch}) {
		tile := &tile{text: make([]byte, c.bound+slack)}
		if err := c.check(tile); err != nil {
			return "", err
		}
		part := c.format(make([]byte, c.bound+slack), tile)
		if len(part) > c.bound {
			t.Errorf("%q is %d bytes, but bounded by %d", part, len(part), c.bound)
		}
		all = append(all, part...)
	}
	return string(all), nil
}

func TestEveryType(t *testing.T) { inBothWays(t, checkEveryType) }

func checkEveryType(t *testing.T) {
	const words, spelledWords = `["", "a\"b", null, "a \"long\" text; é\n"]`, `""|"a""b"|NA|"a ""long"" text; é` + "\n\"|"
	for _, c := range []struct {
		dataType     arrow.DataType
		values, want string
	}{
		{arrow.Null, `[null, null]`, "NA|NA|"},
		{arrow.FixedWidthTypes.Boolean, `[true, null, false]`, "TRUE|NA|FALSE|"},
		{arrow.PrimitiveTypes.Int8, `[-128, 0, 127]`, "-128|0|127|"},
		{arrow.PrimitiveTypes.Uint16, `[65535, null]`, "65535|NA|"},
		{arrow.PrimitiveTypes.Int64, `[-9223372036854775808, 100000000]`, "-9223372036854775808|100000000|"},
		{arrow.PrimitiveTypes.Uint64, `[1, 18446744073709551615]`, "1|18446744073709551615|"},
		{arrow.PrimitiveTypes.Float32, `[0.5, 0.1]`, "0,5|0,10000000149011612|"},
		{arrow.PrimitiveTypes.Float64, `[100000, null, 0.0001, 0.001, -12345678.5, 1.5e300]`, "100000,0|NA|0,0001|0,001|-12345678,5|1,5e+300|"},
		{&arrow.Decimal128Type{Precision: 9, Scale: 2}, `["1.50", "-0.05", "0"]`, "1,50|-0,05|0,00|"},
		{&arrow.Decimal128Type{Precision: 30, Scale: 1}, `["-12345678901234567890123.4", "0.1"]`, "-12345678901234567890123,4|0,1|"},
		{&arrow.Decimal256Type{Precision: 50}, `["12", null]`, "12|NA|"},
		{arrow.BinaryTypes.String, words, spelledWords},
		{arrow.BinaryTypes.LargeString, words, spelledWords},
		{arrow.BinaryTypes.StringView, words, spelledWords},
		{&arrow.DictionaryType{IndexType: arrow.PrimitiveTypes.Int8, ValueType: arrow.BinaryTypes.String}, words, spelledWords},
		{arrow.FixedWidthTypes.Date32, `[-1, 11016, 2932897]`, "1969-12-31|2000-02-29|10000-01-01|"},
		{arrow.FixedWidthTypes.Date64, `[0, 86400000]`, "1970-01-01|1970-01-02|"},
		{arrow.FixedWidthTypes.Timestamp_us, `[-1, 1500000]`, "1969-12-31T23:59:59.999999Z|1970-01-01T00:00:01.5Z|"},
		{&arrow.TimestampType{Unit: arrow.Nanosecond}, `[0, 1]`, "1970-01-01T00:00:00|1970-01-01T00:00:00.000000001|"},
		{arrow.FixedWidthTypes.Time32ms, `[0, 45296780]`, "00:00:00|12:34:56.78|"},
		{arrow.FixedWidthTypes.Duration_ms, `[-500, 90000]`, "-0,5|90|"},
	} {
		options := Defaults()
		options.Sep, options.EOL, options.Dec, options.QMethod = ";", "|", ",", "double"
		batch := batchOf(parse(t, c.dataType, c.values))
		if got, _ := spell(t, batch, options); got != c.want {
			t.Errorf("%s: got %q, want %q", c.dataType, got, c.want)
		}
		_, rest, _ := strings.Cut(c.want, "|")
		if got, _ := spell(t, batch.NewSlice(1, batch.NumRows()), options); got != rest {
			t.Errorf("sliced %s: got %q, want %q", c.dataType, got, rest)
		}
	}
}

func TestADictionaryMayHoldNullsAndAnyType(t *testing.T) {
	indices := parse(t, arrow.PrimitiveTypes.Int16, `[1, null, 0, 1]`)
	for want, entries := range map[string]arrow.Array{
		"NA\nNA\n\"x\"\nNA\n": parse(t, arrow.BinaryTypes.String, `["x", null]`),
		"NA\nNA\n0.5\nNA\n":   parse(t, arrow.PrimitiveTypes.Float64, `[0.5, null]`),
	} {
		dataType := &arrow.DictionaryType{IndexType: indices.DataType(), ValueType: entries.DataType()}
		if got, _ := spell(t, batchOf(array.NewDictionaryArray(dataType, indices, entries)), Defaults()); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestIntegersOfEveryLength(t *testing.T) {
	inBothWays(t, func(t *testing.T) {
		for _, power := range powersOfTen[:19] {
			for _, n := range []int64{int64(power) - 1, int64(power), math.MaxInt64 / int64(power)} {
				for _, values := range [][]int64{{n, 0, n, 7, n}, {1, 2, 3, -n, -n}} {
					lines := strings.ReplaceAll(strings.Trim(fmt.Sprint(values), "[]"), " ", "\n") + "\n"
					column := parse(t, arrow.PrimitiveTypes.Int64, strings.ReplaceAll(fmt.Sprint(values), " ", ","))
					if got, _ := spell(t, batchOf(column), Defaults()); got != lines {
						t.Errorf("%d: wrote %q", values, got)
					}
				}
			}
		}
	})
}

func TestDatesAgreeWithPackageTime(t *testing.T) {
	var dst [slack]byte
	for day := -719528; day < 2932897; day += 97 {
		want := time.Unix(int64(day)*secondsInDay, 0).UTC().Format(time.DateOnly)
		if got := string(dst[:putDate(dst[:], day)]); got != want {
			t.Fatalf("day %d: got %s, want %s", day, got, want)
		}
	}
}

func TestQuotesAnywhereInAString(t *testing.T) {
	random := rand.New(rand.NewPCG(5, 6))
	builder := array.NewStringBuilder(memory.DefaultAllocator)
	var doubled, escaped strings.Builder
	for row := range 5000 {
		var value string
		for range random.IntN([]int{90, 16}[row/2500]) { // the later ones are short, and have no quotes
			value += []string{"#", "!", "é", `\\`, `\n`, `"`}[random.IntN(6-row/2500)]
		}
		builder.Append(value)
		fmt.Fprintf(&doubled, "\"%s\"\n", strings.ReplaceAll(value, `"`, `""`))
		fmt.Fprintf(&escaped, "\"%s\"\n", strings.ReplaceAll(value, `"`, `\"`))
	}
	batch, options := batchOf(builder.NewArray()), Defaults()
	inBothWays(t, func(t *testing.T) {
		for method, want := range map[string]string{"double": doubled.String(), "escape": escaped.String()} {
			options.QMethod = method
			if got, err := spell(t, batch, options); got != want {
				t.Errorf("qmethod %s wrote something else: %v", method, err)
			}
		}
	})
}

func TestStringsThatEscapingCannotExpressAreRefused(t *testing.T) {
	for _, value := range []string{`"C:\\"`, `"a\\\"b"`} {
		_, err := spell(t, batchOf(parse(t, arrow.BinaryTypes.String, `["fine", `+value+`]`)), Defaults())
		if err == nil || !strings.Contains(err.Error(), `row 1 of column "a"`) {
			t.Errorf("%s: got %v", value, err)
		}
	}
}

func TestChunksStayBoundedWhenRowsVary(t *testing.T) {
	builder := array.NewStringBuilder(memory.DefaultAllocator)
	for row := range 20_000 {
		builder.Append(strings.Repeat("x", oneIf(row > 19_900)*100_000+oneIf(row == 500)*chunkBytes))
	}
	batch := batchOf(builder.NewArray())
	chunks := newText(batch.Schema(), Defaults(), contents{}).rows([]arrow.Record{batch})
	for _, c := range chunks {
		if c.bound > chunkBytes && c.to-c.from > 1 {
			t.Errorf("rows %d to %d may take %d bytes", c.from, c.to, c.bound)
		}
	}
	if len(chunks) > 100 {
		t.Errorf("%d chunks for 11 MB", len(chunks))
	}
}

func BenchmarkChunk(b *testing.B) {
	random := rand.New(rand.NewPCG(7, 8))
	words := strings.Split(`the of river \"stone\" light, wind north café data model rank`, " ")
	for _, c := range []struct {
		name     string
		dataType arrow.DataType
		value    func() string
	}{
		{"short", arrow.PrimitiveTypes.Float64, func() string { return fmt.Sprintf("%.6f", random.NormFloat64()) }},
		{"full", arrow.PrimitiveTypes.Float64, func() string { return fmt.Sprint(random.NormFloat64()) }},
		{"integer", arrow.PrimitiveTypes.Int32, func() string { return fmt.Sprint(random.IntN(50_000)) }},
		{"key", arrow.BinaryTypes.String, func() string { return fmt.Sprintf(`"id%03d"`, random.IntN(100)) }},
		{"text", arrow.BinaryTypes.String, func() string {
			var text string
			for range 20 {
				text += words[random.IntN(len(words))] + " "
			}
			return `"` + text + `"`
		}},
	} {
		const rows = 100_000
		values := make([]string, rows)
		for i := range values {
			values[i] = c.value()
		}
		batch, options := batchOf(parse(b, c.dataType, "["+strings.Join(values, ",")+"]")), Defaults()
		options.QMethod = "double"
		chunks, dst := newText(batch.Schema(), options, contents{}).rows([]arrow.Record{batch}), make([]byte, chunkBytes+slack)
		tile := &tile{text: make([]byte, chunkBytes+slack)}
		b.Run(c.name, func(b *testing.B) {
			for b.Loop() {
				for _, chunk := range chunks {
					chunk.format(dst, tile)
				}
			}
			b.ReportMetric(float64(b.Elapsed())/float64(b.N*rows), "ns/value")
		})
	}
}
