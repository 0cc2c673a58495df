package group

import (
	"errors"
	"slices"

	"rankwise/core/fault"
)

// A rank that quits a block or a cell by an error announces it in all its
// groups. A rank that is still inside then abandons the agreement that it waits
// in, and any later one until it is outside too.
//
// The rank that quit cannot know how many agreements went that way, and must
// not bring its next call to one of them. So it first asks all ranks whether
// they are outside, and skips each agreement that was abandoned instead.

// A scope is a block or a cell, by a name that all ranks know.
type scope struct {
	Channel uint64  `json:",omitempty"`
	Block   blockID `json:",omitempty"`
	Cell    *Cell   `json:",omitempty"`
}

// errSkipped means that an agreement was not for this call, which takes the next.
var errSkipped = errors.New("the agreement belongs to a block that this rank has left")

func (g *Group) next() position { return position{g.at.Epoch, g.at.Turn + 1} }

// announceQuitting takes the scope's block, if it is known to be one.
func (g *Group) announceQuitting(s scope, cause *fault.Error, b *Block) {
	g.post.notices = slices.DeleteFunc(g.post.notices, g.outdated)
	n := notice{Kind: quit, At: g.at, Cause: cause, Scopes: []scope{s}}
	if b != nil && g.within(b.g) {
		n.block, n.usedInBlock = b, g == b.g || g.pairing.previous == b.thread
	}
	g.announce(n)
}

func (g *Group) isOwnQuitting(n notice) bool {
	return n.Kind == quit && n.From == g.rank && !g.outdated(n)
}

// An ending describes the scopes around a call that some rank has quit.
type ending struct {
	cause  *fault.Error // of the lowest rank; nil if there are none
	blocks []*Block     // the outermost of them, and all inside it
	scopes []scope      // all around the call, for the others to recognise
}

func (g *Group) endedScopes(caller Caller, agreement position) (e ending) {
	earlier := func(n notice) bool { return n.Kind == quit && n.At.before(agreement) && !g.outdated(n) }
	if !slices.ContainsFunc(g.post.notices, earlier) {
		return e
	}
	blocks, cell := g.process.around(g, caller)
	outermost := len(blocks)
	for _, n := range g.post.notices {
		if !earlier(n) {
			continue
		}
		s := n.Scopes[0]
		if i := slices.IndexFunc(blocks, func(b *Block) bool { return b.scope() == s }); i >= 0 {
			outermost = min(outermost, i)
		} else if cell == nil || s.Cell == nil || !cell.same(s.Cell) || g.process.hasFinished(s.Cell) {
			continue
		}
		e.cause = lowest(e.cause, n.Cause)
	}
	if e.cause == nil {
		return e
	}
	e.scopes, e.blocks = scopesNear(blocks, outermost, cell), blocks[outermost:]
	return e
}

// scopesAround names the innermost scopes of this call. A rank that is far from a step's
// fault may quit them by an error in another group, and must then skip this agreement.
func (g *Group) scopesAround() []scope {
	blocks, cell := g.process.around(g, g.caller)
	return scopesNear(blocks, len(blocks), cell)
}

// scopesNear names the cell, and the blocks about a depth.
func scopesNear(blocks []*Block, depth int, cell *Cell) (scopes []scope) {
	if cell != nil {
		scopes = append(scopes, scope{Cell: cell})
	}
	const reach = 8 // keeps a notice small
	for _, b := range blocks[max(0, depth-reach):min(len(blocks), depth+reach)] {
		scopes = append(scopes, b.scope())
	}
	return scopes
}

func (e ending) abandon(inCall *Group, cause *fault.Error) {
	for _, b := range slices.Backward(e.blocks) {
		b.abandon(inCall, cause)
	}
}

func lowest(a, b *fault.Error) *fault.Error {
	if a == nil || b != nil && b.Rank < a.Rank {
		return b
	}
	return a
}

// mustSkip reports whether an agreement was abandoned in a scope that this rank has left.
func (g *Group) mustSkip(agreement position) bool {
	hasLeft := func(s scope) bool {
		if s.Cell != nil {
			return g.process.hasFinished(s.Cell)
		}
		return slices.ContainsFunc(g.post.notices, func(n notice) bool { return g.isOwnQuitting(n) && n.Scopes[0] == s })
	}
	return slices.ContainsFunc(g.post.notices, func(n notice) bool {
		return n.Kind == abandoned && n.At == agreement && slices.ContainsFunc(n.Scopes, hasLeft)
	})
}

