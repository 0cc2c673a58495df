// Package core holds the tests that concern all of its packages.
package core

import (
	"go/ast"
	"go/parser"
	"go/token"
	"io/fs"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
)

// layers lists the folders of core from the bottom up. A package imports only from its own folder
// and from earlier lines, so the subjects, on the last, know nothing of each other.
var layers = [][]string{
	{"fault"},
	{"mem", "dynlib", "exact"},
	{"ndarray", "columns", "inflate"},
	{"operator", "group"},
	{"mpi", "exchange"},
	{"rows", "grid", "files"},
	{"table", "operand", "keyed", "ncfile", "flops", "profile", "execctx"},
}

func layerOf(folder string) int {
	return slices.IndexFunc(layers, func(folders []string) bool { return slices.Contains(folders, folder) })
}

// eachSource visits the product's files, with the folder of core that each is in.
func eachSource(t *testing.T, visit func(path, folder string, file *ast.File)) {
	visited := 0
	err := filepath.WalkDir(".", func(path string, _ fs.DirEntry, err error) error {
		if err != nil || !strings.HasSuffix(path, ".go") || strings.HasSuffix(path, "_test.go") {
			return err
		}
		file, err := parser.ParseFile(token.NewFileSet(), path, nil, parser.SkipObjectResolution)
		if folder, _, _ := strings.Cut(path, "/"); err == nil {
			visit(path, folder, file)
			visited++
		}
		return err
	})
	if err != nil || visited == 0 {
		t.Fatalf("read %d files: %v", visited, err)
	}
}

func TestImportsGoDownTheLayers(t *testing.T) {
	eachSource(t, func(path, folder string, file *ast.File) {
		if layerOf(folder) < 0 {
			t.Errorf("%s is in no layer", path)
		}
		for _, spec := range file.Imports {
			name, _ := strconv.Unquote(spec.Path.Value)
			name, ours := strings.CutPrefix(name, "rankwise/core/")
			imported, _, _ := strings.Cut(name, "/")
			if ours && imported != folder && (layerOf(imported) >= layerOf(folder) || imported == "mpi") {
				t.Errorf("%s imports %s, which is not below it", path, name)
			}
		}
	})
}

// Above exchange, nothing may name a message of the group or call a method that posts one. By
// convention a group is called g, or group as a field.
func TestOnlyExchangePostsSendsAndReceives(t *testing.T) {
	posting := []string{"Message", "Transport", "Transfer", "Exchange", "ExchangeUpTo", "Start", "PassDown"}
	eachSource(t, func(path, folder string, file *ast.File) {
		if layerOf(folder) <= layerOf("exchange") {
			return
		}
		ast.Inspect(file, func(node ast.Node) bool {
			if use, ok := node.(*ast.SelectorExpr); ok && slices.Contains(posting, use.Sel.Name) {
				owner, _ := use.X.(*ast.Ident)
				if field, ok := use.X.(*ast.SelectorExpr); ok {
					owner = field.Sel
				}
				if owner != nil && (owner.Name == "g" || owner.Name == "group") {
					t.Errorf("%s uses %s.%s; say what goes where to exchange, rows or grid", path, owner.Name, use.Sel.Name)
				}
			}
			return true
		})
	})
}
