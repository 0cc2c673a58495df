package source

import (
	"io"
	"slices"

	"rankwise/core/exchange"
	"rankwise/core/files"
	"rankwise/core/group"
	"rankwise/core/mem"
)

// A zstd frame can only be inflated from its start. So the rank that has a file's first range
// inflates all of it, in rounds, and sends each range its text.

const (
	// relayBytes is the most text that a rank sends in one round.
	relayBytes = 4 << 20
	// leastExpansion is what is assumed of text, to see beforehand that a range could not hold its own.
	leastExpansion = 4
)

// A receiver is a range that is to be sent its text.
type receiver struct {
	From, To    int64
	Rank, Index int
}

// A label comes with some of a range's text.
type label struct {
	index   int   // of the range, among its rank's
	offset  int64 // of the text, in all of the file's
	reached int64 // in the file
	beyond  bool  // the text follows the range, for the rest of its last record; no more is sent
}

// relayed is the text that a range has been sent.
type relayed struct {
	labels []label
	texts  []*mem.Block
}

func (r *relayed) free() {
	if r != nil {
		for _, text := range r.texts {
			text.Free()
		}
	}
}

// relay gives ranges of Sequential files their text. Collective. A range that does not get all of
// it, as it has too much or the file is damaged, is inflated from the file's start.
func relay(g *group.Group, ranges []*Range, hold int64) error {
	var mine []receiver
	for i, r := range ranges {
		r.prepared, mine = &prepared{relayed: &relayed{}}, append(mine, receiver{r.From, r.To, g.Rank(), i})
	}
	all, err := exchange.MergeValue(g, group.Call{Name: "read: frames"}, nil, mine, func(lower, higher []receiver) ([]receiver, error) {
		return append(lower, higher...), nil
	})
	// A rank begins at most one file that it shares with others: its last.
	s := &sender{g: g, hold: hold}
	defer s.close()
	for i, first := range all {
		if first.Rank == g.Rank() && first.From == 0 && first.To < hold/leastExpansion {
			others := slices.IndexFunc(append(slices.Clone(all[i+1:]), receiver{}), func(r receiver) bool { return r.From == 0 })
			s.raw.File, s.receivers = ranges[first.Index].File, all[i:][:1+others]
		}
	}
	for more := len(all) > 0; more && err == nil; {
		more, err = s.round(ranges)
	}
	for _, r := range ranges {
		if got := r.prepared.relayed.labels; len(got) == 0 || !got[len(got)-1].beyond {
			r.prepared.relayed.free()
			r.prepared.relayed = nil
		}
	}
	return err
}

// A sender goes through a file for the ranges that share it.
type sender struct {
	g         *group.Group
	hold      int64
	receivers []receiver // those still to be served
	raw       rawFile
	archive   *zstdArchive

	offset, sent int64  // in the text, and to receivers[0]
	next         []byte // a step that is made but not sent
	before       int64  // how far the file had been used before that step
}

func (s *sender) round(ranges []*Range) (more bool, err error) {
	var arena exchange.Arena
	defer arena.Free()
	parts := make([][][]byte, s.g.Size())
	if len(s.receivers) > 0 {
		if err = s.fill(parts, &arena); err != nil {
			s.receivers, err = nil, unlessDamage(err)
		}
	}
	received, err := exchange.NewLink(s.g, false, &arena).AllToAll(group.Call{Name: "read: text"}, err, parts)
	if err != nil {
		return false, err
	}
	for buffers := slices.Concat(received...); len(buffers) > 0 && err == nil; buffers = buffers[2:] {
		var text *mem.Block
		if text, err = mem.Alloc(len(buffers[1])); err == nil {
			copy(text.Bytes, buffers[1])
			l := mem.As[label](buffers[0])[0]
			r := ranges[l.index].prepared.relayed
			r.labels, r.texts = append(r.labels, l), append(r.texts, text)
		}
	}
	left, err := exchange.ReduceInts(s.g, group.Call{Name: "read: more text"}, err, []int{len(s.receivers)}, exchange.Max)
	return err == nil && left[0] > 0, err
}

