package group

// Offer is one agreement that carries what it can. It gives the bitwise or of all ranks' flags, and
// their payloads if none is nil or longer than CarryLimit. Those are this rank's own copies, valid
// until the group is next used, except in a group of one.
func (g *Group) Offer(call Call, local error, payload []byte, flags uint32) (payloads [][]byte, anyFlags uint32, err error) {
	g.agreement.flags = flags
	payloads, err = g.agree(call, local, entry{payload: payload, carry: payload != nil && len(payload) <= g.CarryLimit(), flags: flags})
	return payloads, g.agreement.flags, err
}
