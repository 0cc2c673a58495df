package mem

import (
	"bytes"
	"testing"

	"rankwise/core/fault"
)

func TestResizeKeepsContentAndAlignment(t *testing.T) {
	before := InUse()
	block, err := Zeroed(10)
	if err != nil || !bytes.Equal(block.Bytes, make([]byte, 10)) {
		t.Fatal(block, err)
	}
	copy(block.Bytes, "0123456789")
	for _, size := range []int{64, 1000, 3 << 20, 40 << 20, 2 << 20, 10} {
		if err := block.Resize(size); err != nil {
			t.Fatal(err)
		}
		if len(block.Bytes) != size || string(block.Bytes[:10]) != "0123456789" || address(block.Bytes)%alignment != 0 {
			t.Fatalf("at %d bytes: %d bytes that begin %q", size, len(block.Bytes), block.Bytes[:10])
		}
		block.Bytes[size-1] = '9'
	}
	block.Free()
	block.Free()
	if InUse() != before {
		t.Errorf("%d bytes are left", InUse()-before)
	}
}

func TestRunningOutIsAnError(t *testing.T) {
	for _, size := range []int{1 << 55, 1 << 62, -1} {
		if _, err := Alloc(size); !fault.Is(err, fault.Memory) {
			t.Errorf("%d bytes gave %v", size, err)
		}
	}
}

func TestRetainedMemorySurvivesFree(t *testing.T) {
	block, err := Zeroed(2 << 20)
	if err != nil {
		t.Fatal(err)
	}
	piece := block.Bytes[1<<20:]
	Retain(piece)
	block.Free()
	if err := fault.Guard(func() error { piece[0] = 1; return nil }); err != nil {
		t.Error(err)
	}
}
