// Package ncfile is a NetCDF file that ranks use together.
//
// Rank 0 holds a writable file, so a serial libnetcdf is enough; the other
// ranks compress chunks for it, and keep a copy of the metadata. A read-only
// file is opened by every rank, and a parallel one through libnetcdf's MPI-IO.
//
// Methods that take a group are collective, and the others local.
package ncfile

import (
	"strconv"
	"sync"
	"sync/atomic"

	"rankwise/core/fault"
	"rankwise/core/group"
	"rankwise/core/ncfile/libnc"
)

const root = 0

// A File starts closed, and can be opened again after Close.
type File struct {
	// Inquiries and local reads share the lock; all else holds it alone.
	lock      sync.RWMutex
	abandon   atomic.Bool // close as soon as the lock is free
	abandoned bool        // the last close was not collective
	blocks    []*group.Block
	options   Options // of the last open
	*session          // nil while closed
}

// A session lasts from an open to its close.
type session struct {
	*catalog
	g       *group.Group
	place   place
	format  libnc.Format
	nc      *libnc.File // nil on a rank that does not hold the file
	room    *room       // nil there too, and where none is reserved
	current *node
	pending []*variable // defined since libnetcdf last wrote definitions to the file
	durable bool        // it holds data that a crash must not cost
	spoilt  bool        // a write failed part of the way through
}

// settle must accompany every step that has libnetcdf write the definitions.
func (s *session) settle() {
	for _, v := range s.pending {
		v.settled = true
	}
	s.pending = nil
}

func (f *File) writable() bool { return f.options.Mode != "r" }

func (f *File) parallel() bool { return f.options.MPI != nil && f.writable() }

// exclusively takes the lock, and returns what releases it.
func (f *File) exclusively() (unlock func()) {
	f.lock.Lock()
	return func() {
		f.lock.Unlock()
		f.closeIfAbandoned()
	}
}

// inspect runs a local call on the open file.
func (f *File) inspect(look func() error) error {
	f.lock.RLock()
	defer f.closeIfAbandoned()
	defer f.lock.RUnlock()
	if f.session == nil {
		return f.closedError()
	}
	return f.located(look())
}

// modify runs a collective call that changes the open file.
func (f *File) modify(change func() error) error {
	defer f.exclusively()()
	switch {
	case f.session == nil:
		return f.closedError()
	case !f.writable():
		err := refusal(libnc.EPerm, `the file is open for reading only; open it with mode "r+" to change it`)
		err.Rank, err.Shared = f.g.Rank(), true // no rank waits: all others fail alike, or are in local calls
		return f.located(err)
	}
	return f.located(change())
}

func (f *File) closedError() error {
	err := refusal(CodeClosed, "the file is closed; open it first")
	if f.abandoned {
		err.Message = "the file was closed by an earlier error; open it again"
	}
	// The other ranks may have left the block, or be in calls that are local.
	err.Shared = f.abandoned || !f.writable()
	return f.located(err)
}

// located adds the file's path to an error that is about the file.
func (f *File) located(err error) error {
	if err == nil || len(f.options.Path) == 0 {
		return err
	}
	known := fault.From(err)
	if known.Path != "" || known.Kind != fault.NetCDF {
		return err
	}
	known.Path = string(f.options.Path)
	known.Message += " (in " + known.Path + ")"
	return known
}

// call names a collective step on this file.
func (f *File) call(name string, args ...group.Arg) group.Call {
	return group.Call{Name: name, Args: append(args, group.Text("the file", string(f.options.Path)))}
}

func quoted(name, value string) group.Arg { return group.Text(name, strconv.Quote(value)) }

// onHolders runs a step on the ranks that hold the file, after an agreement.
// All ranks get any rank's error, or else rank 0's result.
func onHolders[T any](f *File, step func(nc *libnc.File) (T, error)) (T, error) {
	var result T
	var err error
	if f.nc != nil {
		result, err = step(f.nc)
	}
	return group.BroadcastValue(f.g, group.Call{}, err, root, result)
}

// apply is onHolders for a step without a result.
func (f *File) apply(step func(nc *libnc.File) error) error {
	var err error
	if f.nc != nil {
		err = step(f.nc)
	}
	return f.g.Agree(group.Call{}, err)
}

// Sync hands all that was written to the operating system, so that it
// survives the end of the job. On a read-only file it is local and does nothing.
func (f *File) Sync(g *group.Group) error {
	if f.IsReadOnly() {
		return nil
	}
	return f.modify(func() error {
		if err := g.Agree(f.call("sync"), nil); err != nil {
			return err
		}
		err := f.apply(func(nc *libnc.File) error { return failed(nc.Sync(), "sync the file") })
		f.settle()
		f.durable, f.spoilt = !f.options.Atomic, f.spoilt || err != nil
		return err
	})
}

// IsReadOnly reports whether the file is open, with mode "r".
func (f *File) IsReadOnly() (readOnly bool) {
	_ = f.inspect(func() error { // a closed file is not
		readOnly = !f.writable()
		return nil
	})
	return readOnly
}
