package group

import (
	"maps"
	"slices"
	"sync"
	"sync/atomic"

	"rankwise/core/fault"
)

// A Process joins the groups of one rank of the job, so that a failure in a
// block or a cell reaches the ranks that wait in any of them. The zero value is ready.
type Process struct {
	mutex  sync.Mutex
	groups map[*Group]bool
	blocks []*Block // outermost first
	cells  cells
	clock  atomic.Uint64 // counts the blocks entered and abandoned
}

// Add is local. id names the group alike on all its ranks, and jobRanks gives
// each one's number in the job, or a negative one if it has none.
func (p *Process) Add(g *Group, id uint64, jobRanks []int) {
	g.process, g.id, g.jobRanks = p, id, jobRanks
	if g.size == 1 {
		return
	}
	// Another rank may have opened the group from inside a scope that this one has quit.
	quits := map[scope]*fault.Error{}
	p.eachFree(nil, func(other *Group) {
		for _, n := range other.post.notices {
			if other.isOwnQuitting(n) {
				quits[n.Scopes[0]] = n.Cause
			}
		}
	})
	for s, cause := range quits {
		g.announceQuitting(s, cause, nil)
	}
	p.mutex.Lock()
	defer p.mutex.Unlock()
	if p.groups == nil {
		p.groups = map[*Group]bool{}
	}
	p.groups[g] = true
}

func (p *Process) remove(g *Group) {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	delete(p.groups, g)
}

func (p *Process) enter(b *Block) {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	p.blocks = append(p.blocks, b)
}

func (p *Process) leave(b *Block) {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	p.blocks = slices.DeleteFunc(p.blocks, func(other *Block) bool { return other == b })
}

// eachFree visits the usable groups, except those that another thread is in a
// call on. inCall, which may be nil, is the one that the caller is in.
func (p *Process) eachFree(inCall *Group, visit func(g *Group)) {
	p.mutex.Lock()
	groups := slices.Collect(maps.Keys(p.groups))
	p.mutex.Unlock()
	for _, g := range groups {
		if g != inCall && !g.inCall.TryLock() {
			continue
		}
		if g.dead == nil && g.transport.Usable() == nil {
			visit(g)
		}
		if g != inCall {
			g.inCall.Unlock()
		}
	}
}

// around gives what a call on g lies in: the blocks of its thread and of g, outermost first, and the cell.
func (p *Process) around(g *Group, caller Caller) ([]*Block, *Cell) {
	thread := caller.osThread()
	p.mutex.Lock()
	defer p.mutex.Unlock()
	var blocks []*Block
	for _, b := range p.blocks {
		if (b.osThread == thread || b.g == g) && b.covers(g) {
			blocks = append(blocks, b)
		}
	}
	if p.cells.osThread != thread {
		return blocks, nil
	}
	return blocks, p.cells.running
}

// InScope reports whether another rank's failure could end a call that the caller makes now.
func (p *Process) InScope(caller Caller) bool {
	blocks, cell := p.around(nil, caller)
	return len(blocks) > 0 || cell != nil
}

// Failure is for a caller that waits outside every group. It gives the error, if
// any, that has ended one of its blocks or its cell on another rank.
func (p *Process) Failure(caller Caller) (err error) {
	if p.InScope(caller) {
		p.eachFree(nil, func(g *Group) {
			g.post.listen()
			if ended := g.endedScopes(caller, g.next()); err == nil && ended.cause != nil {
				ended.abandon(g, ended.cause)
				err = ended.cause
			}
		})
	}
	return err
}

// within reports whether all of this group's ranks belong to another.
func (g *Group) within(other *Group) bool {
	if g == other {
		return true
	}
	theirs := slices.Sorted(slices.Values(other.jobRanks))
	return !slices.ContainsFunc(g.jobRanks, func(rank int) bool {
		_, found := slices.BinarySearch(theirs, rank)
		return rank < 0 || !found
	})
}

// BeginCell notes that the calling thread runs a notebook's cell, until EndCell.
func (p *Process) BeginCell(caller Caller, cell Cell) {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	p.cells.begin(cell, caller.osThread())
}

// EndCell is local. With a cause, the calls that other ranks make in the same cell fail.
func (p *Process) EndCell(cause *fault.Error) {
	p.mutex.Lock()
	cell := p.cells.end()
	p.mutex.Unlock()
	if cell != nil && cause != nil {
		p.eachFree(nil, func(g *Group) { g.announceQuitting(scope{Cell: cell}, g.blame(cause), nil) })
	}
}

func (p *Process) hasFinished(cell *Cell) bool {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	return slices.ContainsFunc(p.cells.finished, cell.same)
}
