package group

import (
	"fmt"
	"slices"

	"rankwise/core/fault"
)

// Agree waits for all ranks. It returns, on every rank, the error of the lowest
// rank that brought one; failing that, a Mismatch if their calls differ.
func (g *Group) Agree(call Call, local error) error {
	_, err := g.agree(call, local, entry{})
	return err
}

// Offer is one agreement that carries what it can. It gives the bitwise or of all ranks' flags, and
// their payloads if none is nil or longer than CarryLimit. Those are this rank's own copies, valid
// until the group is next used, except in a group of one.
func (g *Group) Offer(call Call, local error, payload []byte, flags uint32) (payloads [][]byte, anyFlags uint32, err error) {
	g.agreement.flags = flags
	payloads, err = g.agree(call, local, entry{payload: payload, carry: payload != nil && len(payload) <= g.CarryLimit(), flags: flags})
	return payloads, g.agreement.flags, err
}

// An entry is what a rank brings to an agreement besides its call and error.
type entry struct {
	payload []byte
	flags   uint32
	carry   bool   // the payload is wanted, and small enough to ride along
	leaving *Block // the one that this rank is leaving, if any
}

// agree returns every rank's payload if all of them could be carried.
func (g *Group) agree(call Call, local error, mine entry) ([][]byte, error) {
	if err := g.Err(); err != nil {
		return nil, err
	}
	var own *fault.Error
	if local != nil {
		own = g.blame(local)
	}
	if g.size == 1 {
		if own != nil {
			return nil, own
		}
		g.agreement.payloads = append(g.agreement.payloads[:0], mine.payload)
		return g.agreement.payloads, nil
	}

	g.at.Turn++
	steps := g.steps.lastBefore(g.at).Digest
	digest := call.digest(&g.agreement.scratch) ^ steps
	all := summary{at: g.at, digest: digest ^ g.threadDigest(), failed: none, leaving: noBlock, dropped: !mine.carry, flags: mine.flags}
	if own != nil {
		all.failed = uint32(g.rank)
	}
	if mine.leaving != nil {
		all.leaving = mine.leaving.id
	}
	payloads, err := g.disseminate(&all, mine.payload, own)
	if err == errSkipped {
		return g.agree(call, local, mine)
	}
	if g.arrived = true; err != nil {
		return nil, err
	}
	if all.failed != none {
		err = g.fetchError(int(all.failed), own)
	} else if all.differs {
		payloads, err = g.resolveDifference(call.spell(digest, steps), payloads)
	}
	if err == nil {
		g.agreement.flags = all.flags
		g.steps.agreed++
		if !g.pairing.checking {
			g.pairing = pairing{previous: g.caller.Thread}
		}
		return payloads, nil
	}
	// A rank that was leaving a block is now outside it, so the others must not
	// report to it when this error takes them out too.
	g.abandonBlocks(all.leaving, fault.From(err))
	return nil, err
}

// blame makes a local error ready for all ranks to see.
func (g *Group) blame(local error) *fault.Error {
	err := g.settled(local)
	if g.size > 1 && !fault.IsShared(local) {
		err.Message = fmt.Sprintf("rank %d: %s", g.rank, err.Message)
	}
	return err
}

func (g *Group) fetchError(failed int, own *fault.Error) error {
	reported, err := broadcastJSON(g, failed, own)
	if err != nil {
		return err
	}
	return reported
}

// resolveDifference gives a Mismatch, unless only the calling threads differ, and harmlessly.
func (g *Group) resolveDifference(mine spelling, payloads [][]byte) ([][]byte, error) {
	if mine.Name == resetName {
		if err := g.awaitRetirement(); err != nil {
			return nil, err
		}
	}
	payloads = slices.Clone(payloads) // further agreements reuse their memory
	for i := range payloads {
		payloads[i] = slices.Clone(payloads[i])
	}
	callsDiffer, err := g.checkThreads(mine.Name, mine.Digest)
	if err == nil && callsDiffer {
		err = g.explainMismatch(mine)
	}
	return payloads, err
}

func (g *Group) explainMismatch(mine spelling) error {
	first, err := broadcastJSON(g, 0, mine)
	if err != nil {
		return err
	}
	return g.Agree(Call{}, mine.differenceFrom(first))
}
