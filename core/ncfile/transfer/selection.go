package transfer

import (
	"iter"
	"slices"
	"sort"
	"unsafe"

	"rankwise/core/fault"
	"rankwise/core/ncfile/cast"
	"rankwise/core/ncfile/catalog"
	"rankwise/core/ncfile/libnc"
	"rankwise/core/ndarray"
)

// An Axis picks indices along one dimension: Count of them from Start, Step
// apart, or else the ascending Points.
type Axis struct {
	Start  int   `json:"start,omitempty"`
	Count  int   `json:"count"`
	Step   int   `json:"step,omitempty"` // 0 stands for 1
	Points []int `json:"points,omitempty"`
}

// A Selection picks every combination of its axes' indices. The data that
// belongs to it is an array whose shape is the axes' counts.
type Selection []Axis

// Slab selects count indices from start on each dimension.
func Slab(start, count []int) Selection {
	s := make(Selection, len(start))
	for i := range s {
		s[i] = Axis{Start: start[i], Count: count[i]}
	}
	return s
}

func (a Axis) step() int { return max(a.Step, 1) }

// index is the i-th index picked.
func (a Axis) index(i int) int {
	if a.Points != nil {
		return a.Points[i]
	}
	return a.Start + i*a.step()
}

func (a Axis) first() int { return a.index(0) }

// end is one past the last index.
func (a Axis) end() int { return a.index(a.Count-1) + 1 }

// below counts the indices picked that are less than limit.
func (a Axis) below(limit int) int {
	if a.Points != nil {
		return sort.SearchInts(a.Points, limit)
	}
	return min(max(ceilDiv(limit-a.Start, a.step()), 0), a.Count)
}

// cut keeps the picks from the from-th up to the to-th.
func (a Axis) cut(from, to int) Axis {
	if a.Points != nil {
		return Axis{Count: to - from, Points: a.Points[from:to]}
	}
	return Axis{Start: a.index(from), Count: to - from, Step: a.Step}
}

func (s Selection) each(property func(Axis) int) []int {
	values := make([]int, len(s))
	for i, a := range s {
		values[i] = property(a)
	}
	return values
}

func (s Selection) shape() []int  { return s.each(func(a Axis) int { return a.Count }) }
func (s Selection) firsts() []int { return s.each(Axis.first) }
func (s Selection) steps() []int  { return s.each(Axis.step) }
func (s Selection) size() int     { return catalog.Product(s.shape()) }

func (s Selection) IsEmpty() bool {
	return slices.ContainsFunc(s, func(a Axis) bool { return a.Count == 0 })
}

// A box is a block of a variable without gaps.
type box struct{ origin, shape []int }

func (b box) size() int { return catalog.Product(b.shape) }

func (b box) selection() Selection { return Slab(b.origin, b.shape) }

func (b box) ends() []int { return b.selection().each(Axis.end) }

// bounds is the smallest box around selections, of which none is empty.
func bounds(selections ...Selection) box {
	low, high := selections[0].firsts(), selections[0].each(Axis.end)
	for _, s := range selections[1:] {
		for i, a := range s {
			low[i], high[i] = min(low[i], a.first()), max(high[i], a.end())
		}
	}
	for i := range high {
		high[i] -= low[i]
	}
	return box{low, high}
}

// mayOverlap reports whether the boxes around two selections meet.
func (s Selection) mayOverlap(other Selection) bool {
	for i, a := range s {
		if a.first() >= other[i].end() || other[i].first() >= a.end() {
			return false
		}
	}
	return true
}

// within is the part of s inside b, and where that part begins in s's data.
func (s Selection) within(b box) (part Selection, offset []int) {
	part, offset = make(Selection, len(s)), make([]int, len(s))
	for i, a := range s {
		offset[i] = a.below(b.origin[i])
		part[i] = a.cut(offset[i], a.below(b.origin[i]+b.shape[i]))
	}
	return part, offset
}

// A portion is a selection with its data.
type portion struct {
	Selection
	data ndarray.View
}

func (p portion) within(b box) portion {
	part, offset := p.Selection.within(b)
	return portion{part, p.data.Box(offset, part.shape())}
}

// runs splits a portion into those that need no Points.
func (p portion) runs() iter.Seq[portion] {
	return func(yield func(portion) bool) { p.yieldRuns(yield) }
}

func (p portion) yieldRuns(yield func(portion) bool) bool {
	axis := slices.IndexFunc(p.Selection, func(a Axis) bool { return a.Points != nil })
	if axis < 0 {
		return yield(p)
	}
	points, offset := p.Selection[axis].Points, make([]int, len(p.Selection))
	for from := 0; from < len(points); {
		run := Axis{Start: points[from], Count: 1}
		if from+1 < len(points) {
			run.Step = points[from+1] - points[from]
		}
		for from+run.Count < len(points) && points[from+run.Count] == run.index(run.Count) {
			run.Count++
		}
		part := slices.Clone(p.Selection)
		part[axis], offset[axis] = run, from
		if !(portion{part, p.data.Box(offset, part.shape())}).yieldRuns(yield) {
			return false
		}
		from += run.Count
	}
	return true
}

