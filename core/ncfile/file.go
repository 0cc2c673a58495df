// Package ncfile is a NetCDF file that ranks use together.
//
// Rank 0 holds a writable file, so a serial libnetcdf is enough; the other
// ranks compress chunks for it, and keep a copy of the metadata. A read-only
// file is opened by every rank, and a parallel one through libnetcdf's MPI-IO.
//
// Methods that take a group are collective, and the others local.
package ncfile

import (
	"errors"
	"os"
	"strconv"
	"sync"
	"sync/atomic"

	"rankwise/core/fault"
	"rankwise/core/group"
	"rankwise/core/ncfile/catalog"
	"rankwise/core/ncfile/libnc"
	"rankwise/core/ncfile/transfer"
)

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
	*catalog.Catalog
	g       *group.Group
	place   place
	nc      *libnc.File // nil on a rank that does not hold the file
	values  *transfer.Store
	current *catalog.Node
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
func inspect[T any](f *File, look func() (T, error)) (result T, err error) {
	f.lock.RLock()
	defer f.closeIfAbandoned()
	defer f.lock.RUnlock()
	if f.session == nil {
		return result, f.closedError()
	}
	result, err = look()
	return result, f.located(err)
}

// modify runs a collective call that changes the open file.
func (f *File) modify(change func() error) error {
	defer f.exclusively()()
	switch {
	case f.session == nil:
		return f.closedError()
	case !f.writable():
		err := libnc.Refusal(libnc.EPerm, `the file is open for reading only; open it with mode "r+" to change it`)
		err.Rank, err.Shared = f.g.Rank(), true // no rank waits: all others fail alike, or are in local calls
		return f.located(err)
	}
	return f.located(change())
}

func (f *File) closedError() error {
	err := libnc.Refusal(libnc.CodeClosed, "the file is closed; open it first")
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

// onHolders changes the metadata on the ranks that hold the file, after an agreement.
// All ranks get any rank's error, or else rank 0's result.
func onHolders[T any](f *File, step func(nc *libnc.File) (T, error)) (T, error) {
	f.values.Defining()
	var result T
	var err error
	if f.nc != nil {
		result, err = step(f.nc)
	}
	return group.BroadcastValue(f.g, group.Call{}, err, transfer.Root, result)
}

// apply is onHolders for a step without a result.
func (f *File) apply(step func(nc *libnc.File) error) error {
	f.values.Defining()
	var err error
	if f.nc != nil {
		err = step(f.nc)
	}
	return f.g.Agree(group.Call{}, err)
}

// Sync hands all that was written to the operating system, so that it
// survives the end of the job. On a read-only file it is local and does nothing.
func (f *File) Sync(g *group.Group) error {
	readOnly, err := inspect(f, func() (bool, error) { return !f.writable(), nil })
	if readOnly || err != nil {
		return err
	}
	return f.modify(func() error {
		if err := g.Agree(f.call("sync"), nil); err != nil {
			return err
		}
		return g.Agree(group.Call{}, f.completeClassic(f.values.Sync()))
	})
}

// completeClassic follows a sync or a close that gave err. It extends a file that PnetCDF has left short.
func (f *File) completeClassic(err error) error {
	if !f.usesPnetCDF() {
		return err
	}
	if err = f.g.Agree(group.Call{}, err); err != nil || f.g.Rank() != transfer.Root {
		return err
	}
	file, err := os.OpenFile(string(f.place.Path), os.O_RDWR, 0)
	if err == nil {
		err = errors.Join(libnc.Complete(file), file.Close())
	}
	return libnc.Failed(err, "finish writing the file")
}

// usesPnetCDF reports whether libnetcdf has handed the file to PnetCDF, which
// fills only the variables it is asked to, never a record, and leaves the file
// short of what was not written.
func (f *File) usesPnetCDF() bool { return f.parallel() && !f.Format.IsHDF5() }
