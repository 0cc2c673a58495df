package catalog

import (
	"bytes"
	"math"
	"slices"

	"rankwise/core/mem"
	"rankwise/core/ncfile/cast"
	"rankwise/core/ncfile/libnc"
	"rankwise/core/ndarray"
)

// Rounding spares only the fill value, and libnetcdf does some of it. So what would
// turn a missing value into data, or the reverse, is refused.

// The attributes of a variable that is rounded to so many decimal digits or bits.
const (
	DigitsName = "_QuantizeGranularBitRoundNumberOfSignificantDigits"
	BitsName   = "_QuantizeBitRoundNumberOfSignificantBits"
	groomName  = "_QuantizeBitGroomNumberOfSignificantDigits"
)

// A rounding is how a variable's values change as they are stored.
type rounding struct {
	name      string // of its attribute
	precision int
	fill      []byte
	// one is a value of the variable's type, and wide the same as a float64, in number.
	one, wide ndarray.View
	number    []float64
}

func (v *Variable) rounding() (r rounding, rounds bool) {
	if v == nil || !v.Element.ID.IsFloat() {
		return r, false
	}
	for _, name := range []string{DigitsName, BitsName, groomName} {
		if precision := v.numbersOf(name); len(precision) == 1 {
			one, number := v.Element.Over(make([]byte, v.Element.Size()), nil), make([]float64, 1)
			return rounding{name, int(precision[0]), v.Fill(), one, ndarray.Over(mem.BytesOf(number), ndarray.Float64, nil), number}, true
		}
	}
	return r, false
}

// numbers gives an attribute's values, at the precision of a variable of floats.
func (v *Variable) numbers(att libnc.Att) (numbers []float64) {
	if att.Type.IsNumber() {
		cast.InPieces(AtomicElement(att.Type).Over(att.Data, []int{att.Len}), v.Element.Memory(), func(piece []float64) bool {
			numbers = append(numbers, piece...)
			return true
		})
	}
	return numbers
}

func (v *Variable) numbersOf(name string) []float64 {
	att, _ := v.Atts.Get(name)
	return v.numbers(att)
}

// outcomes gives the two values that x may be stored as. Only grooming makes them differ.
func (r rounding) outcomes(x float64) [2]float64 {
	r.number[0] = x
	cast.Copy(r.one, r.wide)
	switch stored, _ := r.one.Bytes(); {
	case bytes.Equal(stored, r.fill) || x-x != 0:
	case r.name == groomName:
		return [2]float64{cast.Groom(x, r.one.Type, r.precision, false), cast.Groom(x, r.one.Type, r.precision, true)}
	case r.name == DigitsName:
		cast.RoundToDigits(r.one, r.precision, r.fill)
	default:
		cast.RoundToBits(r.one, r.precision, r.fill)
	}
	cast.Copy(r.wide, r.one)
	return [2]float64{r.number[0], r.number[0]}
}

// reach bounds how far a value lies from another that it may be rounded onto or across.
func (r rounding) reach(edge float64) float64 {
	if r.name == BitsName {
		return math.Abs(edge) * math.Ldexp(1, -r.precision)
	}
	return math.Abs(edge) * 2 * math.Pow(10, float64(1-r.precision))
}

// validity is what a variable's attributes say of which values are missing.
type validity struct {
	marks     []float64
	low, high float64
}

func (v *Variable) validity() validity {
	is := validity{append(v.numbersOf(MissingName), v.numbersOf(FillName)...), math.Inf(-1), math.Inf(1)}
	if limits := v.numbersOf("valid_range"); len(limits) == 2 {
		is.low, is.high = limits[0], limits[1]
		return is
	}
	is.low, is.high = append(v.numbersOf("valid_min"), is.low)[0], append(v.numbersOf("valid_max"), is.high)[0]
	return is
}

func (is validity) missing(x float64) bool {
	return x < is.low || x > is.high || slices.Contains(is.marks, x)
}

// survives reports whether x means the same when it is rounded. A mark must stay
// one even outside the limits, since some readers know only the marks.
func (r rounding) survives(x float64, is validity) bool {
	for _, y := range r.outcomes(x) {
		if is.missing(x) != is.missing(y) || slices.Contains(is.marks, x) && !slices.Contains(is.marks, y) {
			return false
		}
	}
	return true
}

// CheckRoundedValues refuses a value that rounding would make missing, or no longer missing.
func (v *Variable) CheckRoundedValues(values ndarray.View) (err error) {
	r, rounds := v.rounding()
	if !rounds {
		return nil
	}
	is := v.validity()
	// No value is rounded onto or across zero, an infinity or NaN.
	edges := slices.DeleteFunc(append(slices.Clone(is.marks), is.low, is.high), func(x float64) bool { return x == 0 || x-x != 0 })
	if slices.Sort(edges); len(edges) == 0 {
		return nil
	}
	edges = slices.Compact(edges)
	reaches, safe := make([]float64, len(edges)), math.NaN() // marks come in runs
	for i, edge := range edges {
		reaches[i] = r.reach(edge)
	}
	cast.InPieces(values, r.one.Type, func(piece []float64) bool {
		for i, edge := range edges {
			for _, x := range piece {
				if !(math.Abs(x-edge) <= reaches[i]) || x == safe {
					continue
				}
				if safe = x; !r.survives(x, is) {
					err = libnc.Refusal(libnc.ERange, "rounding the value %v of %s would change whether it reads as missing; keep "+
						"more digits or bits, write missing values as the fill value, or widen the valid range", x, v)
					return false
				}
			}
		}
		return true
	})
	return err
}

// WithExactMark makes a missing_value the fill value too, if there is none.
func (v *Variable) WithExactMark(atts []libnc.Att) []libnc.Att {
	i := slices.IndexFunc(atts, func(att libnc.Att) bool {
		return att.Name == MissingName && att.Type == v.Element.ID && att.Len > 0
	})
	if i < 0 || v.Atts.Has(FillName) || slices.ContainsFunc(atts, func(att libnc.Att) bool { return att.Name == FillName }) {
		return atts
	}
	return append(atts, libnc.Att{Name: FillName, Type: v.Element.ID, Len: 1, Data: atts[i].Data[:v.Element.Size()]})
}

// SuitRounding gives the attributes to store for those that an existing owner is given.
func (c *Catalog) SuitRounding(o Owner, atts []libnc.Att) ([]libnc.Att, error) {
	if _, rounds := o.variable.rounding(); rounds && !o.variable.Unfilled && c.CheckFillIsOpen(o, FillName) == nil {
		return o.variable.WithExactMark(atts), nil
	}
	for _, att := range atts {
		if err := o.CheckRoundedAtt(att); err != nil {
			return nil, err
		}
	}
	return atts, nil
}

// CheckRoundedAtt refuses a mark or a limit that comes too late for values that may have been rounded past it.
func (o Owner) CheckRoundedAtt(att libnc.Att) error {
	v := o.variable
	r, rounds := v.rounding()
	if !rounds || !v.Written || att.Name != MissingName && !slices.Contains(limitNames, att.Name) {
		return nil
	}
	had := v.numbersOf(att.Name)
	for i, x := range v.numbers(att) {
		isLow := att.Name == "valid_min" || att.Name == "valid_range" && i == 0
		for _, y := range r.outcomes(x) {
			if (y < x && (isLow || att.Name == MissingName) || y > x && !isLow) && !slices.Contains(had, x) {
				return libnc.Refusal(libnc.ERange, "the %s is %v, but the values written have been rounded, and that one to %v; "+
					"give the attribute to def_var, or use the rounded value", o.Describe(att.Name), x, y)
			}
		}
	}
	return nil
}
