package profile

import (
	"bufio"
	"fmt"
	"io"
	"math"
	"os"
	"slices"
	"time"

	"github.com/goccy/go-json"

	"rankwise/core/exchange"
	"rankwise/core/fault"
	"rankwise/core/files"
	"rankwise/core/group"
)

// maxFileEvents bounds what rank 0 receives, and keeps the file of a large job small enough for a viewer.
const maxFileEvents = 1 << 19

// WriteTrace is collective. Rank 0 writes all ranks' timelines to its path, in the Trace Event format, with a process
// for each rank. The file appears whole or not at all.
func (p *Profile) WriteTrace(g *group.Group, caller Thread, path string) error {
	call := group.Call{Name: "write_trace"}
	own := p.timelineOf(g, caller)
	offset, err := clockOffset(g, call)
	if err != nil {
		return err
	}
	first := math.MaxInt
	for _, e := range own.events {
		first = min(first, int(e.start+offset))
	}
	origin, err := exchange.ReduceInts(g, call, nil, []int{first}, exchange.Min)
	if err != nil {
		return err
	}

	var arena exchange.Arena
	defer arena.Free()
	text := own.appendJSON(nil, g.Rank(), offset-time.Duration(origin[0]))
	texts, err := exchange.NewLink(g, false, &arena).GatherBytes(call, nil, 0, text)
	if err != nil {
		return err
	}
	if g.Rank() == 0 {
		err = files.CannotWrite(path, replaceFile(path, func(w io.Writer) {
			separator := `{"displayTimeUnit": "ms", "traceEvents": [` + "\n"
			for _, text := range texts {
				fmt.Fprintf(w, "%s%s", separator, text)
				separator = ",\n"
			}
			fmt.Fprint(w, "\n]}\n")
		}))
	}
	return g.Agree(call, err)
}

// timelineOf copies as much of the timeline as is this rank's share of the file.
func (p *Profile) timelineOf(g *group.Group, caller Thread) timeline {
	p.lock.Lock()
	defer p.lock.Unlock()
	own := p.timeline
	own.events = slices.DeleteFunc(slices.Clone(own.events), func(e event) bool {
		return g.Threads() > 1 && e.node.thread.id != caller
	})
	if share := max(maxFileEvents/g.Size(), 16); len(own.events) > share {
		own.thin(share)
	}
	return own
}

// clockOffset is what to add to a time of group.Now to get that of rank 0's wall clock.
//
// No rank leaves an agreement before all have entered it, which bounds how far two clocks can be apart. Ranks on one
// node, or on nodes whose clocks are set well, are within those bounds and need no correction.
func clockOffset(g *group.Group, call group.Call) (time.Duration, error) {
	if err := g.Agree(call, nil); err != nil { // so that all enter the next one at about the same time
		return 0, err
	}
	wall := func() time.Duration { return time.Duration(time.Now().UnixNano()) }
	entered := wall()
	if err := g.Agree(call, nil); err != nil {
		return 0, err
	}
	left := wall()
	root, err := group.BroadcastValue(g, call, nil, 0, [2]time.Duration{entered, left})
	ahead := min(max(0, entered-root[1]), left-root[0])
	zero := func() time.Duration { return wall() - group.Now() } // a delay between the two only lowers it
	return max(zero(), zero(), zero()) - ahead, err
}

// appendJSON appends the events as members of a JSON array, with shift added to their times.
func (t timeline) appendJSON(text []byte, rank int, shift time.Duration) []byte {
	const process = `{"ph": "M", "pid": %d, "tid": 0, "name": "process_%s", "args": {"%[2]s": %s}}`
	text = fmt.Appendf(text, process+",\n", rank, "name", fmt.Sprintf(`"rank %d"`, rank))
	if t.dropped > 0 {
		label := fmt.Sprintf(`"%d events shorter than %v are left out"`, t.dropped, t.shortest)
		text = fmt.Appendf(text, process+",\n", rank, "labels", label)
	}
	text = fmt.Appendf(text, process, rank, "sort_index", fmt.Sprint(rank))

	microseconds := func(d time.Duration) float64 { return float64(d) / float64(time.Microsecond) }
	names := map[*node][]byte{}
	for _, e := range t.events {
		if names[e.node] == nil {
			names[e.node], _ = json.Marshal(e.node.name) // a string cannot fail
		}
		text = fmt.Appendf(text, ",\n"+`{"ph": "X", "pid": %d, "tid": %d, "name": %s, "ts": %.3f, "dur": %.3f, `,
			rank, e.node.thread.index, names[e.node], microseconds(e.start+shift), microseconds(e.duration))
		if e.node.isCall {
			text = fmt.Appendf(text, `"cat": "call", "args": {"wait_us": %.3f, "bytes": %d, "file_bytes": %d}}`,
				microseconds(e.wait), e.bytes, e.fileBytes)
		} else {
			text = append(text, `"cat": "region"}`...)
		}
	}
	return text
}

func replaceFile(path string, write func(io.Writer)) error {
	destination, err := files.Destination(path)
	if err != nil {
		return err
	}
	if old, err := os.Stat(destination); err == nil && !old.Mode().IsRegular() {
		return fault.New(fault.Value, "cannot write the trace to %s, which is not a regular file; name a file, such as trace.json", path)
	}
	draft, err := files.Create(destination)
	if err != nil {
		return err
	}
	defer os.Remove(draft.Name())
	defer draft.Close()
	buffered := bufio.NewWriter(draft) // it keeps the first error for Flush
	write(buffered)
	if err := buffered.Flush(); err != nil {
		return err
	}
	if err := draft.Close(); err != nil {
		return err
	}
	return os.Rename(draft.Name(), destination)
}
