package value

import (
	"encoding/binary"

	"rankwise/core/table/scan"
)

// The kernels for dates take only the centuries that nanoseconds hold whole.
const firstCentury, lastCentury = 17, 21

const dateLength, clockLength = len("YYYY-MM-DD"), len("YYYY-MM-DD HH:MM:SS")

// Dates converts YYYY-MM-DD into days since 1970.
func (k *Kernel) Dates(text []byte, spans []scan.Span, out []int32, missed []uint64) {
	convert(spans, missed, Search{}, func(whole []scan.Span) { k.dates(text, whole, out[:len(whole)], missed) })
}

// Timestamps converts YYYY-MM-DD HH:MM:SS, with perhaps a T, decimals and a zone, into units of
// 10^-digits seconds since 1970. It reports whether any that it converted has a zone, and whether any has none.
func (k *Kernel) Timestamps(text []byte, spans []scan.Span, out []int64, missed []uint64, digits int) (zoned, zoneless bool) {
	convert(spans, missed, Search{}, func(whole []scan.Span) { k.seconds(text, whole, out[:len(whole)], missed) })
	perSecond := int64(wholePowers[digits])
	for i, span := range spans {
		if missed[i/64]>>(i%64)&1 != 0 {
			continue
		}
		start, end := int(span.Start)+clockLength, int(span.End)
		if start == end {
			out[i], zoneless = out[i]*perSecond, true
			continue
		}
		seconds, ticks, bad := out[i], uint64(0), uint64(0)
		if text[end-1] == 'Z' {
			end--
		} else if sign := text[end-6]; end-6 >= start && (sign == '+' || sign == '-') {
			offset := digitsBefore(text, end, len("HH:MM")) ^ (':'^'0')<<40
			pairs := 10*offset + offset>>8
			hours, minutes := int64(pairs>>24&0xFF), int64(pairs>>48&0xFF)
			bad = notDigits(offset) | offset>>40&0xFF | bit(hours > 23 || minutes > 59)
			seconds, end = seconds+(int64(sign)-',')*60*(60*hours+minutes), end-6 // the comma lies between the signs
		}
		if places := end - start - 1; places > 0 && places <= digits && text[start] == '.' {
			n, other := digitRun(text, end, places)
			ticks, bad = n*wholePowers[digits-places], bad|other
		} else if start != end {
			bad = 1
		}
		if bad != 0 {
			out[i] = 0
			missed[i/64] |= 1 << (i % 64)
			continue
		}
		out[i] = seconds*perSecond + int64(ticks)
		zoned, zoneless = zoned || end < int(span.End), zoneless || end == int(span.End)
	}
	return zoned, zoneless
}

// Each of these is eight characters as they lie in a word.
const (
	yearAndMonth = '0'*0x00_01_01_00_01_01_01_01 | '-'*0x01_00_00_01_00_00_00_00 // YYYY-MM-
	clockPattern = '0'*0x01_01_00_01_01_00_01_01 | ':'*0x00_00_01_00_00_01_00_00 // HH:MM:SS
)

// dateAt returns the days of the date at the start of text, and nonzero if there is none.
func dateAt(text []byte) (days int64, bad uint64) {
	x := binary.LittleEndian.Uint64(text) ^ yearAndMonth
	digits := x&0xFFFFFFFF | x>>8&(0xFFFF<<32) | uint64(binary.LittleEndian.Uint16(text[8:])^0x3030)<<48
	pairs := (10*digits + digits>>8) & 0x00FF00FF00FF00FF
	century, month, day := int(pairs&0xFF), int(pairs>>32&0xFF), int(pairs>>48)
	year := 100*century + int(pairs>>16&0xFF)
	bad = notDigits(digits) | x&0xFF0000FF00000000 | bit(century < firstCentury || century > lastCentury || !isDate(year, month, day))
	return daysSince1970(year, month, day), bad
}

func datesPortable(text []byte, spans []scan.Span, out []int32, missed []uint64) {
	for i, span := range spans {
		days, bad := dateAt(text[span.Start:])
		if bad != 0 || span.Len() != dateLength {
			days = 0
			missed[i/64] |= 1 << (i % 64)
		}
		out[i] = int32(days)
	}
}

// secondsPortable converts the first clockLength bytes of each value.
func secondsPortable(text []byte, spans []scan.Span, out []int64, missed []uint64) {
	for i, span := range spans {
		value := text[span.Start:][:clockLength]
		days, bad := dateAt(value)
		x := binary.LittleEndian.Uint64(value[dateLength+1:]) ^ clockPattern
		pairs := 10*x + x>>8
		hours, minutes, seconds := int64(pairs&0xFF), int64(pairs>>24&0xFF), int64(pairs>>48&0xFF)
		out[i] = secondsPerDay*days + 3600*hours + 60*minutes + seconds
		if bad|notDigits(x)|x&0x0000FF0000FF0000 != 0 || hours > 23 || minutes > 59 || seconds > 59 ||
			span.Len() < clockLength || value[dateLength] != ' ' && value[dateLength] != 'T' {
			out[i] = 0
			missed[i/64] |= 1 << (i % 64)
		}
	}
}
