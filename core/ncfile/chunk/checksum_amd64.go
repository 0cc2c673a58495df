package chunk

import "slices"

// sumVectors returns the sum of n bytes, a multiple of 16, and their sum with
// weights from n down to 1.
//
//go:noescape
func sumVectors(data *byte, n int) (plain, weighted uint32)

// checksum is Adler-32. Package adler32 would take a third of a read's time.
func checksum(data []byte) uint32 {
	const modulus, longest = 65521, 5552 // the most bytes whose sums fit 32 bits
	a, b := uint64(1), uint64(0)
	whole := len(data) &^ 15
	for block := range slices.Chunk(data[:whole], longest) {
		plain, weighted := sumVectors(&block[0], len(block))
		a, b = (a+uint64(plain))%modulus, (b+a*uint64(len(block))+uint64(weighted))%modulus
	}
	for _, value := range data[whole:] {
		a += uint64(value)
		b += a
	}
	return uint32(b%modulus<<16 | a%modulus)
}
