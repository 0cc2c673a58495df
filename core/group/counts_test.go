package group_test

import (
	"sync"
	"testing"
	"time"

	"rankwise/core/group"
	"rankwise/core/group/grouptest"
)

func TestCountsCoverDataAgreementsAndNodes(t *testing.T) {
	grouptest.Run(t, 4, func(g *group.Group) error {
		if err := g.Agree(group.Call{Name: "before the nodes are known"}, nil); err != nil {
			return err
		}
		g.SetNodeSize(2)
		agreed := g.Counts()
		// Rank r tells r-1 and r-2, so even ranks leave their node twice.
		if want := agreed.Bytes / 2 * int64(2-g.Rank()%2); agreed.Messages != 2 || agreed.OffNodeBytes != want {
			t.Errorf("rank %d: an agreement counted as %+v", g.Rank(), agreed)
		}
		var sends, receives []group.Message
		for peer := range g.Size() {
			sends = append(sends, group.Message{Peer: peer, Data: make([]byte, 100)})
			receives = append(receives, group.Message{Peer: peer, Data: make([]byte, 100)})
		}
		err := g.Exchange(sends, receives)
		got := g.Counts().Minus(agreed)
		if got.Wait = 0; got != (group.Counts{Messages: 3, Bytes: 300, OffNodeBytes: 200}) {
			t.Errorf("rank %d: an all-to-all counted as %+v", g.Rank(), got)
		}
		return err
	})
}

func TestARecorderLearnsOfEachCall(t *testing.T) {
	var (
		mutex   sync.Mutex
		records []group.Record
	)
	group.SetRecorder(func(r group.Record) {
		mutex.Lock()
		defer mutex.Unlock()
		if r.Name == "recorded" {
			records = append(records, r)
		}
	})
	defer group.SetRecorder(nil)
	first := make(chan *group.Group, 1)
	grouptest.Each(t, 2, func(g *group.Group) {
		if g.Rank() == 0 {
			first <- g
		} else {
			for waiting := <-first; waiting.Counts().Messages == 0; {
				time.Sleep(time.Millisecond)
			}
			time.Sleep(20 * time.Millisecond)
		}
		_ = g.Do(group.Caller{Name: "recorded"}, func() error {
			g.CountFileBytes(7)
			return g.Agree(group.Call{}, nil)
		})
	})
	if len(records) != 2 || records[0].Wait+records[1].Wait == 0 {
		t.Fatalf("got %+v", records)
	}
	for _, r := range records {
		if r.Messages != 1 || r.FileBytes != 7 || r.End-r.Start < r.Wait {
			t.Errorf("got %+v", r)
		}
	}
}
