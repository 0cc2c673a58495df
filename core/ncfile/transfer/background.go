package transfer

import (
	"cmp"
	"runtime"
	"slices"
	"time"

	"rankwise/core/exchange"
	"rankwise/core/fault"
	"rankwise/core/group"
	"rankwise/core/mem"
	"rankwise/core/ncfile/cast"
	"rankwise/core/ncfile/catalog"
)

// A background compresses writes after their calls have returned, one after
// another, and brings their chunks to rank 0's memory over a group of its own.
// It never enters libnetcdf, which the program may be using through netCDF4:
// rank 0 stores the chunks during a later call. Since that step is local, a
// file that is closed without communicating still gets all of them.
type background struct {
	g     *group.Group
	jobs  []*job // not yet stored, oldest first
	bytes int    // the sum of theirs
}

// A job is one write in the background.
type job struct {
	*transfer
	bytes  int // of all its chunks, uncompressed; no rank needs more for it
	copied *mem.Block
	chunks []storedChunk // on rank 0
	memory exchange.Arena
	done   chan struct{}
	result error
}

type storedChunk struct {
	box
	stored []byte
}

const (
	mostBackgroundBytes = 256 << 20
	// A rank is this late for a job only if its own call failed before it could begin it.
	backgroundTimeout = 2 * time.Minute
)

// backgroundBytes is the size of a write that can run in the background, and
// else 0: one that must start from stored chunks needs libnetcdf.
func (s *Store) backgroundBytes(t *transfer) (bytes int) {
	if s.background == nil || !t.filtered() {
		return 0
	}
	for task := range t.tasks {
		if bytes += t.chunkBytes(); task.partial || bytes > mostBackgroundBytes {
			return 0
		}
	}
	return bytes
}

// writeInBackground copies this rank's values, and leaves the rest to a goroutine.
func (s *Store) writeInBackground(t *transfer, bytes int) error {
	b, own := s.background, *t
	j := &job{transfer: &own, bytes: bytes, done: make(chan struct{})}
	t.fail(s.storeBackground(mostBackgroundBytes-bytes, func() error { return t.g.Poll(0) }))
	if t.mine != nil && t.err == nil {
		j.copied, t.err = mem.Reusable(t.bytes(t.mine.size()))
	}
	if err := t.agree(); err != nil {
		j.copied.Free()
		return err
	}
	if t.mine != nil {
		j.mine = &portion{t.mine.Selection, t.v.Element.Over(j.copied.Bytes, t.mine.shape())}
		cast.Copy(j.mine.data, t.mine.data)
	}
	j.g, j.dataset, j.blocks, j.keep = b.g, nil, nil, j.keepChunk
	var previous *job
	if len(b.jobs) > 0 {
		previous = b.jobs[len(b.jobs)-1]
	}
	b.jobs, b.bytes = append(b.jobs, j), b.bytes+bytes
	if threads := t.threads + 1; runtime.GOMAXPROCS(0) < threads { // so that a call need not wait for a turn
		runtime.GOMAXPROCS(threads)
	}
	go j.run(previous)
	return nil
}

func (j *job) run(previous *job) {
	defer close(j.done)
	if previous != nil {
		<-previous.done
	}
	j.result = fault.Guard(func() error {
		return j.g.Do(group.Caller{Name: "put_var in the background", Timeout: backgroundTimeout}, j.writeCompressed)
	})
	j.result = cmp.Or(j.result, j.err)
	j.end()
	j.copied.Free()
}

func (j *job) keepChunk(chunk box, stored []byte) {
	kept := exchange.Make[byte](&j.memory, len(stored))
	if j.fail(j.memory.Err()); j.err == nil {
		j.chunks = append(j.chunks, storedChunk{chunk, kept[:copy(kept, stored)]})
	}
}

// drain is local. It waits for all writes in the background, and stores them.
func (s *Store) drain() error { return s.storeBackground(0, func() error { return s.g.Poll(0) }) }

// isInBackground may differ between ranks, so only local steps can depend on it.
func (s *Store) isInBackground(v *catalog.Variable) bool {
	return s.background != nil && slices.ContainsFunc(s.background.jobs, func(j *job) bool { return j.v == v })
}

// storeBackground stores the jobs that are done, and waits for as many more as
// leave so many bytes, unless poll fails. Only rank 0 reports a job's failure:
// it learns of each, and the others would tell of the same one at other times.
func (s *Store) storeBackground(leave int, poll func() error) (err error) {
	for b := s.background; b != nil && len(b.jobs) > 0; {
		j := b.jobs[0]
		for !j.isDone() {
			if b.bytes <= leave {
				return err
			}
			select {
			case <-j.done:
			case <-time.After(20 * time.Millisecond):
				if stopped := poll(); stopped != nil {
					return stopped
				}
			}
		}
		b.jobs, b.bytes = slices.Delete(b.jobs, 0, 1), b.bytes-j.bytes
		if s.g.Rank() == Root {
			err = cmp.Or(err, s.storeJob(j))
		}
	}
	return err
}

func (j *job) isDone() bool {
	select {
	case <-j.done:
		return true
	default:
		return false
	}
}

func (s *Store) storeJob(j *job) error {
	defer j.memory.Free()
	j.err, j.keep, j.dataset = j.result, nil, s.openDataset(j.v)
	for _, chunk := range j.chunks {
		j.storeChunk(chunk.box, chunk.stored)
	}
	if !s.defining { // a flush would make the definitions final
		j.fail(j.protect())
	}
	if j.err == nil {
		return nil
	}
	s.incomplete = true
	late := fault.From(j.err)
	late.Message, late.Shared = "an earlier put_var failed in the background: "+late.Message, false
	return late
}
