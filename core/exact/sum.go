// Package exact adds float64 values without rounding.
//
// Every finite float64 is a whole multiple of 2^-1074, so the sum is kept as that integer. Many
// values first meet in 64-bit bins, one for each sign and exponent, and a bin spills into the integer
// only when it is about to overflow. These are Radford Neal's small and large "superaccumulators".
package exact

import (
	"encoding/binary"
	"math"
	"math/bits"

	"rankwise/core/fault"
)

const (
	fractionBits = 52
	exponentMask = 0x7ff
	binCount     = 1 << 12 // a sign and an exponent
	fullBin      = 1 << 63

	// Neighbours often share an exponent; in separate banks they do not wait for each other's store.
	banks = 4
	// Fewer values than this are not worth clearing and scanning the bins for.
	fewValues = 4096

	// The integer has digits of 32 bits in words of 64, so that carries can wait.
	digitBits  = 32
	digitMask  = 1<<digitBits - 1
	digitCount = 72
	carryEvery = 1 << 30
)

// The values that have no place in the integer, as bits of Sum.specials.
const (
	sawNaN = 1 << iota
	sawPlusInfinity
	sawMinusInfinity
	isNegative // in the encoding only
)

// surplus[bin] is what to subtract from a value's bits to leave its significand. For infinities
// and NaN it leaves a full bin instead, which sends them down the spill path without a branch.
var surplus = func() (table [binCount]uint64) {
	for bin := range table {
		table[bin] = uint64(bin) << fractionBits
		switch bin & exponentMask {
		case 0: // subnormal: no leading one
		case exponentMask:
			table[bin] -= fullBin
		default:
			table[bin] -= 1 << fractionBits
		}
	}
	return table
}()

// A Sum is an exact running total. The zero value is zero.
type Sum struct {
	digits    [digitCount]int64
	low, high int // the digits outside this range are zero
	spills    int
	specials  byte
	bins      *[binCount][banks]uint64
	binsInUse bool
}

// Reset makes the sum zero again, and keeps its memory.
func (s *Sum) Reset() {
	s.drainBins()
	clear(s.digits[s.low:s.high])
	s.low, s.high, s.spills, s.specials = 0, 0, 0, 0
}

// cover widens the range of digits in use.
func (s *Sum) cover(low, high int) {
	if s.high == 0 {
		s.low = low
	}
	s.low, s.high = min(s.low, low), max(s.high, high)
}

// Add adds the values.
func (s *Sum) Add(values []float64) {
	if len(values) >= fewValues {
		values = s.addToBins(values)
	}
	for _, value := range values {
		if word := math.Float64bits(value); word != 0 {
			s.spill(word>>fractionBits, word-surplus[word>>fractionBits])
		}
	}
}

// addToBins returns the last few values, which do not fill every bank.
func (s *Sum) addToBins(values []float64) []float64 {
	if s.bins == nil {
		s.bins = new([binCount][banks]uint64)
	}
	s.binsInUse = true
	for len(values) >= banks {
		values = values[fillBins(s.bins, values):]
		if len(values) >= banks { // stopped at a group that filled a bin
			for bank, value := range values[:banks] {
				bin := math.Float64bits(value) >> fractionBits
				if s.bins[bin][bank] >= fullBin {
					s.spill(bin, s.bins[bin][bank])
					s.bins[bin][bank] = 0
				}
			}
			values = values[banks:]
		}
	}
	return values
}

// fillBins adds groups of one value for each bank. It returns the index of the first group that
// filled a bin, having added it, or else the index after the last whole group. It makes no calls,
// so that everything stays in registers.
func fillBins(bins *[binCount][banks]uint64, values []float64) int {
	i := 0
	for ; i < len(values)-(banks-1); i += banks {
		group := (*[banks]float64)(values[i : i+banks])
		totals := deposit(bins, 0, group[0]) | deposit(bins, 1, group[1]) |
			deposit(bins, 2, group[2]) | deposit(bins, 3, group[3])
		if totals >= fullBin {
			break
		}
	}
	return i
}

func deposit(bins *[binCount][banks]uint64, bank int, value float64) uint64 {
	word := math.Float64bits(value)
	bin := word >> fractionBits
	total := bins[bin][bank] + (word - surplus[bin])
	bins[bin][bank] = total
	return total
}

// spill adds a bin's total of significands to the integer.
func (s *Sum) spill(bin, total uint64) {
	exponent, negative := bin&exponentMask, bin > exponentMask
	switch {
	case exponent != exponentMask:
		place := int(max(exponent, 1) - 1)
		first, shift, sign := place/digitBits, place%digitBits, 1-2*int64(bin/(exponentMask+1))
		upper := total >> (digitBits - shift)
		digits := s.digits[first:][:3]
		digits[0] += sign * int64(total<<shift&digitMask)
		digits[1] += sign * int64(upper&digitMask)
		digits[2] += sign * int64(upper>>digitBits)
		s.cover(first, first+3)
		if s.spills++; s.spills == carryEvery {
			s.carry()
		}
	case total != fullBin:
		s.specials |= sawNaN
	case negative:
		s.specials |= sawMinusInfinity
	default:
		s.specials |= sawPlusInfinity
	}
}

