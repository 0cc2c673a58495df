package rows

import (
	"bytes"
	"os"
	"testing"

	"github.com/goccy/go-json"
)

func TestRowsFallAsInPbdMPI(t *testing.T) {
	text, err := os.ReadFile("testdata/distribution.jsonl")
	if err != nil {
		t.Fatal(err)
	}
	for line := range bytes.Lines(text) {
		var want struct {
			Rows   int64   `json:"rows"`
			Ranks  int     `json:"ranks"`
			Block  []int64 `json:"block"`
			Block0 []int64 `json:"block0"`
			Cyclic []int64 `json:"block.cyclic"`
		}
		if err := json.Unmarshal(line, &want); err != nil {
			t.Fatal(err)
		}
		for method, counts := range map[Method][]int64{Block: want.Block, Block0: want.Block0, BlockCyclic: want.Cyclic} {
			var start int64
			for rank := range want.Ranks {
				run := Run{start, start + counts[rank]}
				if got := method.Run(want.Rows, rank, want.Ranks); got != run {
					t.Errorf("%s, %d rows, rank %d of %d: got %v, want %v", method, want.Rows, rank, want.Ranks, got, run)
				}
				start = run.Stop
			}
		}
	}
}
