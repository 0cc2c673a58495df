package rows

import (
	"github.com/apache/arrow/go/v15/arrow"

	"rankwise/core/group"
)

// post holds the parcels that one rank sends and receives in one round.
type post struct {
	packed   map[Run]*outgoing // ranks that want the same rows share a parcel
	received map[int]*incoming // by sender
}

// manifest is what a rank announces before a round.
type manifest struct {
	Notices []notice
	More    bool // it has batches for a later round
}

// notice tells a rank how much room a parcel needs.
type notice struct {
	To     int
	Extent extent
}

// exchange sends the other ranks what they want of batches that begin at global row first, and
// receives their parcels. It reports whether any rank has more.
func (p *post) exchange(g *group.Group, batches []arrow.Record, first int64, wants []Run, more bool) (bool, error) {
	rows := Run{first, first + countRows(batches)}
	notices, err := p.pack(g.Rank(), batches, rows, wants)
	manifests, err := group.ShareValue(g, group.Call{Name: "balance: sizes"}, err, manifest{notices, more})
	if err != nil {
		return false, err
	}
	if err := g.Agree(group.Call{Name: "balance: room"}, p.makeRoom(g.Rank(), manifests)); err != nil {
		return false, err
	}

	// The fronts go first, because they list the sizes of the buffers that follow.
	var fronts, buffers, frontRoom, bufferRoom []group.Message
	for _, notice := range notices {
		parcel := p.packed[wants[notice.To].within(rows)]
		fronts = append(fronts, group.Message{Peer: notice.To, Data: parcel.front.Bytes[:notice.Extent.front()]})
		for _, data := range parcel.direct {
			buffers = append(buffers, group.Message{Peer: notice.To, Data: data})
		}
	}
	for sender, manifest := range manifests {
		more = more || manifest.More
		if parcel := p.received[sender]; parcel != nil {
			frontRoom = append(frontRoom, group.Message{Peer: sender, Data: parcel.front()})
		}
	}
	if err := g.Exchange(fronts, frontRoom); err != nil {
		return false, err
	}
	for _, front := range frontRoom {
		for _, data := range p.received[front.Peer].directRoom() {
			bufferRoom = append(bufferRoom, group.Message{Peer: front.Peer, Data: data})
		}
	}
	return more, g.Exchange(buffers, bufferRoom)
}

func (p *post) pack(me int, batches []arrow.Record, rows Run, wants []Run) ([]notice, error) {
	p.packed = map[Run]*outgoing{}
	var notices []notice
	for rank, want := range wants {
		run := want.within(rows)
		if rank == me || run.Len() == 0 {
			continue
		}
		if p.packed[run] == nil {
			parcel, err := pack(batches, rows.Start, run)
			if err != nil {
				return nil, err
			}
			p.packed[run] = parcel
		}
		notices = append(notices, notice{rank, p.packed[run].extent})
	}
	return notices, nil
}

func (p *post) makeRoom(me int, manifests []manifest) error {
	p.received = map[int]*incoming{}
	for sender, manifest := range manifests {
		for _, notice := range manifest.Notices {
			if notice.To != me {
				continue
			}
			parcel, err := newIncoming(notice.Extent)
			if err != nil {
				return err
			}
			p.received[sender] = parcel
		}
	}
	return nil
}

func (p *post) close() {
	for _, parcel := range p.packed {
		parcel.front.Free()
	}
	for _, parcel := range p.received {
		parcel.memory.Release()
	}
}
