package transfer

import (
	"iter"
	"slices"
)

// A task is one chunk to put together and compress.
type task struct {
	box
	parts   []share
	partial bool // the parts may leave gaps, so it starts from the stored chunk
}

// A round lists, for each rank, the tasks that it owns.
type round [][]task

// A schedule deals the chunks of a write out to the ranks. Every rank works
// out the same one.
type schedule struct {
	slots     []int // how many tasks each rank takes in a round
	sendLimit int   // how many elements a rank sends in a round; a chunk's or more
}

// windowParts bounds how much of a write is planned at a time.
const windowParts = 1 << 15

// chunksPerRound is enough chunks to keep a rank's threads busy, as far as memory allows.
func chunksPerRound(threads, chunkBytes int) int {
	const enough, most = 8 << 20, 256
	return max(1, min(max(enough/chunkBytes, 4*threads), roundSize/chunkBytes, most))
}

// newSchedule plans for a write of at most so many chunks.
func newSchedule(ranks, threads, chunkBytes, itemSize, chunks int) schedule {
	slots := min(chunksPerRound(threads, chunkBytes), chunks)
	s := schedule{slices.Repeat([]int{slots}, ranks), max(roundSize, chunkBytes) / itemSize}
	// Rank 0 also stores every chunk, which takes about this part of the time
	// that a thread needs to compress one.
	const storing = 1.0 / 16
	if ranks > 1 {
		s.slots[Root] = int(float64(slots)*max(0, 1-storing*float64(ranks*threads)) + 0.5)
	}
	if ranks > 1 && chunkBytes > roundSize { // to spare its memory
		s.slots[Root] = 0
	}
	return s
}

// rounds groups tasks into rounds.
func (s schedule) rounds(tasks iter.Seq[task]) iter.Seq[round] {
	return func(yield func(round) bool) {
		var window []task
		parts := 0
		flush := func() bool {
			for queues := s.assign(window); slices.ContainsFunc(queues, func(q []task) bool { return len(q) > 0 }); {
				if !yield(s.nextRound(queues)) {
					return false
				}
			}
			window, parts = nil, 0
			return true
		}
		for t := range tasks {
			window = append(window, t)
			if parts += len(t.parts); parts >= windowParts && !flush() {
				return
			}
		}
		flush()
	}
}

// assign gives each task to the rank that has most of its values, unless that
// rank has its fair number already. The rest go to the ranks that do not.
func (s schedule) assign(tasks []task) (queues [][]task) {
	queues = make([][]task, len(s.slots))
	total := 0
	for _, slots := range s.slots {
		total += slots
	}
	wanted := func(rank int) int { return ceilDiv(len(tasks)*s.slots[rank], total) - len(queues[rank]) }
	var rest []task
	for _, t := range tasks {
		owner, most := -1, 0
		for _, part := range t.parts {
			if size := part.size(); wanted(part.rank) > 0 && (size > most || size == most && wanted(part.rank) > wanted(owner)) {
				owner, most = part.rank, size
			}
		}
		if owner < 0 {
			rest = append(rest, t)
		} else {
			queues[owner] = append(queues[owner], t)
		}
	}
	for rank := len(queues) - 1; len(rest) > 0; rank-- {
		n := min(wanted(rank), len(rest))
		queues[rank], rest = append(queues[rank], rest[:n]...), rest[n:]
	}
	return queues
}

// nextRound takes tasks from the queues in turn, while their senders stay within their limit.
func (s schedule) nextRound(queues [][]task) round {
	next, sent := make(round, len(queues)), make([]int, len(queues))
	for taken := true; taken; {
		taken = false
		for owner, queue := range queues {
			if len(queue) == 0 || len(next[owner]) == s.slots[owner] || slices.ContainsFunc(queue[0].parts, func(part share) bool {
				return part.rank != owner && sent[part.rank]+part.size() > s.sendLimit
			}) {
				continue
			}
			for _, part := range queue[0].parts {
				if part.rank != owner {
					sent[part.rank] += part.size()
				}
			}
			next[owner], queues[owner], taken = append(next[owner], queue[0]), queue[1:], true
		}
	}
	return next
}
