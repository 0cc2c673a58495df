package value

import (
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"rankwise/core/table/scan"
)

func (t Time) String() string {
	return time.Unix(t.Seconds, int64(t.Nanos)).UTC().Format(time.RFC3339Nano)
}

func TestEverySpellingOfADate(t *testing.T) {
	for day := time.Date(1599, 1, 1, 0, 0, 0, 0, time.UTC); day.Year() < 2402; day = day.AddDate(0, 0, 13) {
		for layout, order := range map[string]Order{
			"2006-01-02": NoOrder, "2006/1/2": NoOrder, "2 Jan 2006": NoOrder, "02-Jan-2006": NoOrder, "January 2, 2006": NoOrder,
			"02.01.2006": DayFirst, "1/2/2006": MonthFirst,
		} {
			if got, ok := point.Time([]byte(day.Format(layout)), order); !ok || got.Seconds != day.Unix() || got.ISO != (layout == "2006-01-02") {
				t.Fatalf("%s gave %v, %v", day.Format(layout), got, ok)
			}
		}
	}
}

var (
	goodTimes = map[string]string{
		"2024-02-29":                        "2024-02-29T00:00:00Z",
		"1969/12/31 9:05":                   "1969-12-31T09:05:00Z",
		"2024-01-05T10:20:30.5Z":            "2024-01-05T10:20:30.5Z",
		"2024-01-05 00:20:30.000001+02:30":  "2024-01-04T21:50:30.000001Z",
		"2024-01-05 10:20-01:00":            "2024-01-05T11:20:00Z",
		"2024-01-05 10:20:30-01":            "2024-01-05T11:20:30Z",
		"2024-01-05 10:20:30 +0100":         "2024-01-05T09:20:30Z",
		"2024-01-05 10:20:30.123456789 UTC": "2024-01-05T10:20:30.123456789Z",
		"3/3/2024 12:05 AM":                 "2024-03-03T00:05:00Z",
	}
	badTimes = []string{
		"", "2023-02-29", "1900-02-29", "2024-04-31", "2024-13-01", "2024-0-1", "2024-1-0", "0000-01-01", "24-01-01", "2024-01/01", "2024-01-011",
		"2024-01-01 ", "2024-01-01 10", "2024-01-01 24:00:00", "2024-01-01 1:2", "2024-01-01 01:00:60", "2024-01-01 01:00:00.", "2024-01-01 1:00+1",
		"2024-01-01 01:00:00.1234567890", "2024-01-01 01:00:00+24:00", "2024-01-01 13:00 PM", "01/02/2024", "1 2 2024", "Mayday 1, 2024",
	}
)

func TestTimes(t *testing.T) {
	for text, want := range goodTimes {
		if got, ok := point.Time([]byte(text), NoOrder); !ok || got.String() != want {
			t.Errorf("%s gave %v, %v", text, got, ok)
		}
	}
	for _, text := range badTimes {
		if _, ok := point.Time([]byte(text), NoOrder); ok {
			t.Errorf("%q passed for a time", text)
		}
	}
}

func TestLayouts(t *testing.T) {
	for _, c := range []struct{ format, text, want string }{
		{"%Y%m%d", "20240229", "2024-02-29T00:00:00Z"},
		{"%a, %d %B %y %I:%M %p", "Thu,  1 august 68 12:30 pm", "2068-08-01T12:30:00Z"},
		{"%FT%T.%f%z", "2024-01-05T10:20:30.25-0100", "2024-01-05T11:20:30.25Z"},
		{"%Y%%%j", "2024%366", "2024-12-31T00:00:00Z"},
		{"%Y%%%j", "2023%366", ""},
		{"%m/%d/%Y", "13/01/2024", ""},
		{"%Y-%m", "2024-03-01", ""},
	} {
		layout, err := ParseLayout(c.format)
		if err != nil {
			t.Fatal(err)
		}
		if got, ok := layout.Time([]byte(c.text)); ok != (c.want != "") || ok && got.String() != c.want {
			t.Errorf("%s as %s gave %v, %v", c.text, c.format, got, ok)
		}
	}
	for _, format := range []string{"", "%d/%m", "%Y%", "%Y %q", "%Y %I", "yyyy-MM-dd"} {
		if _, err := ParseLayout(format); err == nil {
			t.Errorf("%q passed for a format", format)
		}
	}
}

