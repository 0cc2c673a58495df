package flops

import (
	"sync"

	"rankwise/core/flops/meter"
)

// A lease is a share in the one meter that all counters of a quantity use for a thread, or for the process. Nested
// counters therefore cost no more of the CPU's counters than one does, and PAPI's limit of one set a thread is kept.
type lease struct {
	meter.Meter
	key   leaseKey
	users int
}

type leaseKey struct {
	backend, event string
	thread         threadID
}

var (
	leasesLock sync.Mutex
	leases     = map[leaseKey]*lease{}
)

// lease returns the meter of the calling thread, whose id is given, or that of wholeProcess.
func (q quantity) lease(thread threadID) (*lease, error) {
	leasesLock.Lock()
	defer leasesLock.Unlock()
	key := leaseKey{q.backend, q.event, thread}
	if leases[key] == nil {
		open := q.source.Thread
		if thread == wholeProcess {
			open = q.source.Process
		}
		m, err := open()
		if err != nil {
			return nil, err
		}
		leases[key] = &lease{Meter: m, key: key}
	}
	leases[key].users++
	return leases[key], nil
}

func (l *lease) release() {
	leasesLock.Lock()
	defer leasesLock.Unlock()
	if l.users--; l.users == 0 {
		delete(leases, l.key)
		l.Close()
	}
}
