package ncfile

import (
	"io/fs"
	"os"
	"slices"
	"sync"

	"rankwise/core/group"
	"rankwise/core/ncfile/libnc"
)

// An orphan is a file that its user has closed but libnetcdf still has open.
// Every later open tries again to close it, as HDF5 does when the process ends.
// There are two kinds:
//
//   - A parallel file that was abandoned. Closing it is collective inside
//     libnetcdf, with no way out if a rank is missing.
//   - A file that could not be flushed.
type orphan struct {
	nc       *libnc.File
	g        *group.Group // of a parallel file
	identity fs.FileInfo  // of the other kind
}

var orphans struct {
	sync.Mutex
	all []orphan
}

func leaveOpen(o orphan) {
	orphans.Lock()
	defer orphans.Unlock()
	orphans.all = append(orphans.all, o)
}

// closeOrphans must follow an agreement of g.
func closeOrphans(g *group.Group) {
	orphans.Lock()
	defer orphans.Unlock()
	orphans.all = slices.DeleteFunc(orphans.all, func(o orphan) (closed bool) {
		if o.g == nil || o.g == g {
			closed, _ = o.nc.Close() // its user has had an error already
		}
		return closed
	})
}

func isOrphan(file fs.FileInfo) bool {
	orphans.Lock()
	defer orphans.Unlock()
	return slices.ContainsFunc(orphans.all, func(o orphan) bool { return os.SameFile(o.identity, file) })
}
