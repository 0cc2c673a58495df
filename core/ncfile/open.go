package ncfile

import (
	"cmp"
	"maps"
	"os"
	"slices"
	"strings"

	"rankwise/core/fault"
	"rankwise/core/group"
	"rankwise/core/ncfile/catalog"
	"rankwise/core/ncfile/libnc"
	"rankwise/core/ncfile/transfer"
)

// Options say how a file is opened.
type Options struct {
	Path   []byte     `json:"path"` // bytes, because a path need not be UTF-8
	Mode   string     `json:"mode"`
	Format string     `json:"format"` // of a new file
	Atomic bool       `json:"atomic"`
	MPI    *libnc.MPI `json:"mpi"` // set for libnetcdf's own parallel I/O
	// Background is a second group of the same ranks, on which compressed writes
	// go on after their calls have returned; nil to have them wait.
	Background *group.Group `json:"-"`
	Library    []byte       `json:"library"` // a shared object that links to libnetcdf
}

var modes = []string{"r", "r+", "w", "x", "a"}

// check returns the format of a new file.
func (o Options) check(g *group.Group) (libnc.Format, error) {
	switch {
	case !slices.Contains(modes, o.Mode):
		return 0, fault.New(fault.Value, "mode is %q, but must be one of %q", o.Mode, modes)
	case len(o.Path) == 0 || slices.Contains(o.Path, 0):
		return 0, fault.New(fault.Value, "the path %q is empty or has a null character", o.Path)
	case o.Atomic && o.Mode[0] == 'r':
		return 0, fault.New(fault.Value, `atomic=True is for a new file; use it with mode "w" or "x"`)
	case o.Background != nil && (o.Background == g && g.Size() > 1 || o.Background.Size() != g.Size() || o.Background.Rank() != g.Rank()):
		return 0, fault.New(fault.Value, "background must be another communicator of the same ranks")
	case o.MPI != nil && g.Threads() > 1:
		return 0, fault.New(fault.Value, "parallel=True needs ranks that are processes, not the members of comm.threads")
	}
	for format, name := range catalog.FormatNames {
		if name == o.Format || format == libnc.Offset64 && o.Format == "NETCDF3_64BIT" { // netCDF4's older name
			return format, libnc.Load(string(o.Library))
		}
	}
	return 0, fault.New(fault.Value, "format is %q, but must be one of %s", o.Format, strings.Join(slices.Sorted(maps.Values(catalog.FormatNames)), ", "))
}

// Open opens or creates a file. The group serves for all later calls on it.
func (f *File) Open(g *group.Group, o Options) error {
	defer f.exclusively()()
	format, err := o.check(g)
	if f.session != nil {
		err = libnc.Refusal(libnc.CodeAlreadyOpen, "cannot open %s while %s is open; close that first", o.Path, f.options.Path)
	}
	call := group.Call{Name: "NcFile.open", Args: []group.Arg{
		quoted("path", string(o.Path)), quoted("mode", o.Mode), quoted("format", o.Format),
		group.Any("atomic", o.Atomic), group.Any("parallel", o.MPI != nil), group.Any("background", o.Background != nil),
	}}
	if err := g.Agree(call, err); err != nil {
		return err
	}
	if o.Background != nil && g.Size() == 1 {
		o.Background = group.Alone() // without MPI there is only one communicator
	}
	closeOrphans(g)
	f.options, f.abandoned, f.session = o, false, &session{g: g}
	if err = f.start(format); err != nil {
		_ = f.release(false) // the first error is the one to report
	}
	return err
}

// start finds the place of the file, opens it on its holders and reads the metadata.
func (f *File) start(format libnc.Format) (err error) {
	var mine place
	if f.g.Rank() == transfer.Root {
		mine, err = findPlace(f.options)
		f.place, err = mine, openFailed(err, f.options)
	}
	if mine, err = group.BroadcastValue(f.g, group.Call{}, err, transfer.Root, mine); err != nil {
		return err
	}
	f.place = mine
	var described struct {
		Top    libnc.Group
		Format libnc.Format
	}
	if f.g.Rank() == transfer.Root || !f.writable() || f.parallel() {
		if err = f.hold(format); err == nil {
			described.Format = f.nc.Format
			described.Top, err = f.nc.Scan()
			err = libnc.Failed(err, "read the metadata of %s", f.options.Path)
		}
	}
	f.values = transfer.NewStore(f.g, f.options.Background, f.nc, f.writable(), f.parallel())
	if f.writable() && !f.parallel() {
		described, err = group.BroadcastValue(f.g, group.Call{}, err, transfer.Root, described)
	} else {
		err = f.g.Agree(group.Call{}, err)
	}
	if err != nil {
		return err
	}
	f.Catalog = catalog.New(described.Top, described.Format)
	f.current = f.Top
	return nil
}

