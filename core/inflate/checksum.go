package inflate

import "hash/crc32"

// A Checksum is the CRC-32 and the length of some text. Its zero value is that of no text.
type Checksum struct {
	CRC  uint32
	Size int64
}

// Add extends the text.
func (c *Checksum) Add(text []byte) {
	c.CRC, c.Size = crc32.Update(c.CRC, crc32.IEEETable, text), c.Size+int64(len(text))
}

// Then gives the checksum of this text followed by another.
func (c Checksum) Then(next Checksum) Checksum {
	// Each further byte multiplies the remainder by x^8.
	for size, power := next.Size, uint32(1<<31>>8); size > 0; size, power = size/2, multiply(power, power) {
		if size%2 == 1 {
			c.CRC = multiply(c.CRC, power)
		}
	}
	return Checksum{c.CRC ^ next.CRC, c.Size + next.Size}
}

// multiply works modulo the CRC's polynomial, with x^0 in the highest bit.
func multiply(a, b uint32) (product uint32) {
	for ; a != 0; a, b = a<<1, b>>1^b&1*crc32.IEEE {
		product ^= a >> 31 * b
	}
	return product
}

// Matches reports whether this is the text of the member that a trailer ends.
func (c Checksum) Matches(t Trailer) bool { return t == Trailer{c.CRC, uint32(c.Size)} }
