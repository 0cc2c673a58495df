package classic

import (
	"bytes"
	"encoding/binary"
	"testing"
)

// sample is the header of a file with the dimensions t (3 records) and x (5),
// an attribute, a fixed variable of 5 doubles and a record variable of 5 shorts.
func sample(version byte, begin uint64) []byte {
	out := []byte{'C', 'D', 'F', version}
	number := func(wide bool, n uint64) {
		if out = binary.BigEndian.AppendUint64(out, n); !wide {
			out = append(out[:len(out)-8], out[len(out)-4:]...)
		}
	}
	counts := func(values ...uint64) {
		for _, n := range values {
			number(version == 5, n)
		}
	}
	name := func(letter byte) { counts(1); out = append(out, letter, 0, 0, 0) }
	list := func(tag, n uint64) { number(false, tag); counts(n) }
	variable := func(letter byte, code, size, begin uint64, dims ...uint64) {
		name(letter)
		counts(uint64(len(dims)))
		counts(dims...)
		list(0, 0)
		number(false, code)
		counts(size)
		number(version != 1, begin)
	}
	counts(3)
	list(10, 2)
	name('t')
	counts(0)
	name('x')
	counts(5)
	list(12, 1)
	name('a')
	number(false, 2)
	name('!')
	list(11, 2)
	variable('f', 6, 40, begin, 1)
	variable('r', 3, 12, begin+40, 0, 1)
	return out
}

func TestLength(t *testing.T) {
	for _, version := range []byte{1, 2, 5} {
		header := sample(version, 1000)
		if length, err := Length(bytes.NewReader(header)); length != 1070 || err != nil {
			t.Errorf("version %d: %d, %v", version, length, err)
		}
		for kept := 4; kept < len(header); kept++ {
			if _, err := Length(bytes.NewReader(header[:kept])); err == nil {
				t.Errorf("version %d: %d bytes of the header pass", version, kept)
			}
		}
	}
}

func FuzzHeader(f *testing.F) {
	for _, version := range []byte{1, 2, 5} {
		f.Add(sample(version, 1000))
	}
	f.Fuzz(func(t *testing.T, file []byte) {
		length, err := Length(bytes.NewReader(file))
		if length < 0 {
			t.Fatalf("the length is %d", length)
		}
		if err != nil || length == 0 {
			return
		}
		// What follows a whole header does not change it.
		if again, err := Length(bytes.NewReader(append(bytes.Clone(file), "values"...))); again != length || err != nil {
			t.Fatalf("the length is %d, and with more bytes %d (%v)", length, again, err)
		}
	})
}
