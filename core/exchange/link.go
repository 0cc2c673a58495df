package exchange

import (
	"cmp"
	"fmt"
	"sync"

	"github.com/klauspost/compress/zstd"

	"rankwise/core/group"
	"rankwise/core/mem"
)

const (
	// A compressing link stages one frame to and from each peer at a time, in about this much memory.
	stagingBytes = 4 << 20
	minFrame     = 16 << 10
	maxFrame     = 256 << 10
)

// A Link carries messages whose sizes both sides know, compressed if asked.
// It allocates when it is made, before the agreement, so that nothing can fail during a transfer.
type Link struct {
	g       *group.Group
	frame   int    // bytes compressed at a time; 0 without compression
	frames  []byte // one outgoing and one incoming for each rank
	lengths []int64
}

// NewLink returns a link whose memory, and any failure to get it, is the arena's.
func NewLink(g *group.Group, compress bool, arena *Arena) Link {
	if !compress || g.Size() == g.Threads() {
		return Link{g: g}
	}
	frame := min(max(stagingBytes/(2*g.Size()), minFrame), maxFrame)
	return Link{g, frame, Make[byte](arena, 2*g.Size()*frame), Make[int64](arena, 2*g.Size())}
}

// Messages is a list that leaves out empty messages, as both sides must.
type Messages []group.Message

// Add appends a message.
func (m *Messages) Add(peer int, data []byte) {
	if len(data) > 0 {
		*m = append(*m, group.Message{Peer: peer, Data: data})
	}
}

// Exchange sends and receives; messages between two ranks keep their order.
func (l Link) Exchange(sends, receives Messages) error {
	return l.ExchangeThen(sends, receives, func() {})
}

// ExchangeThen also runs work once everything has arrived, while the sends may still be going on.
func (l Link) ExchangeThen(sends, receives Messages, work func()) error {
	if l.frame > 0 {
		err := l.exchangeCompressed(sends, receives)
		if err == nil {
			work()
		}
		return err
	}
	sending := l.g.Start(sends, nil)
	err := l.g.Exchange(nil, receives)
	if err == nil {
		work()
	}
	return cmp.Or(err, sending.Wait())
}

func (l Link) exchangeCompressed(sends, receives Messages) error {
	nearSends, outgoing := l.sort(sends)
	nearReceives, incoming := l.sort(receives)
	if err := l.g.Exchange(nearSends, nearReceives); err != nil {
		return err
	}
	for len(outgoing)+len(incoming) > 0 {
		if err := l.exchangeFrames(outgoing.next(l.frame), incoming.next(l.frame)); err != nil {
			return err
		}
	}
	return nil
}

// Broadcast gives every rank root's data.
func (l Link) Broadcast(root int, data []byte) error {
	if len(data) == 0 {
		return nil
	}
	if l.frame == 0 {
		return l.g.Broadcast(root, data)
	}
	size := l.g.Size()
	place := (l.g.Rank() - root + size) % size
	for reached := 1; reached < size; reached *= 2 { // the ranks that have the data double
		var sends, receives Messages
		if place < reached && place+reached < size {
			sends.Add((root+place+reached)%size, data)
		} else if place >= reached && place < 2*reached {
			receives.Add((root+place-reached)%size, data)
		}
		if err := l.Exchange(sends, receives); err != nil {
			return err
		}
	}
	return nil
}

// backlog is what is left to move, by peer.
type backlog map[int][][]byte

// sort sets aside the messages that stay in this process, which gain nothing from compression.
func (l Link) sort(messages Messages) (near Messages, far backlog) {
	siblings, far := Siblings(l.g), backlog{}
	for _, m := range messages {
		if siblings.Has(m.Peer) {
			near = append(near, m)
		} else {
			far[m.Peer] = append(far[m.Peer], m.Data)
		}
	}
	return near, far
}

// next takes up to limit bytes of each peer's first message.
func (b backlog) next(limit int) (frames Messages) {
	for peer, queue := range b {
		n := min(len(queue[0]), limit)
		frames.Add(peer, queue[0][:n])
		switch queue[0] = queue[0][n:]; {
		case len(queue[0]) > 0:
		case len(queue) > 1:
			b[peer] = queue[1:]
		default:
			delete(b, peer)
		}
	}
	return frames
}

// exchangeFrames moves at most one frame to and from each peer: first its length, then its bytes.
// A frame that does not shrink travels as it is, which its length tells the receiver.
func (l Link) exchangeFrames(sends, receives Messages) error {
	codec := codecs.Get().(*codec)
	defer codecs.Put(codec)

	var lengthsOut, lengthsIn, framesOut, framesIn Messages
	for i, m := range sends {
		frame := m.Data
		if codec.buffer = codec.encoder.EncodeAll(m.Data, codec.buffer[:0]); len(codec.buffer) < len(m.Data) {
			frame = l.frames[2*i*l.frame:][:len(codec.buffer)]
			copy(frame, codec.buffer)
		}
		l.lengths[2*i] = int64(len(frame))
		lengthsOut.Add(m.Peer, mem.BytesOf(l.lengths[2*i:][:1]))
		framesOut.Add(m.Peer, frame)
	}
	for i, m := range receives {
		lengthsIn.Add(m.Peer, mem.BytesOf(l.lengths[2*i+1:][:1]))
	}
	if err := l.g.Exchange(lengthsOut, lengthsIn); err != nil {
		return err
	}
	for i, m := range receives {
		if length := int(l.lengths[2*i+1]); length < len(m.Data) {
			m.Data = l.frames[(2*i+1)*l.frame:][:length]
		}
		framesIn.Add(m.Peer, m.Data)
	}
	if err := l.g.Exchange(framesOut, framesIn); err != nil {
		return err
	}
	for i, m := range receives {
		if frame := framesIn[i].Data; len(frame) < len(m.Data) {
			// The decoder may write a little past what it returns, so it gets a buffer of its own.
			var err error
			if codec.buffer, err = codec.decoder.DecodeAll(frame, codec.buffer[:0]); err != nil {
				return fmt.Errorf("a compressed message from rank %d is damaged: %w", m.Peer, err)
			}
			copy(m.Data, codec.buffer)
		}
	}
	return nil
}

type codec struct {
	encoder *zstd.Encoder
	decoder *zstd.Decoder
	buffer  []byte
}

var codecs = sync.Pool{New: func() any {
	// These constructors fail only on invalid options.
	encoder, _ := zstd.NewWriter(nil, zstd.WithEncoderLevel(zstd.SpeedFastest), zstd.WithEncoderConcurrency(1), zstd.WithWindowSize(maxFrame))
	decoder, _ := zstd.NewReader(nil, zstd.WithDecoderConcurrency(1))
	return &codec{encoder: encoder, decoder: decoder}
}}

// CompressArg is the argument by which ranks agree on the kind of link.
func CompressArg(compress bool) group.Arg {
	if compress {
		return group.Text("compress", "True")
	}
	return group.Text("compress", "False")
}
