package read

import (
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"rankwise/core/group"
	"rankwise/core/group/grouptest"
)

// BenchmarkRead reads the files of python/bench/tables.py on one core, for profiling.
func BenchmarkRead(b *testing.B) {
	folder := os.Getenv("RANKWISE_BENCH_DATA")
	if folder == "" {
		b.Skip("RANKWISE_BENCH_DATA does not name the folder of benchmark files")
	}
	whitespace := Defaults()
	whitespace.Header = true
	others := map[string]Options{"whitespace.csv": whitespace, "csv2.csv": csv2Defaults()}
	paths, _ := filepath.Glob(filepath.Join(folder, "*.csv"))
	for _, path := range paths {
		b.Run(filepath.Base(path), func(b *testing.B) {
			o, ok := others[filepath.Base(path)]
			if !ok {
				o = csvDefaults()
			}
			o.Files, o.Kernel = []string{path}, os.Getenv("RANKWISE_KERNEL")
			o.ParseDates = true
			if filepath.Base(path) == "distinct.csv" {
				o.ColClasses = []*string{new("factor"), nil}
			}
			info, err := os.Stat(path)
			if err != nil {
				b.Fatal(err)
			}
			b.SetBytes(info.Size())
			var seconds []float64
			for b.Loop() {
				start := time.Now()
				grouptest.Run(b, 1, func(g *group.Group) error {
					r, err := Table(g, o)
					if err == nil {
						r.Release()
					}
					return err
				})
				seconds = append(seconds, time.Since(start).Seconds())
			}
			b.ReportMetric(1000*slices.Min(seconds), "best-ms") // the first touch of a VM's pages spoils the mean
		})
	}
}
