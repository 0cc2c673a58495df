package profile

import (
	"fmt"

	"rankwise/core/exchange"
	"rankwise/core/group"
)

// A Row is one region or call, with all that is inside it.
type Row struct {
	Path   string `json:"path"` // "solve/allreduce"; no two rows have the same
	Name   string `json:"name"` // "allreduce"
	Depth  int    `json:"depth"`
	IsCall bool   `json:"is_call"`

	Calls       int64    `json:"calls"` // the most of any rank
	SecondsMax  float64  `json:"seconds_max"`
	SecondsMin  float64  `json:"seconds_min"`  // 0 if a rank never came here
	SlowestRank int      `json:"slowest_rank"` // the one with the most time that was not waiting
	WaitSeconds float64  `json:"wait_seconds"` // this and the rest are summed over the ranks
	Messages    int64    `json:"messages"`
	Bytes       int64    `json:"bytes"`
	FileBytes   int64    `json:"file_bytes"`
	GFlop       *float64 `json:"gflop"`
}

// A Report is the same on every rank.
type Report struct {
	Ranks    int      `json:"ranks"`
	Total    Row      `json:"total"`
	Rows     []Row    `json:"rows"`     // each region is followed by what is inside it
	Coverage *float64 `json:"coverage"` // the share of CPU time that GFlop covers
	Advice   string   `json:"advice"`   // what to look at first
}

// Report is collective. If the ranks are threads, each brings what was recorded on the thread that calls.
func (p *Profile) Report(g *group.Group, caller Thread) (Report, error) {
	all, err := exchange.MergeValue(g, group.Call{Name: "Profile.report"}, nil, p.summarise(g, caller), merge)
	if err != nil {
		return Report{}, err
	}
	return all.report(), nil
}

func (s *summary) report() Report {
	report := Report{Ranks: s.Ranks, Total: s.figures(0), Rows: []Row{}, Advice: s.advice()}
	report.Total.Name = "total"
	if s.HasFlops {
		report.Coverage = new(float64(s.Covered) / float64(max(s.CPU, 1)))
	}
	children := make([][]int, len(s.Rows))
	for i, row := range s.Rows[1:] {
		children[row.Key.Parent] = append(children[row.Key.Parent], i+1)
	}
	var add func(parent, depth int)
	add = func(parent, depth int) {
		for _, i := range children[parent] {
			row := s.figures(i)
			row.Depth = depth
			report.Rows = append(report.Rows, row)
			add(i, depth+1)
		}
	}
	add(0, 0)
	makePathsDistinct(report.Rows)
	return report
}

// makePathsDistinct is for a region that has the name of a call, or a slash in its name. Regions have first choice.
func makePathsDistinct(rows []Row) {
	taken := map[string]bool{}
	for _, calls := range []bool{false, true} {
		for i := range rows {
			if row := &rows[i]; row.IsCall == calls {
				for path, n := row.Path, 2; taken[row.Path]; n++ {
					row.Path = fmt.Sprintf("%s (%d)", path, n)
				}
				taken[row.Path] = true
			}
		}
	}
}

func (s *summary) figures(index int) Row {
	from := s.Rows[index]
	row := Row{
		Path:        s.path(index),
		Name:        from.Key.Name,
		IsCall:      from.Key.IsCall,
		Calls:       from.Calls,
		SecondsMax:  from.TimeMax.Seconds(),
		SlowestRank: from.Busiest.Rank,
		WaitSeconds: from.Counts.Wait.Seconds(),
		Messages:    from.Counts.Messages,
		Bytes:       from.Counts.Bytes,
		FileBytes:   from.Counts.FileBytes,
	}
	if from.Ranks == s.Ranks {
		row.SecondsMin = from.TimeMin.Seconds()
	}
	if s.HasFlops {
		row.GFlop = new(float64(from.Flops) / 1e9)
	}
	return row
}
