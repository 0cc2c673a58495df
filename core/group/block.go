package group

import (
	"math"
	"slices"
	"sync/atomic"

	"rankwise/core/fault"
)

// A Block is a stretch of a program that an error on one rank ends on all, in
// whichever group of its Process they wait.
type Block struct {
	g             *Group
	id            blockID
	osThread      int // that entered it
	thread        Thread
	onAbandon     func()
	guardsChannel bool
	abandoned     atomic.Pointer[fault.Error]
	entered       uint64        // on the clock of the process
	ended         atomic.Uint64 // when it was abandoned
}

// A blockID is the position of the agreement that entered a block, as one number.
// Depths would not do: a rank may linger in a block that the others have left.
type blockID uint64

const noBlock = blockID(math.MaxUint64)

func (b *Block) scope() scope { return scope{Channel: b.g.id, Block: b.id} }

// Abandoned is the error that ended the block early, or nil.
func (b *Block) Abandoned() error {
	if cause := b.abandoned.Load(); cause != nil {
		return cause
	}
	return nil
}

// EnterBlock must follow an agreement. onAbandon runs once, inside some call of
// this process, if the block does not end well on all ranks; it must not communicate.
func (g *Group) EnterBlock(onAbandon func()) *Block { return g.enterBlock(onAbandon, false) }

// EnterTogether is collective. Once its block is abandoned, every call fails
// until this rank has left it, so catching the error cannot put ranks out of step.
func (g *Group) EnterTogether() (*Block, error) {
	if err := g.Agree(Call{Name: "together"}, nil); err != nil {
		return nil, err
	}
	return g.enterBlock(func() {}, true), nil
}

func (g *Group) enterBlock(onAbandon func(), guardsChannel bool) *Block {
	b := &Block{g: g, id: blockID(g.at.number()), osThread: g.caller.osThread(), onAbandon: onAbandon, guardsChannel: guardsChannel}
	b.thread, b.entered = g.caller.Thread, g.process.clock.Add(1)
	g.blocks = append(g.blocks, b)
	if g.size > 1 {
		g.process.enter(b)
	}
	return b
}

// LeaveBlock ends a block. With a cause, this rank's own failure, it tells the
// others and does not wait for them: they may be in a call that is not ours.
// Without one it is an agreement, unless the block is already abandoned.
func (g *Group) LeaveBlock(b *Block, cause *fault.Error) error {
	if !slices.Contains(g.blocks, b) {
		return nil
	}
	defer func() {
		g.blocks = slices.DeleteFunc(g.blocks, func(other *Block) bool { return other == b })
		g.process.leave(b)
	}()
	switch {
	case cause != nil:
		b.abandon(g, g.blame(cause))
		return nil
	case b.Abandoned() == nil:
		_, err := g.agree(Call{Name: "the end of a with block"}, nil, entry{leaving: b})
		if err != nil {
			b.abandon(g, fault.From(err))
		}
		return err
	case b.guardsChannel:
		return b.Abandoned()
	}
	return nil
}

// abandon runs inside a call on the given group, which need not be the block's.
func (b *Block) abandon(inCall *Group, cause *fault.Error) {
	if !b.abandoned.CompareAndSwap(nil, cause) {
		return
	}
	b.ended.Store(b.g.process.clock.Add(1))
	if b.g.size > 1 {
		b.g.process.eachFree(inCall, func(g *Group) { g.announceQuitting(b.scope(), cause, b) })
	}
	b.onAbandon()
}

// covers reports whether the block still bears on the call that g, which may be nil, is in.
// One that is abandoned and guards nothing is over, but for a step that was begun in it.
func (b *Block) covers(g *Group) bool {
	if b.guardsChannel || b.Abandoned() == nil {
		return true
	}
	return g != nil && g.steps.awaited != nil && b.entered <= g.steps.awaited.begun && g.steps.awaited.begun < b.ended.Load()
}

// abandonBlocks abandons a block of this group and those inside it.
func (g *Group) abandonBlocks(outermost blockID, cause *fault.Error) {
	for _, b := range slices.Backward(g.blocks) {
		if b.id >= outermost {
			b.abandon(g, cause)
		}
	}
}
