package group

import "math"

// ExchangeUpTo is Exchange for messages whose length only the sender knows. None is cut into
// pieces, so a receive's Data may be longer than what arrives in it.
func (g *Group) ExchangeUpTo(sends, receives []Message) error {
	return g.start(sends, receives, math.MaxInt32).Wait()
}
