package ncfile

import (
	"cmp"
	"slices"

	"rankwise/core/fault"
	"rankwise/core/group"
	"rankwise/core/ncfile/libnc"
	"rankwise/core/ndarray"
)

// A Write is one rank's part in writing a variable.
type Write struct {
	Selection Selection    `json:"selection"` // nil if the rank has nothing to write
	Data      ndarray.View `json:"-"`
	// Text is Char if Data's bytes are characters, and String if they are the
	// strings of an array of that Shape in C order, each ended by a null.
	Text  string `json:"text"`
	Shape []int  `json:"shape"`
	// Single means that the ranks all name one element, and rank 0 has its value.
	Single bool `json:"single"`
	// Incomplete means that Data has stand-ins for missing values. The variable
	// has yet to get the attribute that marks them.
	Incomplete bool `json:"incomplete"`
	Threads    int  `json:"threads"`
}

// Counts reports whether the data that a rank brings is to be written.
func (w Write) Counts(rank int) bool { return w.Selection != nil && (!w.Single || rank == root) }

// PutVar writes every rank's selection; where they overlap the highest rank wins.
// If an argument is refused on any rank, or any rank's write is Incomplete, nothing is written.
func (f *File) PutVar(g *group.Group, name string, w Write) (written bool, err error) {
	err = f.modify(func() error {
		v, err := f.current.findVar(name)
		if err != nil {
			return err
		}
		if w, err = f.checkWrite(v, w); err != nil {
			return err
		}
		written, err = f.put(v, w)
		return err
	})
	return written, err
}

// checkWrite returns the write with its data in the selection's shape.
func (f *File) checkWrite(v *variable, w Write) (_ Write, err error) {
	if err := v.element.checkSupported(v); err != nil || w.Selection == nil {
		return w, err
	}
	if err := w.Selection.check(v, true); err != nil || !w.Counts(f.g.Rank()) {
		return w, err
	}
	if w.Text == String {
		if _, err = w.Selection.shaped(ndarray.View{Shape: w.Shape, Strides: w.Shape}, v); err == nil {
			err = checkStrings(w.Data, w.Selection.size())
		}
	} else {
		w.Data, err = w.Selection.shaped(w.Data, v)
	}
	if err != nil || w.Selection.isEmpty() {
		return w, err
	}
	if err := checkKind(v, w.Text, w.Data.Type); err != nil || w.Text != "" {
		return w, err
	}
	return w, f.checkValues(v, portion{w.Selection, w.Data})
}

// checkValues goes block by block, so that an interrupt is heard.
func (f *File) checkValues(v *variable, p portion) error {
	if p.data.Type == v.element.memory() && v.element.user == nil {
		return nil
	}
	for block := range blocksOf(bounds(p.Selection), ones(len(v.dims)), 1<<24).over(p.Selection) {
		if err := cmp.Or(f.g.Poll(0), v.element.checkValues(p.within(block).data, v)); err != nil {
			return err
		}
	}
	return nil
}

// checkKind refuses to mix numbers, characters and strings.
func checkKind(v *variable, text string, t ndarray.Type) error {
	switch {
	case text == "" && sources[t] == nil:
		return refusal(libnc.EBadType, "NetCDF has no type %s, which the array for %s has", t, v)
	case text == "" && v.element.isText():
		return refusal(libnc.EChar, "%s holds text (%s), but the array is of %s", v, v.element, t)
	case text != "" && (text != v.element.name() || t != ndarray.Uint8):
		return refusal(libnc.EChar, "%s is of %s, but the array holds text (%s)", v, v.element, text)
	}
	return nil
}

// put carries out a write that has been checked.
func (f *File) put(v *variable, w Write) (written bool, err error) {
	var mine *portion
	if w.Counts(f.g.Rank()) {
		mine = &portion{w.Selection, w.Data}
	}
	t, err := beginTransfer(f.g, f.call("put_var", quoted("name", v.path())), f.nc, v, mine, w.Threads, w.Incomplete)
	if err != nil || t.incomplete {
		return false, err
	}
	defer t.end()
	return true, f.complete(t, w)
}

func (f *File) complete(t *transfer, w Write) error {
	v := t.v
	if w.Single && w.Selection != nil && !t.rootWrites(w.Selection) {
		return fault.New(fault.Mismatch, "put_var was given the index %s, which rank 0 was not; a tuple writes "+
			"rank 0's one value, so use a Slab for each rank's own", tuple(w.Selection.firsts()))
	}
	if len(t.shares) == 0 {
		return t.agree()
	}
	overlaps, err := group.ShareValue(f.g, group.Call{}, nil, t.overlapsOthers())
	if err != nil {
		return err
	}
	t.room = f.room
	if err = f.write(t, slices.Contains(overlaps, true)); err != nil {
		f.spoilt = true
		f.recountRecords(v)
		return err
	}
	for i, end := range t.region().ends() {
		v.dims[i].Len = max(v.dims[i].Len, end)
	}
	return nil
}

func (t *transfer) rootWrites(s Selection) bool {
	return len(t.shares) > 0 && t.shares[0].rank == root && slices.Equal(t.shares[0].firsts(), s.firsts())
}

func (f *File) write(t *transfer, overlapping bool) (err error) {
	t.fail(f.fitChunks(t.v, t.shares))
	if err := f.route(t, true); err != nil {
		return err
	}
	t.v.written = true
	switch {
	case f.parallel():
		if err = f.fillNewRecords(t, overlapping); err == nil {
			err = t.writeInParallel(overlapping)
		}
	case t.v.element.atomic == libnc.String:
		err = t.writeStrings()
	case t.filtered():
		err = t.writeCompressed(overlapping, f.durable)
	default:
		err = t.writeThroughRoot(overlapping)
	}
	if err != nil {
		return err
	}
	return t.agree()
}

// makeRoom prepares the dataset and the disk for a write.
func (t *transfer) makeRoom(r *route) error {
	if r.Direct {
		err := t.dataset.Grow(t.region().ends())
		r.Extent = t.dataset.Extent
		return err
	}
	if !t.nc.Format.IsHDF5() {
		return t.room.reserve(t.newRecordBytes())
	}
	if t.dataset == nil && !t.v.written && !t.v.unfilled { // the first write fills all of it
		return t.room.reserve(t.bytes(product(t.v.shape())))
	}
	return nil
}

// newRecordBytes is what a write adds to a classic file, whose record variables grow together.
func (t *transfer) newRecordBytes() (bytes int) {
	if !t.v.grows() {
		return 0
	}
	added := max(0, t.region().ends()[0]-t.v.dims[0].Len)
	for _, v := range t.v.group.vars.all() {
		if added > 0 && v.startsWith(t.v.dims[0]) && !v.unfilled {
			bytes = min(bytes+product(append(v.shape()[1:], added, v.element.size())), indexLimit)
		}
	}
	return bytes
}

// recountRecords asks the file how far a failed write got.
func (f *File) recountRecords(v *variable) {
	for _, dim := range v.dims {
		if !dim.Unlimited {
			continue
		}
		if length, err := onHolders(f, func(nc *libnc.File) (int, error) { return nc.DimLen(dim.group.id, dim.ID) }); err == nil {
			dim.Len = length
		}
	}
}
