package group

import (
	"math/bits"

	"github.com/goccy/go-json"

	"rankwise/core/mem"
)

// Tree is this rank's place in the binomial tree below root, which is its own parent. Counting on
// from root, each child's subtree is the ranks from it up to the child before it in the list.
func (g *Group) Tree(root int) (parent int, children []int) {
	place := (g.rank - root + g.size) % g.size
	reach := place & -place
	parent = (g.rank - reach + g.size) % g.size
	if place == 0 {
		reach = 1 << bits.Len(uint(g.size-1))
	}
	for reach /= 2; reach > 0; reach /= 2 {
		if place+reach < g.size {
			children = append(children, (g.rank+reach)%g.size)
		}
	}
	return parent, children
}

// PassDown copies root's data into every other rank's, which has the same length, along the Tree.
// Like Exchange, which may serve as exchange, it must follow an agreement.
func (g *Group) PassDown(root int, data []byte, exchange func(sends, receives []Message) error) error {
	parent, children := g.Tree(root)
	if parent != g.rank {
		if err := exchange(nil, []Message{{parent, data}}); err != nil {
			return err
		}
	}
	sends := make([]Message, len(children))
	for i, child := range children {
		sends[i] = Message{child, data}
	}
	return exchange(sends, nil)
}

// broadcastSized broadcasts bytes whose length only root knows.
func (g *Group) broadcastSized(root int, data []byte) ([]byte, error) {
	length := []int64{int64(len(data))}
	if err := g.PassDown(root, mem.BytesOf(length), g.exchangeOnHeap); err != nil {
		return nil, err
	}
	if g.rank != root {
		data = make([]byte, length[0])
	}
	return data, g.PassDown(root, data, g.exchangeOnHeap)
}

// broadcastJSON gives root's value to all. It is for this package's own plain
// types, whose encoding cannot fail.
func broadcastJSON[T any](g *Group, root int, value T) (result T, err error) {
	var text []byte
	if g.rank == root {
		text, _ = json.Marshal(value)
	}
	if text, err = g.broadcastSized(root, text); err == nil {
		err = json.Unmarshal(text, &result)
	}
	return result, err
}