// fill adds the next text of the first receiver to its rank's part.
func (s *sender) fill(parts [][][]byte, arena *exchange.Arena) (err error) {
	if s.archive == nil {
		if s.raw.handle, err = files.Open(s.raw.Path, s.raw.Size, s.raw.Version); err != nil {
			return err
		}
		if s.archive, err = newZstd(&s.raw); err != nil {
			return err
		}
	}
	buffer, labels := exchange.Make[byte](arena, relayBytes+stepSize), exchange.Make[label](arena, 2)
	if arena.Err() != nil {
		return arena.Err()
	}
	to, used, ended := s.receivers[0], 0, false
	for used+stepSize <= relayBytes && !ended {
		if s.next == nil {
			s.before = s.archive.reached()
			if s.next, err = s.archive.step(); err != nil && err != io.EOF {
				return err
			}
		}
		// As in a cursor, the first range has at least a byte order mark.
		ended = err == io.EOF || s.before >= to.To && to.To < s.raw.Size && s.offset+int64(used) >= int64(len(utf8Mark))
		if !ended {
			used, s.next = used+copy(buffer[used:], s.next), nil
		}
	}
	labels[0] = label{to.Index, s.offset, s.before, false}
	parts[to.Rank] = [][]byte{mem.BytesOf(labels[:1]), buffer[:used]}
	switch s.offset, s.sent = s.offset+int64(used), s.sent+int64(used); {
	case ended:
		labels[1] = label{to.Index, s.offset, s.before, true}
		if err == io.EOF {
			labels[1].offset = atEnd
		}
		parts[to.Rank] = append(parts[to.Rank], mem.BytesOf(labels[1:]), buffer[used:][:copy(buffer[used:], s.next)])
		if len(s.receivers) > 1 && s.receivers[1].Rank != to.Rank {
			s.sent = 0
		}
		s.receivers = s.receivers[1:]
	case s.sent > s.hold:
		s.receivers = nil
	}
	return nil
}

// atEnd is the offset in a label that stands for the end of the text.
const atEnd = -1

func (s *sender) close() {
	if s.archive != nil {
		s.archive.close()
	}
	if s.raw.handle != nil {
		s.g.CountFileBytes(s.raw.bytesRead)
		s.raw.handle.Close()
	}
}

// relayedArchive gives a range the text that it was sent. It reads the file itself only for its
// first bytes, and if a record goes on for longer than what was sent beyond the range.
type relayedArchive struct {
	*zstdArchive
	*relayed
	from, to int64
	entered  bool
	given    int   // of the texts
	made     int64 // by zstdArchive
}

// newZstdOrRelayed gives the relayed text to the first cursor of a range.
func newZstdOrRelayed(raw *rawFile, r Range) (archive, error) {
	direct, err := newZstd(raw)
	if err != nil || r.prepared == nil || r.prepared.relayed == nil {
		return direct, err
	}
	a := &relayedArchive{zstdArchive: direct, relayed: r.prepared.relayed, from: r.From, to: r.To, entered: r.From == 0}
	r.prepared.relayed = nil
	return a, nil
}

func (a *relayedArchive) approach(int64) error {
	a.entered = true
	return nil
}

func (a *relayedArchive) step() ([]byte, error) {
	var wanted int64
	if last := len(a.texts) - 1; a.entered && a.given <= last {
		if a.given > 0 {
			a.texts[a.given-1].Free()
		}
		a.given++
		return a.texts[a.given-1].Bytes, nil
	} else if a.entered && a.labels[last].offset == atEnd {
		return nil, io.EOF
	} else if a.entered {
		wanted = a.labels[last].offset + int64(len(a.texts[last].Bytes))
	}
	text, err := a.zstdArchive.step()
	skipped := min(max(wanted-a.made, 0), int64(len(text)))
	a.made += int64(len(text))
	return text[skipped:], err
}

func (a *relayedArchive) passed(offset int64) bool {
	ended := a.given >= len(a.labels) || a.labels[a.given].beyond
	return ended && offset <= a.to || a.given == 0 && offset <= a.from
}

func (a *relayedArchive) reached() int64 {
	if a.given == 0 {
		return a.from
	}
	return a.labels[a.given-1].reached
}

func (a *relayedArchive) close() {
	a.zstdArchive.close()
	a.free()
}
