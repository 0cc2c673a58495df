package group

import (
	"math"
	"slices"

	"rankwise/core/fault"
)

// A Block is a stretch of a program that an error on one rank ends on all.
type Block struct {
	id            blockID
	onAbandon     func()
	guardsChannel bool
	abandoned     *fault.Error
}

// A blockID is the position of the agreement that entered a block, as one number.
// Depths would not do: a rank may linger in a block that the others have left.
type blockID uint64

const noBlock = blockID(math.MaxUint64)

// Abandoned is the error that ended the block early, or nil.
func (b *Block) Abandoned() error {
	if b.abandoned == nil {
		return nil
	}
	return b.abandoned
}

// EnterBlock must follow an agreement. onAbandon runs once, inside some call on
// this group, if the block does not end well on all ranks; it must not communicate.
func (g *Group) EnterBlock(onAbandon func()) *Block {
	b := &Block{id: blockID(g.at.number()), onAbandon: onAbandon}
	g.blocks = append(g.blocks, b)
	return b
}

// EnterTogether is collective. Once its block is abandoned, every call fails
// until this rank has left it, so catching the error cannot put ranks out of step.
func (g *Group) EnterTogether() (*Block, error) {
	if err := g.Agree(Call{Name: "together"}, nil); err != nil {
		return nil, err
	}
	b := g.EnterBlock(func() {})
	b.guardsChannel = true
	return b, nil
}

// LeaveBlock ends a block. With a cause, this rank's own failure, it tells the
// others in place of its next agreement, and does not wait for them: they may
// be in a call that is not ours. Without one it is an agreement, unless the
// block is already abandoned.
func (g *Group) LeaveBlock(b *Block, cause *fault.Error) error {
	if !slices.Contains(g.blocks, b) {
		return nil
	}
	defer func() { g.blocks = slices.DeleteFunc(g.blocks, func(other *Block) bool { return other == b }) }()
	switch {
	case cause != nil:
		cause = g.blame(cause)
		if b.abandoned == nil && g.size > 1 && g.Err() == nil {
			g.at.Turn++
			g.post.notices = slices.DeleteFunc(g.post.notices, g.outdated)
			g.announce(notice{Kind: abandoned, At: g.at, Cause: cause, Block: b.id})
		}
		b.abandon(cause)
		return nil
	case b.abandoned == nil:
		_, err := g.agree(Call{Name: "the end of a with block"}, nil, entry{leaving: b})
		if err != nil {
			b.abandon(fault.From(err))
		}
		return err
	case b.guardsChannel:
		return b.abandoned
	}
	return nil
}

func (b *Block) abandon(cause *fault.Error) {
	if b.abandoned == nil {
		b.abandoned = cause
		b.onAbandon()
	}
}

// abandonBlocks abandons a block and those inside it.
func (g *Group) abandonBlocks(outermost blockID, cause *fault.Error) {
	for _, b := range slices.Backward(g.blocks) {
		if b.id >= outermost {
			b.abandon(cause)
		}
	}
}

// answerAbandonment ends an agreement in which another rank will never take
// part. A roll call finds the lowest rank with an error, as the agreement would have.
func (g *Group) answerAbandonment(own *fault.Error) error {
	g.announce(notice{Kind: answering, At: g.at, Cause: own})
	var cause *fault.Error
	outermost := noBlock
	heard := g.rollCall(g.at)
	for rank := range g.size {
		n := heard[rank]
		if cause == nil {
			cause = n.Cause
		}
		if n.Kind == abandoned {
			outermost = min(outermost, n.Block)
		}
	}
	g.abandonBlocks(outermost, cause)
	return cause
}
