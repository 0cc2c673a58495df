package read

import (
	"math"
	"slices"
	"sort"

	"rankwise/core/table/source"
)

// concatenation lays the files end to end, so that work is shared by bytes and not by file.
type concatenation struct {
	files  []source.File
	starts []int64 // of each file, and then the end of the last
}

func concatenate(l *layout) concatenation {
	starts := make([]int64, len(l.Files)+1)
	for i, file := range l.Files {
		if i == len(l.Files)-1 {
			file.Size = l.Extent
		}
		starts[i+1] = starts[i] + max(file.Size, 1) // an empty file too is someone's to open
	}
	return concatenation{l.Files, starts}
}

func (l concatenation) length() int64 { return l.starts[len(l.files)] }

func (l concatenation) fileAt(offset int64) int {
	return sort.Search(len(l.files), func(i int) bool { return l.starts[i+1] > offset })
}

// snap moves a cut inside a compressed file to the file's nearer end, if that is within reach, as
// entering such a file in the middle takes more work.
func (l concatenation) snap(cut, reach int64) int64 {
	i := l.fileAt(cut)
	if i == len(l.files) || !l.files[i].Compressed() {
		return cut
	}
	switch before, after := cut-l.starts[i], l.starts[i+1]-cut; {
	case min(before, after) > reach:
		return cut
	case before <= after:
		return l.starts[i]
	}
	return l.starts[i+1]
}

// evenCut returns where one of some even parts of a stretch begins. Parts are no smaller than
// least, so the last ones may be empty.
func evenCut(length int64, part, parts int, least int64) int64 {
	used := max(min(int64(parts), length/least), 1)
	n := min(int64(part), used)
	return length/used*n + length%used*n/used
}

// planPieces cuts this rank's share of a window of the files into pieces for its threads.
func (j *job) planPieces(begin, end int64) (pieces []*piece) {
	if j.NRows == 0 {
		return nil
	}
	l, ranks := j.files, j.g.Size()
	shareStart := func(rank int) int64 {
		if j.sizes.cuts != nil {
			return min(append(slices.Clone(j.sizes.cuts), math.MaxInt64)[rank], l.length())
		}
		return l.snap(begin+evenCut(end-begin, rank, ranks, j.sizes.rankShare), (end-begin)/int64(8*ranks))
	}
	start, stop := shareStart(j.g.Rank()), shareStart(j.g.Rank()+1)

	from := start
	for thread := 1; thread <= j.Threads; thread++ {
		to := stop
		if cut := start + evenCut(stop-start, thread, j.Threads, j.sizes.thread); cut < stop {
			reach := (stop - start) / int64(8*j.Threads)
			if l.files[l.fileAt(cut)].Sequential {
				reach = math.MaxInt64
			}
			to = min(max(l.snap(cut, reach), from), stop)
		}
		for from < to {
			i := l.fileAt(from)
			next := min(to, l.starts[i+1])
			pieces, from = append(pieces, j.newPiece(i, from-l.starts[i], next-l.starts[i])), next
		}
	}
	return pieces
}

// holdBytes is the most memory that a rank gives to text which it has inflated but not yet parsed.
const holdBytes = 384 << 20

// readPrepared is readPieces, for pieces that may share compressed files.
func (j *job) readPrepared(pieces []*piece) error {
	if !slices.ContainsFunc(j.layout.Files, source.File.Compressed) {
		return j.readPieces(pieces)
	}
	ranges := make([]*source.Range, len(pieces))
	for i, p := range pieces {
		ranges[i] = &p.source
	}
	hold := int64(holdBytes)
	if j.keepRows < math.MaxInt64 {
		hold = 0
	}
	prepared, err := source.Prepare(j.g, ranges, j.Threads, hold)
	if err != nil {
		return err
	}
	defer prepared.Close()
	if err := j.readPieces(pieces); err != nil {
		return err
	}
	return prepared.Verify()
}

// limitExtent leaves out of the layout what lies after the first nrows rows. Finding that place
// takes one rank a scan of those rows, but lets all share the conversion and the memory.
func (j *job) limitExtent() error {
	l := &j.layout
	if j.NRows <= 0 || j.NRows >= concatenate(l).length() && !slices.ContainsFunc(l.Files, source.File.Compressed) {
		return nil
	}
	wanted := j.NRows
	for i, file := range l.Files {
		p := j.newPiece(i, 0, file.Size)
		p.Limit = wanted
		if err := j.readPiece(0, p, nil); err != nil {
			return err
		}
		if wanted -= p.Rows; wanted == 0 || p.Failed {
			l.Files, l.Extent = l.Files[:i+1], p.reached
			break
		}
	}
	return nil
}
