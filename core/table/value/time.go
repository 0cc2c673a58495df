package value

import (
	"bytes"
	"time"
)

const (
	secondsPerDay = 24 * 60 * 60
	// NanoDigits is the most decimals that a time may have.
	NanoDigits = 9
)

// Time is a parsed date, perhaps with a time of day.
type Time struct {
	Seconds int64 // since 1970: in UTC if Zoned, else by the clock as written
	Nanos   int32
	Clock   bool // it has a time of day
	Zoned   bool
	ISO     bool // its date is YYYY-MM-DD
	// Ordered means that the other order of day and month would not give this date, and
	// Swappable that it would give another.
	Ordered, Swappable bool
}

// Order is how to read a date that begins with two small numbers.
type Order uint8

// The orders. Under NoOrder such a date is read only if its day and month are equal.
const (
	NoOrder Order = iota
	DayFirst
	MonthFirst
)

// Days returns the days since 1970, or false if the time is not midnight.
func (t Time) Days() (int32, bool) {
	return int32(t.Seconds / secondsPerDay), t.Seconds%secondsPerDay == 0 && t.Nanos == 0
}

// Ticks returns the time in units of 10^-digits seconds, or false if those cannot hold it.
func (t Time) Ticks(digits int) (int64, bool) {
	tick := int32(wholePowers[NanoDigits-digits])
	return t.Seconds*int64(wholePowers[digits]) + int64(t.Nanos/tick), t.Nanos%tick == 0 && (digits < NanoDigits || !t.Far())
}

// Far reports a time beyond 64 bits of nanoseconds.
func (t Time) Far() bool {
	const most = 1<<63/1_000_000_000 - 1
	return t.Seconds < -most || t.Seconds > most
}

// In takes a time without a zone for that of the clocks in a place. It reports false if they
// never showed it, or did so twice.
func (t Time) In(place *time.Location) (Time, bool) {
	if t.Zoned {
		return t, true
	}
	offsetAt := func(seconds int64) int64 {
		_, offset := time.Unix(seconds, 0).In(place).Zone()
		return int64(offset)
	}
	before, after := offsetAt(t.Seconds-secondsPerDay), offsetAt(t.Seconds+secondsPerDay)
	early, late := offsetAt(t.Seconds-before) == before, offsetAt(t.Seconds-after) == after
	if t.Zoned = true; early {
		t.Seconds -= before
	} else {
		t.Seconds -= after
	}
	return t, early != late || early && before == after
}

var monthLengths = [...]int{31, 29, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31}

func isDate(year, month, day int) bool {
	return year > 0 && 1 <= month && month <= 12 && 1 <= day && day <= monthLengths[month-1] &&
		(month != 2 || day < 29 || year%4 == 0 && (year%100 != 0 || year%400 == 0))
}

// daysSince1970 counts in years that begin in March, so that a leap day is a year's last. The
// vector kernel does the same arithmetic.
func daysSince1970(year, month, day int) int64 {
	early := int(bit(month <= 2))
	year, month = year-early, month+12*early
	century := int(uint(year) / 100)
	return int64(1461*year>>2 - century + century>>2 + (979*month-2919)>>5 + day - epochDay)
}

const epochDay = 719469

// clockReader takes a date or time apart from the left. After a mistake it stays failed.
type clockReader struct {
	Time
	rest   []byte
	failed bool
}

// digits reads up to most digits, and says how many there were.
func (r *clockReader) digits(most int) (n, length int) {
	for ; length < len(r.rest) && length < most && r.rest[length]-'0' <= 9; length++ {
		n = 10*n + int(r.rest[length]-'0')
	}
	r.rest = r.rest[length:]
	return n, length
}

// number reads from fewest to most digits, whose value must be at most limit.
func (r *clockReader) number(fewest, most, limit int) int {
	n, length := r.digits(most)
	r.require(length >= fewest && n <= limit)
	return n
}

func (r *clockReader) require(ok bool) { r.failed = r.failed || !ok }

func (r *clockReader) accept(c byte) bool {
	if len(r.rest) == 0 || r.rest[0] != c {
		return false
	}
	r.rest = r.rest[1:]
	return true
}

