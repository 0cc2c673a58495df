package column

import (
	"bytes"
	"math"
	"slices"

	"github.com/apache/arrow/go/v15/arrow"
	"github.com/apache/arrow/go/v15/arrow/memory"
	"github.com/zeebo/xxh3"

	"rankwise/core/fault"
	"rankwise/core/mem"
)

// Levels is a set of strings, numbered in the order that they were added. Its memory is off the Go heap.
type Levels struct {
	// Poll, if set, is called now and then in long work, which its error stops.
	Poll func() error

	steps   int
	count   int
	offsets buffer
	text    buffer
	slots   *mem.Block // open addressing, at most half full
}

type slot struct {
	hash   uint32
	number int32 // counted from 1; 0 is a free slot
}

// Len returns how many levels there are. A nil set has none.
func (l *Levels) Len() int {
	if l == nil {
		return 0
	}
	return l.count
}

// At returns a level, which is valid until the next Add.
func (l *Levels) At(i int) []byte {
	offsets := mem.As[int32](l.offsets.bytes())
	return l.text.bytes()[offsets[i]:offsets[i+1]]
}

func (l *Levels) step() error {
	const stepsPerPoll = 1 << 16
	if l.steps++; l.steps%stepsPerPoll != 0 || l.Poll == nil {
		return nil
	}
	return l.Poll()
}

// Add returns the number of a level, adding it if it is new.
func (l *Levels) Add(level []byte) (int32, error) {
	if err := l.step(); err != nil {
		return 0, err
	}
	if l.slots == nil || 2*l.count >= len(mem.As[slot](l.slots.Bytes)) {
		if err := l.grow(); err != nil {
			return 0, err
		}
	}
	slots, hash := mem.As[slot](l.slots.Bytes), uint32(xxh3.Hash(level))
	for at := int(hash); ; at++ {
		switch s := &slots[at&(len(slots)-1)]; {
		case s.number == 0:
			if err := l.store(level); err != nil {
				return 0, err
			}
			*s = slot{hash, int32(l.count)}
			return s.number - 1, nil
		case s.hash == hash && bytes.Equal(l.At(int(s.number-1)), level):
			return s.number - 1, nil
		}
	}
}

// reserve makes room for more levels with so much text, and returns the offsets.
func (l *Levels) reserve(levels, length int) ([]int32, error) {
	if err := l.offsets.reserve(4*(l.count+levels+1), 1.5); err != nil {
		return nil, err
	}
	offsets := mem.As[int32](l.offsets.bytes())
	offsets[0] = 0
	end := int(offsets[l.count]) + length
	if end > math.MaxInt32 {
		return nil, fault.New(fault.Overflow, `the levels of a factor take more than 2 GiB; give the column the class "character" in col_classes`)
	}
	return offsets, l.text.reserve(end, 1.5)
}

func (l *Levels) store(level []byte) error {
	offsets, err := l.reserve(1, len(level))
	if err != nil {
		return err
	}
	start := offsets[l.count]
	l.count++
	offsets[l.count] = start + int32(copy(l.text.bytes()[start:], level))
	return nil
}

func (l *Levels) grow() error {
	var old []byte
	if l.slots != nil {
		old = l.slots.Bytes
	}
	block, err := mem.Zeroed(max(2*len(old), 256))
	if err != nil {
		return err
	}
	slots := mem.As[slot](block.Bytes)
	for _, s := range mem.As[slot](old) {
		if s.number != 0 {
			at := int(s.hash) & (len(slots) - 1)
			for slots[at].number != 0 {
				at = (at + 1) & (len(slots) - 1)
			}
			slots[at] = s
		}
	}
	l.slots.Free()
	l.slots = block
	return nil
}

// Sort renumbers the levels in order of code point, which is that of their UTF-8 bytes.
func (l *Levels) Sort() error {
	block, err := mem.Alloc(4 * l.count)
	if err != nil {
		return err
	}
	defer block.Free()
	order := mem.As[int32](block.Bytes)
	for i := range order {
		order[i] = int32(i)
	}
	slices.SortFunc(order, func(a, b int32) int {
		if err != nil {
			return 0 // which ends the sort soon
		}
		err = l.step()
		return bytes.Compare(l.At(int(a)), l.At(int(b)))
	})
	if err != nil {
		return err
	}
	sorted := Levels{Poll: l.Poll}
	for _, i := range order {
		if _, err := sorted.Add(l.At(int(i))); err != nil {
			sorted.Free()
			return err
		}
	}
	l.Free()
	*l = sorted
	return nil
}

// Finish hands the levels over to Arrow.
func (l *Levels) Finish() (arrow.Array, error) {
	defer l.Free()
	offsets, err := l.reserve(0, 0)
	if err != nil {
		return nil, err
	}
	text := l.text.handOver(int(offsets[l.count]))
	return newArray(arrow.BinaryTypes.String, l.count, []*memory.Buffer{nil, l.offsets.handOver(4 * (l.count + 1)), text}, 0), nil
}

// Free empties the set.
func (l *Levels) Free() {
	if l != nil {
		l.offsets.free()
		l.text.free()
		l.slots.Free()
		*l = Levels{Poll: l.Poll}
	}
}
