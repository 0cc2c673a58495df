package group

import (
	"github.com/goccy/go-json"

	"rankwise/core/mem"
)

// Share is Agree that also gives every rank's payload to all, in rank order.
// The result is valid until the group is next used. It lives on the Go heap,
// so this is for descriptions of data, not for the data.
func (g *Group) Share(call Call, local error, payload []byte) ([][]byte, error) {
	payloads, err := g.agree(call, local, entry{payload: payload, carry: len(payload) <= g.CarryLimit()})
	if err != nil || payloads != nil {
		return payloads, err
	}
	lengths, err := g.allgather(mem.BytesOf([]int64{int64(len(payload))}), func(int) int { return 8 })
	if err != nil {
		return nil, err
	}
	return g.allgather(payload, func(rank int) int { return int(mem.As[int64](lengths[rank])[0]) })
}

// allgather uses the rounds of an agreement, for payloads of known lengths.
func (g *Group) allgather(payload []byte, length func(rank int) int) ([][]byte, error) {
	starts := make([]int, g.size+1) // of this rank's payload and those after it, wrapping round
	for i := range g.size {
		starts[i+1] = starts[i] + length((g.rank+i)%g.size)
	}
	all := make([]byte, starts[g.size])
	copy(all, payload)
	for distance := 1; distance < g.size; distance *= 2 {
		fresh := min(distance, g.size-distance)
		err := g.exchangeOnHeap(
			[]Message{{(g.rank - distance + g.size) % g.size, all[:starts[fresh]]}},
			[]Message{{(g.rank + distance) % g.size, all[starts[distance]:starts[distance+fresh]]}})
		if err != nil {
			return nil, err
		}
	}
	payloads := make([][]byte, g.size)
	for i := range g.size {
		payloads[(g.rank+i)%g.size] = all[starts[i]:starts[i+1]:starts[i+1]]
	}
	return payloads, nil
}

// ShareValue is Share for a value that JSON carries exactly: not NaN, and not
// a string that may hold other bytes than UTF-8.
func ShareValue[T any](g *Group, call Call, local error, value T) ([]T, error) {
	var text []byte
	if local == nil {
		text, local = json.Marshal(value)
	}
	texts, err := g.Share(call, local, text)
	if err != nil {
		return nil, err
	}
	values := make([]T, len(texts))
	for rank, text := range texts {
		if err := json.Unmarshal(text, &values[rank]); err != nil {
			return nil, err
		}
	}
	return values, nil
}

// BroadcastValue is Agree that also gives root's value to all, as ShareValue would.
func BroadcastValue[T any](g *Group, call Call, local error, root int, value T) (result T, err error) {
	var text []byte
	if g.rank == root && local == nil {
		text, local = json.Marshal(value)
	}
	texts, err := g.agree(call, local, entry{payload: text, carry: len(text) <= g.CarryLimit()})
	if texts != nil {
		text = texts[root]
	} else if err == nil {
		text, err = g.broadcastSized(root, text)
	}
	if err == nil {
		err = json.Unmarshal(text, &result)
	}
	return result, err
}
