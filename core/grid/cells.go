// Package grid moves boxes and index sets of arrays between ranks, by plans that
// are made once and run many times: halos, transposes and a mesh's way to a file.
//
// A field is an array whose last axes are those of a rank's part of the grid or
// mesh. Axes before them are the field's own, and move with their cell.
package grid

import (
	"slices"
	"unsafe"

	"rankwise/core/ndarray"
)

// Cells pick from the last axes of a field, in an order that both ends of a message share.
type cells struct {
	start, count []int // a box; or else count is the number of
	points       []int // positions on the last axis
	// twin, if not 0, adds the like box that lies so far along the last axis. The halos at the two
	// ends of that axis share cache lines, so they are copied together, plane by plane.
	twin int
}

func pointsOf(points []int) cells { return cells{count: []int{len(points)}, points: points} }

func (c cells) size() int {
	if c.twin != 0 {
		return 2 * ndarray.Size(c.count)
	}
	return ndarray.Size(c.count)
}

// A part is some of a field's values. With points, they are the places on the
// view's last axis, and the view's shape counts them.
type part struct {
	ndarray.View
	points []int
}

// A layout is memory for a part's shape and strides, so that making one allocates nothing.
type layout struct{ shape, strides []int }

// of picks the cells of a field. The part is valid until the layout is used again.
func (c cells) of(field ndarray.View, l *layout) part {
	own := len(field.Shape) - len(c.count)
	l.shape = append(append(l.shape[:0], field.Shape[:own]...), c.count...)
	offset := 0
	for axis, start := range c.start {
		offset += start * field.Strides[own+axis]
	}
	if last := len(l.shape) - 1; c.twin != 0 {
		l.strides = append(append(l.strides[:0], field.Strides[:last-1]...), c.twin*field.Strides[last], field.Strides[last-1], field.Strides[last])
		l.shape = append(l.shape[:last-1], 2, l.shape[last-1], l.shape[last])
		field.Strides = l.strides
	}
	field.Data, field.Shape = unsafe.Add(field.Data, offset), l.shape
	return part{field, c.points}
}

func (p part) bytes() int { return p.Len() * p.ItemSize }

// packed views the start of a buffer as an array like the part.
func (p part) packed(buffer []byte, l *layout) part {
	l.strides = append(l.strides[:0], p.Shape...)
	stride, strides := p.ItemSize, l.strides
	for axis, size := range slices.Backward(p.Shape) {
		strides[axis], stride = stride, stride*size
	}
	p.Data, p.Strides = unsafe.Pointer(unsafe.SliceData(buffer[:stride])), strides
	return part{View: p.View}
}

// inPlace is the part's own memory, if that is packed.
func (p part) inPlace() ([]byte, bool) {
	if p.points != nil {
		return nil, false
	}
	return p.Bytes()
}

// pieces cuts a part into consecutive pieces of at most limit bytes, or one item.
// The cuts depend on the shape and item size alone.
func (p part) pieces(limit int) (count int, piece func(i int) part) {
	if p.Len() == 0 {
		return 0, nil
	}
	axis, row := len(p.Shape)-1, p.ItemSize
	for axis > 0 && row*p.Shape[axis] <= limit {
		axis, row = axis-1, row*p.Shape[axis]
	}
	rows := max(1, limit/max(row, 1))
	perLine := ceilDiv(p.Shape[axis], rows)
	return ndarray.Size(p.Shape[:axis]) * perLine, func(i int) part {
		q, first, offset := p, i%perLine*rows, 0
		q.Shape, q.Strides = slices.Clone(p.Shape[axis:]), p.Strides[axis:]
		q.Shape[0] = min(rows, p.Shape[axis]-first)
		if p.points != nil && len(q.Shape) == 1 {
			q.points = p.points[first:][:q.Shape[0]]
		} else {
			offset = first * q.Strides[0]
		}
		for outer, line := axis-1, i/perLine; outer >= 0; outer, line = outer-1, line/p.Shape[outer] {
			offset += line % p.Shape[outer] * p.Strides[outer]
		}
		q.Data = unsafe.Add(p.Data, offset)
		return q
	}
}

// copyPart copies between parts of one shape that do not overlap.
func copyPart(to, from part) {
	switch {
	case to.points == nil && from.points == nil:
		ndarray.Copy(to.View, from.View)
	case to.Len() == 0:
	case len(to.Shape) == 1:
		copyPoints(line{to.Data, to.Strides[0], to.points}, line{from.Data, from.Strides[0], from.points}, to.Shape[0], to.ItemSize)
	default:
		for i := range to.Shape[0] {
			copyPart(to.row(i), from.row(i))
		}
	}
}

func (p part) row(i int) part {
	p.Data, p.Shape, p.Strides = unsafe.Add(p.Data, i*p.Strides[0]), p.Shape[1:], p.Strides[1:]
	return p
}

// A line is the last axis of a part.
type line struct {
	data   unsafe.Pointer
	stride int
	points []int
}

func (l line) at(i int) unsafe.Pointer {
	if l.points != nil {
		i = l.points[i]
	}
	return unsafe.Add(l.data, i*l.stride)
}

func copyPoints(to, from line, n, itemSize int) {
	switch itemSize {
	case 1:
		copyItems[[1]byte](to, from, n)
	case 2:
		copyItems[[2]byte](to, from, n)
	case 4:
		copyItems[[4]byte](to, from, n)
	case 8:
		copyItems[[8]byte](to, from, n)
	default:
		for i := range n {
			copy(unsafe.Slice((*byte)(to.at(i)), itemSize), unsafe.Slice((*byte)(from.at(i)), itemSize))
		}
	}
}

// copyItems has a loop for each case, which is several times faster than line.at.
func copyItems[T any](to, from line, n int) {
	dst, dstStride, src, srcStride := to.data, to.stride, from.data, from.stride
	switch {
	case to.points == nil:
		for i, point := range from.points[:n] {
			*(*T)(unsafe.Add(dst, i*dstStride)) = *(*T)(unsafe.Add(src, point*srcStride))
		}
	case from.points == nil:
		for i, point := range to.points[:n] {
			*(*T)(unsafe.Add(dst, point*dstStride)) = *(*T)(unsafe.Add(src, i*srcStride))
		}
	default:
		sources := from.points[:n]
		for i, point := range to.points[:n] {
			*(*T)(unsafe.Add(dst, point*dstStride)) = *(*T)(unsafe.Add(src, sources[i]*srcStride))
		}
	}
}

func ceilDiv(a, b int) int { return (a + b - 1) / b }