func (f *File) hold(format libnc.Format) (err error) {
	mpi := f.options.MPI
	if !f.parallel() {
		mpi = nil // every rank reading for itself needs no MPI-IO, and inflates faster
	}
	if f.place.New {
		f.nc, err = libnc.Create(string(f.place.Path), format, f.options.Mode != "x" || f.options.Atomic, f.options.Atomic, mpi)
	} else {
		f.nc, err = libnc.Open(string(f.place.Path), f.writable(), mpi)
	}
	return f.place.explain(err, f.options)
}

// Close closes the file; all ranks may open it again at once. It does nothing
// if the file is closed, and is local if the ranks can no longer communicate.
func (f *File) Close(g *group.Group) error {
	defer f.exclusively()()
	if f.session == nil {
		return nil
	}
	if g.Err() != nil {
		return f.closeAlone(g)
	}
	if err := g.Agree(f.call("NcFile.close"), nil); err != nil {
		if g.Err() != nil {
			_ = f.closeAlone(g) // the first error is the one to report
		}
		return err
	}
	err := f.values.Close()
	place, incomplete := f.place, f.values.Incomplete()
	if f.nc != nil {
		err = cmp.Or(f.closeHeld(), err)
	}
	err = f.completeClassic(err)
	f.session = nil
	if err = g.Agree(group.Call{}, err); place.Final == nil {
		return f.located(err)
	}
	switch {
	case err != nil:
	case incomplete:
		err = libnc.Refusal(libnc.EHDF, "an earlier write failed, so the new file was discarded and any old one kept")
	case g.Rank() == transfer.Root:
		err = place.publish(f.options.Mode == "w")
	}
	if err != nil {
		place.discard()
	}
	if fault.IsShared(err) {
		return f.located(err)
	}
	return f.located(g.Agree(group.Call{}, err))
}

// closeHeld closes the file in libnetcdf, on a rank that holds it.
func (f *File) closeHeld() error {
	closed, err := f.nc.Close()
	if !closed {
		identity, _ := os.Stat(string(f.place.Path)) // nil if it has been removed
		leaveOpen(orphan{nc: f.nc, identity: identity})
	}
	return libnc.Failed(err, "finish writing the file")
}

func (f *File) closeAlone(g *group.Group) error {
	err := f.release(true)
	if err == nil && f.options.Atomic {
		err = libnc.Refusal(libnc.EHDF, "the new file was discarded and any old one kept, because the ranks could not close it together: %v", g.Err())
	}
	if err != nil {
		return g.Settled(f.located(err))
	}
	return nil
}

// release closes the file without communicating. An atomic write is discarded.
func (f *File) release(abandoned bool) (err error) {
	if f.values != nil {
		err = f.values.Close()
	}
	switch {
	case f.nc == nil:
	case f.parallel() && f.g.Size() > 1:
		leaveOpen(orphan{nc: f.nc, g: f.g})
	default:
		err = cmp.Or(f.closeHeld(), err)
	}
	f.place.discard()
	f.session, f.abandoned = nil, abandoned
	return err
}

// Abandon closes the file without communicating: at once, or when a call that
// is using it returns. What was written is kept, unless the write is atomic.
func (f *File) Abandon() {
	f.abandon.Store(true)
	f.closeIfAbandoned()
}

func (f *File) closeIfAbandoned() {
	if f.abandon.Load() && f.lock.TryLock() {
		defer f.lock.Unlock()
		if f.abandon.Swap(false) && f.session != nil {
			_ = f.release(true) // the error that led here is the one to report
		}
	}
}

// Enter begins a block that an error on any rank ends, closing the file, on
// all. It agrees first, so that the block exists on all ranks or on none.
func (f *File) Enter(g *group.Group) error {
	defer f.exclusively()()
	if err := g.Agree(f.call("with NcFile"), nil); err != nil {
		return err
	}
	f.blocks = append(f.blocks, g.EnterBlock(f.Abandon))
	return nil
}

// Leave ends the block and closes the file. With a cause, this rank's own
// failure, it does not wait for the others.
func (f *File) Leave(g *group.Group, cause *fault.Error) error {
	unlock := f.exclusively()
	if len(f.blocks) == 0 {
		unlock()
		return fault.New(fault.Runtime, "the file's block was left without being entered")
	}
	block := f.blocks[len(f.blocks)-1]
	f.blocks = f.blocks[:len(f.blocks)-1]
	unlock()
	if cause == nil && g.Err() != nil && block.Abandoned() == nil {
		// The caller has seen the error that broke the channel, and carried on.
		err := f.Close(g)
		_ = g.LeaveBlock(block, nil)
		return err
	}
	if err := g.LeaveBlock(block, cause); err != nil {
		return err
	}
	if block.Abandoned() != nil {
		f.Abandon() // it may have been opened again since
		return nil
	}
	return f.Close(g)
}
