package group

import "time"

// Simulate makes the ranks of a job on nodes of so many ranks each, for threads of this process to
// play. They send what the real ones would, so their Counts tell how a call scales.
func Simulate(ranks, nodeSize int) []*Group {
	groups, bells := make([]*Group, ranks), make([]chan struct{}, ranks)
	for rank, transport := range InProcess(ranks) {
		bells[rank] = make(chan struct{}, 1)
		groups[rank] = New(sleeper{transport, bells})
		groups[rank].SetNodeSize(nodeSize)
	}
	return groups
}

// A sleeper waits for its bell instead of polling, since there may be hundreds to a core.
type sleeper struct {
	Transport
	bells []chan struct{}
}

func (s sleeper) Send(peer, tag int, data []byte) Request {
	defer s.ring(peer)
	return s.Transport.Send(peer, tag, data)
}

func (s sleeper) Receive(peer, tag int, into []byte) Request {
	if peer != AnyPeer {
		defer s.ring(peer) // this may complete its send
	}
	return s.Transport.Receive(peer, tag, into)
}

func (s sleeper) ring(peer int) {
	select {
	case s.bells[peer] <- struct{}{}:
	default:
	}
}

func (s sleeper) Pause(time.Duration) {
	select {
	case <-s.bells[s.Rank()]:
	case <-time.After(4 * askEvery):
	}
}
