package flops

import (
	"fmt"
	"math"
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
	case Traced:
		notes = r.traceNotes()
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

func (r Report) traceNotes() []string {
	covered := int(math.Floor(100 * *r.Coverage))
	notes := []string{fmt.Sprintf("flops are traced, not measured: counted NumPy and SciPy calls took %d%% of the CPU time "+
		"(the coverage), and any arithmetic in the other %d%%, such as Numba's or plain Python's, is missing", covered, 100-covered)}
	if r.trace.Estimated > 0 {
		notes = append(notes, fmt.Sprintf("%.6g GFLOP of them are textbook estimates for eigenvalue and SVD routines",
			float64(r.trace.Estimated)/1e9))
	}
	if failed := r.untraced; len(failed) > 0 {
		const shown = 5
		if len(failed) > shown {
			failed = append(failed[:shown:shown], fmt.Sprintf("%d more", len(failed)-shown))
		}
		notes = append(notes, "these are not counted, because their hooks failed their check: "+strings.Join(failed, ", "))
	}
	if r.DeclaredGFlop != nil {
		notes = append(notes, fmt.Sprintf("the program declared %.6g GFLOP, which are not included", *r.DeclaredGFlop))
	} else if r.someUndeclared != "" {
		notes = append(notes, "declared flops are not used: "+r.someUndeclared)
	}
	return notes
}
