package column

import (
	"math/bits"

	"rankwise/core/table/value"
)

// facts are what some values are like. Those of more values are their union, so a verdict does not
// depend on how the rows were shared out. Once there is sawText, a builder stops looking for the
// other facts that concern the type.
type facts uint64

const (
	sawText facts = 1 << iota // a value that no other type holds
	sawCode                   // such as 00417

	sawBool
	sawNotT // a bool other than the letter T
	sawNotF

	sawNumber
	sawReal     // a number that is not written as an integer
	sawWide     // an integer beyond int64
	sawInexact  // an integer that no double equals
	sawOwnDec   // a number that the other decimal mark cannot read
	sawOtherDec // a number that only the other decimal mark can read
	sawNoID     // such a number that is no id like 12.345.678, or stands in a column of a declared type
	sawAddress  // digits in groups that are also an IP address
	sawProof    // a number that can only have digits in groups
	sawForeign  // a number with a mark, in a file whose own decimal mark is not the table's

	sawDate
	sawClock
	sawZoned
	sawZoneless
	sawNanos   // more than six decimals
	sawFar     // a time beyond 64 bits of nanoseconds
	sawOrdered // a date whose meaning depends on the order of day and month
	sawDayFirst
	sawMonthFirst

	sawFilled     // a field that is not empty
	sawSpelled    // among only missing values, one that would be text in a column of text
	sawQuotedText // in quotes, one of the usual markers, or a number whose spelling a number would lose
	sawBareNA     // an unquoted NA, which was taken as null
	sawBare       // any other unquoted value

	sawMark // and the next bits: digits grouped by each of groupMarks

	sawAnyMark   = (1<<markCount - 1) * sawMark
	sawSpaceMark = sawMark << (markCount - 1)
)

func (f facts) has(all facts) bool { return f&all == all }

// kind returns the narrowest that can be inferred to hold the values, without changing any option.
func (f facts) kind() Kind {
	switch families := f & (sawBool | sawNumber | sawDate); {
	case f&(sawText|sawAnyMark|sawOtherDec|sawForeign) != 0 || bits.OnesCount64(uint64(families)) > 1 || f.has(sawNanos|sawFar):
		return String
	case f&(sawReal|sawWide) != 0:
		return Float64
	case f.has(sawNanos):
		return Nanos
	case f.has(sawClock):
		return Micros
	case families == sawDate:
		return Date
	case families == sawNumber:
		return Int64
	case families == sawBool:
		return Bool
	}
	return Null
}

// leadingValues is how many of its first values say whether a column of text was meant as numbers.
const leadingValues = 100

// Place is where a value stands in a piece of a file.
type Place struct {
	Position      int64
	Piece, Length int32
}

// Evidence is all that some consecutive values of a column say about how to read it. It holds no pointers.
type Evidence struct {
	// Stray is the first value that is neither a number nor a time, if it has a Length.
	Stray       Place
	strayIsCode bool
	counted     uint8     // how many of the leading values there are
	fitting     [2]uint64 // a bit for each of them that is a number or a time
	facts       facts
}

// Then adds the evidence of the values that follow.
func (e *Evidence) Then(next *Evidence) {
	e.facts |= next.facts
	if e.Stray.Length == 0 {
		e.Stray, e.strayIsCode = next.Stray, next.strayIsCode
	}
	for i := 0; i < int(next.counted) && e.counted < leadingValues; i++ {
		e.count(1, isSet(next.fitting[:], i))
	}
}

func (e *Evidence) count(values int, fit bool) {
	for ; values > 0 && e.counted < leadingValues; values-- {
		if fit {
			set(e.fitting[:], int(e.counted))
		}
		e.counted++
	}
}

// FromOtherDec notes that the values come from a file whose own decimal mark is not the one that read them.
func (e *Evidence) FromOtherDec() {
	if e.facts&(sawReal|sawAnyMark) != 0 {
		e.facts |= sawForeign
	}
}

// Filled reports whether any field is not empty.
func (e *Evidence) Filled() bool { return e.facts.has(sawFilled) }

// NeedsAll reports whether values of a declared type were met whose meaning depends on the rest of the table.
func (e *Evidence) NeedsAll() bool {
	return e.facts&(sawAnyMark|sawOtherDec|sawOrdered) != 0 || e.facts&(sawBareNA|sawBare) == sawBareNA
}

// NAIsLevel reports whether a factor has the level NA, although its builders took that as null.
func (e *Evidence) NAIsLevel() bool { return e.facts.has(sawBareNA | sawBare) }

// Doubt is why a column is text although its author may have meant another type.
type Doubt uint8

