package cuda

import (
	"math"
	"slices"
	"sync"

	"rankwise/core/fault"
	"rankwise/core/ndarray"
)

// Stream is the queue on which an array's producer may still be working: a CUstream, or one of the constants.
type Stream int64

const (
	AnyStream    Stream = -1 // the producer does not say
	NoStream     Stream = 0  // nothing is pending
	LegacyStream Stream = 1  // the driver's default stream
)

// Array is an array in a GPU's memory, with at least one element.
type Array struct {
	Address  uint64 `json:"address"` // of the element whose indices are all zero
	ItemSize int    `json:"item_size"`
	Shape    []int  `json:"shape"`
	Strides  []int  `json:"strides"` // in bytes; nil for C order
	Stream   Stream `json:"stream"`
}

func (a Array) validate() error {
	bytes := a.ItemSize
	for _, size := range a.Shape {
		if size < 1 || bytes > math.MaxInt/size {
			return fault.New(fault.Value, "a GPU array cannot have the shape %v", a.Shape)
		}
		bytes *= size
	}
	if a.ItemSize < 1 || a.Strides != nil && len(a.Strides) != len(a.Shape) {
		return fault.New(fault.Value, "a GPU array of shape %v cannot have the strides %v and items of %d bytes",
			a.Shape, a.Strides, a.ItemSize)
	}
	return nil
}

// Staged is the stand-in for an Array in pinned host memory.
type Staged struct {
	Bytes   []byte
	Offset  int   // of the element whose indices are all zero
	Strides []int // in bytes; the shape is the array's

	ordinal int
	stream  Stream
	layout  layout
	buffer  []byte
}

// Stage makes room on the host for an array. Its content is unspecified until Download.
func Stage(a Array) (*Staged, error) {
	if err := a.validate(); err != nil {
		return nil, err
	}
	if a.Strides == nil {
		a.Strides = ndarray.PackedStrides(a.Shape, a.ItemSize)
	}
	ordinal, err := ordinalOf(a.Address)
	if err != nil {
		return nil, err
	}
	s := &Staged{ordinal: ordinal, stream: a.Stream, layout: layoutOf(a)}
	err = onDevice(ordinal, func() (err error) {
		s.buffer, err = spares.take(s.layout.hostBytes)
		return err
	})
	if err != nil {
		return nil, err
	}
	s.Bytes, s.Offset, s.Strides = s.buffer[:s.layout.hostBytes], s.layout.hostOffset, s.layout.hostStrides
	return s, nil
}

// Download waits for the producer and fills Bytes.
func (s *Staged) Download() error { return s.transfer(download) }

// Upload waits for the producer, which may still be reading, and then overwrites the array with Bytes.
func (s *Staged) Upload() error { return s.transfer(upload) }

// transfer is complete when it returns, so that any stream may use the array next.
func (s *Staged) transfer(way direction) error {
	return onDevice(s.ordinal, func() error {
		if err := s.stream.wait(); err != nil {
			return err
		}
		for host, device := range s.layout.pieces {
			if err := copyRows(way, s.buffer[host:], device, s.layout.width, s.layout.rows); err != nil {
				return err
			}
		}
		return LegacyStream.wait() // on which the driver made the copies
	})
}

// Close gives the host memory back for reuse.
func (s *Staged) Close() {
	buffer := s.buffer
	s.buffer, s.Bytes = nil, nil
	if buffer == nil {
		return
	}
	// This fails only if the driver is gone, and the memory with it.
	_ = onDevice(s.ordinal, func() error {
		spares.put(buffer)
		return nil
	})
}

// A pool keeps pinned buffers between calls, since pinning memory takes far longer than filling it.
type pool struct {
	sync.Mutex
	buffers [][]byte // smallest first
}

var spares pool

const (
	sparesKept   = 2       // a call's input and its output
	largestSpare = 1 << 30 // pinned memory cannot be swapped out, so more than this is not held on to
)

// take returns the smallest spare buffer of at least size bytes, or a new one.
func (p *pool) take(size int) ([]byte, error) {
	p.Lock()
	defer p.Unlock()
	i, _ := p.position(size)
	if i == len(p.buffers) {
		return allocatePinned(size)
	}
	buffer := p.buffers[i]
	p.buffers = slices.Delete(p.buffers, i, i+1)
	return buffer, nil
}

func (p *pool) put(buffer []byte) {
	p.Lock()
	defer p.Unlock()
	if len(buffer) > largestSpare {
		freePinned(buffer)
		return
	}
	i, _ := p.position(len(buffer))
	if p.buffers = slices.Insert(p.buffers, i, buffer); len(p.buffers) > sparesKept {
		freePinned(p.buffers[0])
		p.buffers = slices.Delete(p.buffers, 0, 1)
	}
}

func (p *pool) position(size int) (int, bool) {
	return slices.BinarySearchFunc(p.buffers, size, func(buffer []byte, size int) int { return len(buffer) - size })
}
