package value

import "time"

const secondsPerDay = 24 * 60 * 60

// clockReader takes a date or time apart from the left. After a mistake it stays failed.
type clockReader struct {
	rest   []byte
	failed bool
}

// number reads from fewest to most digits, whose value must be at most limit.
func (r *clockReader) number(fewest, most, limit int) int {
	n, length := 0, 0
	for ; length < len(r.rest) && length < most && r.rest[length]-'0' <= 9; length++ {
		n = 10*n + int(r.rest[length]-'0')
	}
	r.rest = r.rest[length:]
	r.failed = r.failed || length < fewest || n > limit
	return n
}

func (r *clockReader) accept(c byte) bool {
	if len(r.rest) == 0 || r.rest[0] != c {
		return false
	}
	r.rest = r.rest[1:]
	return true
}

func (r *clockReader) expect(c byte) { r.failed = !r.accept(c) || r.failed }

func (r *clockReader) finished() bool { return !r.failed && len(r.rest) == 0 }

// date returns seconds since 1970.
func (r *clockReader) date() int64 {
	year, mark := r.number(4, 4, 9999), byte('-')
	if !r.accept(mark) {
		mark = '/'
		r.expect(mark)
	}
	month := r.number(1, 2, 12)
	r.expect(mark)
	day := r.number(1, 2, 31)
	midnight := time.Date(year, time.Month(month), day, 0, 0, 0, 0, time.UTC)
	r.failed = r.failed || year == 0 || month == 0 || day == 0 || day > 28 && midnight.Day() != day
	return midnight.Unix()
}

// hoursAndMinutes returns seconds.
func (r *clockReader) hoursAndMinutes(fewestDigits int) int64 {
	hours := r.number(fewestDigits, 2, 23)
	r.expect(':')
	return int64(60 * (60*hours + r.number(2, 2, 59)))
}

// Date parses YYYY-M-D or YYYY/M/D into days since 1970.
func Date(text []byte) (int32, bool) {
	r := clockReader{rest: text}
	seconds := r.date()
	return int32(seconds / secondsPerDay), r.finished()
}

// Timestamp parses a date with an optional time and zone into microseconds since 1970 in UTC.
func (f Format) Timestamp(text []byte) (int64, bool) {
	r := clockReader{rest: text}
	seconds, micros := r.date(), 0
	if r.accept(' ') || r.accept('T') {
		seconds += r.hoursAndMinutes(1)
		if r.accept(':') {
			seconds += int64(r.number(2, 2, 59))
			if r.accept('.') || r.accept(f.Dec) {
				before := len(r.rest)
				micros = r.number(1, 6, 999_999)
				micros *= int(exactPowers[6-(before-len(r.rest))])
			}
		}
		switch {
		case r.accept('Z'):
		case r.accept('+'):
			seconds -= r.hoursAndMinutes(2)
		case r.accept('-'):
			seconds += r.hoursAndMinutes(2)
		}
	}
	return 1_000_000*seconds + int64(micros), r.finished()
}
