// Package exact adds float64 values without rounding.
//
// Every finite float64 is a whole multiple of 2^-1074, so the sum is kept as that integer. Values
// first meet in 64-bit bins, one for each sign and exponent, and a bin spills into the big integer
// only when it is about to overflow. The idea is Radford Neal's "large superaccumulator".
package exact

import (
	"math"
	"math/big"

	"rankwise/core/fault"
)

const (
	fractionBits = 52
	exponentMask = 0x7ff
	binCount     = 1 << 12 // a sign and an exponent
	unitExponent = -1074
	fullBin      = 1 << 63

	// Neighbours often share an exponent; in separate banks they do not wait for each other's store.
	banks = 4
	// Fewer values than this are not worth clearing and scanning the bins for.
	fewValues = 128
)

// The values that have no place in the integer, as bits of Sum.specials.
const (
	sawNaN = 1 << iota
	sawPlusInfinity
	sawMinusInfinity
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
	units    big.Int
	specials byte
	bins     *[binCount][banks]uint64
	term     big.Int // scratch of spill
}

// Add adds the values.
func (s *Sum) Add(values []float64) {
	if len(values) >= fewValues {
		values = s.addToBins(values)
	}
	for _, value := range values {
		bits := math.Float64bits(value)
		s.spill(bits>>fractionBits, bits-surplus[bits>>fractionBits])
	}
}

// addToBins returns the last few values, which do not fill every bank.
func (s *Sum) addToBins(values []float64) []float64 {
	if s.bins == nil {
		s.bins = new([binCount][banks]uint64)
	}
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
	bits := math.Float64bits(value)
	bin := bits >> fractionBits
	total := bins[bin][bank] + (bits - surplus[bin])
	bins[bin][bank] = total
	return total
}

// spill adds a bin's total of significands to the big integer.
func (s *Sum) spill(bin, total uint64) {
	exponent, negative := bin&exponentMask, bin > exponentMask
	switch {
	case exponent != exponentMask:
		s.term.Lsh(s.term.SetUint64(total), uint(max(exponent, 1)-1))
		if negative {
			s.term.Neg(&s.term)
		}
		s.units.Add(&s.units, &s.term)
	case total != fullBin:
		s.specials |= sawNaN
	case negative:
		s.specials |= sawMinusInfinity
	default:
		s.specials |= sawPlusInfinity
	}
}

func (s *Sum) drainBins() {
	if s.bins == nil {
		return
	}
	for bin := range s.bins {
		for _, total := range &s.bins[bin] {
			if total != 0 {
				s.spill(uint64(bin), total)
			}
		}
	}
	s.bins = nil
}

// Encode returns the total in a few bytes, for AddEncoded on another rank.
func (s *Sum) Encode() []byte {
	s.drainBins()
	zeroBytes := s.units.TrailingZeroBits() / 8 // the low 130 bytes or so, for everyday values
	head := []byte{s.specials, byte(s.units.Sign()), byte(zeroBytes), byte(zeroBytes >> 8)}
	return append(head, s.term.Rsh(&s.units, 8*zeroBytes).Bytes()...)
}

// AddEncoded adds another Sum's total.
func (s *Sum) AddEncoded(encoded []byte) {
	s.specials |= encoded[0]
	zeroBytes := uint(encoded[2]) | uint(encoded[3])<<8
	s.term.Lsh(s.term.SetBytes(encoded[4:]), 8*zeroBytes)
	if int8(encoded[1]) < 0 {
		s.term.Neg(&s.term)
	}
	s.units.Add(&s.units, &s.term)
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
	total := new(big.Float).SetInt(&s.units)
	nearest, _ := total.SetMantExp(total, unitExponent).Float64()
	if math.IsInf(nearest, 0) {
		return 0, fault.New(fault.Overflow, "the result of fsum is too large for a float; scale the values down")
	}
	return nearest, nil
}
