package scan

import "bytes"

// GuessStart guesses where the first record starts in text that begins at the start of some
// physical line. That line starts a record unless it is inside quotes, so there is one candidate
// for each quote character and one for none; the one under which the text looks most like a table
// of this width wins. The caller must prove the guess against the text before.
func GuessStart(d Dialect, width int, text []byte) int {
	t := NewTokeniser(d)
	t.Keep = 0
	best, fewest := 0, -1
	for _, quote := range d.Quotes {
		if !bytes.Contains(text, []byte(quote)) {
			continue
		}
		if fewest < 0 {
			fewest = t.doubts(text, 0, width)
		}
		if fewest == 0 {
			break
		}
		if t.Read(append([]byte(quote), text...), 0, false) != Complete || t.Count > width {
			continue
		}
		start := t.Next - len(quote)
		if doubts := t.doubts(text, start, width); doubts < fewest {
			best, fewest = start, doubts
		}
	}
	return best
}

// doubts counts the signs that text[at] is not the start of a record. Stray quotes count once
// only, as a file that has one tends to have many.
func (t *Tokeniser) doubts(text []byte, at, width int) int {
	misshapen, stray := 0, 0
	for {
		switch t.Read(text, at, false) {
		case Complete:
		case NeedMore:
			return misshapen + min(stray, 1)
		default:
			return 2 * len(text)
		}
		if t.Count != width && !t.Blank {
			misshapen++
		}
		stray += t.StrayQuotes
		at = t.Next
	}
}