// The doubts.
const (
	NoDoubt      Doubt = iota
	StrayValue         // its first values are mostly numbers or times
	LongIntegers       // stand among floats
	DigitGroups        // that nothing proves to be such
	OtherMark          // its numbers have the other decimal mark
	MixedMarks         // its numbers come from files that differ in their decimal mark
	MixedZones         // only some of its times have a zone
	BeyondNanos        // its times need nanoseconds, and reach beyond them
)

// Verdict is how to read a column.
type Verdict struct {
	*Rules
	Doubt Doubt
	// Mark is the one that seems to stand between DigitGroups.
	Mark string
}

// FavourOtherDec reports whether a table's values overturn an open decimal mark.
func (s *Syntax) FavourOtherDec(evidence []Evidence) (favoured bool) {
	for _, e := range evidence {
		switch e.facts & (sawText | sawBool | sawDate | sawOwnDec | sawOtherDec) {
		case sawOwnDec:
			return false
		case sawOtherDec:
			// Ids have one shape, so 1.200 beside 1.200.000 shows numbers too.
			favoured = favoured || e.facts&(sawNoID|sawReal) != 0
		}
	}
	return favoured && s.OpenDec
}

// Judge settles the rules of each column from the evidence of all rows.
func (s *Syntax) Judge(given []*Rules, evidence []Evidence) []Verdict {
	var proven facts
	for _, e := range evidence {
		if e.facts.allNumbers() && e.facts.has(sawProof) {
			proven |= e.facts & sawAnyMark &^ sawSpaceMark
		}
	}
	verdicts, shared := make([]Verdict, len(given)), map[Rules]*Rules{}
	for i := range given {
		rules, verdict := s.judge(*given[i], &evidence[i], proven)
		if shared[rules] == nil {
			shared[rules] = new(rules)
		}
		verdict.Rules = shared[rules]
		verdicts[i] = verdict
	}
	return verdicts
}

// allNumbers allows one mark between groups of digits.
func (f facts) allNumbers() bool {
	return f&(sawText|sawBool|sawDate|sawOtherDec|sawForeign) == 0 && bits.OnesCount64(uint64(f&sawAnyMark)) <= 1
}

func (s *Syntax) judge(r Rules, e *Evidence, proven facts) (_ Rules, v Verdict) {
	f := e.facts
	if mark := f & sawAnyMark; mark != 0 && f.allNumbers() {
		v.Mark = groupMarks(s.Dec)[bits.TrailingZeros64(uint64(mark/sawMark))]
		if (f.has(sawProof) || proven.has(mark) && !f.has(sawAddress)) && (r.Declared || !s.isQuotedText(f)) {
			r.Thousands, f = v.Mark, f&^mark
		}
	}
	switch f & (sawDayFirst | sawMonthFirst) {
	case sawDayFirst:
		r.Order = value.DayFirst
	case sawMonthFirst:
		r.Order = value.MonthFirst
	}
	if !r.Declared {
		if r.Type, v.Doubt = s.infer(f, e); r.Kind == String && v.Doubt == NoDoubt && v.Mark != "" && r.Thousands == "" {
			v.Doubt = DigitGroups
		}
	}
	r.Settled, r.naIsText = true, r.Kind.isText() && f.has(sawBare)
	return r, v
}

// isQuotedText reports a column that its file's quotes show to be text, and that another type would change.
func (s *Syntax) isQuotedText(f facts) bool {
	return s.QuotesMeanText && !f.has(sawBare) && f&(sawQuotedText|sawBool) != 0
}

func (s *Syntax) infer(f facts, e *Evidence) (Type, Doubt) {
	text, kind := Type{Kind: String}, f.kind()
	switch {
	case e.Stray.Length > 0 && !e.strayIsCode && 2*countBits(e.fitting[:]) > int(e.counted):
		return text, StrayValue
	case f.has(sawText),
		s.isQuotedText(f),
		kind == Null && f.has(sawSpelled),
		kind == Bool && !f.has(sawNotT|sawNotF),
		kind == Float64 && !f.has(sawReal):
		return text, NoDoubt
	case f&(sawBool|sawDate|sawOtherDec) == sawOtherDec:
		return text, OtherMark
	case f&(sawBool|sawDate|sawForeign) == sawForeign:
		return text, MixedMarks
	case f&(sawBool|sawNumber|sawNanos|sawFar) == sawNanos|sawFar:
		return text, BeyondNanos
	case kind == Float64 && f.has(sawInexact):
		return text, LongIntegers
	case kind.IsTime() && f.has(sawZoned|sawZoneless):
		return text, MixedZones
	case kind.IsTime() && f.has(sawZoned):
		return Type{Kind: kind, Zone: "UTC"}, NoDoubt
	}
	return Type{Kind: kind}, NoDoubt
}
