package scan

import "slices"

// The functions here group a block's bounds into rows. A record that does not have exactly the
// table's width goes to the tokeniser. They report false if the tokeniser ended such a record
// elsewhere than the masks did (flush can discard a quote), which voids the rest of the masks.

func (s *Scanner) rowsBetweenSeparators() (inStep bool, fault *Fault) {
	bounds, ends := s.bounds, s.ends
	first := 0 // the bound before the record
	for len(ends) > 0 && !s.full() {
		var taken int
		taken, first = s.takeSeparated(ends[:min(len(ends), s.in.MaxRows-s.Rows())], first)
		ends, s.next = ends[taken:], int(bounds[first])+1
		if len(ends) == 0 || s.full() {
			break
		}
		if inStep, fault = s.tokeniseTo(ends[0]); !inStep {
			return false, fault
		}
		for int(bounds[first])+1 < s.next {
			first++
		}
		ends = ends[1:]
	}
	return true, nil
}

// takeSeparated takes records for as long as they are regular. It returns how many it took, and
// the index of the bound before the next.
func (s *Scanner) takeSeparated(ends []uint32, first int) (taken, next int) {
	trailing := s.tokeniser.dialect.TrailingSeparators
	text, bounds, width, classes := s.in.Buffer, s.bounds, s.width+trailing, &s.tokeniser.classes
	had := len(s.regular)
	s.regular = slices.Grow(s.regular, len(ends))
	rows := s.regular[had : had+len(ends)]
	for taken < len(ends) {
		end := ends[taken]
		if first+width >= len(bounds) || bounds[first+width] != end || trailing > 0 && end-bounds[first+width-trailing] != uint32(trailing) {
			break
		}
		if start := bounds[first] + 1; classes[text[start]]&(fieldEnd|blank) != 0 && s.holdsNoValue(text[start:end]) {
			break
		}
		rows[taken] = uint32(first)
		taken++
		for first += width; text[end] != '\n' && (text[end] != '\r' || text[end+1] == '\n'); end = bounds[first] {
			first++ // past the comment character and the CR of a CRLF
		}
	}
	s.regular = s.regular[:had+taken]
	return taken, first
}

func (s *Scanner) holdsNoValue(record []byte) bool {
	for _, c := range record {
		if s.tokeniser.classes[c]&(separator|blank) == 0 {
			return false
		}
	}
	return true
}

func (s *Scanner) rowsBetweenWhitespace() (inStep bool, fault *Fault) {
	bounds, perRow := s.bounds, 2*s.width
	first := 1 // the record's first bound
	for ends := s.ends; len(ends) > 0 && !s.full(); ends = ends[1:] {
		taken, space := 0, min(len(ends), s.in.MaxRows-s.Rows())
		for ; taken < space; taken++ {
			if end := ends[taken]; first+perRow < len(bounds) && bounds[first+perRow-1] <= end && bounds[first+perRow] > end {
				s.regular = append(s.regular, uint32(first))
				first += perRow
			} else if bounds[first] <= end || s.tokeniser.dialect.KeepBlankLines {
				break
			}
		}
		if taken > 0 {
			s.next, _ = NextLine(s.in.Buffer[:s.in.To], int(ends[taken-1]), true)
		}
		if ends = ends[taken:]; taken == space {
			break
		}
		if inStep, fault = s.tokeniseTo(ends[0]); !inStep {
			return false, fault
		}
		for bounds[first] <= ends[0] {
			first++
		}
	}
	return true, nil
}

// tokeniseTo tokenises the next record, and reports whether it ends on the line where the masks say.
func (s *Scanner) tokeniseTo(end uint32) (inStep bool, fault *Fault) {
	expected, _ := NextLine(s.in.Buffer[:s.in.To], int(end), true)
	_, fault = s.tokenise()
	return fault == nil && s.next == expected, fault
}
