// Package write puts all ranks' rows into one delimited text file, in rank order.
//
// Each rank first measures its text, without keeping it. That gives every rank its place in the
// file, and then all format and write at once, a cache-sized chunk at a time.
package write

import (
	"github.com/apache/arrow/go/v15/arrow"

	"rankwise/core/fault"
	"rankwise/core/group"
)

// Table writes each rank's batches to options.File. Collective. If it fails, the file is as it was.
// A rank with nothing to write may pass a schema without columns.
func Table(g *group.Group, schema *arrow.Schema, batches []arrow.Record, options Options) error {
	schema, err := agreeOnArguments(g, schema, batches, options)
	if err != nil {
		return err
	}
	file := target{name: options.File, append: options.Append}
	err = writeAll(g, &file, schema, batches, options)
	if err != nil {
		file.undo(g.Rank() == 0)
		// No rank may look at the file before it is restored. On a broken channel this returns at once.
		_ = g.Agree(options.step("undo"), nil)
	}
	return err
}

func writeAll(g *group.Group, file *target, schema *arrow.Schema, batches []arrow.Record, options Options) error {
	owner := g.Rank() == 0
	codec := codecOf(options.File)
	if err := file.open(g, options); err != nil {
		return err
	}

	workers := newWorkers(g, options.Threads, codec)
	defer workers.release()
	measured := g.Rank() < g.Size()-1 // no rank follows the last, so its size does not matter
	var size int64
	// Invalid Arrow data can panic, and must still end in the agreement that the others wait in.
	err := fault.Guard(func() (err error) {
		text := newText(schema, options)
		if owner && codec == plain && file.lacksLineEnd {
			text.addLineEnd()
		}
		if owner && options.Header {
			text.addHeader()
		} else if owner && codec != plain {
			text.addNothing() // a file of no bytes is not a valid archive
		}
		text.addRows(batches)
		if workers.chunks = text.chunks; measured {
			size, err = workers.measure()
		}
		return err
	})
	sizes, err := group.ShareValue(g, options.step("sizes"), err, size)
	if err != nil {
		return err
	}
	start := file.start
	for _, before := range sizes[:g.Rank()] {
		start += before
	}

	written, err := workers.write(file, start)
	if err == nil && measured && written != size {
		err = fault.New(fault.Runtime, "the data changed while it was being written to %s; leave it alone during the call", file.name)
	}
	if err == nil {
		err = file.close()
	}
	if err := g.Agree(options.step("written"), err); err != nil {
		return err
	}
	if owner {
		err = file.publish()
	}
	return g.Agree(options.step("done"), err)
}
