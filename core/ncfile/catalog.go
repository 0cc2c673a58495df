package ncfile

import (
	"fmt"
	"path"
	"slices"
	"strings"

	"golang.org/x/text/unicode/norm"

	"rankwise/core/ncfile/libnc"
)

// The catalog is every rank's copy of a file's metadata: a tree of nodes, one
// for each group. Edits change all copies alike.

// named keeps items by name, in order of definition.
type named[T any] struct {
	names []string
	items map[string]T
}

// normal is the form in which libnetcdf keeps a name.
func normal(name string) string { return norm.NFC.String(name) }

func (n *named[T]) get(name string) (T, bool) {
	item, ok := n.items[normal(name)]
	return item, ok
}

func (n *named[T]) has(name string) bool {
	_, ok := n.get(name)
	return ok
}

func (n *named[T]) put(name string, item T) {
	if n.items == nil {
		n.items = map[string]T{}
	}
	if !n.has(name) {
		n.names = append(n.names, normal(name))
	}
	n.items[normal(name)] = item
}

func (n *named[T]) remove(name string) {
	name = normal(name)
	n.names = slices.DeleteFunc(n.names, func(other string) bool { return other == name })
	delete(n.items, name)
}

// rename keeps the item's place in the order.
func (n *named[T]) rename(name, to string) {
	name, to = normal(name), normal(to)
	n.names[slices.Index(n.names, name)] = to
	n.items[to] = n.items[name]
	delete(n.items, name)
}

func (n *named[T]) all() []T {
	items := make([]T, len(n.names))
	for i, name := range n.names {
		items[i] = n.items[name]
	}
	return items
}

// A node is a group of the file.
type node struct {
	id     int
	name   string
	parent *node
	groups named[*node]
	dims   named[*dimension]
	vars   named[*variable]
	atts   named[libnc.Att]
	types  named[libnc.UserType]
}

type dimension struct {
	libnc.Dim
	group *node
	block int // the longest slab of the last write that covered it; 0 if none has
}

type variable struct {
	id      int
	name    string
	group   *node
	element element
	dims    []*dimension
	atts    named[libnc.Att]
	storage libnc.Storage
	// floatLimits are the valid_* attributes as they were given, of those that
	// took this variable's integer type while it was not packed.
	floatLimits named[libnc.Att]
	unfilled    bool // defined with NoFill
	fitted      bool // its chunks are the default, which follows the slabs of the next write
	settled     bool // it is in the file, so its chunks and fill value are final
	written     bool // it may hold data
}

type catalog struct {
	top   *node
	types []libnc.UserType
}

func newCatalog(top libnc.Group) *catalog {
	c := &catalog{}
	dims := map[int]*dimension{}
	// Variables come second, because their types may belong to any group.
	var addVariables []func()
	var add func(described libnc.Group, parent *node) *node
	add = func(described libnc.Group, parent *node) *node {
		n := &node{id: described.ID, name: normal(described.Name), parent: parent, atts: namedAtts(described.Atts)}
		c.types = append(c.types, described.Types...)
		for _, t := range described.Types {
			n.types.put(t.Name, t)
		}
		for _, d := range described.Dims {
			d.Name = normal(d.Name)
			dims[d.ID] = &dimension{Dim: d, group: n}
			n.dims.put(d.Name, dims[d.ID])
		}
		addVariables = append(addVariables, func() {
			for _, v := range described.Vars {
				made := &variable{id: v.ID, name: normal(v.Name), group: n, element: c.element(v.Type), atts: namedAtts(v.Atts), storage: v.Storage, settled: true, written: true}
				for _, id := range v.Dims {
					made.dims = append(made.dims, dims[id])
				}
				n.vars.put(v.Name, made)
			}
		})
		for _, child := range described.Groups {
			n.groups.put(child.Name, add(child, n))
		}
		return n
	}
	c.top = add(top, nil)
	for _, addThem := range addVariables {
		addThem()
	}
	return c
}

