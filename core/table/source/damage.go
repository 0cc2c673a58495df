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
			_, damage = endFrom(found[0], 0, func() error { return g.Poll(0) })
		}
	}
	return cmp.Or(g.Agree(group.Call{Name: "read: archive"}, damage), err)
}

// An End is how a file ends.
type End struct {
	Last   int  // the last byte of its text, or -1 if it has none
	Padded bool // it is an archive followed by zeros, at which gzip stops reading
}

// EndOf reads as little of a file as it can.
func EndOf(file File, poll func() error) (end End, err error) {
	for reach := int64(stepSize); ; reach *= 16 {
		from := max(file.Size-reach, 0)
		if end, err = endFrom(file, from, poll); end.Last >= 0 || err != nil || from == 0 {
			return end, err
		}
	}
}

func endFrom(file File, from int64, poll func() error) (end End, err error) {
	c, err := Open(Range{File: file, From: from, To: file.Size}, Encoding{followsMark: true}, func(int64) error { return poll() })
	if end.Last = -1; err != nil {
		return end, err
	}
	defer c.Close()
	for ; !c.Last && err == nil; c.Advance(len(c.Text())) {
		if err = c.Next(4 * stepSize); len(c.Text()) > 0 {
			end.Last = int(c.Text()[len(c.Text())-1])
		}
	}
	if text, ok := c.text.(*compressedText); ok {
		archive, isGzip := text.archive.(*gzipArchive)
		end.Padded = isGzip && archive.Padded
	}
	return end, err
}
