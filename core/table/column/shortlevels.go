package column

import (
	"bytes"
	"encoding/binary"
	"math"
	"math/bits"
)

// A level of up to shortLevel bytes is two numbers that compare as it does.
const shortLevel = 2 * keyBytes

var shortMasks = func() (masks [2 * shortLevel][2]uint64) {
	ones := bytes.Repeat([]byte{0xff}, keyBytes)
	for length := range masks {
		masks[length] = [2]uint64{keyOf(ones, length), keyOf(ones, length-keyBytes)}
	}
	return masks
}()

// words gives level i as two numbers, which are of use if it is short. The text has slack for that.
func (l *levelList) words(i int) (high, low uint64, length int32) {
	start := l.offsets[i]
	length = l.offsets[i+1] - start
	text, masks := (*[shortLevel]byte)(l.text[start:]), &shortMasks[length&(2*shortLevel-1)]
	return binary.BigEndian.Uint64(text[:]) & masks[0], binary.BigEndian.Uint64(text[keyBytes:]) & masks[1], length
}

// isBefore is 1 or 0, without a branch: which of two lists comes next is a coin toss.
func isBefore(aHigh, aLow, bHigh, bLow uint64) uint64 {
	_, borrow := bits.Sub64(aLow, bLow, 0)
	_, borrow = bits.Sub64(aHigh, bHigh, borrow)
	return borrow
}

// mergeShort goes on with a union for as long as both lists have a short level next.
func (l *levelList) mergeShort(a, b levelList, i, j int) (int, int) {
	offsets, at := l.offsets, l.offsets[l.count()]
	for i < a.count() && j < b.count() && at < math.MaxInt32-shortLevel {
		aHigh, aLow, aLength := a.words(i)
		bHigh, bLow, bLength := b.words(j)
		if max(aLength, bLength) > shortLevel {
			break
		}
		onlyA, onlyB := isBefore(aHigh, aLow, bHigh, bLow), isBefore(bHigh, bLow, aHigh, aLow)
		i, j = i+1-int(onlyB), j+1-int(onlyA)
		text := (*[shortLevel]byte)(l.text[at:])
		binary.BigEndian.PutUint64(text[:], aHigh^(aHigh^bHigh)&-onlyB)
		binary.BigEndian.PutUint64(text[keyBytes:], aLow^(aLow^bLow)&-onlyB)
		at += aLength ^ (aLength^bLength)&-int32(onlyB)
		offsets = append(offsets, at)
	}
	l.offsets = offsets
	return i, j
}

// findShort begins find, a level of all at a time, for as long as the levels are short.
func findShort(all, some levelList, numbers []int32) (at, i int) {
	for at < all.count() && i < some.count() {
		aHigh, aLow, aLength := all.words(at)
		bHigh, bLow, bLength := some.words(i)
		if max(aLength, bLength) > shortLevel {
			break
		}
		difference := (aHigh ^ bHigh) | (aLow ^ bLow)
		numbers[i] = int32(at)
		at, i = at+1, i+1-int((difference|-difference)>>63)
	}
	return at, i
}
