package group

// attachments are states that the layers above keep with the group.
type attachments struct {
	values []interface{ Close() }
	epoch  uint32
}

func (a *attachments) close() {
	for _, value := range a.values {
		value.Close()
	}
	a.values = nil
}

// Attached gives the group's one T, which begins as zero. It is closed with the group, and begins
// afresh after a Reset, since a failure may have left the ranks' states unlike.
func Attached[T any, P interface {
	*T
	Close()
}](g *Group) P {
	a := &g.attached
	if a.epoch != g.at.Epoch {
		a.close()
		a.epoch = g.at.Epoch
	}
	for _, value := range a.values {
		if found, ok := value.(P); ok {
			return found
		}
	}
	made := P(new(T))
	a.values = append(a.values, made)
	return made
}
