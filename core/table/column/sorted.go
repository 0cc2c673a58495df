package column

import (
	"bytes"
	"math"
	"sort"

	"github.com/apache/arrow/go/v15/arrow"
	"github.com/apache/arrow/go/v15/arrow/memory"

	"rankwise/core/mem"
)

// Sorted is distinct levels in order of code point, which is that of their UTF-8 bytes. They lie in
// one buffer that can be sent as it is: a header, the offsets, the text, and slack. No bytes are no levels.
type Sorted []byte

type sortedHeader struct {
	count, textStart int64
	_                [48]byte
}

const headerBytes = 64

// levelList is a view of a Sorted.
type levelList struct {
	offsets []int32
	text    []byte
}

func (l levelList) count() int      { return len(l.offsets) - 1 }
func (l levelList) at(i int) []byte { return l.text[l.offsets[i]:l.offsets[i+1]] }

// push adds a level that has slack after it.
func (l *levelList) push(from []byte, start, end int32) {
	at := l.offsets[len(l.offsets)-1]
	copyValue(l.text[at:], from[start:], int(end-start))
	l.offsets = append(l.offsets, at+end-start)
}

func (s Sorted) list() levelList {
	if len(s) == 0 {
		return levelList{offsets: []int32{0}}
	}
	h := mem.As[sortedHeader](s)[0]
	return levelList{mem.As[int32](s[headerBytes:])[:h.count+1], s[h.textStart:]}
}

// Len returns how many levels there are.
func (s Sorted) Len() int { return s.list().count() }

// makeSorted has a function push at most so many levels with so much text.
func makeSorted(levels, length int, fill func(out *levelList) error) (*mem.Block, error) {
	textStart := headerBytes + (4*(levels+1)+63)&^63
	block, err := mem.Alloc(textStart + length + slack)
	if err != nil {
		return nil, err
	}
	out := levelList{append(mem.As[int32](block.Bytes[headerBytes:])[:0], 0), block.Bytes[textStart:]}
	if err := fill(&out); err != nil {
		block.Free()
		return nil, err
	}
	mem.As[sortedHeader](block.Bytes)[0] = sortedHeader{count: int64(out.count()), textStart: int64(textStart)}
	_ = block.Resize(textStart + int(out.offsets[out.count()]) + slack) // it only shrinks
	return block, nil
}

// union returns the levels that are in either.
func union(first, second Sorted) (*mem.Block, error) {
	a, b := first.list(), second.list()
	return makeSorted(a.count()+b.count(), len(a.text)+len(b.text), func(out *levelList) error {
		for i, j := 0, 0; i < a.count() || j < b.count(); {
			if i, j = out.mergeShort(a, b, i, j); i == a.count() && j == b.count() {
				break
			}
			order := -1
			if i == a.count() {
				order = 1
			} else if j < b.count() {
				order = bytes.Compare(a.at(i), b.at(j))
			}
			from, k := &a, i
			if order > 0 {
				from, k = &b, j
			}
			if int(out.offsets[out.count()])+int(from.offsets[k+1]-from.offsets[k]) > math.MaxInt32 {
				return tooManyLevels()
			}
			out.push(from.text, from.offsets[k], from.offsets[k+1])
			if order <= 0 {
				i++
			}
			if order >= 0 {
				j++
			}
		}
		return nil
	})
}

// find writes the number that each of some levels has here, and reports whether all are here.
func (s Sorted) find(levels Sorted, numbers []int32) bool {
	const nearby = 8
	all, some := s.list(), levels.list()
	at, first := 0, 0
	if all.count() <= nearby*some.count() {
		at, first = findShort(all, some, numbers)
	}
	for i := first; i < some.count(); i++ {
		level, end := some.at(i), min(at+nearby, all.count())
		for at < end && string(all.at(at)) != string(level) {
			at++
		}
		if at == end {
			reach := nearby
			for at+reach < all.count() && bytes.Compare(all.at(at+reach), level) < 0 {
				reach *= 2
			}
			skipped, found := sort.Find(min(reach+1, all.count()-at), func(n int) int { return bytes.Compare(level, all.at(at+n)) })
			if at += skipped; !found {
				return false
			}
		}
		numbers[i] = int32(at)
		at++
	}
	return true
}

// Array returns levels as Arrow strings. They must lie in the buffer, and stay there.
func Array(levels *memory.Buffer) arrow.Array {
	h := mem.As[sortedHeader](levels.Bytes())[0]
	list := Sorted(levels.Bytes()).list()
	offsets := memory.SliceBuffer(levels, headerBytes, 4*len(list.offsets))
	text := memory.SliceBuffer(levels, int(h.textStart), int(list.offsets[h.count]))
	return newArray(arrow.BinaryTypes.String, int(h.count), []*memory.Buffer{nil, offsets, text}, 0)
}

// LevelSet is the union of many Sorted. It merges runs of like size, so no level is copied more than log n times.
type LevelSet struct{ runs []levelRun }

type levelRun struct {
	levels Sorted
	owner  *mem.Block // nil if they are borrowed
}

// Add borrows levels until Take or Free.
func (s *LevelSet) Add(levels Sorted) error { return s.add(levelRun{levels: levels}) }

// AddCopy adds levels that the caller is about to free.
func (s *LevelSet) AddCopy(levels Sorted) error {
	block, err := mem.Alloc(len(levels))
	if err != nil {
		return err
	}
	copy(block.Bytes, levels)
	return s.add(levelRun{block.Bytes, block})
}

// AddOne adds a level.
func (s *LevelSet) AddOne(level string) error {
	block, err := makeSorted(1, len(level), func(out *levelList) error {
		out.push(append([]byte(level), make([]byte, slack)...), 0, int32(len(level)))
		return nil
	})
	if err != nil {
		return err
	}
	return s.add(levelRun{block.Bytes, block})
}

func (s *LevelSet) add(run levelRun) error {
	if len(run.levels) == 0 {
		return nil
	}
	s.runs = append(s.runs, run)
	for n := len(s.runs); n > 1 && len(s.runs[n-2].levels) <= 2*len(s.runs[n-1].levels); n-- {
		if err := s.mergeLast(); err != nil {
			return err
		}
	}
	return nil
}

func (s *LevelSet) mergeLast() error {
	last := s.runs[len(s.runs)-2:]
	block, err := union(last[0].levels, last[1].levels)
	if err == nil {
		last[0].owner.Free()
		last[1].owner.Free()
		last[0], s.runs = levelRun{block.Bytes, block}, s.runs[:len(s.runs)-1]
	}
	return err
}

// Union returns all the levels, which last until the set changes.
func (s *LevelSet) Union() (Sorted, error) {
	for len(s.runs) > 1 {
		if err := s.mergeLast(); err != nil {
			return nil, err
		}
	}
	if len(s.runs) == 0 {
		return nil, nil
	}
	return s.runs[0].levels, nil
}

// Take hands the caller a Sorted of all the levels, and empties the set.
func (s *LevelSet) Take() (*mem.Block, error) {
	levels, err := s.Union()
	if err != nil {
		return nil, err
	}
	if len(s.runs) == 0 || s.runs[0].owner == nil {
		return union(levels, nil)
	}
	block := s.runs[0].owner
	s.runs = nil
	return block, nil
}

// Free empties the set.
func (s *LevelSet) Free() {
	for _, run := range s.runs {
		run.owner.Free()
	}
	s.runs = nil
}
