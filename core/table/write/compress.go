package write

import (
	"bytes"
	"path/filepath"
	"strings"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"

	"rankwise/core/mem"
)

// A codec is how the file's name says its text is stored.
type codec int

const (
	plain codec = iota
	gzipped
	zstandard
)

func codecOf(name string) codec {
	return map[string]codec{".gz": gzipped, ".zst": zstandard}[strings.ToLower(filepath.Ext(name))]
}

// compressor makes each chunk a gzip member or a zstd frame. Both formats define a file as any
// number of those in a row, so chunks, ranks and appended rows need know nothing of each other.
type compressor struct {
	gzip   *gzip.Writer
	zstd   *zstd.Encoder
	output *mem.Block
}

// compress returns memory that the next call reuses.
func (c *compressor) compress(codec codec, text []byte) (_ []byte, err error) {
	// Both formats store what they cannot shrink, with a few bytes for each block.
	if size := len(text) + len(text)/64 + 1024; c.output == nil || len(c.output.Bytes) < size {
		c.output.Free()
		if c.output, err = mem.Alloc(size); err != nil {
			return nil, err
		}
	}
	if codec == zstandard {
		if c.zstd == nil {
			if c.zstd, err = zstd.NewWriter(nil, zstd.WithEncoderConcurrency(1), zstd.WithZeroFrames(true)); err != nil {
				return nil, err
			}
		}
		return c.zstd.EncodeAll(text, c.output.Bytes[:0]), nil
	}

	output := bytes.NewBuffer(c.output.Bytes[:0])
	if c.gzip == nil {
		c.gzip = gzip.NewWriter(nil)
	}
	c.gzip.Reset(output)
	if _, err := c.gzip.Write(text); err != nil {
		return nil, err
	}
	err = c.gzip.Close()
	return output.Bytes(), err
}

func (c *compressor) release() { c.output.Free() }
