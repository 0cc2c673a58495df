// Package catalog is every rank's copy of a file's metadata, and the rules for
// changing it: a tree of nodes, one for each group. Edits change all copies alike.
package catalog

import (
	"fmt"
	"path"
	"slices"
	"strings"

	"golang.org/x/text/unicode/norm"

	"rankwise/core/ncfile/libnc"
)

// Named keeps items by name, in order of definition.
type Named[T any] struct {
	Names []string
	items map[string]T
}

// Normal is the form in which libnetcdf keeps a name.
func Normal(name string) string { return norm.NFC.String(name) }

func (n *Named[T]) Get(name string) (T, bool) {
	item, ok := n.items[Normal(name)]
	return item, ok
}

func (n *Named[T]) Has(name string) bool {
	_, ok := n.Get(name)
	return ok
}

func (n *Named[T]) Put(name string, item T) {
	if n.items == nil {
		n.items = map[string]T{}
	}
	if !n.Has(name) {
		n.Names = append(n.Names, Normal(name))
	}
	n.items[Normal(name)] = item
}

func (n *Named[T]) Remove(name string) {
	name = Normal(name)
	n.Names = slices.DeleteFunc(n.Names, func(other string) bool { return other == name })
	delete(n.items, name)
}

// Rename keeps the item's place in the order.
func (n *Named[T]) Rename(name, to string) {
	name, to = Normal(name), Normal(to)
	n.Names[slices.Index(n.Names, name)] = to
	n.items[to] = n.items[name]
	delete(n.items, name)
}

func (n *Named[T]) All() []T {
	items := make([]T, len(n.Names))
	for i, name := range n.Names {
		items[i] = n.items[name]
	}
	return items
}

// A Node is a group of the file.
type Node struct {
	ID     int
	Name   string
	Parent *Node
	Groups Named[*Node]
	Dims   Named[*Dimension]
	Vars   Named[*Variable]
	atts   Named[libnc.Att]
	types  Named[libnc.UserType]
}

// A Dimension belongs to one group, and is visible in those below it.
type Dimension struct {
	libnc.Dim
	Group *Node
	Block int // the longest slab of the last write that covered it; 0 if none has
}

// A Variable is the definition of one, and what this open knows of its values.
type Variable struct {
	ID      int
	Name    string
	Group   *Node
	Element Element
	Dims    []*Dimension
	Atts    Named[libnc.Att]
	Storage libnc.Storage
	// floatLimits are the valid_* attributes as they were given, of those that
	// took this variable's integer type while it was not packed.
	floatLimits Named[libnc.Att]
	Unfilled    bool // defined with NoFill
	Fitted      bool // its chunks are the default, which follows the slabs of the next write
	Settled     bool // it is in the file, so its chunks and fill value are final
	Written     bool // it may hold data
	Inherited   bool // it was in the file when that was opened, so any program may have made it
}

// A Catalog is the metadata of one file.
type Catalog struct {
	Format libnc.Format
	Top    *Node
	types  []libnc.UserType
	// classicBytes is more than a classic file's header and one record of each variable take; 0 until needed.
	classicBytes int
}

// New makes the catalog of a file that has been scanned.
func New(top libnc.Group, format libnc.Format) *Catalog {
	c := &Catalog{Format: format}
	dims := map[int]*Dimension{}
	// Variables come second, because their types may belong to any group.
	var addVariables []func()
	var add func(described libnc.Group, parent *Node) *Node
	add = func(described libnc.Group, parent *Node) *Node {
		n := &Node{ID: described.ID, Name: Normal(described.Name), Parent: parent, atts: namedAtts(described.Atts)}
		c.types = append(c.types, described.Types...)
		for _, t := range described.Types {
			n.types.Put(t.Name, t)
		}
		for _, d := range described.Dims {
			d.Name = Normal(d.Name)
			dims[d.ID] = &Dimension{Dim: d, Group: n}
			n.Dims.Put(d.Name, dims[d.ID])
		}
		addVariables = append(addVariables, func() {
			for _, v := range described.Vars {
				made := &Variable{ID: v.ID, Name: Normal(v.Name), Group: n, Element: c.Element(v.Type), Atts: namedAtts(v.Atts), Storage: v.Storage, Settled: true, Written: true, Inherited: true}
				for _, id := range v.Dims {
					made.Dims = append(made.Dims, dims[id])
				}
				n.Vars.Put(v.Name, made)
			}
		})
		for _, child := range described.Groups {
			n.Groups.Put(child.Name, add(child, n))
		}
		return n
	}
	c.Top = add(top, nil)
	for _, addThem := range addVariables {
		addThem()
	}
	return c
}