// pick views the elements of a run among values, which begin at origin.
func (s Selection) pick(values ndarray.View, origin []int) ndarray.View {
	offset, strides := 0, make([]int, len(s))
	for i, a := range s {
		offset += (a.Start - origin[i]) * values.Strides[i]
		strides[i] = a.step() * values.Strides[i]
	}
	values.Data, values.Shape, values.Strides = unsafe.Add(values.Data, offset), s.shape(), strides
	return values
}

// stretch is the memory of s's elements among values, if that is one piece.
func (s Selection) stretch(values ndarray.View, origin []int) ([]byte, bool) {
	if s.hasPoints() {
		return nil, false
	}
	return s.pick(values, origin).Bytes()
}

// copyInto puts the portion's data in its places among values, which begin at origin.
func (p portion) copyInto(values ndarray.View, origin []int) {
	for run := range p.runs() {
		cast.Copy(run.pick(values, origin), run.data)
	}
}

// copyFrom is the reverse of copyInto. It refuses a value that the data's type cannot hold.
func (p portion) copyFrom(values ndarray.View, origin []int) error {
	for run := range p.runs() {
		if err := deliver(run.data, run.pick(values, origin)); err != nil {
			return err
		}
	}
	return nil
}

// deliver converts values that were read into the type that the caller asked for.
func deliver(out, values ndarray.View) error {
	if value, found := cast.FirstOutside(values, out.Type); found {
		return libnc.Refusal(libnc.ERange, "the stored value %v is outside the range of %s; read it as a wider type", value, out.Type)
	}
	cast.Copy(out, values)
	return nil
}

// Check makes sure that s lies inside v, whose unlimited dimensions may grow if growing.
func (s Selection) Check(v *catalog.Variable, growing bool) error {
	if len(s) != len(v.Dims) {
		return libnc.Refusal(libnc.CodeDimensions, "the slab has %d dimensions, but %s has %d: %q", len(s), v, len(v.Dims), catalog.DimNames(v.Dims))
	}
	for i, a := range s {
		if !a.isWellFormed() {
			return libnc.Refusal(libnc.EInvalCoords, "the slab of %s has a negative, unordered or impossibly large index on dimension %q", v, v.Dims[i].Name)
		}
	}
	if s.IsEmpty() {
		return nil
	}
	for i, a := range s {
		if d := v.Dims[i]; a.end() > d.Len && !(growing && d.Unlimited) {
			code := libnc.EEdge
			if a.first() >= d.Len {
				code = libnc.EInvalCoords
			}
			return libnc.Refusal(code, "the slab of %s takes indices %d to %d of dimension %q, whose length is %d", v, a.first(), a.end()-1, d.Name, d.Len)
		}
	}
	return nil
}

func (a Axis) isWellFormed() bool {
	if a.Points == nil {
		return min(a.Start, a.Count, a.Step) >= 0 && max(a.Start, a.Step) < catalog.IndexLimit && a.Count-1 <= (catalog.IndexLimit-a.Start)/a.step()
	}
	previous := -1
	for _, point := range a.Points {
		if point <= previous {
			return false
		}
		previous = point
	}
	return a.Count == len(a.Points) && previous < catalog.IndexLimit
}

// shaped gives data the selection's shape. It must have that already, axes of
// length 1 aside, or be flat and of exactly that size.
func (s Selection) shaped(data ndarray.View, v *catalog.Variable) (ndarray.View, error) {
	var lengths, strides []int
	for i, length := range data.Shape {
		if length != 1 {
			lengths, strides = append(lengths, length), append(strides, data.Strides[i])
		}
	}
	shape := s.shape()
	shaped := data
	shaped.Shape, shaped.Strides = shape, make([]int, len(s))
	switch {
	case s.IsEmpty() && data.Len() == 0:
	case slices.Equal(lengths, slices.DeleteFunc(s.shape(), func(length int) bool { return length == 1 })):
		for i, length := range shape {
			if length != 1 {
				shaped.Strides[i], strides = strides[0], strides[1:]
			}
		}
	case len(data.Shape) == 1 && len(lengths) == 1 && lengths[0] == s.size():
		shaped.Strides = ndarray.PackedStrides(shape, strides[0])
	default:
		return data, fault.New(fault.Value, "the array for %s has shape %s, but the slab's count is %s; "+
			"pass an array of that shape (without its halo), or a flat one of %d values", v, catalog.Tuple(data.Shape), catalog.Tuple(shape), s.size())
	}
	return shaped, nil
}

func ceilDiv(a, b int) int { return (a + b - 1) / b }

func (s Selection) hasPoints() bool {
	return slices.ContainsFunc(s, func(a Axis) bool { return a.Points != nil })
}
