package read

import (
	"rankwise/core/fault"
	"rankwise/core/mem"
)

// What describes columns and files lives on the Go heap, or in the caller's, and running out of
// either ends the process. So a read first makes sure that there is room for these many bytes each.
const (
	sampleCost  = 160  // a byte of a sampled line
	pieceCost   = 1500 // a file, or a part of one
	builderCost = 500  // a column of a batch that is being read
	arrayCost   = 3000 // a column of a batch of the result
)

// checkHeap fails if the process could not grow by so many bytes.
func checkHeap(bytes int) error {
	const slight, spare = 8 << 20, 128 << 20 // Go's heap and malloc's each grow by 64 MiB
	if bytes < slight {
		return nil
	}
	block, err := mem.Alloc(bytes + spare) // its pages are never touched
	if err != nil {
		return fault.New(fault.Memory, "out of memory: so many columns and files take about %d MB before any values; raise the limit on memory, or read fewer at once", bytes/1e6)
	}
	block.Free()
	return nil
}
