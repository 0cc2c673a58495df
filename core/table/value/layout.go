package value

import (
	"fmt"
	"strings"
	"time"
)

// Layout is a format of strptime.
type Layout struct {
	Clock, Zoned bool // its times are

	steps string
}

var shorthands = strings.NewReplacer("%%", "%%", "%F", "%Y-%m-%d", "%T", "%H:%M:%S", "%R", "%H:%M", "%D", "%m/%d/%y",
	"%e", "%d", "%h", "%b", "%B", "%b", "%A", "%a", "%Z", "%z", "%:z", "%z", "%.f", ".%f", "%-", "%")

// ParseLayout checks a format. Its error says what is wrong with it.
func ParseLayout(format string) (*Layout, error) {
	l := &Layout{steps: shorthands.Replace(format)}
	var used string
	for i := 0; i < len(l.steps); i++ {
		if l.steps[i] != '%' {
			continue
		}
		if i++; i == len(l.steps) || strings.IndexByte("YymbdjaHIpMSfz%", l.steps[i]) < 0 {
			return nil, fmt.Errorf("%q is not one of %%Y %%y %%m %%b %%B %%d %%e %%j %%a %%A %%H %%I %%p %%M %%S %%f %%z %%Z %%F %%D %%T %%R %%%%", l.steps[i-1:min(i+1, len(l.steps))])
		}
		used += l.steps[i : i+1]
	}
	switch {
	case !strings.ContainsAny(used, "Yy"):
		return nil, fmt.Errorf("it has no year (%%Y or %%y)")
	case strings.Contains(used, "I") != strings.Contains(used, "p"):
		return nil, fmt.Errorf("%%I and %%p need each other")
	}
	l.Clock, l.Zoned = strings.ContainsAny(used, "HIMSfz"), strings.Contains(used, "z")
	return l, nil
}

// Time parses text that the layout describes. A month or day that it leaves out is the first.
func (l *Layout) Time(text []byte) (Time, bool) {
	r := clockReader{rest: text, Time: Time{Clock: l.Clock}}
	year, month, day, dayOfYear, seconds := 0, 1, 1, 1, 0
	for i := 0; i < len(l.steps) && !r.failed; i++ {
		if c := l.steps[i]; c != '%' {
			r.require(r.accept(c))
			for c == ' ' && !strings.HasPrefix(l.steps[i:], "  ") && r.accept(' ') {
			}
			continue
		}
		switch i++; l.steps[i] {
		case 'Y':
			year = r.number(4, 4, 9999)
		case 'y':
			year = 1969 + (r.number(2, 2, 99)+31)%100 // as POSIX has it
		case 'm':
			month = r.number(1, 2, 12)
		case 'b':
			month = r.monthName()
		case 'd':
			day = r.number(1, 2, 31)
		case 'j':
			dayOfYear = r.number(1, 3, 366)
		case 'a':
			r.weekday()
		case 'H':
			seconds += 3600 * r.number(1, 2, 23)
		case 'I':
			hours := r.number(1, 2, 12)
			r.require(hours > 0)
			seconds += 3600 * (hours % 12)
		case 'p':
			hours, found := r.halfDay()
			r.require(found)
			seconds += 3600 * hours
		case 'M':
			seconds += 60 * r.number(1, 2, 59)
		case 'S':
			seconds += r.number(1, 2, 59)
		case 'f':
			r.fraction()
		case 'z':
			r.zone()
		default:
			r.require(r.accept('%'))
		}
	}
	r.require(dayOfYear > 0 && (dayOfYear < 366 || isDate(year, 2, 29)))
	r.setDate(year, month, day)
	r.Seconds += int64(seconds + secondsPerDay*(dayOfYear-1))
	return r.Time, r.finished()
}

func (r *clockReader) weekday() {
	for day := time.Sunday; day <= time.Saturday; day++ {
		if name := day.String(); r.acceptWord(name) || r.acceptWord(name[:3]) {
			return
		}
	}
	r.failed = true
}