func namedAtts(atts []libnc.Att) (byName Named[libnc.Att]) {
	for _, att := range atts {
		byName.Put(att.Name, att)
	}
	return byName
}

func (n *Node) Path() string {
	if n.Parent == nil {
		return "/"
	}
	return path.Join(n.Parent.Path(), n.Name)
}

func (n *Node) String() string { return fmt.Sprintf("group %q", n.Path()) }

func (n *Node) top() *Node {
	for n.Parent != nil {
		n = n.Parent
	}
	return n
}

// Step follows one part of a path; nil if there is no such group.
func (n *Node) Step(part string) *Node {
	switch {
	case part == ".." && n.Parent != nil:
		return n.Parent
	case part == "" || part == "." || part == "..":
		return n
	}
	child, _ := n.Groups.Get(part)
	return child
}

// Start is the group that a path begins in. The empty path is the top.
func (n *Node) Start(path string) *Node {
	if path == "" || path[0] == '/' {
		return n.top()
	}
	return n
}

func (n *Node) FindGroup(path string) (*Node, error) {
	n = n.Start(path)
	for part := range strings.SplitSeq(path, "/") {
		next := n.Step(part)
		if next == nil {
			return nil, missing(libnc.ENoGroup, "group", part, n.String(), n.Groups.Names)
		}
		n = next
	}
	return n, nil
}

// Locate splits a name that may begin with a path into its group and last part.
func (n *Node) Locate(name string) (group *Node, last string, err error) {
	folder, last := path.Split(name)
	if folder == "" {
		return n, last, nil
	}
	group, err = n.FindGroup(folder)
	return group, last, err
}

// FindDim looks in the parents too, as NetCDF does.
func (n *Node) FindDim(name string) (*Dimension, error) {
	group, last, err := n.Locate(name)
	if err != nil {
		return nil, err
	}
	for at := group; at != nil; at = at.Parent {
		if d, ok := at.Dims.Get(last); ok {
			return d, nil
		}
	}
	return nil, missing(libnc.EBadDim, "dimension", last, group.String(), DimNames(group.VisibleDims()))
}

// VisibleDims lists the dimensions that no nearer one hides, in order of definition.
func (n *Node) VisibleDims() []*Dimension {
	var visible Named[*Dimension]
	for ; n != nil; n = n.Parent {
		for _, d := range n.Dims.All() {
			if !visible.Has(d.Name) {
				visible.Put(d.Name, d)
			}
		}
	}
	return slices.SortedFunc(slices.Values(visible.All()), func(a, b *Dimension) int { return a.ID - b.ID })
}

func DimNames(dims []*Dimension) []string {
	names := make([]string, len(dims))
	for i, d := range dims {
		names[i] = d.Name
	}
	return names
}

func (d *Dimension) Path() string { return path.Join(d.Group.Path(), d.Name) }

// Coordinate is the dimension's coordinate variable, or nil.
func (d *Dimension) Coordinate() *Variable {
	if v, ok := d.Group.Vars.Get(d.Name); ok && v.StartsWith(d) {
		return v
	}
	return nil
}

func (v *Variable) StartsWith(d *Dimension) bool { return len(v.Dims) > 0 && v.Dims[0] == d }

func (n *Node) FindVar(name string) (*Variable, error) {
	group, last, err := n.Locate(name)
	if err != nil {
		return nil, err
	}
	if v, ok := group.Vars.Get(last); ok {
		return v, nil
	}
	return nil, missing(libnc.ENotVar, "variable", last, group.String(), group.Vars.Names)
}

func (v *Variable) Ref() libnc.Ref { return libnc.Ref{Group: v.Group.ID, ID: v.ID} }

func (v *Variable) Path() string { return path.Join(v.Group.Path(), v.Name) }

func (v *Variable) String() string {
	return fmt.Sprintf("variable %q", strings.TrimPrefix(v.Path(), "/"))
}

func (v *Variable) Grows() bool {
	return slices.ContainsFunc(v.Dims, func(d *Dimension) bool { return d.Unlimited })
}

func (v *Variable) Shape() []int {
	shape := make([]int, len(v.Dims))
	for i, d := range v.Dims {
		shape[i] = d.Len
	}
	return shape
}

// Descendants lists the groups below n by their ids, which count up as groups are made.
func (n *Node) Descendants() []*Node {
	found := n.Groups.All()
	for i := 0; i < len(found); i++ {
		found = append(found, found[i].Groups.All()...)
	}
	slices.SortFunc(found, func(a, b *Node) int { return a.ID - b.ID })
	return found
}
