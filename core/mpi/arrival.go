package mpi

/*
#include <stdlib.h>
#include "shim.h"
*/
import "C"

import (
	"fmt"
	"sync"
	"time"
	"unsafe"

	"github.com/zeebo/xxh3"

	"rankwise/core/group"
	"rankwise/core/mem"
)

// An arrival is one rank's wait to duplicate a communicator of the user's.
//
// A duplication cannot be cancelled, and one that is left pending is matched with
// the user's next collective call. A message to say "I am here" could be taken by
// a receive of theirs. So a rank that may give up begins only once the launcher's
// name service shows that all have come: each publishes its name, and rank 0 one for all.
type arrival struct {
	*channel
	mayGiveUp bool
	named     bool // the name service works
	prefix    string
	published []string
	found     int // by rank 0, which goes through the ranks twice: an early one may have left
	allCame   bool
	since     time.Duration
	nextLook  time.Duration
}

const allRanks = -1

func (c *channel) arrive(mayGiveUp bool) *arrival {
	a := &arrival{channel: c, mayGiveUp: mayGiveUp, since: group.Now()}
	a.named = bound.abi.NameService != "" && c.users.size > 1 && errorsReturn()
	a.prefix = fmt.Sprintf("rankwise-%x", xxh3.HashSeed(mem.BytesOf(c.jobRanks), xxh3.HashString(bound.abi.NameService)))
	if !mayGiveUp { // it needs its name only if another rank may, so most arrivals cost nothing
		a.nextLook = 20*time.Millisecond + time.Duration(c.users.size)*time.Millisecond
	}
	return a
}

// errorsReturn reports whether a name that is not found is an error rather than the end of the job.
func errorsReturn() bool {
	returns := func(comm uint64) bool {
		return C.rw_mpi_has_errhandler(C.uintptr_t(comm), C.uintptr_t(bound.abi.ErrorsReturn)) != 0
	}
	return returns(bound.abi.CommWorld) && returns(bound.abi.CommSelf)
}

func (a *arrival) Test() (bool, error) {
	if waited := group.Now() - a.since; a.named && !a.allCame && waited >= a.nextLook {
		a.look()
		// One server answers all ranks.
		a.nextLook = waited + max(min(waited/16, time.Second), time.Duration(a.users.size)*100*time.Microsecond)
	}
	if a.duplicated == nil {
		if a.mayGiveUp && a.named && !a.allCame {
			return false, nil
		}
		a.transport, a.duplicated = a.users.duplicate()
	}
	return a.duplicated.Test()
}

func (a *arrival) look() {
	if a.published == nil {
		a.publish(a.users.rank)
	}
	if a.users.rank != 0 {
		a.allCame = a.mayGiveUp && a.has(allRanks)
		return
	}
	const atOnce = 256 // so that a duplication in progress is not starved
	for range atOnce {
		if !a.has(a.found % a.users.size) {
			if a.found >= a.users.size {
				a.found = 0
			}
			return
		}
		if a.found++; a.found == 2*a.users.size {
			a.publish(allRanks)
			a.allCame = true
			return
		}
	}
}

func (a *arrival) Absent() string {
	var absent []int
	for rank := 0; a.named && rank < a.users.size; rank++ {
		if rank != a.users.rank && !a.has(rank) {
			absent = append(absent, rank)
		} else if rank < a.users.rank {
			return ""
		}
	}
	return group.NameAbsent(absent, a.jobRanks, "all ranks")
}

// names counts the uses of each that is published, as threads may wait on communicators of the same ranks.
var names = struct {
	sync.Mutex
	uses map[string]int
}{uses: map[string]int{}}

func (a *arrival) name(rank int) string { return fmt.Sprintf("%s-%d", a.prefix, rank) }

func (a *arrival) publish(rank int) {
	names.Lock()
	defer names.Unlock()
	name := a.name(rank)
	if a.named = names.uses[name] > 0 || askNameService(C.RW_MPI_PUBLISH, name); a.named {
		names.uses[name]++
		a.published = append(a.published, name)
	}
}

func (a *arrival) has(rank int) bool {
	names.Lock()
	defer names.Unlock()
	return askNameService(C.RW_MPI_LOOK_UP, a.name(rank))
}

func (a *arrival) withdraw() {
	names.Lock()
	defer names.Unlock()
	for _, name := range a.published {
		if names.uses[name]--; names.uses[name] == 0 {
			delete(names.uses, name)
			askNameService(C.RW_MPI_UNPUBLISH, name)
		}
	}
}

func askNameService(action C.int, name string) bool {
	text := C.CString(name)
	defer C.free(unsafe.Pointer(text))
	return C.rw_mpi_name_service(action, text) == 0
}
