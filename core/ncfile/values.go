package ncfile

import (
	"rankwise/core/fault"
	"rankwise/core/group"
	"rankwise/core/mem"
	"rankwise/core/ncfile/catalog"
	"rankwise/core/ncfile/transfer"
)

// PutVar writes every rank's selection; where they overlap the highest rank wins.
// If an argument is refused on any rank, or any rank's write is Incomplete, nothing is written.
func (f *File) PutVar(g *group.Group, name string, w transfer.Write) (written bool, err error) {
	err = f.modify(func() error {
		v, err := f.current.FindVar(name)
		if err != nil {
			return err
		}
		if w, err = w.Check(g, v); err != nil {
			return err
		}
		written, err = f.put(v, w)
		return err
	})
	return written, err
}

func (f *File) put(v *catalog.Variable, w transfer.Write) (written bool, err error) {
	return f.values.Put(f.call("put_var", quoted("name", v.Path())), v, w)
}

// GetVar reads every rank's selection from a writable file. Strings are
// returned, in C order and each ended by a null, in a block for the caller to free.
func (f *File) GetVar(g *group.Group, name string, r transfer.Read) (strings *mem.Block, err error) {
	err = f.modify(func() (err error) {
		strings, err = f.get(g, name, r)
		return err
	})
	return strings, err
}

// GetVarAlone is GetVar for a read-only file, and is local. The group must be
// this caller alone. Several threads may read at once.
func (f *File) GetVarAlone(alone *group.Group, name string, r transfer.Read) (strings *mem.Block, err error) {
	return inspect(f, func() (*mem.Block, error) {
		if f.writable() {
			return nil, fault.New(fault.Value, "reading from a writable file is collective")
		}
		return f.get(alone, name, r)
	})
}

func (f *File) get(g *group.Group, name string, r transfer.Read) (strings *mem.Block, err error) {
	v, err := f.current.FindVar(name)
	if err != nil {
		return nil, err
	}
	return f.values.Get(g, f.call("get_var", quoted("name", v.Path())), v, r)
}