func namedAtts(atts []libnc.Att) (byName named[libnc.Att]) {
	for _, att := range atts {
		byName.put(att.Name, att)
	}
	return byName
}

func (n *node) path() string {
	if n.parent == nil {
		return "/"
	}
	return path.Join(n.parent.path(), n.name)
}

func (n *node) String() string { return fmt.Sprintf("group %q", n.path()) }

func (n *node) top() *node {
	for n.parent != nil {
		n = n.parent
	}
	return n
}

// step follows one part of a path; nil if there is no such group.
func (n *node) step(part string) *node {
	switch {
	case part == ".." && n.parent != nil:
		return n.parent
	case part == "" || part == "." || part == "..":
		return n
	}
	child, _ := n.groups.get(part)
	return child
}

// start is the group that a path begins in. The empty path is the top.
func (n *node) start(path string) *node {
	if path == "" || path[0] == '/' {
		return n.top()
	}
	return n
}

func (n *node) findGroup(path string) (*node, error) {
	n = n.start(path)
	for part := range strings.SplitSeq(path, "/") {
		next := n.step(part)
		if next == nil {
			return nil, missing(libnc.ENoGroup, "group", part, n.String(), n.groups.names)
		}
		n = next
	}
	return n, nil
}

// locate splits a name that may begin with a path into its group and last part.
func (n *node) locate(name string) (group *node, last string, err error) {
	folder, last := path.Split(name)
	if folder == "" {
		return n, last, nil
	}
	group, err = n.findGroup(folder)
	return group, last, err
}

// findDim looks in the parents too, as NetCDF does.
func (n *node) findDim(name string) (*dimension, error) {
	group, last, err := n.locate(name)
	if err != nil {
		return nil, err
	}
	for at := group; at != nil; at = at.parent {
		if d, ok := at.dims.get(last); ok {
			return d, nil
		}
	}
	return nil, missing(libnc.EBadDim, "dimension", last, group.String(), dimNames(group.visibleDims()))
}

// visibleDims lists the dimensions that no nearer one hides, in order of definition.
func (n *node) visibleDims() []*dimension {
	var visible named[*dimension]
	for ; n != nil; n = n.parent {
		for _, d := range n.dims.all() {
			if !visible.has(d.Name) {
				visible.put(d.Name, d)
			}
		}
	}
	return slices.SortedFunc(slices.Values(visible.all()), func(a, b *dimension) int { return a.ID - b.ID })
}

func dimNames(dims []*dimension) []string {
	names := make([]string, len(dims))
	for i, d := range dims {
		names[i] = d.Name
	}
	return names
}

func (d *dimension) path() string { return path.Join(d.group.path(), d.Name) }

// coordinate is the dimension's coordinate variable, or nil.
func (d *dimension) coordinate() *variable {
	if v, ok := d.group.vars.get(d.Name); ok && v.startsWith(d) {
		return v
	}
	return nil
}

func (v *variable) startsWith(d *dimension) bool { return len(v.dims) > 0 && v.dims[0] == d }

func (n *node) findVar(name string) (*variable, error) {
	group, last, err := n.locate(name)
	if err != nil {
		return nil, err
	}
	if v, ok := group.vars.get(last); ok {
		return v, nil
	}
	return nil, missing(libnc.ENotVar, "variable", last, group.String(), group.vars.names)
}

func (v *variable) ref() libnc.Ref { return libnc.Ref{Group: v.group.id, ID: v.id} }

func (v *variable) path() string { return path.Join(v.group.path(), v.name) }

func (v *variable) String() string {
	return fmt.Sprintf("variable %q", strings.TrimPrefix(v.path(), "/"))
}

func (v *variable) grows() bool {
	return slices.ContainsFunc(v.dims, func(d *dimension) bool { return d.Unlimited })
}

func (v *variable) shape() []int {
	shape := make([]int, len(v.dims))
	for i, d := range v.dims {
		shape[i] = d.Len
	}
	return shape
}
