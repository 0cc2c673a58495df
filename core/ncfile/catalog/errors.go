package catalog

import (
	"fmt"
	"strings"

	"rankwise/core/ncfile/libnc"
)

// missing says that there is no such name, and lists those that there are.
func missing(code int, kind, name, where string, present []string) error {
	const most = 12
	has := "none"
	if len(present) > 0 {
		has = strings.Join(present[:min(most, len(present))], ", ")
	}
	if len(present) > most {
		has += fmt.Sprintf(" and %d more", len(present)-most)
	}
	return libnc.Refusal(code, "no %s %q in %s, which has %s", kind, name, where, has)
}

// Tuple spells a shape as Python does.
func Tuple(values []int) string {
	text := strings.ReplaceAll(strings.Trim(fmt.Sprint(values), "[]"), " ", ", ")
	if len(values) == 1 {
		text += ","
	}
	return "(" + text + ")"
}