// acceptWord ignores letter case.
func (r *clockReader) acceptWord(word string) bool {
	if len(r.rest) < len(word) || r.rest[0]|0x20 != word[0]|0x20 || !bytes.EqualFold(r.rest[:len(word)], []byte(word)) {
		return false
	}
	r.rest = r.rest[len(word):]
	return true
}

func (r *clockReader) seesDigit() bool { return len(r.rest) > 0 && r.rest[0]-'0' <= 9 }

func (r *clockReader) finished() bool { return !r.failed && len(r.rest) == 0 }

// monthName reads an English name, whole or short.
func (r *clockReader) monthName() int {
	for month := time.January; month <= time.December; month++ {
		if name := month.String(); r.acceptWord(name) || month == time.September && r.acceptWord("Sept") || r.acceptWord(name[:3]) {
			return int(month)
		}
	}
	r.failed = true
	return 0
}

// dateMark reads what stands between the parts of a date.
func (r *clockReader) dateMark() byte {
	for _, mark := range []byte("-/. ") {
		if r.accept(mark) {
			return mark
		}
	}
	r.failed = true
	return 0
}

func (r *clockReader) date(order Order) (year, month, day int) {
	first, length := r.digits(4)
	if length == 0 { // March 5, 2024
		month = r.monthName()
		r.dateMark()
		day = r.number(1, 2, 31)
		r.accept(',')
		r.dateMark()
		return r.number(4, 4, 9999), month, day
	}
	mark := r.dateMark()
	named, before := !r.seesDigit(), len(r.rest)
	if named {
		month = r.monthName()
	} else {
		month = r.number(1, 2, 31)
	}
	r.require(r.accept(mark) && (named || mark != ' ') && length != 3)
	if length == 4 {
		day = r.number(1, 2, 31)
		r.ISO = mark == '-' && !named && before-len(r.rest) == len("MM-DD")
		return first, month, day
	}
	day, year = first, r.number(4, 4, 9999)
	if r.Ordered = !named && day != month; r.Ordered {
		if r.require(order != NoOrder); order == MonthFirst {
			day, month = month, day
		}
		r.Swappable = day <= 12
	}
	return year, month, day
}

func (r *clockReader) setDate(year, month, day int) {
	r.require(isDate(year, month, day))
	r.Seconds += secondsPerDay * daysSince1970(year, month, day)
}

func (r *clockReader) fraction() {
	n, length := r.digits(NanoDigits)
	r.require(length > 0)
	r.Nanos = int32(uint64(n) * wholePowers[NanoDigits-length])
}

// halfDay reads AM or PM, if there is one, and returns the hours that it adds.
func (r *clockReader) halfDay() (hours int, found bool) {
	if r.acceptWord("PM") {
		return 12, true
	}
	return 0, r.acceptWord("AM")
}

func (r *clockReader) clock(dec byte) {
	hours := r.number(1, 2, 23)
	r.require(r.accept(':'))
	seconds := 60 * r.number(2, 2, 59)
	if r.accept(':') {
		if seconds += r.number(2, 2, 59); r.accept('.') || r.accept(dec) {
			r.fraction()
		}
	}
	spaced := r.accept(' ')
	if added, found := r.halfDay(); found {
		r.require(1 <= hours && hours <= 12)
		hours, spaced = hours%12+added, r.accept(' ')
	}
	if r.Seconds, r.Clock = r.Seconds+int64(3600*hours+seconds), true; spaced || len(r.rest) > 0 {
		r.zone()
	}
}

func (r *clockReader) zone() {
	r.Zoned = true
	if r.accept('Z') || r.acceptWord("UTC") || r.acceptWord("GMT") {
		return
	}
	sign := -1
	if !r.accept('+') {
		sign = 1
		r.require(r.accept('-'))
	}
	minutes := 60 * r.number(2, 2, 23)
	if r.accept(':') || r.seesDigit() {
		minutes += r.number(2, 2, 59)
	}
	r.Seconds += int64(sign * 60 * minutes)
}

// Time parses a date with a year of four digits, then optionally a time of day and a zone.
func (f Format) Time(text []byte, order Order) (Time, bool) {
	r := clockReader{rest: text}
	if r.setDate(r.date(order)); !r.failed && (r.accept(' ') || r.accept('T')) {
		r.clock(f.Dec)
	}
	return r.Time, r.finished()
}
