package ndarray

import (
	"bytes"
	"math/rand/v2"
	"testing"
	"unsafe"
)

// scattered lays a shape out with its axes in any order, gaps, and some reversed.
func scattered(random *rand.Rand, shape []int, itemSize int) View {
	view := View{ItemSize: itemSize, Shape: shape, Strides: make([]int, len(shape))}
	span, first := itemSize, 0
	for _, axis := range random.Perm(len(shape)) {
		view.Strides[axis] = span * (1 + random.IntN(2))
		span = view.Strides[axis] * shape[axis]
		if random.IntN(4) == 0 {
			first += view.Strides[axis] * (shape[axis] - 1)
			view.Strides[axis] *= -1
		}
	}
	memory := make([]byte, span)
	for i := range memory {
		memory[i] = byte(random.Uint32())
	}
	view.Data = unsafe.Pointer(&memory[first])
	return view
}

func item(v View, flat int) []byte {
	offset := 0
	for axis := len(v.Shape) - 1; axis >= 0; axis-- {
		offset += flat % v.Shape[axis] * v.Strides[axis]
		flat /= v.Shape[axis]
	}
	return unsafe.Slice((*byte)(unsafe.Add(v.Data, offset)), v.ItemSize)
}

func TestCopyBetweenAnyLayouts(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 2000 {
		shape := make([]int, random.IntN(5))
		for axis := range shape {
			shape[axis] = 1 + random.IntN(4)
		}
		itemSize := []int{1, 2, 3, 4, 8, 16}[random.IntN(6)]
		src, dst := scattered(random, shape, itemSize), scattered(random, shape, itemSize)
		packed := src.Packed(make([]byte, src.Len()*itemSize))
		Copy(packed, src)
		Copy(dst, packed)
		flat, contiguous := packed.Bytes()
		for i := range src.Len() {
			if !contiguous || !bytes.Equal(item(dst, i), item(src, i)) || !bytes.Equal(flat[i*itemSize:][:itemSize], item(src, i)) {
				t.Fatalf("element %d differs: %+v to %+v", i, src, dst)
			}
		}
	}
}

func TestBoxViewsPartOfAnArray(t *testing.T) {
	box := Over([]byte{0, 1, 2, 3, 4, 5, 6, 7, 8}, Uint8, []int{3, 3}).Box([]int{1, 1}, []int{2, 2})
	got := make([]byte, 4)
	Copy(box.Packed(got), box)
	if _, contiguous := box.Bytes(); contiguous || !bytes.Equal(got, []byte{4, 5, 7, 8}) {
		t.Errorf("got %v, contiguous %v", got, contiguous)
	}
}
