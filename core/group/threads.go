package group

import (
	"sync"
	"time"

	"rankwise/core/fault"
)

const (
	mostThreads      = 1024
	fewestThreadTags = 16 // leaves a group of threads a useful number of resets
)

// Threads is the number of consecutive ranks that are threads of one process.
// Messages among them are copies in memory. Any goroutine may ask.
func (g *Group) Threads() int { return g.threads }

// SplitThreads makes this rank's n members of a group of size*n ranks, in
// which thread t of rank r has rank r*n+t. It is collective.
func (g *Group) SplitThreads(n int) ([]*Group, error) {
	refusal := g.transport.ForThreads()
	switch {
	case n < 1 || n > mostThreads:
		refusal = fault.New(fault.Value, "threads: n must be from 1 to %d, not %d", mostThreads, n)
	case g.transport.Tags()/n/n < fewestThreadTags:
		refusal = fault.New(fault.Value, "threads: this MPI library has too few tags for %d threads; use fewer threads and more ranks", n)
	}
	if err := g.Agree(Call{Name: "threads", Args: []Arg{Int("n", n)}}, refusal); err != nil {
		return nil, err
	}
	outer, ready := g.transport.Duplicate()
	if pending, err := (&wait{g: g}).until(ready); err != nil {
		if pending {
			ready.Drop()
		}
		return nil, err
	}
	allowThreads(n)

	node := Node{Size: g.node.Size * n}
	for i := range node.Size {
		node.Ranks = append(node.Ranks, g.node.Ranks[i/n]*n+i%n)
		node.CPUs = append(node.CPUs, g.node.CPUs[i/n])
	}
	shared := &sharedTransport{Transport: outer, users: n}
	members, inner, family := make([]*Group, n), InProcess(n), &siblings{reached: make([]gate, n)}
	for thread := range members {
		member := New(&threadTransport{outer: shared, inner: inner[thread]})
		node.Rank = g.node.Rank*n + thread
		member.place(node)
		member.threads, member.pieceSize = n, g.pieceSize
		member.siblings, members[thread] = family, member
	}
	return members, nil
}

// A sharedTransport joins processes. One thread at a time talks to it.
type sharedTransport struct {
	Transport
	sync.Mutex
	users int
}

// A threadTransport is one thread's transport. Between processes, the tag
// names the two threads as well.
type threadTransport struct {
	outer *sharedTransport
	inner Transport
}

func (t *threadTransport) Rank() int     { return t.outer.Rank()*t.inner.Size() + t.inner.Rank() }
func (t *threadTransport) Size() int     { return t.outer.Size() * t.inner.Size() }
func (t *threadTransport) Tags() int     { return t.outer.Tags() / t.inner.Size() / t.inner.Size() }
func (t *threadTransport) Usable() error { return t.outer.Usable() }

func (t *threadTransport) Pause(d time.Duration) {
	t.inner.Pause(d)
	t.outer.Pause(0)
}

// outerTag leaves the sender out of notices, which are received from anyone.
func (t *threadTransport) outerTag(tag, from, to int) int {
	if tag == noticeTag {
		from = 0
	}
	return (tag*t.inner.Size()+from)*t.inner.Size() + to
}

func (t *threadTransport) Send(peer, tag int, data []byte) Request {
	process, thread := peer/t.inner.Size(), peer%t.inner.Size()
	if process == t.outer.Rank() && tag != noticeTag {
		return t.inner.Send(thread, tag, data)
	}
	t.outer.Lock()
	defer t.outer.Unlock()
	return sharedRequest{t.outer, t.outer.Send(process, t.outerTag(tag, t.inner.Rank(), thread), data)}
}

func (t *threadTransport) Receive(peer, tag int, into []byte) Request {
	process, thread := peer/t.inner.Size(), peer%t.inner.Size()
	if peer == AnyPeer {
		process, thread = AnyPeer, 0
	} else if process == t.outer.Rank() {
		return t.inner.Receive(thread, tag, into)
	}
	t.outer.Lock()
	defer t.outer.Unlock()
	return sharedRequest{t.outer, t.outer.Receive(process, t.outerTag(tag, thread, t.inner.Rank()), into)}
}

func (t *threadTransport) ForThreads() error {
	return fault.New(fault.Value, "threads: this communicator is already made of threads; call threads on the one it came from")
}

func (t *threadTransport) Duplicate() (Transport, Request) {
	panic("group: a transport of threads cannot be duplicated")
}

func (t *threadTransport) Close() {
	t.outer.Lock()
	defer t.outer.Unlock()
	if t.outer.users--; t.outer.users == 0 {
		t.outer.Close()
	}
}

type sharedRequest struct {
	outer   *sharedTransport
	request Request
}

func (r sharedRequest) Test() (bool, error) {
	r.outer.Lock()
	defer r.outer.Unlock()
	return r.request.Test()
}

func (r sharedRequest) Cancel() {
	r.outer.Lock()
	defer r.outer.Unlock()
	r.request.Cancel()
}

func (r sharedRequest) Drop() {
	r.outer.Lock()
	defer r.outer.Unlock()
	r.request.Drop()
}
