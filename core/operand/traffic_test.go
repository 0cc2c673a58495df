package operand

import (
	"slices"
	"sync"
	"testing"

	"github.com/apache/arrow/go/v15/arrow"
	"github.com/apache/arrow/go/v15/arrow/array"
	"github.com/apache/arrow/go/v15/arrow/memory"

	"rankwise/core/exchange"
	"rankwise/core/group"
	"rankwise/core/keyed"
	"rankwise/core/operator"
)

type meteredTransport struct {
	group.Transport
	received *int
}

func (m meteredTransport) Receive(peer, tag int, into []byte) group.Request {
	*m.received += len(into)
	return m.Transport.Receive(peer, tag, into)
}

// busiest is the most bytes that any rank made room to receive.
func busiest(t *testing.T, ranks int, body func(g *group.Group) error) int {
	received := make([]int, ranks)
	var running sync.WaitGroup
	for rank, transport := range group.InProcess(ranks) {
		running.Go(func() {
			g := group.New(meteredTransport{transport, &received[rank]})
			defer g.Close()
			if err := g.Do(group.Caller{}, func() error { return body(g) }); err != nil {
				t.Error(err)
			}
		})
	}
	running.Wait()
	return slices.Max(received)
}

func TestAllreduceMovesUnderTwiceTheArrayAndLessCompressed(t *testing.T) {
	const bytes = 2 << 20
	for compress, limit := range map[bool]int{false: 2 * bytes, true: bytes / 10} {
		got := busiest(t, 6, func(g *group.Group) error {
			x := view(make([]float64, bytes/8))
			_, err := Reduce(g, Reduction{Target: exchange.ToAll, Compress: compress, Out: &x}, x)
			return err
		})
		if got > limit {
			t.Errorf("with compress=%v a rank received %d bytes, more than %d", compress, got, limit)
		}
	}
}

func TestKeyedTrafficGrowsNeitherWithRanksNorWithSkew(t *testing.T) {
	const rows, rowBytes = 60_000, 16
	for _, ranks := range []int{2, 16} {
		for _, hotRows := range []int{0, rows / 2} {
			got := busiest(t, ranks, func(g *group.Group) error {
				builder := array.NewInt64Builder(memory.DefaultAllocator)
				for row := range rows {
					builder.Append(int64((g.Rank()*rows + row) * min(max(row-hotRows, 0), 1)))
				}
				keys, field := builder.NewArray(), arrow.Field{Type: arrow.PrimitiveTypes.Int64}
				batch := array.NewRecord(arrow.NewSchema([]arrow.Field{field, field}, nil), []arrow.Array{keys, keys}, rows)
				options := keyed.Options{Ops: []operator.Op{operator.Max}, Target: exchange.ToOwners}
				result, err := keyed.Reduce(g, []keyed.Part{{Batch: batch, Owner: keyed.AnyOwner}}, options)
				if err == nil {
					result.Release()
				}
				return err
			})
			if got > rows*rowBytes*5/4 {
				t.Errorf("on %d ranks with %d rows of one key, a rank received %d bytes", ranks, hotRows, got)
			}
		}
	}
}