// checkTimes compares the kernels with the parser, and that with package time. It returns the
// fewest values that a kernel converted.
func checkTimes(t *testing.T, values []string, digits int) (fewest int) {
	text, spans := lay(values)
	notDates, notTimes := make([]uint64, Words(len(values))), make([]uint64, Words(len(values)))
	days, ticks := make([]int32, len(values)+Group), make([]int64, len(values)+Group)
	fewest = len(values)
	for _, scanner := range scan.Kernels() {
		KernelFor(scanner).Dates(text, spans, days, notDates)
		zoned, zoneless := KernelFor(scanner).Timestamps(text, spans, ticks, notTimes, digits)
		done, sawZoned, sawZoneless := 0, false, false
		for i, v := range values {
			want, ok := point.Time([]byte(v), NoOrder)
			if known, err := time.Parse(time.RFC3339Nano, v); ok && err == nil && want.String() != known.UTC().Format(time.RFC3339Nano) {
				t.Fatalf("%q gave %v", v, want)
			}
			if notDates[i/64]>>(i%64)&1 == 0 {
				if done++; !ok || !want.ISO || want.Clock || int64(days[i])*secondsPerDay != want.Seconds {
					t.Fatalf("%s made the day %d of %q", scanner.Name(), days[i], v)
				}
			}
			if notTimes[i/64]>>(i%64)&1 == 0 {
				done, sawZoned, sawZoneless = done+1, sawZoned || want.Zoned, sawZoneless || !want.Zoned
				if n, fits := want.Ticks(digits); !ok || !fits || !want.ISO || want.Far() || n != ticks[i] {
					t.Fatalf("%s made %d of %q", scanner.Name(), ticks[i], v)
				}
			}
		}
		if fewest = min(fewest, done); zoned != sawZoned || zoneless != sawZoneless {
			t.Fatalf("%s is wrong about the zones of %.200q", scanner.Name(), values)
		}
	}
	return fewest
}

func TestTimeKernels(t *testing.T) {
	r := rand.New(rand.NewPCG(7, 8))
	layouts := []string{time.DateOnly, time.DateTime, time.RFC3339, time.RFC3339Nano, "2006-01-02 15:04:05.000"}
	var values, broken []string
	for range 20_000 {
		moment := time.Unix(r.Int64N(15e9)-8e9, r.Int64N(1e9)).In(time.FixedZone("", 1800*(r.IntN(5)-2)))
		text := []byte(moment.Format(layouts[r.IntN(len(layouts))]))
		values = append(values, string(text))
		text[r.IntN(len(text))] = "00112233456789-+:. TZ/\xb0"[r.IntN(23)]
		broken = append(broken, string(text))
	}
	if done := checkTimes(t, values, NanoDigits); done < len(values)*99/100 {
		t.Errorf("a kernel converted only %d of %d", done, len(values))
	}
	for digits := 0; digits <= NanoDigits; digits += 3 {
		checkTimes(t, append(broken, badTimes...), digits)
	}
}

func FuzzTimes(f *testing.F) {
	for text := range goodTimes {
		f.Add(text+";2024-01-05 10:20:30", "%Y-%m-%d %H:%M", uint8(2))
	}
	f.Fuzz(func(t *testing.T, values, format string, unit uint8) {
		checkTimes(t, strings.Split(values, ";"), 3*int(unit%4))
		if layout, err := ParseLayout(format); err == nil {
			if got, ok := layout.Time([]byte(values)); ok && got.Nanos >= 1e9 {
				t.Fatalf("%q as %q gave %v", values, format, got)
			}
		}
	})
}
