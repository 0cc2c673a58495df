package write

import (
	"bytes"
	"path/filepath"
	"slices"
	"strings"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"

	"rankwise/core/fault"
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

// otherFormats are the endings that promise something else than delimited text.
var otherFormats = strings.Fields(`.parquet .pq .orc .avro .arrow .feather .ipc .xlsx .xlsm .xls .ods .nc .nc4 .h5 .hdf5
	.npy .npz .pkl .pickle .rds .json .jsonl .ndjson .sqlite .duckdb .zip .7z .tar .tgz .bz2 .xz .lzma .lz4 .br .gzip .zstd`)

// checkName refuses a name under which other programs would misread the file.
func checkName(name string) error {
	inner := name
	if codecOf(name) != plain {
		inner = strings.TrimSuffix(name, filepath.Ext(name))
	}
	ending, advice := strings.ToLower(filepath.Ext(inner)), "name it .csv or .txt, followed by .gz or .zst to compress it"
	if !slices.Contains(otherFormats, ending) {
		return nil
	}
	if ending == ".parquet" || ending == ".pq" {
		advice = "use write_parquet"
	}
	return fault.New(fault.Value, "cannot write %s: it would hold delimited text, not what %s stands for; %s", name, ending, advice)
}

// compressor makes each chunk a gzip member or a zstd frame. Both formats define a file as any
// number of those in a row, so chunks, ranks and appended rows need know nothing of each other.
type compressor struct {
	gzip *gzip.Writer
	zstd *zstd.Encoder
}

// compressedBound holds since both formats store what they cannot shrink, with a few bytes for each block.
func compressedBound(size int) int { return size + size/64 + 1024 }

// compress needs a dst of compressedBound.
func (c *compressor) compress(codec codec, dst, text []byte) (_ []byte, err error) {
	if codec == zstandard {
		if c.zstd == nil {
			if c.zstd, err = zstd.NewWriter(nil, zstd.WithEncoderConcurrency(1), zstd.WithZeroFrames(true)); err != nil {
				return nil, err
			}
		}
		return c.zstd.EncodeAll(text, dst[:0]), nil
	}

	output := bytes.NewBuffer(dst[:0])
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
