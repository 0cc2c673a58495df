package group

import (
	"errors"
	"math"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"time"
)

// Short messages are copied when sent, so that they need no receiver to
// complete. Longer ones go straight from the sender's memory, as in MPI.
const eagerSize = 4096

// InProcess makes the transports of n ranks that are goroutines of this process.
func InProcess(n int) []Transport {
	w := newWorld(n)
	transports := make([]Transport, n)
	for rank := range transports {
		transports[rank] = &inProcess{world: w, rank: rank}
	}
	return transports
}

type world struct {
	matchers []matcher
	mutex    sync.Mutex
	copies   map[int]*world // duplicates that some ranks have yet to join
	joined   int            // ranks that have joined this duplicate
}

func newWorld(n int) *world {
	return &world{matchers: make([]matcher, n), copies: map[int]*world{}}
}

// A matcher holds one rank's unmatched messages and unmatched receives.
type matcher struct {
	sync.Mutex
	sends, receives []*delivery
}

// A delivery is a send or a receive.
type delivery struct {
	box       *matcher
	from, tag int
	data      []byte
	err       error
	done      atomic.Bool
}

type inProcess struct {
	world      *world
	rank       int
	duplicates int
}

func (t *inProcess) Rank() int         { return t.rank }
func (t *inProcess) Size() int         { return len(t.world.matchers) }
func (t *inProcess) Tags() int         { return math.MaxInt32 }
func (t *inProcess) Usable() error     { return nil }
func (t *inProcess) ForThreads() error { return nil }
func (t *inProcess) Close()            {}

func (t *inProcess) Pause(d time.Duration) {
	if d == 0 {
		runtime.Gosched()
	} else {
		time.Sleep(d)
	}
}

func (t *inProcess) Send(peer, tag int, data []byte) Request {
	box := &t.world.matchers[peer]
	send := &delivery{box: box, from: t.rank, tag: tag, data: data}
	box.Lock()
	receive := take(&box.receives, func(receive *delivery) bool { return send.suits(receive) })
	if receive == nil {
		if len(data) <= eagerSize {
			send.data = slices.Clone(data)
			send.done.Store(true)
		}
		box.sends = append(box.sends, send)
	}
	box.Unlock()
	if receive != nil {
		send.deliver(receive)
	}
	return send
}

func (t *inProcess) Receive(peer, tag int, into []byte) Request {
	box := &t.world.matchers[t.rank]
	receive := &delivery{box: box, from: peer, tag: tag, data: into}
	box.Lock()
	send := take(&box.sends, func(send *delivery) bool { return send.suits(receive) })
	if send == nil {
		box.receives = append(box.receives, receive)
	}
	box.Unlock()
	if send != nil {
		send.deliver(receive)
	}
	return receive
}

func (t *inProcess) Duplicate() (Transport, Request) {
	w := t.world
	w.mutex.Lock()
	defer w.mutex.Unlock()
	t.duplicates++
	duplicate := w.copies[t.duplicates]
	if duplicate == nil {
		duplicate = newWorld(t.Size())
		w.copies[t.duplicates] = duplicate
	}
	if duplicate.joined++; duplicate.joined == t.Size() {
		delete(w.copies, t.duplicates)
	}
	ready := &delivery{}
	ready.done.Store(true)
	return &inProcess{world: duplicate, rank: t.rank}, ready
}

// take removes and returns the first delivery that is wanted, or nil.
func take(queue *[]*delivery, wanted func(*delivery) bool) *delivery {
	i := slices.IndexFunc(*queue, wanted)
	if i < 0 {
		return nil
	}
	found := (*queue)[i]
	// Matches are near the front, so closing the gap from there keeps long queues linear.
	copy((*queue)[1:], (*queue)[:i])
	(*queue)[0] = nil
	*queue = (*queue)[1:]
	return found
}

func (d *delivery) suits(receive *delivery) bool {
	return d.tag == receive.tag && (d.from == receive.from || receive.from == AnyPeer)
}

func (d *delivery) deliver(receive *delivery) {
	if copy(receive.data, d.data) < len(d.data) {
		receive.err = errors.New("a message is longer than its buffer")
	}
	receive.done.Store(true)
	d.done.Store(true)
}

func (d *delivery) Test() (bool, error) {
	if !d.done.Load() {
		return false, nil
	}
	return true, d.err
}

func (d *delivery) Cancel() {
	d.box.Lock()
	defer d.box.Unlock()
	if take(&d.box.receives, func(other *delivery) bool { return other == d }) != nil {
		d.done.Store(true)
	}
}

func (d *delivery) Drop() {}
