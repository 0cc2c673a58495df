package exchange

import (
	"fmt"
	"sync"

	"github.com/klauspost/compress/zstd"

	"rankwise/core/group"
	"rankwise/core/mem"
)

const (
	// A compressing link stages one frame to and from each peer at a time, in about this much memory.
	stagingBytes = 4 << 20
	maxFrame     = 256 << 10
)

func (l Link) exchangeCompressed(sends, receives []group.Message) error {
	nearSends, outgoing := l.setAside(sends)
	nearReceives, incoming := l.setAside(receives)
	near := l.g.Start(nearSends, nearReceives)
	for len(outgoing)+len(incoming) > 0 {
		if err := l.exchangeFrames(outgoing.next(l.frame), incoming.next(l.frame)); err != nil {
			return err
		}
	}
	return near.Wait()
}

// setAside separates the messages that stay in this process, which gain nothing from compression.
func (l Link) setAside(messages Messages) (near Messages, far backlog) {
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

// backlog is what is left to move, by peer.
type backlog map[int][][]byte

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