// heedScopes ends an agreement that some rank will never take part in.
func (g *Group) heedScopes(w *wait) error {
	if e := g.endedScopes(g.caller, g.at); e.cause != nil {
		g.announce(notice{Kind: abandoned, At: g.at, Cause: lowest(e.cause, w.own), Scopes: e.scopes, Block: noBlock})
		return g.giveUpAgreement()
	}
	if slices.ContainsFunc(g.post.notices, func(n notice) bool { return n.Kind == abandoned && n.At == g.at }) {
		return g.answerAbandonment(w)
	}
	// A rank in a step may yet enter the scope before it comes to the agreement.
	for i := range g.post.notices {
		if n := &g.post.notices[i]; n.Kind == asking && n.At == g.at && !n.answered && g.steps.awaited == nil {
			if n.answered = true; n.From != g.rank {
				g.post.send(notice{Kind: outside, From: g.rank, At: g.at}, []int{n.From})
			}
		}
	}
	return nil
}

func (g *Group) answerAbandonment(w *wait) error {
	maySkip := g.steps.awaited == nil
	if maySkip && g.mustSkip(g.at) {
		g.announce(notice{Kind: answering, At: g.at})
		return errSkipped
	}
	g.announce(notice{Kind: answering, At: g.at, Cause: w.own})
	err := g.giveUpAgreement()
	if maySkip && g.mustSkip(g.at) && g.endedScopes(g.caller, g.at).cause == nil && g.Err() == nil {
		return errSkipped // ranks abandoned it in several scopes
	}
	return err
}

// giveUpAgreement finds the lowest rank with an error by a roll call, as the agreement would have.
func (g *Group) giveUpAgreement() error {
	spoke := func(n notice) bool { return (n.Kind == abandoned || n.Kind == answering) && n.At == g.at }
	g.rollCall(func(n notice) bool { return spoke(n) || n.Kind == quit && !g.outdated(n) })
	e, outermost := g.endedScopes(g.caller, g.at), noBlock
	cause := e.cause
	for _, n := range g.post.notices {
		if spoke(n) {
			cause = lowest(cause, n.Cause)
			if n.Kind == abandoned {
				outermost = min(outermost, n.Block)
			}
		}
	}
	if slices.ContainsFunc(g.post.notices, func(n notice) bool { return spoke(n) && n.Doubt }) {
		g.pairing.refuse(g.caller.Thread)
	}
	e.abandon(g, cause)
	g.abandonBlocks(outermost, cause)
	return cause
}

// awaitOutside is what a rank that has quit a scope does before its next agreement.
func (g *Group) awaitOutside(w *wait) error {
	// Asking comes before any answer, so that a rank with all the answers knows who has asked.
	g.announce(notice{Kind: asking, At: g.at})
	if err := w.lookBeforeWaiting(); err != nil {
		return err
	}
	if _, err := w.until(answers{g}); err != nil {
		return err
	}
	if err := g.heed(w, false); err != nil {
		return err
	}
	// If all quit, none abandoned an agreement, and yet they may have made different steps.
	if g.countNotices(asking) == g.size {
		g.completed = g.at
		return errSkipped
	}
	return nil
}

func (g *Group) countNotices(kind noticeKind) (count int) {
	for _, n := range g.post.notices {
		if n.Kind == kind && n.At == g.at {
			count++
		}
	}
	return count
}

// answers is done when all other ranks have said that they are outside.
type answers struct{ g *Group }

func (a answers) Test() (bool, error) { return a.g.countNotices(outside) == a.g.size-1, nil }
func (a answers) Cancel()             {}
func (a answers) Drop()               {}

// NeedsConnect reports whether a block or a cell has ended early on all ranks, or
// among those of a step, so that steps cannot go on without a Connect.
func (g *Group) NeedsConnect() bool {
	if g.size > 1 && g.asked-g.post.heardAt > listenEvery && g.transport.Usable() == nil {
		g.post.listen()
	}
	if len(g.post.notices) == 0 {
		return false
	}
	quitters := map[int]bool{}
	for i, n := range g.post.notices {
		if g.isOwnQuitting(n) && n.block != nil {
			if n.usedInBlock || g.caller.Thread == n.block.thread {
				return true
			}
			// The group is another thread's, whose steps the block does not end.
			g.post.notices[i].block = nil
		} else if n.Kind == quit && n.Scopes[0].Cell != nil && !g.outdated(n) {
			quitters[n.From] = true
		}
	}
	return len(quitters) == g.size || g.mustSkip(g.next())
}
