package group

import "math"

// A Cell is one rank's run of some code that a notebook has sent to several.
// Unlike a block it begins without an agreement, as it may run on any of the ranks.
type Cell struct {
	Source  string  `json:"source"`  // a digest of the client and the code
	Message int     `json:"message"` // the client's count of its messages
	Engine  int     `json:"engine"`
	Sent    float64 `json:"sent"` // in seconds, on the client's clock
}

// same tells a cell that was sent to both engines from the same code sent again.
// A client sends it in consecutive messages, and mostly in the order of the engines.
func (c *Cell) same(other *Cell) bool {
	const secondsPerMessage = 0.003 // far less than a cell takes to fail and be run again
	messages, engines := float64(other.Message-c.Message), float64(other.Engine-c.Engine)
	return c.Source == other.Source && math.Abs(messages) <= math.Abs(engines) &&
		(messages*engines >= 0 || math.Abs(other.Sent-c.Sent) < secondsPerMessage*math.Abs(messages))
}

type cells struct {
	running  *Cell
	osThread int
	finished []*Cell // the latest
}

func (c *cells) begin(cell Cell, osThread int) {
	c.end()
	c.running, c.osThread = &cell, osThread
}

func (c *cells) end() *Cell {
	const remembered = 64
	cell := c.running
	if cell != nil {
		c.running, c.finished = nil, append(c.finished[max(0, len(c.finished)-remembered):], cell)
	}
	return cell
}
