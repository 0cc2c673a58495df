package inflate

// #include "inflate.h"
import "C"

import (
	"slices"

	"rankwise/core/mem"
)

// Text goes on copying from the unknown window for ever, but from ever fewer places of it: after a
// megabyte from about a hundred. Each of those then gets an alias, a byte value that the text does
// not use, and symbols are stored in one byte each.

const (
	// Aliases are the values before the tab, and on down from 0xFF: the least likely in text come first.
	pastAliases, mostAliases = '\t', '\t' + 0x80
	// aliasSymbol plus an alias is the symbol that stands for its place in a decoder's window.
	aliasSymbol = 0xFF00
)

// aliases has the unknown symbol for each alias, from the first on.
type aliases []uint16

func (a aliases) first() byte { return pastAliases - byte(len(a)) }

// A Run is stored symbols.
type Run struct {
	stored  []byte
	packed  bool // a symbol takes one byte, not two
	aliases aliases
}

// Size is how many bytes it takes, rounded up to a whole symbol of two.
func (r Run) Size() int { return (len(r.stored) + 1) &^ 1 }

// A Packer stores the steps of one decoder, and puts aliases in its window.
type Packer struct {
	aliases aliases
	packing bool // the window has no unknown symbols but aliases
	// The window is looked at again after half as many symbols as came before.
	made, nextLook int
}

// Store puts the decoder's last step in space, which needs two bytes for each symbol.
func (p *Packer) Store(g *Gzip[uint16], symbols []uint16, space []byte) Run {
	run := Run{stored: space[:len(symbols)], aliases: p.aliases}
	if p.packing && len(symbols) > 0 {
		run.packed = C.inflate_pack((*C.uint8_t)(&space[0]), (*C.uint16_t)(&symbols[0]), C.size_t(len(symbols)),
			C.uint8_t(p.aliases.first()), C.uint8_t(len(p.aliases))) != 0
	}
	if !run.packed {
		run.stored = space[:copy(space, mem.BytesOf(symbols))]
	}
	if p.made += len(symbols); p.made >= max(p.nextLook, 2*WindowSize) {
		p.nextLook = p.made + p.made/2
		p.Restore(g)
		p.chooseAliases(g.Window())
	}
	return run
}

// Restore takes the aliases out of the decoder's window.
func (p *Packer) Restore(g *Gzip[uint16]) {
	window := g.Window()
	for i, symbol := range window {
		if symbol >= aliasSymbol {
			window[i] = p.aliases[byte(symbol)-p.aliases.first()]
		}
	}
	p.aliases, p.packing = nil, false
}

func (p *Packer) chooseAliases(window []uint16) {
	var seen [256 + WindowSize]bool
	for _, symbol := range window {
		seen[symbol] = true
	}
	var chosen aliases
	for symbol := 256; symbol < len(seen); symbol++ {
		if seen[symbol] {
			if chosen = append(chosen, uint16(symbol)); len(chosen) > mostAliases || seen[chosen.first()] {
				return
			}
		}
	}
	renamed := make([]uint16, len(seen))
	for value := range uint16(256) {
		renamed[value] = value
	}
	for i, symbol := range chosen {
		renamed[symbol] = aliasSymbol + uint16(chosen.first()+byte(i))
	}
	for i, symbol := range window {
		window[i] = renamed[symbol]
	}
	p.aliases, p.packing = chosen, true
}

// A Resolver turns runs into text, given the window that was unknown when they were decoded.
type Resolver struct {
	table *[1 << 16]byte // by symbol
	text  []byte
}

// NewResolver takes a window of WindowSize bytes.
func NewResolver(window []byte) *Resolver {
	r := &Resolver{table: new([1 << 16]byte)}
	for i := range 256 {
		r.table[i] = byte(i)
	}
	copy(r.table[256:], window)
	return r
}

// Resolve gives a run's text, which lasts until the next call.
func (r *Resolver) Resolve(run Run) []byte {
	if len(run.stored) == 0 {
		return nil
	}
	byByte := r.table[aliasSymbol:]
	copy(byByte, r.table[:256])
	for i, symbol := range run.aliases {
		byByte[run.aliases.first()+byte(i)] = r.table[symbol]
	}
	r.text = slices.Grow(r.text[:0], len(run.stored))
	text := r.text[:len(run.stored)]
	if run.packed {
		C.inflate_unpack((*C.uint8_t)(&text[0]), (*C.uint8_t)(&run.stored[0]), C.size_t(len(text)), (*C.uint8_t)(&byByte[0]),
			C.uint8_t(run.aliases.first()), C.uint8_t(len(run.aliases)))
		return text
	}
	symbols := mem.As[uint16](run.stored)
	C.inflate_resolve((*C.uint8_t)(&text[0]), (*C.uint16_t)(&symbols[0]), C.size_t(len(symbols)), (*C.uint8_t)(&r.table[0]))
	return text[:len(symbols)]
}
