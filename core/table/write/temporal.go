package write

import (
	"time"

	"github.com/apache/arrow/go/v15/arrow"
)

const (
	secondsInDay  = 24 * 60 * 60
	temporalBound = len("-292277026596-12-31T23:59:59.123456789Z")
)

// newTemporal writes dates and times as in ISO 8601, and durations as a number of seconds.
// A timestamp with a zone is written in UTC, with Z. No value holds a space, so none needs quotes.
func newTemporal(data arrow.ArrayData, dec byte) cells {
	var count func(row int) int
	if data.DataType().(arrow.FixedWidthDataType).BitWidth() == 32 {
		count = indexer(valuesOf[int32](data))
	} else {
		count = indexer(valuesOf[int64](data))
	}
	tick := 1 // in nanoseconds
	if withUnit, ok := data.DataType().(arrow.TemporalWithUnit); ok {
		tick = int(withUnit.TimeUnit().Multiplier())
	}
	ticksInSecond := int(time.Second) / tick

	var spell func(dst []byte, row int) int
	switch dataType := data.DataType().(type) {
	case *arrow.Date32Type:
		spell = func(dst []byte, row int) int { return putDate(dst, count(row)) }
	case *arrow.Date64Type:
		spell = func(dst []byte, row int) int {
			day, _ := floorDivide(count(row), 1000*secondsInDay)
			return putDate(dst, day)
		}
	case *arrow.TimestampType:
		spell = func(dst []byte, row int) int {
			seconds, ticks := floorDivide(count(row), ticksInSecond)
			day, second := floorDivide(seconds, secondsInDay)
			used := putDate(dst, day)
			dst[used] = 'T'
			used += 1 + putClock(dst[used+1:], second, ticks*tick)
			dst[used] = 'Z'
			return used + oneIf(dataType.TimeZone != "")
		}
	case *arrow.DurationType:
		spell = func(dst []byte, row int) int {
			sign, ticks := splitSign(int64(count(row)))
			dst[0] = '-'
			used := sign + putUnsigned(dst[sign:], ticks/uint64(ticksInSecond))
			return used + putFraction(dst[used:], dec, int(ticks%uint64(ticksInSecond))*tick)
		}
	default:
		spell = func(dst []byte, row int) int {
			second, ticks := floorDivide(count(row), ticksInSecond)
			return putClock(dst, second, ticks*tick)
		}
	}
	return spelled{temporalBound, spell}
}

func floorDivide(n, unit int) (quotient, remainder int) {
	quotient, remainder = n/unit, n%unit
	if remainder < 0 {
		return quotient - 1, remainder + unit
	}
	return quotient, remainder
}

// putDate writes a day counted from 1970.
func putDate(dst []byte, day int) int {
	// The calendar repeats every 400 years, which keeps any day within what package time covers.
	const daysInEra = 146097
	era, day := floorDivide(day, daysInEra)
	year, month, dayOfMonth := time.Unix(int64(day)*secondsInDay, 0).UTC().Date()
	used, years := splitSign(int64(year + 400*era))
	dst[0] = '-'
	if years < 10000 {
		used += putPadded(dst[used:], uint32(years), 4)
	} else {
		used += putUnsigned(dst[used:], years)
	}
	// The zeros in third place leave space for the dashes, as they do for the colons of a clock.
	putPadded(dst[used:], uint32(int(month)*1000+dayOfMonth), 6)
	dst[used], dst[used+3] = '-', '-'
	return used + 6
}

func putClock(dst []byte, second, nanoseconds int) int {
	putPadded(dst, uint32(second/3600*1000000+second/60%60*1000+second%60), 8)
	dst[2], dst[5] = ':', ':'
	return 8 + putFraction(dst[8:], '.', nanoseconds)
}

// putFraction writes the part of a second, if any, without its trailing zeros.
func putFraction(dst []byte, mark byte, nanoseconds int) int {
	if nanoseconds == 0 {
		return 0
	}
	dst[0], dst[1] = mark, byte('0'+nanoseconds/1e8)
	used := 2 + putPadded(dst[2:], uint32(nanoseconds%1e8), 8)
	for dst[used-1] == '0' {
		used--
	}
	return used
}
