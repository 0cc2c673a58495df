// Package profile records where each rank's time goes, by region of the program and by call, and reports it over the
// ranks.
//
// A profile keeps totals for each distinct region and call, and a timeline of bounded length, so its memory does not
// grow with the number of calls. What a call sent, read and waited for comes from group; no subject knows of profiles.
package profile

import (
	"cmp"
	"hash/maphash"
	"slices"
	"strings"
	"sync"
	"time"

	"rankwise/core/group"
)

const (
	// A program that numbers its regions, or recurses in them, must not grow the profile without end.
	maxRegions = 1000 // for each thread
	maxDepth   = 64
	overflow   = "(other regions)"

	strayStep = "other" // continues a call from before the region
)

// A Thread identifies one thread among those alive. Each has its own open regions.
type Thread uintptr

// Flops are the running totals of one thread and of its process.
type Flops struct{ Thread, Process uint64 }

// A Call is one finished call of the library.
type Call struct {
	Name string // copied if it is kept
	// Continues marks a later step of a call that has been counted, such as the end of a block. Without a name, that is
	// the thread's previous call.
	Continues  bool
	Start, End time.Duration // on the clock of group.Now
	Counts     group.Counts
	Flops      uint64
}

// A FlopSource counts the arithmetic of the process while it is started.
type FlopSource interface {
	Start()
	Stop()
	// Total gives the flops, and how much of the CPU time was covered by the count. ok is false if there is no count.
	Total() (flops uint64, covered, cpu time.Duration, ok bool)
}

// A Profile may be used from any thread.
type Profile struct {
	flops FlopSource // may be nil

	lock           sync.Mutex
	running        bool
	began, elapsed time.Duration
	threads        []*thread
	regionThreads  int // how many threads have entered a region
	timeline       timeline
}

type thread struct {
	id       Thread
	index    int
	root     *node
	open     []frame
	lastCall *node
	regions  int // how many different ones it has tried to enter
}

// A node holds one thread's totals for a region or a call, at one place in the nest of regions.
type node struct {
	name           string
	isCall         bool
	thread         *thread
	parent         *node
	children       []*node // in the order of their first use
	regions, calls map[string]*node

	count  int64
	time   time.Duration
	flops  uint64
	counts group.Counts // of calls only; a region's are the sums of what is inside it
}

// A frame is a region that has been entered and not left.
type frame struct {
	node     *node
	tooDeep  bool // the region has no node of its own, and node is that of an outer one
	nameHash uint64
	start    time.Duration
	flops    Flops
}

var nameSeed = maphash.MakeSeed()

// New makes a stopped profile. Without a source, it has no flops.
func New(flops FlopSource) *Profile { return &Profile{flops: flops} }

// Start begins or resumes recording. A repeat does nothing.
func (p *Profile) Start(now time.Duration) {
	p.lock.Lock()
	defer p.lock.Unlock()
	if p.running {
		return
	}
	p.running, p.began = true, now
	if p.flops != nil {
		p.flops.Start()
	}
}

// Stop ends recording, and with it the regions that are still open. flopsOf reads the totals of their threads.
func (p *Profile) Stop(now time.Duration, flopsOf func(Thread) Flops) {
	p.lock.Lock()
	defer p.lock.Unlock()
	if !p.running {
		return
	}
	p.lap(now, flopsOf)
	p.running = false
	for _, t := range p.threads {
		t.open = nil
	}
	if p.flops != nil {
		p.flops.Stop()
	}
}

// Update brings a running profile up to date, so that a report includes the regions that are still open.
func (p *Profile) Update(now time.Duration, flopsOf func(Thread) Flops) {
	p.lock.Lock()
	defer p.lock.Unlock()
	if p.running {
		p.lap(now, flopsOf)
	}
}

func (p *Profile) lap(now time.Duration, flopsOf func(Thread) Flops) {
	p.elapsed, p.began = p.elapsed+now-p.began, now
	for _, t := range p.threads {
		for i := range t.open {
			p.settle(&t.open[i], now, flopsOf(t.id))
		}
	}
}

