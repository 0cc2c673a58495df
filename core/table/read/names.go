package read

import (
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"
)

var reservedWords = func() map[string]bool {
	words := map[string]bool{}
	for word := range strings.FieldsSeq(`if else repeat while function for next break in TRUE FALSE NULL Inf NaN
		NA NA_integer_ NA_real_ NA_character_ NA_complex_`) {
		words[word] = true
	}
	return words
}()

// checkedNames makes names valid and unique, as R's make.names does.
func checkedNames(given []string) []string {
	names := make([]string, len(given))
	used := make(map[string]bool, len(given))
	for i, name := range given {
		names[i] = validName(name)
		used[names[i]] = true
	}
	lastSuffix := make(map[string]int, len(given))
	// A name that was valid has first claim to itself.
	valid := append([]string(nil), names...)
	for _, unchanged := range []bool{true, false} {
		for i, name := range valid {
			if (name == given[i]) != unchanged {
				continue
			}
			suffix, repeated := lastSuffix[name]
			for repeated && used[names[i]] {
				suffix++
				names[i] = name + "." + strconv.Itoa(suffix)
			}
			lastSuffix[name], used[names[i]] = suffix, true
		}
	}
	return names
}

func validName(name string) string {
	first, size := utf8.DecodeRuneInString(name)
	dotted := first == '.' && (size == len(name) || !isASCIIDigit(rune(name[size])))
	if !dotted && !isLetter(first) {
		name = "X" + name
	}
	name = strings.Map(func(r rune) rune {
		if isLetter(r) || isASCIIDigit(r) || r == '_' {
			return r
		}
		return '.'
	}, name)
	if reservedWords[name] {
		name += "."
	}
	return name
}

func isASCIIDigit(r rune) bool { return '0' <= r && r <= '9' }

func isLetter(r rune) bool {
	return unicode.IsLetter(r) || r >= utf8.RuneSelf && unicode.In(r, unicode.Nl, unicode.Mc, unicode.Nd)
}
