package rows

import (
	"math"

	"github.com/apache/arrow/go/v15/arrow"

	"rankwise/core/exchange"
	"rankwise/core/mem"
)

// Encode gives batches as one message, for a table that travels inside another value. Local.
func Encode(batches []arrow.Record) (*mem.Block, error) {
	var arena exchange.Arena
	defer arena.Free()
	message := pack(batches, math.MaxInt, &arena)
	if message == nil {
		return nil, arena.Err()
	}
	return arena.Detach(message[0]), nil
}

// Decode copies the batches out of a message that Encode gave, for the caller to release. Local.
func Decode(schema *arrow.Schema, message []byte) ([]arrow.Record, error) {
	received, err := adopt(schema, [][][]byte{{message}}, new(exchange.Arena))
	if err != nil {
		return nil, err
	}
	return received[0], nil
}