// Enter opens a region on a thread. The name is copied if it is kept.
func (p *Profile) Enter(id Thread, name string, now time.Duration, flops Flops) {
	p.lock.Lock()
	defer p.lock.Unlock()
	if !p.running {
		return
	}
	t := p.thread(id)
	if t.regions == 0 {
		p.regionThreads++
	}
	f := frame{t.innermost(), len(t.open) >= maxDepth, maphash.String(nameSeed, name), now, flops}
	if !f.tooDeep {
		if f.node.regions[name] == nil {
			if t.regions++; t.regions > maxRegions {
				name = overflow
			}
		}
		f.node = f.node.child(name, false)
		f.node.count++
	}
	t.open = append(t.open, f)
}

// Leave ends the thread's innermost region of that name. It need not be the last one entered: generators and
// coroutines leave theirs in any order.
func (p *Profile) Leave(id Thread, name string, now time.Duration, flops Flops) {
	p.lock.Lock()
	defer p.lock.Unlock()
	if !p.running {
		return
	}
	t, hash := p.thread(id), maphash.String(nameSeed, name)
	for i := len(t.open) - 1; i >= 0; i-- {
		if t.open[i].nameHash == hash {
			p.settle(&t.open[i], now, flops)
			t.open = slices.Delete(t.open, i, i+1)
			return
		}
	}
}

// settle adds what has happened in an open region since it was entered or last settled.
func (p *Profile) settle(f *frame, now time.Duration, flops Flops) {
	if f.tooDeep || now < f.start { // another thread's clock reading may be the older one
		return
	}
	f.node.time += now - f.start
	// A region includes the work that it hands to a pool of threads, unless those have regions of their own.
	if p.regionThreads == 1 {
		f.node.flops += max(flops.Process, f.flops.Process) - f.flops.Process
	} else {
		f.node.flops += max(flops.Thread, f.flops.Thread) - f.flops.Thread
	}
	p.timeline.add(event{node: f.node, start: f.start, duration: now - f.start})
	f.start, f.flops = now, flops
}

// Record adds a call to the thread's innermost region.
func (p *Profile) Record(id Thread, call *Call) {
	p.lock.Lock()
	defer p.lock.Unlock()
	if !p.running || call.Start < p.began-p.elapsed { // it began before there was a profile
		return
	}
	t := p.thread(id)
	n, region := t.lastCall, t.innermost()
	if n == nil || n.parent != region || n.name != call.Name && call.Name != "" {
		n = region.child(cmp.Or(call.Name, strayStep), true)
		t.lastCall = n
	}
	if !call.Continues || n.count == 0 {
		n.count++
	}
	n.time += call.End - call.Start
	n.flops += call.Flops
	n.counts = plus(n.counts, call.Counts)
	p.timeline.add(event{n, call.Start, call.End - call.Start, call.Counts.Wait, call.Counts.Bytes, call.Counts.FileBytes})
}

func plus(a, b group.Counts) group.Counts {
	return group.Counts{
		Messages:  a.Messages + b.Messages,
		Bytes:     a.Bytes + b.Bytes,
		FileBytes: a.FileBytes + b.FileBytes,
		Wait:      a.Wait + b.Wait,
	}
}

func (p *Profile) thread(id Thread) *thread {
	for _, t := range p.threads {
		if t.id == id {
			return t
		}
	}
	t := &thread{id: id, index: len(p.threads)}
	t.root = &node{thread: t}
	p.threads = append(p.threads, t)
	return t
}

func (t *thread) innermost() *node {
	if len(t.open) == 0 {
		return t.root
	}
	return t.open[len(t.open)-1].node
}

func (n *node) child(name string, isCall bool) *node {
	byName := &n.regions
	if isCall {
		byName = &n.calls
	}
	child := (*byName)[name]
	if child == nil {
		if *byName == nil {
			*byName = map[string]*node{}
		}
		child = &node{name: strings.Clone(name), isCall: isCall, thread: n.thread, parent: n}
		(*byName)[child.name], n.children = child, append(n.children, child)
	}
	return child
}

// threadsOf gives the threads that a rank reports: all of them, or its own if the ranks are threads.
func (p *Profile) threadsOf(g *group.Group, caller Thread) []*thread {
	if g.Threads() == 1 {
		return p.threads
	}
	return []*thread{p.thread(caller)}
}