func (s *Sum) drainBins() {
	if !s.binsInUse {
		return
	}
	for bin := range s.bins {
		for bank, total := range &s.bins[bin] {
			if total != 0 {
				s.spill(uint64(bin), total)
				s.bins[bin][bank] = 0
			}
		}
	}
	s.binsInUse = false
}

// carry brings every digit into its range. The highest keeps the sign.
func (s *Sum) carry() {
	s.spills = 0
	for i := s.low; i < s.high-1 || i == s.high-1 && max(s.digits[i], -s.digits[i]) > digitMask; i++ {
		s.digits[i+1] += s.digits[i] >> digitBits
		s.digits[i] &= digitMask
		s.high = max(s.high, i+2)
	}
}

// withMagnitude gives use the digits of the integer's absolute value, from digit low on, without
// zeros at either end.
func (s *Sum) withMagnitude(use func(negative bool, low int, digits []int64)) {
	s.drainBins()
	s.carry()
	negate := func() {
		for i := s.low; i < s.high; i++ {
			s.digits[i] = -s.digits[i]
		}
	}
	negative := s.high > 0 && s.digits[s.high-1] < 0
	if negative {
		negate()
		s.carry()
		defer negate()
	}
	low, high := s.low, s.high
	for high > low && s.digits[high-1] == 0 {
		high--
	}
	for low < high && s.digits[low] == 0 {
		low++
	}
	use(negative, low, s.digits[low:high])
}

// AppendEncoded appends the total in a few bytes, for AddEncoded on another rank.
func (s *Sum) AppendEncoded(to []byte) []byte {
	s.withMagnitude(func(negative bool, low int, digits []int64) {
		head := s.specials
		if negative {
			head |= isNegative
		}
		to = append(to, head, byte(low), byte(len(digits)))
		for _, digit := range digits {
			to = binary.LittleEndian.AppendUint32(to, uint32(digit))
		}
	})
	return to
}

// AddEncoded adds another Sum's total, and returns what follows it.
func (s *Sum) AddEncoded(encoded []byte) []byte {
	head, low, count := encoded[0], int(encoded[1]), int(encoded[2])
	s.specials |= head &^ isNegative
	sign := 1 - 2*int64(head/isNegative)
	for i := range count {
		s.digits[low+i] += sign * int64(binary.LittleEndian.Uint32(encoded[3+4*i:]))
	}
	if count > 0 {
		s.cover(low, low+count)
	}
	return encoded[3+4*count:]
}

// Round returns the float64 nearest to the total. It fails where Python's math.fsum does, except
// that no partial sum can overflow.
func (s *Sum) Round() (float64, error) {
	s.drainBins()
	switch {
	case s.specials&sawPlusInfinity != 0 && s.specials&sawMinusInfinity != 0:
		return 0, fault.New(fault.Value, "-inf + inf in fsum")
	case s.specials&sawNaN != 0:
		return math.NaN(), nil
	case s.specials == sawPlusInfinity:
		return math.Inf(1), nil
	case s.specials == sawMinusInfinity:
		return math.Inf(-1), nil
	}
	var nearest uint64
	var sign float64
	s.withMagnitude(func(negative bool, low int, digits []int64) {
		if nearest, sign = nearestFloat(low, digits), 1; negative {
			sign = -1
		}
	})
	if nearest >= exponentMask<<fractionBits {
		return 0, fault.New(fault.Overflow, "the result of fsum is too large for a float; scale the values down")
	}
	return math.Copysign(math.Float64frombits(nearest), sign), nil
}

// nearestFloat rounds a magnitude to the bits of a float64, a tie to the even one.
func nearestFloat(low int, digits []int64) uint64 {
	if len(digits) == 0 {
		return 0
	}
	var top [3]uint64 // the highest digits, first the highest
	for i := range min(len(top), len(digits)) {
		top[i] = uint64(digits[len(digits)-1-i])
	}
	lead := bits.Len64(top[0])
	length := (low+len(digits)-1)*digitBits + lead
	window := top[0]<<(64-lead) | top[1]<<(digitBits-lead) | top[2]>>lead // the leading 64 bits
	if length <= fractionBits+1 {
		return window >> (64 - length)
	}
	const dropped = 63 - fractionBits
	significand, rest := window>>dropped, window<<(64-dropped)
	if len(digits) > len(top) || top[2]<<(64-lead) != 0 {
		rest |= 1
	}
	if rest > 1<<63 || rest == 1<<63 && significand&1 == 1 {
		significand++
	}
	return uint64(length-fractionBits-1)<<fractionBits + significand // the leading one adds to the exponent
}
