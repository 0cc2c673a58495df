package mem

import (
	"bytes"
	"testing"
	"testing/synctest"
	"time"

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

func reusable(t *testing.T, n int) *Block {
	t.Helper()
	block, err := Reusable(n)
	if err != nil || len(block.Bytes) != n {
		t.Fatal(n, err)
	}
	return block
}

func spareBytes() int {
	spares.Lock()
	defer spares.Unlock()
	return spares.bytes
}

func TestAFreedBlockServesOneLaterRequestOfAboutItsSize(t *testing.T) {
	defer releaseSpares()
	before := InUse()
	first := reusable(t, 12<<20)
	place := address(first.Bytes)
	first.Free()
	for _, c := range []struct {
		size  int
		reuse bool
	}{{13 << 20, false}, {2 << 20, false}, {9 << 20, true}, {9 << 20, false}} {
		block := reusable(t, c.size)
		defer block.Free()
		if before += int64(cap(block.Bytes)); (address(block.Bytes) == place) != c.reuse || InUse() != before {
			t.Errorf("%+v: got %#x after %#x, with %d bytes unaccounted for", c, address(block.Bytes), place, InUse()-before)
		}
	}
}

func TestSparesAreBoundedAndMakeWayForOtherMemory(t *testing.T) {
	var blocks []*Block
	for range 6 {
		blocks = append(blocks, reusable(t, largestSpare), reusable(t, largestSpare+1))
	}
	for _, block := range blocks {
		block.Free()
	}
	if spareBytes() != mostSpare {
		t.Errorf("%d bytes are kept", spareBytes())
	}
	if _, err := Alloc(1 << 55); err == nil || spareBytes() != 0 {
		t.Errorf("%d bytes are kept after %v", spareBytes(), err)
	}
}

func TestSparesExpire(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		reusable(t, 4<<20).Free()
		for _, want := range []int{4 << 20, 0} {
			time.Sleep(spareLife * 2 / 3)
			if synctest.Wait(); spareBytes() != want {
				t.Errorf("%d bytes are kept, not %d", spareBytes(), want)
			}
		}
	})
}
