package main

import (
	"go/ast"
	"go/parser"
	"go/token"
	"slices"
)

// symbol is what a plugin would export. The worker sorts out the handlers by their types, as Fission does.
type symbol struct {
	name       string
	isVariable bool
}

// outline is what one file declares at its top level.
type outline struct {
	symbols []symbol
	// The offset of the name in `func main`, or 0.
	mainAt int
	// If it does not parse, it may declare more.
	isPartial bool
}

func outlineOf(source []byte) outline {
	positions := token.NewFileSet()
	file, err := parser.ParseFile(positions, "", source, parser.SkipObjectResolution)
	found := outline{isPartial: err != nil}
	for _, declaration := range file.Decls {
		switch declaration := declaration.(type) {
		case *ast.FuncDecl:
			// Neither a method nor a generic function is a value by itself.
			if declaration.Recv != nil || declaration.Type.TypeParams != nil {
				continue
			}
			if name := declaration.Name; name.IsExported() {
				found.symbols = append(found.symbols, symbol{name: name.Name})
			} else if name.Name == "main" {
				found.mainAt = positions.Position(name.Pos()).Offset
			}
		case *ast.GenDecl:
			found.symbols = append(found.symbols, exportedVariables(declaration)...)
		}
	}
	return found
}

func exportedVariables(declaration *ast.GenDecl) (symbols []symbol) {
	for _, spec := range declaration.Specs {
		if values, ok := spec.(*ast.ValueSpec); ok && declaration.Tok == token.VAR {
			for _, name := range values.Names {
				if name.IsExported() {
					symbols = append(symbols, symbol{name: name.Name, isVariable: true})
				}
			}
		}
	}
	return symbols
}

// withoutMain blanks the name of the function at that offset. It is still compiled, and nothing else moves.
func withoutMain(source []byte, mainAt int) []byte {
	changed := slices.Clone(source)
	copy(changed[mainAt:], "_   ")
	return changed
}
