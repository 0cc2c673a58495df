package group

func init() { leastResetTimeout = 0 }

func (g *Group) UsesMailboxes() bool { return g.mailboxes.allRead }
