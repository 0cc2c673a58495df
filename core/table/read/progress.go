package read

import (
	"sync/atomic"
	"time"
)

const reportEvery = 50 * time.Millisecond

// progress estimates the whole job's advance from this rank's, as shares are even and asking the
// other ranks would make them wait.
type progress struct {
	report       func(done, total int64)
	share, total int64
	done         atomic.Int64 // of the share
	reported     time.Time
}

// start begins to count, for a rank that reads its share of so many bytes.
func (p *progress) start(total int64, ranks int) {
	p.share, p.total = max(total/int64(ranks), 1), total
	p.done.Store(0)
}

// update reports now and then. Only the calling goroutine may call it.
func (p *progress) update() {
	if p.report == nil || p.share == 0 || time.Since(p.reported) < reportEvery {
		return
	}
	p.reported = time.Now()
	fraction := float64(p.done.Load()) / float64(p.share)
	p.report(min(int64(fraction*float64(p.total)), p.total-1), p.total)
}

func (p *progress) finish() {
	if p.report != nil && p.total > 0 {
		p.report(p.total, p.total)
	}
}
