package exchange

import (
	"encoding/binary"

	"rankwise/core/group"
)

// frameBytes is how much of a message travels with its length.
var frameBytes = 64 << 10

const (
	lengthBytes = 8
	nobody      = -1
)

// A framer moves messages whose length only the sender knows, and that may lie on the Go heap.
type framer struct {
	link    Link
	out, in []byte
}

func (l Link) newFramer() framer {
	if l.g.Size() == 1 {
		return framer{link: l}
	}
	if frames := Make[byte](l.arena, 2*frameBytes); frames != nil {
		return framer{l, frames[:frameBytes], frames[frameBytes:]}
	}
	return framer{}
}

// swap sends data to one rank and returns what another sends; either may be nobody.
func (f framer) swap(to int, data []byte, from int) ([]byte, error) {
	var sends, receives Messages
	if to != nobody {
		binary.LittleEndian.PutUint64(f.out, uint64(len(data)))
		n := copy(f.out[lengthBytes:], data)
		sends.Add(to, f.out[:lengthBytes+n])
		data = data[n:]
	}
	if from != nobody {
		receives.Add(from, f.in)
	}
	if err := f.link.g.ExchangeUpTo(sends, receives); err != nil {
		return nil, err
	}
	var received, missing []byte
	if from != nobody {
		received = make([]byte, binary.LittleEndian.Uint64(f.in))
		missing = received[copy(received, f.in[lengthBytes:]):]
	}
	for len(data)+len(missing) > 0 {
		sends, receives = sends[:0], receives[:0]
		n := copy(f.out, data)
		sends.Add(to, f.out[:n])
		receives.Add(from, f.in[:min(len(f.in), len(missing))])
		if err := f.link.Exchange(sends, receives); err != nil {
			return nil, err
		}
		data, missing = data[n:], missing[copy(missing, f.in):]
	}
	return received, nil
}

// appendField appends bytes after their length.
func appendField(to, field []byte) []byte {
	return append(binary.AppendUvarint(to, uint64(len(field))), field...)
}

// nextField splits off what appendField wrote.
func nextField(from []byte) (field, rest []byte) {
	length, rest := nextInt(from)
	return rest[:length:length], rest[length:]
}

func nextInt(from []byte) (int, []byte) {
	value, n := binary.Uvarint(from)
	return int(value), from[n:]
}

// withFramer agrees, and runs body with a framer without compression.
func withFramer[T any](g *group.Group, call group.Call, local error, body func(framer) (T, error)) (result T, err error) {
	var arena Arena
	defer arena.Free()
	f := NewLink(g, false, &arena).newFramer()
	if local == nil {
		local = arena.Err()
	}
	if err := g.Agree(call, local); err != nil {
		return result, err
	}
	return body(f)
}
