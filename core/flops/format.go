package flops

import (
	"fmt"
	"strings"
)

// String is the table that DUNE-FEM's FlopCounter prints, space for space, so that scripts written for that can read
// it. A line for each note follows.
func (r Report) String() string {
	lines := []string{
		"FlopCounter::typ:   real  proc  mflops flop  flop/real ",
		r.Sum.row("sum"),
		r.Max.row("max"),
		r.Min.row("min"),
	}
	for _, note := range r.Notes() {
		lines = append(lines, "FlopCounter::note: "+note)
	}
	return strings.Join(lines, "\n")
}

func (f Figures) row(name string) string {
	row := "FlopCounter::" + name + ":  "
	for _, figure := range []*float64{&f.Real, &f.Proc, f.MFlops, f.GFlop, f.GFlopPerS} {
		if figure == nil {
			row += "unavailable  "
		} else {
			row += fmt.Sprintf("%.6g  ", *figure) // C's %g
		}
	}
	return row
}

// Notes say how the counts differ from flops measured exactly, if they do.
func (r Report) Notes() []string {
	var notes []string
	switch r.Source {
	case "":
		notes = append(notes, "counts are unavailable: "+r.Reason)
	case Declared:
		notes = append(notes, "flops are declared by the program, not measured: "+r.Reason)
	default:
		if r.DeclaredGFlop != nil {
			notes = append(notes, fmt.Sprintf("counts are measured; the program declared %.6g GFLOP, which are not included",
				*r.DeclaredGFlop))
		}
	}
	if r.Event != "" {
		notes = append(notes, fmt.Sprintf("the counts are of %s, not flops", r.Event))
	}
	if r.Scaled {
		notes = append(notes, "counts are scaled estimates: the events took turns on the CPU's counters")
	}
	return notes
}
