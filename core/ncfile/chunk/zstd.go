package chunk

import (
	"io"
	"sync"

	"github.com/klauspost/compress/zstd"
)

var (
	zstdEncoders [zstd.SpeedBestCompression + 1]sync.Pool
	zstdDecoders sync.Pool
)

// zstdEncode makes one frame that states its content size, which HDF5's plugin needs.
func zstdEncode(stored, raw []byte, level int) (n int, err error) {
	speed := zstd.EncoderLevelFromZstd(level)
	encoder, _ := zstdEncoders[speed].Get().(*zstd.Encoder)
	if encoder == nil {
		encoder, err = zstd.NewWriter(nil, zstd.WithEncoderLevel(speed), zstd.WithEncoderConcurrency(1),
			zstd.WithEncoderCRC(false), zstd.WithSingleSegment(true), zstd.WithAllLitEntropyCompression(true), zstd.WithWindowSize(1<<20))
		if err != nil {
			return 0, err
		}
	}
	defer zstdEncoders[speed].Put(encoder)
	frame := encoder.EncodeAll(raw, stored[:0:len(stored)])
	if len(frame) > len(stored) {
		return 0, io.ErrShortBuffer
	}
	return copy(stored, frame), nil
}

func zstdDecode(raw, stored []byte) (err error) {
	decoder, _ := zstdDecoders.Get().(*zstd.Decoder)
	if decoder == nil {
		if decoder, err = zstd.NewReader(nil, zstd.WithDecoderConcurrency(1), zstd.WithDecodeAllCapLimit(true)); err != nil {
			return err
		}
	}
	defer zstdDecoders.Put(decoder)
	values, err := decoder.DecodeAll(stored, raw[:0:len(raw)])
	if err == nil && len(values) != len(raw) {
		return errLength
	}
	copy(raw, values)
	return err
}
