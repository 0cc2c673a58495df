package write

import (
	"strings"

	"github.com/apache/arrow/go/v15/arrow"
	"github.com/apache/arrow/go/v15/arrow/decimal128"
	"github.com/apache/arrow/go/v15/arrow/decimal256"
)

// newDecimals writes every digit of a decimal type's scale, so 1.50 keeps its zero.
func newDecimals(data arrow.ArrayData, dec byte) cells {
	const mostDigits = 77 // of 256 bits
	var unscaled func(row int) string
	if data.DataType().ID() == arrow.DECIMAL128 {
		values := valuesOf[decimal128.Num](data)
		unscaled = func(row int) string { return values[row].BigInt().String() }
	} else {
		values := valuesOf[decimal256.Num](data)
		unscaled = func(row int) string { return values[row].BigInt().String() }
	}
	scale := int(data.DataType().(arrow.DecimalType).GetScale())
	return spelled{len("-0.") + mostDigits + max(scale, -scale), func(dst []byte, row int) int {
		digits, negative := strings.CutPrefix(unscaled(row), "-")
		used := copy(dst, "-"[:oneIf(negative)])
		if scale <= 0 {
			return used + copy(dst[used:], digits+strings.Repeat("0", -scale*oneIf(digits != "0")))
		}
		digits = strings.Repeat("0", max(0, scale+1-len(digits))) + digits
		used += copy(dst[used:], digits[:len(digits)-scale])
		dst[used] = dec
		return used + 1 + copy(dst[used+1:], digits[len(digits)-scale:])
	}}
}
