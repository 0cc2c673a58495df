package transfer

import (
	"cmp"
	"slices"

	"rankwise/core/group"
	"rankwise/core/mem"
	"rankwise/core/ncfile/catalog"
	"rankwise/core/ncfile/libnc"
)

// A Store moves the values of one open file's variables.
type Store struct {
	g        *group.Group
	nc       *libnc.File // nil on a rank that does not hold the file
	writable bool
	parallel bool

	layouts    map[*catalog.Variable]*layout // alike on all ranks
	pending    []*catalog.Variable           // defined, with chunks and a fill value that can still change
	variables  int                           // defined since the file was opened
	defining   bool                          // libnetcdf may have definitions to write
	postponed  struct{ writes, bytes int }
	scratch    *mem.Block  // spares a small write the agreement on its memory
	background *background // nil unless chunks are compressed there
	incomplete bool        // a write failed part of the way through
}

const scratchSize = 2 << 20

// NewStore returns the store of a file that g has just opened. Nc is nil on a
// rank that does not hold it. With a second group of the same ranks, compressed
// writes run in the background.
func NewStore(g, second *group.Group, nc *libnc.File, writable, parallel bool) *Store {
	s := &Store{g: g, nc: nc, writable: writable, parallel: parallel, layouts: map[*catalog.Variable]*layout{}}
	if writable && !parallel && second != nil {
		s.background = &background{g: second}
	}
	return s
}

// Close is local. It finishes the writes in the background, and returns their error.
func (s *Store) Close() error {
	err := s.storeBackground(0, func() error { return nil })
	s.scratch.Free()
	return err
}

// Incomplete reports whether a write has failed part of the way through.
func (s *Store) Incomplete() bool { return s.incomplete }

// Defining must accompany every change of the metadata.
func (s *Store) Defining() { s.defining = true }

// Defined must follow the definition of a variable.
func (s *Store) Defined(v *catalog.Variable) {
	s.pending, s.variables = append(s.pending, v), s.variables+1
}

// settle makes the chunks and fill values of all variables final.
func (s *Store) settle() {
	for _, v := range s.pending {
		v.Settled = true
	}
	s.pending = nil
}

// commit has libnetcdf write the definitions, and the values that waited for them.
func (s *Store) commit() error {
	s.settle()
	waited := s.postponed.writes > 0
	s.defining, s.postponed.writes, s.postponed.bytes = false, 0, 0
	if s.nc == nil {
		return nil
	}
	err := s.nc.Commit()
	s.incomplete = s.incomplete || err != nil && waited
	return libnc.Failed(err, "write the definitions")
}

// Finish is local, but every rank must call it. It hands libnetcdf all that has
// been written, and must precede a rename, after which datasets may be others.
func (s *Store) Finish() error {
	clear(s.layouts)
	return cmp.Or(s.drain(), s.commit())
}

// Sync is local, but every rank must call it. It hands all that has been written to the operating system.
func (s *Store) Sync() error {
	err := cmp.Or(s.drain(), s.commit())
	if s.nc != nil {
		err = cmp.Or(err, libnc.Failed(s.nc.Sync(), "sync the file"))
	}
	s.incomplete = s.incomplete || err != nil
	return err
}

// postpone reports whether a write is to wait in rank 0's memory for a later
// commit. Each commit takes time in proportion to the number of variables, so a
// program that defines and writes them in turn has one for each quarter more.
func (s *Store) postpone(t *transfer) bool {
	const fewestVariables, largestWrite, mostBytes = 32, 256 << 10, 32 << 20
	if !s.defining || s.parallel || s.variables < fewestVariables || s.postponed.writes >= s.variables/4 {
		return false
	}
	bytes := 0
	for _, share := range t.shares {
		bytes += t.bytes(min(share.size(), largestWrite+1))
	}
	if bytes > largestWrite || s.postponed.bytes+bytes > mostBytes || t.v.Inherited || t.v.Element.Atomic == libnc.String ||
		slices.ContainsFunc(t.shares, share.hasPoints) {
		return false
	}
	s.postponed.writes, s.postponed.bytes = s.postponed.writes+1, s.postponed.bytes+bytes
	return true
}
