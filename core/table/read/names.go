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

func numberedName(index int) string { return "V" + strconv.Itoa(index+1) }

func numberedNames(count int) []string {
	names := make([]string, count)
	for i := range names {
		names[i] = numberedName(i)
	}
	return names
}

// finalNames applies check_names. Left out, it changes only the names that could not tell a column apart.
func (o *Options) finalNames(given []string) []string {
	switch {
	case o.CheckNames == nil:
		return uniqueNames(given, func(i int) string {
			if given[i] == "" {
				return numberedName(i)
			}
			return given[i]
		})
	case *o.CheckNames:
		return uniqueNames(given, func(i int) string { return validName(given[i]) })
	}
	return given
}

// uniqueNames mends each name and numbers the repeats, as R's make.names does.
func uniqueNames(given []string, mended func(i int) string) []string {
	names := make([]string, len(given))
	used := make(map[string]bool, len(given))
	for i := range given {
		names[i] = mended(i)
		used[names[i]] = true
	}
	if len(used) == len(names) {
		return names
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
