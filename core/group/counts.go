package group

import (
	"sync/atomic"
	"time"
)

// Counts is what one rank has done on a channel.
type Counts struct {
	Messages     int64 // sent to other ranks: data, agreements and notices alike
	Bytes        int64
	OffNodeBytes int64
	FileBytes    int64         // read or written
	Wait         time.Duration // for other ranks and their messages
}

// Minus is what was added since an earlier reading.
func (c Counts) Minus(earlier Counts) Counts {
	return Counts{
		Messages:     c.Messages - earlier.Messages,
		Bytes:        c.Bytes - earlier.Bytes,
		OffNodeBytes: c.OffNodeBytes - earlier.OffNodeBytes,
		FileBytes:    c.FileBytes - earlier.FileBytes,
		Wait:         c.Wait - earlier.Wait,
	}
}

type counters struct {
	messages, bytes, offNodeBytes, fileBytes, wait atomic.Int64
	// unplaced holds the bytes sent to each peer before it was known which share this node.
	unplaced map[int]int
}

// Counts gives the totals since the group was made. Any goroutine may ask.
func (g *Group) Counts() Counts {
	c := &g.counters
	return Counts{c.messages.Load(), c.bytes.Load(), c.offNodeBytes.Load(), c.fileBytes.Load(), time.Duration(c.wait.Load())}
}

// CountFileBytes notes bytes read from or written to a file. Any goroutine may call it.
func (g *Group) CountFileBytes(n int64) { g.counters.fileBytes.Add(n) }

// CountBytes notes bytes that reached a peer without the transport, as through
// shared memory. Those of the transport are counted already.
func (g *Group) CountBytes(peer, bytes int) {
	g.counters.bytes.Add(int64(bytes))
	g.countOffNode(peer, bytes)
}

// CountMessage is CountBytes for bytes that no message of the transport announces.
func (g *Group) CountMessage(peer, bytes int) {
	g.counters.messages.Add(1)
	g.CountBytes(peer, bytes)
}

func (g *Group) countOffNode(peer, bytes int) {
	switch {
	case g.node.Size == g.size:
	case g.counters.unplaced != nil:
		g.counters.unplaced[peer] += bytes
	default:
		if !g.node.has(peer) {
			g.counters.offNodeBytes.Add(int64(bytes))
		}
	}
}

// A countedTransport keeps any message from leaving uncounted.
type countedTransport struct {
	Transport
	g *Group
}

func (t *countedTransport) Send(peer, tag int, data []byte) Request {
	request := t.Transport.Send(peer, tag, data)
	if peer != t.g.rank {
		t.g.CountMessage(peer, len(data))
	}
	return request
}

// A Record describes one finished call of Do.
type Record struct {
	Name       string        // the Caller's
	Start, End time.Duration // on the clock of Now
	Counts                   // of this call alone
}

var recorder atomic.Pointer[func(Record)]

// SetRecorder has record told of every call on any group, failed ones too; nil
// ends that. It runs on the goroutine that made the call, so several may run at once.
func SetRecorder(record func(Record)) {
	if record == nil {
		recorder.Store(nil)
	} else {
		recorder.Store(&record)
	}
}

// Now is the time since the library was loaded, on a clock that never jumps.
func Now() time.Duration { return time.Since(started) }

var started = time.Now()
