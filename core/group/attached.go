package group

// An attachment is state that a layer above keeps with the group.
type attachment struct {
	value interface{ Close() }
	epoch uint32
}

func (a *attachment) close() {
	if a.value != nil {
		a.value.Close()
		a.value = nil
	}
}

// Attached gives the group's one attachment, which begins as a zero T. It is closed with the group,
// and begins afresh after a Reset, since a failure may have left the ranks' states unlike.
func Attached[T any, P interface {
	*T
	Close()
}](g *Group) P {
	if a := &g.attachment; a.value == nil || a.epoch != g.at.Epoch {
		a.close()
		*a = attachment{P(new(T)), g.at.Epoch}
	}
	return g.attachment.value.(P)
}
