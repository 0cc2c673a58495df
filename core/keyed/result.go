package keyed

import (
	"math"

	"github.com/apache/arrow/go/v15/arrow"
	"github.com/apache/arrow/go/v15/arrow/array"
	"github.com/apache/arrow/go/v15/arrow/bitutil"
	"github.com/apache/arrow/go/v15/arrow/memory"

	"rankwise/core/columns"
	"rankwise/core/exchange"
	"rankwise/core/mem"
	"rankwise/core/operator"
)

// An assembler turns the columns of a run into Arrow arrays, taking their memory over.
type assembler struct {
	run
	rows int
}

// record makes the result of merged rows.
func (p *plan) record(r run) (arrow.Record, error) {
	a := assembler{r, r.size().rows}
	arrays := []arrow.Array{p.keyArray(a)}
	for i, op := range p.Ops {
		var validity *memory.Buffer
		if lane, ok := p.presence[i+1]; ok {
			validity = a.bitmap(func(row int) bool { return r.lanes[lane][row] != 0 })
		}
		t := resultType(p.schema.Field(i+1).Type, op)
		arrays = append(arrays, a.array(t, validity, a.narrow(r.lanes[i], t)))
	}
	fields := make([]arrow.Field, len(arrays))
	for i, column := range arrays {
		defer column.Release()
		fields[i] = arrow.Field{Name: p.schema.Field(i).Name, Type: column.DataType(), Nullable: true}
	}
	if err := r.arena.Err(); err != nil {
		return nil, err
	}
	return array.NewRecord(arrow.NewSchema(fields, nil), arrays, int64(a.rows)), nil
}

func resultType(t arrow.DataType, op operator.Op) arrow.DataType {
	switch f := familyOf(t); {
	case f == floating || op != operator.Sum && op != operator.Prod:
		return t
	case f == unsigned:
		return arrow.PrimitiveTypes.Uint64
	}
	return arrow.PrimitiveTypes.Int64
}

func (p *plan) keyArray(a assembler) arrow.Array {
	var validity *memory.Buffer
	if start, end := a.bucket(a.span().to - 1); end.rows > start.rows { // the last bucket is the null key's
		validity = a.bitmap(func(row int) bool { return row != start.rows })
	}
	t := p.schema.Field(0).Type
	if !p.form.text {
		return a.array(t, validity, a.narrow(a.tags, t))
	}
	short, wide := textTypes(t)
	text := a.buffer(a.text, a.size().bytes)
	if p.wideKey || a.size().bytes > math.MaxInt32 {
		return a.array(wide, validity, offsets[int64](a), text)
	}
	return a.array(short, validity, offsets[int32](a), text)
}

// textTypes are the types with 32-bit and with 64-bit offsets that hold what t holds.
func textTypes(t arrow.DataType) (short, wide arrow.DataType) {
	if t.(arrow.BinaryDataType).IsUtf8() {
		return arrow.BinaryTypes.String, arrow.BinaryTypes.LargeString
	}
	return arrow.BinaryTypes.Binary, arrow.BinaryTypes.LargeBinary
}

func offsets[T int32 | int64](a assembler) *memory.Buffer {
	list := exchange.Make[T](a.arena, a.rows+1)
	if list != nil {
		var end T
		list[0] = 0
		for i, length := range a.lengths[:a.rows] {
			end += T(length)
			list[i+1] = end
		}
	}
	return a.buffer(mem.BytesOf(list), len(mem.BytesOf(list)))
}

// narrow converts 64-bit words to values of type t, in place.
func (a assembler) narrow(words []uint64, t arrow.DataType) *memory.Buffer {
	words = words[:a.rows]
	width := t.(arrow.FixedWidthDataType).BitWidth()
	switch {
	case t.ID() == arrow.BOOL:
		return a.bitmap(func(row int) bool { return words[row]&1 != 0 })
	case t.ID() == arrow.FLOAT32:
		convert(reinterpret[float32](words)[:a.rows], reinterpret[float64](words))
	case width == 32:
		convert(reinterpret[uint32](words)[:a.rows], words)
	case width == 16:
		convert(reinterpret[uint16](words)[:a.rows], words)
	case width == 8:
		convert(reinterpret[uint8](words)[:a.rows], words)
	}
	return a.buffer(mem.BytesOf(words), a.rows*width/8)
}

func (a assembler) bitmap(isSet func(row int) bool) *memory.Buffer {
	bits := exchange.Make[byte](a.arena, (a.rows+7)/8)
	if bits != nil {
		clear(bits)
		for row := range a.rows {
			if isSet(row) {
				bitutil.SetBit(bits, row)
			}
		}
	}
	return a.buffer(bits, len(bits))
}

// buffer takes over the memory that starts at data. It is nil only if the arena has failed.
func (a assembler) buffer(data []byte, used int) *memory.Buffer {
	block := a.arena.Detach(data)
	if block == nil {
		return nil
	}
	return columns.Buffer(block, used)
}

// array takes over the buffers.
func (a assembler) array(t arrow.DataType, buffers ...*memory.Buffer) arrow.Array {
	defer memory.ReleaseBuffers(buffers)
	if a.arena.Err() != nil {
		return array.NewNull(0)
	}
	nulls := 0
	if buffers[0] != nil {
		nulls = a.rows - bitutil.CountSetBits(buffers[0].Bytes(), 0, a.rows)
	}
	data := array.NewData(t, a.rows, buffers, nil, nulls, 0)
	defer data.Release()
	return array.MakeFromData(data)
}
