package write

import (
	"slices"
	"strings"
	"unicode"

	"github.com/apache/arrow/go/v15/arrow"

	"rankwise/core/exchange"
	"rankwise/core/group"
	numbers "rankwise/core/table/column"
)

// The readers take "1.10" for text where a file's unquoted numbers show that its quotes mean
// something. A table of only text would look like the export of a program that quotes every field,
// whose numbers are numbers. So where that would change a value, one name is left without quotes.

// leadingRows is fewer than the readers look through for an unquoted value.
const leadingRows = 16

// noName stands for the index of a name where there is none.
const noName = -1

// bareName gives the index of the name to leave without quotes, or noName. Collective.
func (t *text) bareName(g *group.Group, batches []arrow.Record) (int, error) {
	name := slices.IndexFunc(t.header(t.schema), t.needsNoQuotes)
	fields := t.schema.Fields()
	if !t.Header || !t.Quote || name < 0 || !slices.ContainsFunc(fields, isText) {
		return noName, nil
	}

	counts := make([]int, len(fields)+1) // each column's nulls, and then the rows
	for _, batch := range batches {
		for i, values := range batch.Columns() {
			counts[i] += values.NullN()
		}
		counts[len(fields)] += int(batch.NumRows())
	}
	counts, err := exchange.ReduceInts(g, t.step("nulls"), nil, counts, exchange.Sum)
	if err != nil {
		return noName, err
	}
	for i, field := range fields {
		if (!isText(field) || !t.quoted[i]) && counts[i] < min(counts[len(fields)], leadingRows) {
			return noName, nil
		}
	}

	spellings := make([]int, len(fields))
	err = g.Parallel(max(t.Threads, 1), len(fields), func(worker, i int) (err error) {
		if isText(fields[i]) && t.quoted[i] {
			spellings[i], err = t.spellingsOf(batches, i, func() error { return g.Poll(worker) })
		}
		return err
	})
	spellings, err = exchange.ReduceInts(g, t.step("quotes"), err, spellings, func(a, b int) int { return a | b })
	if !slices.ContainsFunc(spellings, func(s int) bool { return numbers.Spellings(s).NeedQuotes() }) {
		name = noName
	}
	return name, err
}

// spellingsOf gives the Spellings of a column on this rank. Most columns show by their first string that they stay text.
func (t *text) spellingsOf(batches []arrow.Record, i int, poll func() error) (int, error) {
	var found numbers.Spellings
	values := make([][]byte, tileRows)
	for _, batch := range batches {
		data := batch.Column(i).Data()
		cells, hasStrings := newCells(data, t.style(true)).(textual)
		missing := nullsOf(data)
		for from := 0; hasStrings && from < data.Len() && !found.StayText(); from += tileRows {
			if from%(tileRows<<10) == 0 {
				if err := poll(); err != nil {
					return 0, err
				}
			}
			some := values[:min(tileRows, data.Len()-from)]
			cells.strings().gather(some, from)
			for row, value := range some {
				if !missing.isNull(from + row) {
					found |= numbers.SpellingOf(value, t.Dec[0])
				}
			}
		}
	}
	return int(found), nil
}

// needsNoQuotes reports a name that any reader takes as it stands.
func (t *text) needsNoQuotes(name string) bool {
	isSpecial := func(r rune) bool {
		return !unicode.IsPrint(r) || strings.ContainsRune(`"'#,;|\=`, r) || strings.ContainsRune(t.Sep+t.EOL, r)
	}
	return name != "" && name == strings.TrimSpace(name) && !isFormula([]byte(name)) && !strings.ContainsFunc(name, isSpecial)
}
