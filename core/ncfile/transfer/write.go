package transfer

import (
	"cmp"
	"slices"

	"github.com/zeebo/xxh3"

	"rankwise/core/exchange"
	"rankwise/core/fault"
	"rankwise/core/group"
	"rankwise/core/mem"
	"rankwise/core/ncfile/cast"
	"rankwise/core/ncfile/catalog"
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
func (w Write) Counts(rank int) bool { return w.Selection != nil && (!w.Single || rank == Root) }

// Check returns the write with its data in the selection's shape.
func (w Write) Check(g *group.Group, v *catalog.Variable) (_ Write, err error) {
	if err := v.Element.CheckSupported(v); err != nil || w.Selection == nil {
		return w, err
	}
	if err := w.Selection.Check(v, true); err != nil || !w.Counts(g.Rank()) {
		return w, err
	}
	if w.Text == catalog.String {
		if _, err = w.Selection.shaped(ndarray.View{Shape: w.Shape, Strides: w.Shape}, v); err == nil {
			err = checkStrings(w.Data, w.Selection.size())
		}
	} else {
		w.Data, err = w.Selection.shaped(w.Data, v)
	}
	if err != nil || w.Selection.IsEmpty() {
		return w, err
	}
	if err := checkKind(v, w.Text, w.Data.Type); err != nil || w.Text != "" {
		return w, err
	}
	return w, checkValues(g, v, portion{w.Selection, w.Data})
}

// checkValues goes block by block, so that an interrupt is heard.
func checkValues(g *group.Group, v *catalog.Variable, p portion) error {
	if p.data.Type == v.Element.Memory() && v.Element.User == nil {
		return nil
	}
	for block := range blocksOf(bounds(p.Selection), ones(len(v.Dims)), 1<<24).over(p.Selection) {
		if err := cmp.Or(g.Poll(0), v.Element.CheckValues(p.within(block).data, v)); err != nil {
			return err
		}
	}
	return nil
}

// checkKind refuses to mix numbers, characters and strings.
func checkKind(v *catalog.Variable, text string, t ndarray.Type) error {
	switch {
	case text == "" && !cast.IsNumber(t):
		return libnc.Refusal(libnc.EBadType, "NetCDF has no type %s, which the array for %s has", t, v)
	case text == "" && v.Element.IsText():
		return libnc.Refusal(libnc.EChar, "%s holds text (%s), but the array is of %s", v, v.Element, t)
	case text != "" && (text != v.Element.Name() || t != ndarray.Uint8):
		return libnc.Refusal(libnc.EChar, "%s is of %s, but the array holds text (%s)", v, v.Element, text)
	}
	return nil
}

// Digest hashes a write's values as they will be stored, in the type e.
func (w Write) Digest(e catalog.Element) xxh3.Uint128 {
	hash, values := xxh3.New(), w.Data
	if w.Incomplete {
		_, _ = hash.WriteString("masked") // a hash accepts all that is written
	}
	stored := values.Type
	if e.Atomic != 0 && w.Text == "" && cast.IsNumber(values.Type) {
		stored = e.Memory()
	}
	if len(values.Shape) == 0 || values.Len() == 0 || !cast.IsNumber(stored) {
		return hash.Sum128() // there is nothing, or the write will be refused
	}
	whole := Slab(make([]int, len(values.Shape)), values.Shape)
	const most = 1 << 16
	buffer := make([]byte, min(most, values.Len())*stored.Size())
	for block := range blocksOf(bounds(whole), ones(len(whole)), most).over(whole) {
		part := portion{whole, values}.within(block).data
		cast.Copy(ndarray.Over(buffer, stored, part.Shape), part)
		_, _ = hash.Write(buffer[:part.Len()*stored.Size()])
	}
	return hash.Sum128()
}

// Put carries out a write that has been checked. Where selections overlap the
// highest rank wins. It writes nothing if any rank's write is Incomplete.
//
// The ranks agree twice on a small write: as they learn each other's selections,
// from which each works out the same route, and on the outcome.
func (s *Store) Put(call group.Call, v *catalog.Variable, w Write) (written bool, err error) {
	var mine *portion
	if w.Counts(s.g.Rank()) {
		mine = &portion{w.Selection, w.Data}
	}
	earlier := s.storeBackground(mostBackgroundBytes, nil)
	if s.scratch == nil && earlier == nil {
		s.scratch, earlier = mem.Alloc(scratchSize)
	}
	if mine != nil && !w.Incomplete && earlier == nil {
		earlier = v.CheckRoundedValues(mine.data)
	}
	t, err := s.begin(s.g, call, earlier, v, mine, offer{w.Threads, w.Incomplete, w.Single})
	if err != nil || t.incomplete {
		return false, err
	}
	defer t.end()
	if w.Single && w.Selection != nil && !t.rootWrites(w.Selection) {
		t.fail(fault.New(fault.Mismatch, "put_var was given the index %s, which rank 0 was not; a tuple writes "+
			"rank 0's one value, so use a Slab for each rank's own", catalog.Tuple(w.Selection.firsts())))
	}
	if t.single || len(t.shares) == 0 {
		if err := t.agree(); err != nil || len(t.shares) == 0 {
			return true, err
		}
	}
	if t.overlapping, err = t.findOverlap(); err != nil {
		return false, err
	}
	if err = s.write(t); err != nil {
		s.scratch.Free() // a message that was given up may still reach it
		s.incomplete, s.scratch = true, nil
		s.recountRecords(v)
		return false, err
	}
	for i, end := range t.region().ends() {
		v.Dims[i].Len = max(v.Dims[i].Len, end)
	}
	return true, nil
}

func (t *transfer) rootWrites(s Selection) bool {
	return len(t.shares) > 0 && t.shares[0].rank == Root && slices.Equal(t.shares[0].firsts(), s.firsts())
}

// findOverlap tells whether any two shares may meet. Among many, each rank checks only its own.
func (t *transfer) findOverlap() (bool, error) {
	meetsAnother := func(one share) bool {
		return slices.ContainsFunc(t.shares, func(other share) bool { return other.rank != one.rank && other.mayOverlap(one.Selection) })
	}
	if len(t.shares) <= 64 {
		return slices.ContainsFunc(t.shares, meetsAnother), nil
	}
	meetings := []int{0}
	if t.mine != nil && meetsAnother(share{t.mine.Selection, t.g.Rank()}) {
		meetings[0] = 1
	}
	meetings, err := exchange.ReduceInts(t.g, group.Call{}, nil, meetings, exchange.Sum)
	return err == nil && meetings[0] > 0, err
}

func (s *Store) write(t *transfer) (err error) {
	t.fail(s.fitChunks(t.v, t.shares))
	if err := s.findRoute(t, true); err != nil {
		return err
	}
	if err := t.refuseNonFinite(); err != nil {
		return err
	}
	if s.nc != nil && !s.parallel && t.err == nil {
		t.fail(libnc.Failed(t.prepare(), "write %s", t.v))
	}
	t.v.Written = true
	if bytes := s.backgroundBytes(t); bytes > 0 {
		return s.writeInBackground(t, bytes)
	}
	if s.isInBackground(t.v) { // the later write must win
		t.fail(s.drain())
	}
	switch {
	case s.parallel:
		if err = s.fillNewRecords(t); err == nil {
			err = t.writeInParallel(t.overlapping)
		}
	case t.v.Element.Atomic == libnc.String:
		err = t.writeStrings()
	case t.filtered():
		err = t.writeCompressed()
	default:
		err = t.writeThroughRoot(s.scratch.Bytes)
	}
	if err != nil {
		return err
	}
	t.fail(t.protect())
	return t.agree()
}

// refuseNonFinite keeps such values from libnetcdf's rounding to digits, which makes zeros of them.
func (t *transfer) refuseNonFinite() error {
	if _, rounds := t.v.Atts.Get(catalog.DigitsName); !rounds || t.filtered() || !t.v.Element.ID.IsFloat() {
		return nil
	}
	fill := make([]float64, 1) // which is not rounded
	cast.Copy(ndarray.Over(mem.BytesOf(fill), ndarray.Float64, nil), t.v.Element.Over(t.v.Fill(), nil))
	nan, what := libnc.RoundsNaN(), "an infinity"
	if nan {
		what += " or NaN"
	}
	if t.mine != nil && cast.HasNonFinite(t.mine.data, fill[0], nan) {
		t.fail(libnc.Refusal(libnc.ERange, "the array for %s has %s, which libnetcdf would round to 0 "+
			"for significant_digits; write a finite fill value there, or use significant_bits", t.v, what))
	}
	return t.agree()
}

// recountRecords asks the file how far a failed write got.
func (s *Store) recountRecords(v *catalog.Variable) {
	delete(s.layouts, v)
	for _, dim := range v.Dims {
		if !dim.Unlimited {
			continue
		}
		var length int
		var err error
		if s.nc != nil {
			length, err = s.nc.DimLen(dim.Group.ID, dim.ID)
		}
		if length, err = group.BroadcastValue(s.g, group.Call{}, err, Root, length); err == nil {
			dim.Len = length
		}
	}
}
