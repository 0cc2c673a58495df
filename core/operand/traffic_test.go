package operand

import (
	"slices"
	"sync"
	"testing"

	"rankwise/core/exchange"
	"rankwise/core/group"
)

type meteredTransport struct {
	group.Transport
	received *int
}

func (m meteredTransport) Receive(peer, tag int, into []byte) group.Request {
	*m.received += len(into)
	return m.Transport.Receive(peer, tag, into)
}

// busiest is the most bytes that any rank was ready to receive.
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
