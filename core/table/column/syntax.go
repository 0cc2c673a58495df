package column

import (
	"bytes"
	"net/netip"
	"slices"

	"rankwise/core/table/value"
)

// Syntax is how a table spells its values, and how much of that is left to the values to show.
type Syntax struct {
	value.Format
	// NAStrings are null in every column. With nil the usual markers are, where they stand among
	// values of another type than text.
	NAStrings []string
	// OpenThousands lets the values prove a mark between groups of digits.
	OpenThousands bool
	// ChosenDec means that the user did not name Dec, and OpenDec that the values may yet overturn it.
	ChosenDec, OpenDec bool
	ParseDates         bool
	// QuotesMeanText is set for a file that quotes its text and not its numbers.
	QuotesMeanText bool
}

// Rules say how one column is read. Columns that are read alike share them.
type Rules struct {
	Type
	Declared bool          // the user named the Type; otherwise it is inferred
	Layout   *value.Layout // of dates and times, if the user named one

	// Settled rules come from all of a column's values, and leave nothing to find out.
	Settled   bool
	Thousands string
	Order     value.Order
	naIsText  bool
}

func (r *Rules) infers() bool { return !r.Declared && !r.Settled }

// IsMarker reports one of the usual ways to write a missing value.
func IsMarker(text []byte) bool {
	switch string(text) {
	case "", "NA", "N/A", "n/a", "#N/A", "NULL", "null", "None", `\N`:
		return true
	}
	return false
}

// IsMissing reports whether a value would be null among numbers.
func (s *Syntax) IsMissing(text []byte) bool {
	if s.NAStrings == nil {
		return IsMarker(value.Trim(text))
	}
	return len(value.Trim(text)) == 0 || slices.ContainsFunc(s.NAStrings, func(na string) bool { return string(text) == na })
}

// OtherDec returns the decimal mark that a comma or a point is not.
func OtherDec(dec byte) byte {
	if dec == ',' {
		return '.'
	}
	return ','
}

// groupMarks are what may stand between groups of digits. The last also stands in phone numbers.
func groupMarks(dec byte) [markCount]string {
	if dec == ',' {
		return [...]string{".", "\u00a0", "\u202f", "'", " "}
	}
	return [...]string{",", "\u00a0", "\u202f", "'", " "}
}

const markCount = 5

// DecimalMark returns the comma or the point if text is a number only with that as its decimal mark, else 0.
func DecimalMark(text []byte) byte {
	switch point, comma := isNumber('.', text), isNumber(',', text); {
	case point == comma:
		return 0
	case point:
		return '.'
	}
	return ','
}

// MayBeAnID reports digits with several points among them, as in 12.345.678 or 192.168.100.200.
// That is how ids are spelled too, so it does not show that a file has decimal commas.
func MayBeAnID(text []byte) bool {
	return bytes.Count(text, []byte(".")) > 1 && len(bytes.Trim(text, ".0123456789")) == 0
}

// LooksLikeANumber reports a number with either decimal mark.
func LooksLikeANumber(text []byte) bool { return isNumber('.', text) || isNumber(',', text) }

func isNumber(dec byte, text []byte) bool {
	return value.Format{Dec: dec}.Number(text).Spelling != value.NotANumber || groupedFacts(dec, text) != 0
}

func numberFacts(n value.Number) (f facts) {
	switch f = sawNumber; {
	case n.Code:
		f |= sawText | sawCode
	case n.Spelling == value.Real:
		f |= sawReal
	case n.Spelling == value.WideInteger:
		f |= sawWide
	}
	if n.Inexact {
		f |= sawInexact
	}
	return f
}

// groupedFacts describes a number whose digits are in groups, and gives 0 for anything else.
func groupedFacts(dec byte, text []byte) facts {
	digits := bytes.TrimLeft(text, "+-")
	rest := bytes.TrimLeft(digits, "0123456789")
	if len(rest) == len(digits) || len(rest) == 0 {
		return 0
	}
	for i, mark := range groupMarks(dec) {
		if !bytes.HasPrefix(rest, []byte(mark)) {
			continue
		}
		n := value.Format{Dec: dec, Thousands: mark}.Number(text)
		groups := bytes.Split(rest, []byte(mark))[1:]
		byTwos := slices.ContainsFunc(groups, func(group []byte) bool { return len(group) == 2 })
		if n.Spelling == value.NotANumber || byTwos && mark != "," {
			return 0
		}
		f := numberFacts(n) | sawMark<<i
		if _, err := netip.ParseAddr(string(text)); err == nil {
			f |= sawAddress
		} else if bytes.IndexByte(rest, dec) >= 0 || len(groups) > 1 && mark != " " {
			f |= sawProof
		}
		return f
	}
	return 0
}

// markedFacts describes a number that needs other marks than the Format's, as far as the options
// leave those open. It gives 0 for anything else.
func (s *Syntax) markedFacts(text []byte) (f facts) {
	if s.OpenThousands {
		f = groupedFacts(s.Dec, text)
	}
	switch other := s.ChosenDec && isNumber(OtherDec(s.Dec), text); {
	case f != 0 && !other && !f.has(sawAddress):
		f |= sawOwnDec
	case f == 0 && other && MayBeAnID(text):
		f = sawNumber | sawOtherDec
	case f == 0 && other:
		f = sawNumber | sawOtherDec | sawNoID
	}
	return f
}

func timeFacts(t value.Time) (f facts) {
	if f = sawDate | sawZoneless; t.Zoned {
		f = sawDate | sawZoned
	}
	if t.Clock {
		f |= sawClock
	}
	if t.Nanos%1000 != 0 {
		f |= sawNanos
	}
	if t.Far() {
		f |= sawFar
	}
	return f
}

// inferredTime reads a time in a spelling that inference may take.
func (s *Syntax) inferredTime(layout *value.Layout, text []byte) (value.Time, bool) {
	if layout != nil {
		return layout.Time(text)
	}
	t, ok := s.Time(text, value.NoOrder)
	return t, ok && t.ISO
}

// LooksLikeADate reports a date in any spelling that a column of the class Date may have.
func (s *Syntax) LooksLikeADate(text []byte) bool {
	_, dayFirst := s.Time(text, value.DayFirst)
	_, monthFirst := s.Time(text, value.MonthFirst)
	return dayFirst || monthFirst
}

// factsOf describes a value that is not missing.
func (s *Syntax) factsOf(layout *value.Layout, written []byte) facts {
	if _, ok := value.Bool(written); ok {
		return boolFacts(written)
	}
	text := value.Trim(written)
	if n := s.Number(text); n.Spelling != value.NotANumber {
		if s.OpenDec && DecimalMark(text) == s.Dec {
			return numberFacts(n) | sawOwnDec
		}
		return numberFacts(n)
	}
	if f := s.markedFacts(text); f != 0 {
		return f
	}
	if s.ParseDates {
		if t, ok := s.inferredTime(layout, text); ok {
			return timeFacts(t)
		}
		if s.LooksLikeADate(text) {
			return sawText | sawDate
		}
	}
	return sawText
}

func boolFacts(text []byte) facts {
	switch string(text) {
	case "T":
		return sawBool | sawNotF
	case "F":
		return sawBool | sawNotT
	}
	return sawBool | sawNotT | sawNotF
}
