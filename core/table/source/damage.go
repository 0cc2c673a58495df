package source

import (
	"cmp"

	"rankwise/core/fault"
	"rankwise/core/group"
)

// BlameDamage replaces a complaint about the text of a damaged archive by one about the archive.
// Damage can yield any text long before a checksum shows it. Collective, given an error that all
// ranks have; any other is returned as it is.
func BlameDamage(g *group.Group, patterns []string, err error) error {
	if !fault.Is(err, fault.Parse) && !fault.Is(err, fault.Value) && !fault.Is(err, fault.Key) {
		return err
	}
	complaint := fault.From(err)
	if !complaint.Shared || complaint.Also == fault.OS {
		return err
	}
	var damage error
	if g.Rank() == 0 {
		// An error without a path is about the columns, which the first file names.
		if complaint.Path != "" {
			patterns = []string{complaint.Path}
		}
		if found, _ := List(patterns[:min(1, len(patterns))]); len(found) > 0 && found[0].Compressed() {
			_, damage = lastByteFrom(found[0], 0, func() error { return g.Poll(0) })
		}
	}
	return cmp.Or(g.Agree(group.Call{Name: "read: archive"}, damage), err)
}

// LastByte gives the last byte of a file's text, or -1 if it has none.
func LastByte(file File, poll func() error) (last int, err error) {
	for reach := int64(stepSize); ; reach *= 16 {
		from := max(file.Size-reach, 0)
		if last, err = lastByteFrom(file, from, poll); last >= 0 || err != nil || from == 0 {
			return last, err
		}
	}
}

func lastByteFrom(file File, from int64, poll func() error) (last int, err error) {
	c, err := Open(Range{File: file, From: from, To: file.Size}, Encoding{followsMark: true}, func(int64) error { return poll() })
	if err != nil {
		return -1, err
	}
	defer c.Close()
	for last = -1; !c.Last && err == nil; c.Advance(len(c.Text())) {
		if err = c.Next(4 * stepSize); len(c.Text()) > 0 {
			last = int(c.Text()[len(c.Text())-1])
		}
	}
	return last, err
}
