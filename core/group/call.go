package group

import (
	"encoding/binary"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/zeebo/xxh3"

	"rankwise/core/fault"
)

// A Call names a collective step and the arguments that all ranks must share.
type Call struct {
	Name string
	Args []Arg
}

// An Arg is one argument of a Call, under the name that users know it by.
type Arg struct {
	name   string
	text   string
	number int
	list   []int
	form   byte
}

const (
	textForm = iota
	intForm
	intsForm
)

// Text is an argument shown as it is given.
func Text(name, value string) Arg { return Arg{name: name, text: value, form: textForm} }

// Int is an integer argument.
func Int(name string, value int) Arg { return Arg{name: name, number: value, form: intForm} }

// Ints is an argument such as a shape.
func Ints(name string, values ...int) Arg { return Arg{name: name, list: values, form: intsForm} }

// Any is an argument compared by its default formatting.
func Any(name string, value any) Arg { return Text(name, fmt.Sprint(value)) }

// digest hashes the call without allocating; scratch is reused between calls.
func (c Call) digest(scratch *[]byte) uint64 {
	data := append((*scratch)[:0], c.Name...)
	for i := range c.Args {
		arg := &c.Args[i]
		data = binary.AppendUvarint(append(data, 0), uint64(len(arg.text)+len(arg.list)))
		data = binary.AppendVarint(append(data, arg.text...), int64(arg.number))
		for _, n := range arg.list {
			data = binary.AppendVarint(data, int64(n))
		}
	}
	*scratch = data
	return xxh3.Hash(data)
}

// A spelling is a Call in words, made only once ranks are known to differ.
type spelling struct {
	Digest uint64
	Steps  uint64 // the digest of those before the call
	Name   string
	Names  []string
	Values []string
}

func (c Call) spell(digest, steps uint64) spelling {
	// Copies keep a caller's Call from escaping to the heap on the hot path.
	s := spelling{Digest: digest, Steps: steps, Name: strings.Clone(c.Name)}
	for _, arg := range c.Args {
		s.Names = append(s.Names, strings.Clone(arg.name))
		s.Values = append(s.Values, arg.spell())
	}
	return s
}

func (a Arg) spell() string {
	switch a.form {
	case intForm:
		return strconv.Itoa(a.number)
	case intsForm:
		words := make([]string, len(a.list))
		for i, n := range a.list {
			words[i] = strconv.Itoa(n)
		}
		return "(" + strings.Join(words, ", ") + ")"
	}
	return strings.Clone(a.text)
}

// differenceFrom explains how this rank's call differs from rank 0's, if it does.
func (s spelling) differenceFrom(first spelling) error {
	if s.Digest == first.Digest {
		return nil
	}
	if s.Name != first.Name {
		return fault.New(fault.Mismatch, "called %s while rank 0 called %s; every rank must make the same collective calls in the same order", s.Name, first.Name)
	}
	if s.Steps != first.Steps {
		return fault.New(fault.Mismatch, "made other halo exchanges before %s than rank 0; every rank must make the same collective calls in the same order", s.Name)
	}
	for i, name := range s.Names {
		if j := slices.Index(first.Names, name); j >= 0 && s.Values[i] != first.Values[j] {
			mine, theirs := excerpts(s.Values[i], first.Values[j])
			return fault.New(fault.Mismatch, "%s was given %s %s, but %s on rank 0; every rank must pass the same", s.Name, name, mine, theirs)
		}
	}
	return fault.New(fault.Mismatch, "%s was given %s, but %s on rank 0; every rank must pass the same kind of arguments",
		s.Name, strings.Join(s.Names, ", "), strings.Join(first.Names, ", "))
}

// excerpts shortens two long values to the place where they first differ.
func excerpts(a, b string) (string, string) {
	const reach = 120
	same := 0
	for same < min(len(a), len(b)) && a[same] == b[same] {
		same++
	}
	cut := func(s string) string {
		if s == "" {
			return `""`
		}
		if len(s) > same+reach {
			s = s[:same+reach] + "..."
		}
		if same > reach {
			s = "..." + s[same-reach:]
		}
		return strings.ToValidUTF8(s, "")
	}
	return cut(a), cut(b)
}
