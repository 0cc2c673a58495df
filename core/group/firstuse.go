package group

import (
	"time"

	"rankwise/core/fault"
)

// A FirstUse is done when a communicator's transport has been made.
type FirstUse interface {
	Test() (done bool, err error)
	// Absent names the ranks that have not come, or is empty if another rank will name them.
	Absent() string
}

// AwaitFirstUse tells whether the first use is over. With no channel yet there can
// be no roll call, but nothing is lost by giving up: the wait can be taken up again.
func AwaitFirstUse(transport Transport, use FirstUse, caller Caller) (bool, error) {
	reportAfter := time.Duration(stallTime.Load())
	for since, asked := Now(), Now(); ; {
		if done, err := use.Test(); done || err != nil {
			return true, err
		}
		t := Now()
		if caller.Timeout > 0 && t-since > caller.Timeout {
			return false, fault.New(fault.Timeout, "timed out after %g s waiting for all ranks to use this communicator for the first time, "+
				"so it is not known which are missing; make rw.Comm() early on every rank", caller.Timeout.Seconds())
		}
		if reportAfter > 0 && t-since > reportAfter {
			if absent := use.Absent(); absent != "" {
				caller.reportStall(reportAfter, absent+" to use the communicator for the first time")
			}
			reportAfter *= 2
		}
		if t-asked > askEvery {
			if asked = t; caller.interrupted() {
				return false, fault.New(fault.Interrupted, "interrupted while waiting for all ranks to use this communicator for the first time")
			}
		}
		transport.Pause(backoff(t-since, awakeInAgreement))
	}
}
