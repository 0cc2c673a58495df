package exchange

import "rankwise/core/group"

// SendWhile sends messages to other ranks, which receive them with a plain Link, and runs work
// without waiting for them to do so.
func SendWhile(g *group.Group, sends Messages, work func()) error {
	sending := g.Start(sends, nil)
	work()
	return sending.Wait()
}
