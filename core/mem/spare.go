package mem

import (
	"slices"
	"sync"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"
)

// A reduction in a loop needs the same blocks in every iteration, and having the
// kernel clear new pages for them can take longer than the reduction. So freed
// mappings are kept as spares, within limits and for a short while.
const (
	largestSpare = 64 << 20
	mostSpare    = 256 << 20
	spareLife    = 10 * time.Second
)

type spare struct {
	bytes  []byte
	expiry *time.Timer
}

var spares struct {
	sync.Mutex
	list  []*spare // oldest first
	bytes int
}

// Reusable is Alloc for a call that tends to be repeated. The block may be a
// spare, and becomes one when it is freed.
func Reusable(n int) (*Block, error) {
	if n < mapFrom || n > largestSpare || !available(n) {
		return Alloc(n)
	}
	if bytes := takeSpare(n); bytes != nil {
		inUse.Add(int64(cap(bytes)))
		return &Block{Bytes: bytes[:n], mapped: true, reusable: true}, nil
	}
	b, err := Alloc(n)
	if err == nil {
		b.reusable = true
	}
	return b, err
}

// takeSpare returns the smallest spare that holds n bytes without much waste, or nil.
func takeSpare(n int) []byte {
	spares.Lock()
	defer spares.Unlock()
	var best *spare
	for _, s := range spares.list {
		if size := len(s.bytes); n <= size && size <= n+n/2 && (best == nil || size <= len(best.bytes)) {
			best = s
		}
	}
	if best == nil {
		return nil
	}
	return best.remove()
}

func keepSpare(bytes []byte) {
	_ = unix.Madvise(bytes, unix.MADV_FREE) // only advice: the kernel may take the pages if memory runs short
	s := &spare{bytes: bytes}
	spares.Lock()
	defer spares.Unlock()
	s.expiry = time.AfterFunc(spareLife, func() {
		spares.Lock()
		defer spares.Unlock()
		s.release()
	})
	spares.list, spares.bytes = append(spares.list, s), spares.bytes+len(bytes)
	for spares.bytes > mostSpare {
		spares.list[0].release()
	}
}

// releaseSpares returns them all to the system, and reports whether there were any.
func releaseSpares() bool {
	spares.Lock()
	defer spares.Unlock()
	found := len(spares.list) > 0
	for len(spares.list) > 0 {
		spares.list[0].release()
	}
	return found
}

// remove takes a spare off the list, and returns nil if it is no longer there.
func (s *spare) remove() (bytes []byte) {
	s.expiry.Stop()
	spares.list = slices.DeleteFunc(spares.list, func(other *spare) bool { return other == s })
	spares.bytes -= len(s.bytes)
	bytes, s.bytes = s.bytes, nil
	return bytes
}

func (s *spare) release() {
	bytes := s.remove()
	unmap(unsafe.Pointer(unsafe.SliceData(bytes)), len(bytes))
}
