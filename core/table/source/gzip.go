package source

import (
	"errors"

	"rankwise/core/inflate"
)

// gzipStep is the most text that is made at once. It stays in the cache until it is parsed.
const gzipStep = 128 << 10

var errChecksum = errors.New("the text does not match its checksum")

// gzipArchive can be entered at any member, and at the blocks that Prepare has found. An offset
// stands for the first dynamic block that begins there or later.
type gzipArchive struct {
	*inflate.Gzip[byte]
	raw      *rawFile
	stepSize int
	prepared *prepared // may be nil
	held     *held     // what comes before the decoder's next step, if anything does
	sums     checksums
}

func newGzip(raw *rawFile, r Range) *gzipArchive {
	buffer := make([]byte, inflate.WindowSize+min(2*gzipStep, 8*r.Size+gzipStep/16)+inflate.Slack)
	a := &gzipArchive{Gzip: inflate.NewGzip(raw, raw.Size, buffer), raw: raw, stepSize: 2 << 10, prepared: r.prepared}
	if a.sums.Opens = true; r.From > 0 || !a.enterPrepared() {
		a.BeginMember(0)
	}
	return a
}

// enterPrepared goes to the place that Prepare found, if any. The first to do so gets the held text.
func (a *gzipArchive) enterPrepared() bool {
	p := a.prepared
	switch {
	case p == nil || p.window == nil:
		return false
	case p.held != nil:
		a.held, p.held = p.held, nil
		a.BeginBlock(a.held.end, a.held.resolve(p.window))
	case p.bit == 0:
		return false
	default:
		a.BeginBlock(p.bit, p.window)
	}
	return true
}

func (a *gzipArchive) step() (text []byte, err error) {
	var trailer *inflate.Trailer
	if a.held != nil {
		if text, trailer = a.held.next(); a.held.isEmpty() {
			a.held.free()
			a.held = nil
		}
	} else {
		a.stepSize = min(2*a.stepSize, gzipStep)
		if text, trailer, err = a.Step(a.stepSize); err != nil {
			return nil, err
		}
	}
	if a.sums.Open.Add(text); trailer != nil {
		if a.sums = a.sums.then(checksums{Closes: true, Trailer: *trailer}); a.sums.Wrong {
			return nil, errChecksum
		}
	}
	return text, nil
}

func (a *gzipArchive) passed(offset int64) bool {
	if a.held != nil {
		return offset <= a.held.start
	}
	return atCut(a.Gzip, offset)
}

func atCut[S inflate.Symbol](g *inflate.Gzip[S], offset int64) bool {
	return g.Done() || g.Bit()/8 >= offset && g.AtDynamicBlock()
}

func (a *gzipArchive) approach(offset int64) error {
	if a.enterPrepared() {
		a.sums = checksums{}
		return nil
	}
	entry, err := lastMember(a.raw, a.reached(), offset)
	if entry > 0 {
		a.BeginMember(entry)
		a.sums = checksums{Opens: true}
	}
	return err
}

func lastMember(raw *rawFile, after, before int64) (int64, error) {
	var trial *inflate.Gzip[byte]
	return lastEntry(raw, gzipMagic, after, before, func(offset int64) bool {
		if trial == nil {
			trial = inflate.NewGzip(raw, raw.Size, make([]byte, 2*inflate.WindowSize))
		}
		// Chance bytes cannot go on for long with no text before them to refer to.
		var sum inflate.Checksum
		for trial.BeginMember(offset); sum.Size < 1<<17; {
			text, trailer, err := trial.Step(gzipStep)
			if sum.Add(text); err != nil || trailer != nil {
				return err == nil && sum.Matches(*trailer)
			}
		}
		return true
	})
}

func (a *gzipArchive) beginRange() {
	if !a.sums.Opens {
		a.sums = checksums{}
	}
}

func (a *gzipArchive) endRange() {
	if a.prepared != nil {
		a.prepared.sums = a.sums
	}
}

func (a *gzipArchive) reached() int64 {
	if a.held != nil {
		return a.held.reached()
	}
	return a.Bit() / 8
}

func (a *gzipArchive) close() { a.held.free() }

// checksums is what a stretch of a gzip file's text adds to the checksums of its members.
type checksums struct {
	// Opens means that the text before the stretch does not matter.
	Opens bool
	// Closes means that a member ends in it. First is then its text up to there, and Trailer that end's.
	Closes  bool
	First   inflate.Checksum
	Trailer inflate.Trailer
	// Open is the text since the last member ended, or else all of it.
	Open inflate.Checksum
	// Unread means that Open lacks a part that was not read.
	Unread bool
	Wrong  bool
}

// then gives the checksums of two stretches in a row.
func (c checksums) then(next checksums) checksums {
	wrong := c.Wrong || next.Wrong
	switch {
	case next.Opens:
		c = next
	case !next.Closes:
		c.Open, c.Unread = c.Open.Then(next.Open), c.Unread || next.Unread
	default:
		member := c.Open.Then(next.First)
		if !c.Unread && (c.Opens || c.Closes) {
			wrong = wrong || !member.Matches(next.Trailer)
		} else if !c.Unread {
			c.Closes, c.First, c.Trailer = true, member, next.Trailer
		} else if !c.Closes {
			c.Opens = true
		}
		c.Open, c.Unread = next.Open, next.Unread
	}
	c.Wrong = wrong
	return c
}
