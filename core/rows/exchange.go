package rows

import (
	"cmp"
	"math"
	"slices"
	"unsafe"

	"github.com/apache/arrow/go/v15/arrow"
	"github.com/apache/arrow/go/v15/arrow/memory"

	"rankwise/core/columns"
	"rankwise/core/exchange"
	"rankwise/core/fault"
	"rankwise/core/group"
)

// Exchange sends the batches parts[r] to rank r, and returns those from each rank, for the caller
// to release. Collective. A rank's own part is not copied, and parts may be nil.
//
// It begins by spreading local, the error of an earlier step. An error of its own may be this
// rank's alone, so the caller must bring it to another agreement.
func Exchange(g *group.Group, call group.Call, local error, schema *arrow.Schema, parts [][]arrow.Record, compress bool) ([][]arrow.Record, error) {
	if fault.IsShared(local) {
		return nil, local
	}
	var arena exchange.Arena
	defer arena.Free()
	messages := make([][][]byte, g.Size())
	for peer, batches := range parts {
		switch {
		case peer == g.Rank() || len(batches) == 0 || local != nil:
		case peer > 0 && messages[peer-1] != nil && slices.Equal(batches, parts[peer-1]):
			messages[peer] = messages[peer-1]
		default:
			messages[peer] = pack(batches, largeBytes, &arena)
		}
	}
	messages, err := exchange.NewLink(g, compress, &arena).AllToAll(call, cmp.Or(local, arena.Err()), messages)
	if err != nil {
		return nil, err
	}
	received, err := adopt(schema, messages, &arena)
	if err == nil && parts != nil {
		received[g.Rank()] = retained(slices.Clone(parts[g.Rank()]))
	}
	return received, err
}

// Gather gives the target, a root or all ranks, everyone's batches in rank order. Collective.
// Errors are as in Exchange.
func Gather(g *group.Group, call group.Call, local error, schema *arrow.Schema, batches []arrow.Record, target exchange.Target, compress bool) ([]arrow.Record, error) {
	if fault.IsShared(local) {
		return nil, local
	}
	if g.Size() == 1 && local == nil {
		return retained(slices.Clone(batches)), nil
	}
	var arena exchange.Arena
	defer arena.Free()
	var mine []byte
	if local == nil && len(batches) > 0 {
		if message := pack(batches, math.MaxInt, &arena); message != nil {
			mine = message[0]
		}
	}
	fronts, err := exchange.NewLink(g, compress, &arena).GatherBytes(call, cmp.Or(local, arena.Err()), target, mine)
	if err != nil {
		return nil, err
	}
	messages := make([][][]byte, len(fronts))
	for rank, front := range fronts {
		if len(front) > 0 {
			messages[rank] = [][]byte{front}
		}
	}
	received, err := adopt(schema, messages, &arena)
	return slices.Concat(received...), err
}

// adopt unpacks messages in place, taking from the arena the block that they arrived in. Small ones
// may have come on the Go heap, and are copied.
func adopt(schema *arrow.Schema, messages [][][]byte, arena *exchange.Arena) ([][]arrow.Record, error) {
	var copies columns.Builder
	defer copies.Close()
	var held []*memory.Buffer
	defer func() { memory.ReleaseBuffers(held) }()
	var block *memory.Buffer
	own := func(data []byte) *memory.Buffer {
		if offsetIn(block, data) < 0 {
			detached := arena.Detach(data)
			if detached == nil {
				bytes, buffer := columns.Make[byte](&copies, len(data))
				copy(bytes, data)
				return buffer
			}
			block = columns.Buffer(detached, len(detached.Bytes))
			held = append(held, block)
		}
		held = append(held, memory.SliceBuffer(block, offsetIn(block, data), len(data)))
		return held[len(held)-1]
	}

	received := make([][]arrow.Record, len(messages))
	err := fault.Guard(func() error {
		for sender, message := range messages {
			buffers := make([]*memory.Buffer, len(message))
			for i, data := range message {
				buffers[i] = own(data)
			}
			if len(buffers) > 0 {
				received[sender] = unpack(schema, buffers)
			}
		}
		return nil
	})
	if err != nil {
		columns.Release(slices.Concat(received...))
		return nil, err
	}
	return received, nil
}

// offsetIn is where data starts in block, or -1 if it lies elsewhere.
func offsetIn(block *memory.Buffer, data []byte) int {
	if block != nil {
		if offset := address(data) - address(block.Bytes()); offset < uintptr(block.Len()) {
			return int(offset)
		}
	}
	return -1
}

func address(data []byte) uintptr { return uintptr(unsafe.Pointer(unsafe.SliceData(data))) }
