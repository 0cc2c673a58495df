package operand

import (
	"iter"

	"rankwise/core/exchange"
	"rankwise/core/group"
)

// A transfer collects at most one message to and from each rank. That to itself is a plain copy.
type transfer struct {
	rank            int
	sends, receives exchange.Messages
	from, to        []byte
}

func (t *transfer) send(peer int, data []byte) {
	if peer == t.rank {
		t.from = data
	} else {
		t.sends.Add(peer, data)
	}
}

func (t *transfer) receive(peer int, room []byte) {
	if peer == t.rank {
		t.to = room
	} else {
		t.receives.Add(peer, room)
	}
}

func (t *transfer) run(link exchange.Link) error {
	if err := link.Exchange(t.sends, t.receives); err != nil {
		return err
	}
	if !sameMemory(t.to, t.from) {
		copy(t.to, t.from)
	}
	return nil
}

// around yields all ranks, starting from this one, so that they do not all turn to rank 0 first.
func around(g *group.Group) iter.Seq[int] {
	return func(yield func(int) bool) {
		for i := range g.Size() {
			if !yield((g.Rank() + i) % g.Size()) {
				return
			}
		}
	}
}
