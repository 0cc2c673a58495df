package write

import (
	"github.com/apache/arrow/go/v15/arrow"
	"github.com/apache/arrow/go/v15/arrow/decimal128"
	"github.com/apache/arrow/go/v15/arrow/decimal256"
)

// newDecimals writes every digit of a decimal type's scale, so 1.50 keeps its zero.
func newDecimals(data arrow.ArrayData, dec byte) cells {
	const mostDigits = 77 // of 256 bits
	var unscaled func(dst []byte, row int) int
	if data.DataType().ID() == arrow.DECIMAL128 {
		values := valuesOf[decimal128.Num](data)
		unscaled = func(dst []byte, row int) int {
			if low := int64(values[row].LowBits()); values[row].HighBits() == low>>63 {
				return putSigned(dst, low)
			}
			return len(values[row].BigInt().Append(dst[:0], 10))
		}
	} else {
		values := valuesOf[decimal256.Num](data)
		unscaled = func(dst []byte, row int) int { return len(values[row].BigInt().Append(dst[:0], 10)) }
	}
	scale := int(data.DataType().(arrow.DecimalType).GetScale())
	return spelled{len("-0.") + mostDigits + max(scale, -scale), func(dst []byte, row int) int {
		used := unscaled(dst, row)
		sign := oneIf(dst[0] == '-')
		return sign + applyScale(dst[sign:], used-sign, scale, dec)
	}}
}

// applyScale divides the integer in the first count bytes by 10^scale, and returns its new length.
func applyScale(digits []byte, count, scale int, dec byte) int {
	if scale <= 0 {
		if digits[0] == '0' {
			return count
		}
		return count + fillZeros(digits[count:][:-scale])
	}
	if missing := scale + 1 - count; missing > 0 {
		copy(digits[missing:], digits[:count])
		count += fillZeros(digits[:missing])
	}
	mark := count - scale
	copy(digits[mark+1:], digits[mark:count])
	digits[mark] = dec
	return count + 1
}

func fillZeros(dst []byte) int {
	for i := range dst {
		dst[i] = '0'
	}
	return len(dst)
}
