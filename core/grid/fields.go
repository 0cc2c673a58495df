package grid

import (
	"fmt"
	"slices"
	"strconv"

	"rankwise/core/fault"
	"rankwise/core/ndarray"
)

// Fields are the arrays of one call.
type Fields struct {
	Arrays []ndarray.View
	Label  string // what else must be alike on all ranks, such as the names of opaque types
}

// check makes sure that every array ends in the axes of shape, which wanted names.
func (f Fields) check(shape []int, wanted string) error {
	for i, field := range f.Arrays {
		if own := len(field.Shape) - len(shape); own < 0 || !slices.Equal(field.Shape[own:], shape) {
			name := "the array"
			if len(f.Arrays) > 1 {
				name = fmt.Sprintf("array %d", i)
			}
			return fault.New(fault.Value, "%s has shape %s, but must end in %s, %s", name, tuple(field.Shape), tuple(shape), wanted)
		}
	}
	return nil
}

// describe appends what all ranks must share: each field's type and own axes, as in "float64[3], int8".
func (f Fields) describe(text []byte, axes int) []byte {
	for i, field := range f.Arrays {
		if i > 0 {
			text = append(text, ", "...)
		}
		if text = append(text, field.Type.String()...); field.Type == ndarray.Opaque {
			text = strconv.AppendInt(text, int64(8*field.ItemSize), 10)
		}
		for _, size := range field.Shape[:len(field.Shape)-axes] {
			text = append(strconv.AppendInt(append(text, '['), int64(size), 10), ']')
		}
	}
	if f.Label != "" {
		text = append(append(append(text, " ("...), f.Label...), ')')
	}
	return text
}

// width is the bytes that the fields have for each cell.
func (f Fields) width(axes int) (bytes int) {
	for _, field := range f.Arrays {
		bytes += field.ItemSize * ndarray.Size(field.Shape[:len(field.Shape)-axes])
	}
	return bytes
}

// tuple writes values as Python would.
func tuple[T any](values []T) string {
	text := "("
	for i, value := range values {
		if i > 0 {
			text += ", "
		}
		text += fmt.Sprint(value)
	}
	if len(values) == 1 {
		text += ","
	}
	return text + ")"
}
